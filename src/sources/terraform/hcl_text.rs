//! Pieces of HCL, laid out as `terraform fmt` would leave them.

use std::fmt::Write;

/// `address` is `<type>.<label>`.
pub(super) fn resource_block(address: &str, body: &str) -> String {
    let (kind, label) = address.split_once('.').unwrap_or_default();
    block(&format!("resource \"{kind}\" \"{label}\""), body)
}

pub(super) fn block(head: &str, body: &str) -> String {
    format!("{head} {{\n{}\n}}", indented(body))
}

pub(super) fn indented(text: &str) -> String {
    let indent = |line: &str| match line {
        "" => String::new(),
        _ => format!("  {line}"),
    };
    text.lines().map(indent).collect::<Vec<_>>().join("\n")
}

pub(super) fn string(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// The inside of a quoted string whose value is exactly `text`, in ASCII.
pub(super) fn escaped(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        let opens_template = "$%".contains(c) && characters.peek() == Some(&'{');
        let _ = match c {
            '"' | '\\' => write!(result, "\\{c}"),
            '\n' => write!(result, "\\n"),
            ' '..='~' if !opens_template => result.write_char(c),
            ..='\u{ffff}' => write!(result, "\\u{:04x}", u32::from(c)),
            _ => write!(result, "\\U{:08x}", u32::from(c)),
        };
    }
    result
}

/// `value`, which Terraform knows at once and uses only after `others`. An override has no `depends_on`.
pub(super) fn after(value: &str, others: &str) -> String {
    format!("[{value}, {others}][0]")
}
