//! Parses HCL into blocks and expressions.

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub attributes: Vec<(String, Expression)>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value),
    Template(Vec<Expression>),
    Name(String),
    Index(Box<Expression>, Box<Expression>),
    /// `list[*].attribute`.
    Splat(Box<Expression>, String),
    List(Vec<Expression>),
    Object(Vec<(Expression, Expression)>),
    /// A function, an operator, or `?` for a conditional.
    Call(String, Vec<Expression>),
    /// A call whose last argument is followed by `...`.
    ExpandedCall(String, Vec<Expression>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub struct For {
    pub variables: Vec<String>,
    pub collection: Expression,
    pub key: Option<Expression>,
    pub value: Expression,
    pub condition: Option<Expression>,
}

/// From the loosest binding to the tightest.
const OPERATORS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!="],
    &[">=", "<=", ">", "<"],
    &["+", "-"],
    &["*", "%"],
];

impl Block {
    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        let found = self.attributes.iter().find(|(key, _)| key == name);
        found.map(|(_, expression)| expression)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }
}

pub fn parse(source: &str) -> Block {
    let mut parser = Parser { rest: source };
    let file = parser.body();
    assert!(parser.rest.is_empty(), "cannot parse {:.80}", parser.rest);
    file
}

/// No attribute or block starts with an operator or a bracket, so line ends count as spaces.
struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn body(&mut self) -> Block {
        let mut body = Block::default();
        while let Some(name) = self.name() {
            if self.eat("=") {
                body.attributes.push((name, self.expression()));
                continue;
            }
            let mut labels = Vec::new();
            while self.eat("\"") {
                let (label, rest) = self.rest.split_once('"').unwrap();
                labels.push(label.to_owned());
                self.rest = rest;
            }
            self.expect("{");
            body.blocks.push(Block {
                kind: name,
                labels,
                ..self.body()
            });
            self.expect("}");
        }
        body
    }

    fn expression(&mut self) -> Expression {
        let condition = self.operation(0);
        if !self.eat("?") {
            return condition;
        }
        let then = self.expression();
        self.expect(":");
        Expression::Call("?".into(), vec![condition, then, self.expression()])
    }

    fn operation(&mut self, level: usize) -> Expression {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.operation(level + 1);
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            let operands = vec![left, self.operation(level + 1)];
            left = Expression::Call((*operator).into(), operands);
        }
        left
    }

    fn operand(&mut self) -> Expression {
        if self.eat("!") {
            return Expression::Call("!".into(), vec![self.operand()]);
        }
        let mut value = self.term();
        loop {
            value = if self.eat("[*].") {
                Expression::Splat(value.into(), self.name().unwrap())
            } else if self.eat("[") {
                let index = self.expression();
                self.expect("]");
                Expression::Index(value.into(), index.into())
            } else if !self.rest.starts_with("...") && self.eat(".") {
                let name = Expression::Literal(self.name().unwrap().into());
                Expression::Index(value.into(), name.into())
            } else {
                return value;
            };
        }
    }

    fn term(&mut self) -> Expression {
        if self.eat("\"") {
            return self.template();
        } else if self.eat("(") {
            let inner = self.expression();
            self.expect(")");
            return inner;
        } else if self.eat("[") {
            let list = self.comprehension("]");
            return list.unwrap_or_else(|| Expression::List(self.items("]", Self::expression)));
        } else if self.eat("{") {
            let object = self.comprehension("}");
            return object.unwrap_or_else(|| Expression::Object(self.items("}", Self::entry)));
        }
        let name = self.name();
        let name = name.unwrap_or_else(|| panic!("cannot parse {:.80}", self.rest));
        if self.eat("(") {
            let mut expands = false;
            let arguments = self.items(")", |parser| {
                let argument = parser.expression();
                expands = parser.eat("...");
                argument
            });
            return match expands {
                true => Expression::ExpandedCall(name, arguments),
                false => Expression::Call(name, arguments),
            };
        }
        // Numbers, true, false and null are spelled as in JSON.
        serde_json::from_str(&name).map_or(Expression::Name(name), Expression::Literal)
    }

    fn entry(&mut self) -> (Expression, Expression) {
        let key = match self.name() {
            Some(name) => Expression::Literal(name.into()),
            None => self.term(),
        };
        if !self.eat(":") {
            self.expect("=");
        }
        (key, self.expression())
    }

    fn items<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self));
            self.eat(",");
        }
        items
    }

    fn comprehension(&mut self, end: &str) -> Option<Expression> {
        self.eat("for ").then_some(())?;
        let variables = self.items("in ", |parser| parser.name().unwrap());
        let collection = self.expression();
        self.expect(":");
        let first = self.expression();
        let (key, value) = match self.eat("=>") {
            true => (Some(first), self.expression()),
            false => (None, first),
        };
        let condition = self.eat("if ").then(|| self.expression());
        self.expect(end);
        Some(Expression::For(Box::new(For {
            variables,
            collection,
            key,
            value,
            condition,
        })))
    }

    fn template(&mut self) -> Expression {
        const ESCAPES: [(&str, &str); 7] = [
            ("$${", "${"),
            ("%%{", "%{"),
            ("\\n", "\n"),
            ("\\r", "\r"),
            ("\\t", "\t"),
            ("\\\"", "\""),
            ("\\\\", "\\"),
        ];
        let (mut parts, mut text) = (Vec::new(), String::new());
        loop {
            let plain = self
                .rest
                .bytes()
                .position(|byte| matches!(byte, b'"' | b'$' | b'%' | b'\\'));
            let (plain, rest) = self.rest.split_at(plain.unwrap());
            text += plain;
            self.rest = rest;
            if let Some((_, plain)) = ESCAPES.iter().find(|(escape, _)| self.take(escape)) {
                text += plain;
            } else if self.take("${") {
                if !text.is_empty() {
                    parts.push(Expression::Literal(std::mem::take(&mut text).into()));
                }
                parts.push(self.expression());
                self.expect("}");
            } else if self.take("\"") {
                break;
            } else {
                let is_known = !self.rest.starts_with("%{") && !self.rest.starts_with('\\');
                assert!(is_known, "cannot parse {:.80}", self.rest);
                let mut characters = self.rest.chars();
                text.push(characters.next().unwrap());
                self.rest = characters.as_str();
            }
        }
        if !text.is_empty() || parts.is_empty() {
            parts.push(Expression::Literal(text.into()));
        }
        // A lone interpolation keeps its type.
        match parts.len() {
            1 => parts.remove(0),
            _ => Expression::Template(parts),
        }
    }

    fn name(&mut self) -> Option<String> {
        self.skip_space();
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let rest = self.rest.trim_start_matches(is_part);
        let name = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        (!name.is_empty()).then(|| name.to_owned())
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "expected {token} at {:.80}", self.rest);
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        self.take(token)
    }

    fn take(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn skip_space(&mut self) {
        loop {
            self.rest = match self.rest.as_bytes() {
                [b'#', ..] => self.rest.split_once('\n').unwrap_or_default().1,
                [b' ' | b'\n', ..] => self.rest.trim_ascii_start(),
                _ => return,
            };
        }
    }
}
