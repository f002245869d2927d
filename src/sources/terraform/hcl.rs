//! Reads the structure of HCL1 and HCL2: blocks, attributes, lists, objects and literals.
//!
//! kops has written both, no crate reads both, and those for HCL2 refuse some of what Terraform
//! accepts. Since kopsan evaluates nothing, it only has to find where an expression ends. That
//! takes one pass, and accepts more than either Terraform does.

use serde_json::{Map, Value};

use super::scanner::{Dialect, Result, Scanner};

/// Terraform's blocks have at most two.
const MAX_LABELS: usize = 8;
/// Longer ones first.
const OPERATORS: [&str; 16] = [
    "==", "!=", "<=", ">=", "&&", "||", "::", "<", ">", "+", "-", "*", "/", "%", "?", ".",
];

/// A parsed file is many times its size, so these bound memory. kops writes under a hundredth.
const MAX_VALUES: usize = 1_000_000;
const MAX_OBJECTS: usize = 200_000;

/// Counts what one file is parsed into.
#[derive(Default)]
pub(super) struct Budget {
    values: usize,
    objects: usize,
}

impl Budget {
    pub(super) fn spend(&mut self, values: usize, objects: usize) -> Result<()> {
        self.values += values;
        self.objects += objects;
        if self.values > MAX_VALUES || self.objects > MAX_OBJECTS {
            return Err(
                "larger than the limit of 1,000,000 values or 200,000 blocks and objects".into(),
            );
        }
        Ok(())
    }
}

pub(super) fn parse(text: &str) -> Result<Map<String, Value>> {
    let read_as = |dialect| {
        let mut parser = Parser {
            scanner: Scanner::new(text, dialect),
            budget: Budget::default(),
        };
        parser.items(false)
    };
    read_as(Dialect::Hcl2).or_else(|error| read_as(Dialect::Hcl1).or(Err(error)))
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    budget: Budget,
}

impl Parser<'_> {
    /// A file, a block's body or an object. HCL1 does not tell them apart.
    fn items(&mut self, is_nested: bool) -> Result<Map<String, Value>> {
        let mut items = Map::new();
        loop {
            self.scanner.skip_space()?;
            match self.scanner.peek() {
                None if is_nested => return Err(self.scanner.error("expected `}`")),
                None => return Ok(items),
                Some(b'}') if is_nested => return Ok(items),
                _ => {}
            }
            let name = self.name()?;
            collect(&mut items, name, self.item()?);
            self.scanner.skip_space()?;
            self.scanner.eat(",");
        }
    }

    /// What follows a name: a value, or labels and a body.
    fn item(&mut self) -> Result<Value> {
        let mut labels = Vec::new();
        loop {
            let is_new_line = self.scanner.skip_space()?;
            match self.scanner.peek() {
                Some(b'{') => break,
                Some(b'=' | b':') if labels.is_empty() => {
                    self.scanner.advance();
                    return self.expression(false);
                }
                // A stray word must not swallow the block on the next line.
                next if labels.len() < MAX_LABELS
                    && (next == Some(b'"') || (!is_new_line && self.scanner.is_at_word())) =>
                {
                    labels.push(self.name()?);
                }
                _ => return Err(self.scanner.error("expected `=` or `{`")),
            }
        }
        self.budget.spend(0, labels.len())?;
        let nest = |inner, label| Value::Object(Map::from_iter([(label, inner)]));
        Ok(labels.into_iter().rev().fold(self.object()?, nest))
    }

    /// A key or a label. One that is computed goes by its source.
    fn name(&mut self) -> Result<String> {
        Ok(match self.operation(false)? {
            (Some(Value::String(name)), _) => name,
            (_, source) => source.to_owned(),
        })
    }

    fn expression(&mut self, is_in_list: bool) -> Result<Value> {
        self.budget.spend(1, 0)?;
        let (literal, source) = self.operation(is_in_list)?;
        Ok(literal.unwrap_or_else(|| match source {
            "true" => true.into(),
            "false" => false.into(),
            _ => source
                .parse::<i64>()
                .map_or_else(|_| format!("${{{source}}}").into(), Value::from),
        }))
    }

    /// Operands and the operators between them. Gives the value, if it is one string, list or
    /// object, and the source.
    fn operation(&mut self, is_in_list: bool) -> Result<(Option<Value>, &str)> {
        self.scanner.skip_space()?;
        let start = self.scanner.position();
        let mut literal = self.operand()?;
        let mut open_conditions = 0_usize;
        loop {
            let end = self.scanner.position();
            // Outside a list, these on a new line begin the next key.
            let continues = !self.scanner.skip_space()? || is_in_list;
            match self.scanner.peek() {
                Some(b'(' | b'[') if continues => self.scanner.skip_brackets()?,
                next if (continues || next != Some(b'-'))
                    && self.operator(&mut open_conditions) =>
                {
                    self.operand()?;
                }
                _ if self.scanner.eat(".*") => {}
                _ => return Ok((literal, self.scanner.back_to(start, end))),
            }
            literal = None;
        }
    }

    fn operator(&mut self, open_conditions: &mut usize) -> bool {
        if self.scanner.rest().starts_with(".*") {
            return false;
        }
        match OPERATORS
            .into_iter()
            .find(|operator| self.scanner.eat(operator))
        {
            Some("?") => *open_conditions += 1,
            Some(_) => {}
            None if *open_conditions > 0 && self.scanner.eat(":") => *open_conditions -= 1,
            None => return false,
        }
        true
    }

    fn operand(&mut self) -> Result<Option<Value>> {
        self.scanner.skip_space()?;
        let start = self.scanner.position();
        while self.scanner.eat("!") || self.scanner.eat("-") || self.scanner.eat(".") {
            self.scanner.skip_space()?;
        }
        let has_prefix = self.scanner.position() > start;
        let literal = match self.scanner.peek() {
            Some(b'"') => self.scanner.string()?.map(Value::String),
            Some(b'<') => self.scanner.skip_heredoc().map(|()| None)?,
            Some(b'{') if !self.scanner.is_at_for()? => Some(self.object()?),
            Some(b'[') if !self.scanner.is_at_for()? => Some(self.list()?),
            Some(b'{' | b'[' | b'(') => self.scanner.skip_brackets().map(|()| None)?,
            _ if self.scanner.word().is_empty() => {
                return Err(self.scanner.error("expected a name or a value"));
            }
            _ => None,
        };
        Ok(if has_prefix { None } else { literal })
    }

    fn object(&mut self) -> Result<Value> {
        self.budget.spend(0, 1)?;
        self.scanner.open()?;
        let items = self.items(true)?;
        self.scanner.close();
        Ok(items.into())
    }

    fn list(&mut self) -> Result<Value> {
        self.scanner.open()?;
        let mut items = Vec::new();
        loop {
            self.scanner.skip_space()?;
            match self.scanner.peek() {
                Some(b']') => break,
                Some(b',') => self.scanner.advance(),
                _ => items.push(self.expression(true)?),
            }
        }
        self.scanner.close();
        items.shrink_to_fit();
        Ok(items.into())
    }
}

/// A repeated name collects its values in a list.
fn collect(items: &mut Map<String, Value>, name: String, value: Value) {
    match items.get_mut(&name) {
        None => drop(items.insert(name, value)),
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = Value::Array(vec![first.take(), value]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Value {
        parse(text)
            .unwrap_or_else(|error| panic!("{error}\n{text}"))
            .into()
    }

    #[test]
    fn literals_are_read_in_both_dialects() {
        for (text, expected) in [
            (
                r#"a = "x\"\n\u00e9 $${b} %%{c} $""#,
                json!({"a": "x\"\né ${b} %{c} $"}),
            ),
            ("a = [1, -2, true,\n]", json!({"a": [1, -2, true]})),
            (
                "a = { b: 1, \"c\" = 2\n d = {} }",
                json!({"a": {"b": 1, "c": 2, "d": {}}}),
            ),
            ("a \"b\" c { d = 1 }", json!({"a": {"b": {"c": {"d": 1}}}})),
            (
                "tag = { a = 1 }\ntag = { a = 2 }",
                json!({"tag": [{"a": 1}, {"a": 2}]}),
            ),
            (
                "tags {\n \"A b\" = 1, k8s.io = 2 }",
                json!({"tags": {"A b": 1, "k8s.io": 2}}),
            ),
            ("a = { b \"c\" {} }", json!({"a": {"b": {"c": {}}}})),
            (
                "\"a\" \"b\"\n{ c = 1 for = 2 }",
                json!({"a": {"b": {"c": 1, "for": 2}}}),
            ),
            ("/* { */ a = 1 // }\r\n# \"\nb = 2", json!({"a": 1, "b": 2})),
            (
                "a = { b = c\n (d) = 1 }",
                json!({"a": {"b": "${c}", "(d)": 1}}),
            ),
        ] {
            assert_eq!(read(text), expected, "{text}");
        }
    }

    #[test]
    fn any_other_expression_is_kept_as_its_source() {
        for source in [
            "null",
            "1.5e+3",
            "0x1F",
            "a.*.b[0].c.*",
            "!a && -b >= 1",
            "a ? b ? 1 : 2 : {}",
            "[1, 2][0]",
            "{ a = 1 }.a",
            "provider::aws::arn_parse(x...)",
            "f(\n \")\", # )\n <<X\n)\nX\n)",
            "{ for k in x : k => k ? 1 :\n 2\n}",
            "[\n for k in x : k if k\n]",
            "<<-EOT\n  a = {\n  \"\n  EOT",
            r#""${f("}", "${g("\"")}")}""#,
            r#""%{ if a == "b" }c%{ endif }""#,
            "\"${f(\n a\n)}\"",
            r#""${f(\"a\")}""#,
            r#""$${f("a")} ${b} %{""#,
        ] {
            for line_end in ["\n", "\r\n"] {
                let source = source.replace('\n', line_end);
                let text = format!("a = {source}{line_end}next = 1{line_end}");
                assert_eq!(
                    read(&text),
                    json!({"a": format!("${{{source}}}"), "next": 1})
                );
            }
        }
    }

    #[test]
    fn broken_text_is_refused_with_its_line() {
        for (text, line) in [
            ("a {\n}\n}", 3),
            ("a {\n b = 1", 2),
            ("a =\nb = 1", 2),
            ("a = \"b\nc = 1", 1),
            ("a = f(1]", 1),
            ("a = [1", 1),
            ("a = <<X\nb", 1),
            ("a = 1\n/* b", 2),
            ("oops\nresource \"a\" \"b\" {}", 2),
            ("a = 1\n<<<<<<< HEAD\nb = 1", 2),
        ] {
            let error = parse(text).unwrap_err();
            assert!(
                error.starts_with(&format!("line {line}: ")),
                "{text}: {error}"
            );
        }
    }
}
