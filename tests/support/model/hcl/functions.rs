//! Terraform's functions and operators. A set is a sorted list.

use std::io::Write;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Value, json};

pub fn call(name: &str, arguments: &[Value]) -> Result<Value, String> {
    let text = |index: usize| as_text(&arguments[index]);
    let list = |index: usize| as_list(&arguments[index]);
    let number = |index: usize| text(index)?.parse::<i64>().map_err(|e| e.to_string());
    let texts = |index| {
        list(index)?
            .iter()
            .map(as_text)
            .collect::<Result<Vec<_>, _>>()
    };
    Ok(match name {
        "!" => json!(arguments[0] == false),
        "&&" => json!(arguments[0] == true && arguments[1] == true),
        "||" => json!(arguments[0] == true || arguments[1] == true),
        "==" => json!(arguments[0] == arguments[1]),
        "!=" => json!(arguments[0] != arguments[1]),
        ">" => json!(number(0)? > number(1)?),
        "<" => json!(number(0)? < number(1)?),
        ">=" => json!(number(0)? >= number(1)?),
        "<=" => json!(number(0)? <= number(1)?),
        "+" => json!(number(0)? + number(1)?),
        "-" => json!(number(0)? - number(1)?),
        "alltrue" => json!(list(0)?.iter().all(|item| *item == true)),
        "anytrue" => json!(list(0)?.iter().any(|item| *item == true)),
        "base64decode" => {
            let bytes = BASE64_STANDARD.decode(text(0)?);
            json!(String::from_utf8(bytes.map_err(|e| e.to_string())?).unwrap())
        }
        "base64encode" => json!(BASE64_STANDARD.encode(text(0)?)),
        "base64gzip" => {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(text(0)?.as_bytes()).unwrap();
            json!(BASE64_STANDARD.encode(gzip.finish().unwrap()))
        }
        "base64sha256" => json!(BASE64_STANDARD.encode(digest(&SHA256, text(0)?.as_bytes()))),
        "cidrhost" => {
            let network = text(0)?.parse::<ipnet::Ipv4Net>();
            let first = network.map_err(|e| e.to_string())?.network().to_bits();
            json!(std::net::Ipv4Addr::from_bits(first + number(1)? as u32))
        }
        "concat" => {
            let lists: Result<Vec<_>, _> = arguments.iter().map(as_list).collect();
            json!(lists?.concat())
        }
        "contains" => json!(list(0)?.contains(&arguments[1])),
        "element" => {
            let index = (number(1)? as usize).checked_rem(list(0)?.len());
            list(0)?[index.ok_or("element() got an empty list")?].clone()
        }
        "flatten" => json!(flatten(&arguments[0])),
        "format" => json!(format(&text(0)?, &arguments[1..])?),
        "formatlist" => {
            let line = |item: &Value| format(&text(0)?, std::slice::from_ref(item));
            json!(list(1)?.iter().map(line).collect::<Result<Vec<_>, _>>()?)
        }
        "join" => json!(texts(1)?.join(&text(0)?)),
        "length" => json!(entries(&arguments[0])?.len()),
        "one" => match list(0)? {
            [] => Value::Null,
            [one] => one.clone(),
            _ => return Err("one() got several values".into()),
        },
        "regex" => {
            let text = text(1)?;
            let found = Regex::new(&as_text(&arguments[0])?).unwrap().find(&text);
            json!(found.ok_or("the pattern does not match")?.as_str())
        }
        "replace" => {
            let (whole, old, new) = (text(0)?, text(1)?, text(2)?);
            match old.strip_prefix('/').and_then(|old| old.strip_suffix('/')) {
                Some(pattern) => json!(Regex::new(pattern).unwrap().replace_all(&whole, new)),
                None => json!(whole.replace(&old, &new)),
            }
        }
        "sha256" => {
            let sum = digest(&SHA256, text(0)?.as_bytes());
            let digits = sum.as_ref().iter().map(|byte| format!("{byte:02x}"));
            json!(digits.collect::<String>())
        }
        "sort" | "toset" => {
            let mut sorted = texts(0)?;
            sorted.sort();
            sorted.dedup_by(|one, other| name == "toset" && one == other);
            json!(sorted)
        }
        "split" => json!(text(1)?.split(&text(0)?).collect::<Vec<_>>()),
        "tolist" => json!(list(0)?),
        "values" => Value::from_iter(entries(&arguments[0])?.into_iter().map(|entry| entry.1)),
        _ => panic!("the model has no function {name}"),
    })
}

pub fn as_text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{value} is not a string")),
    }
}

pub fn as_list(value: &Value) -> Result<&[Value], String> {
    let list = value.as_array().map(Vec::as_slice);
    list.ok_or_else(|| format!("{value} is not a list"))
}

/// The keys or indices of a collection, with their values.
pub fn entries(collection: &Value) -> Result<Vec<(Value, Value)>, String> {
    Ok(match collection {
        Value::Object(map) => Vec::from_iter(map.iter().map(|(k, v)| (json!(k), v.clone()))),
        list => Vec::from_iter((0..).map(Value::from).zip(as_list(list)?.to_vec())),
    })
}

fn flatten(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(flatten).collect(),
        other => vec![other.clone()],
    }
}

fn format(pattern: &str, values: &[Value]) -> Result<String, String> {
    let mut parts = pattern.split("%s");
    let mut text = parts.next().unwrap().to_owned();
    assert_eq!(parts.clone().count(), values.len(), "{pattern}");
    for (value, part) in values.iter().zip(parts) {
        text += &(as_text(value)? + part);
    }
    Ok(text)
}
