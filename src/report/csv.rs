//! Rows as CSV that a spreadsheet opens without running anything.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::terminal::safe;

/// Writes `rows` under a header of their JSON field names. Nested fields are joined with dots.
pub fn write<T: Serialize>(out: impl Write, rows: impl IntoIterator<Item = T>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut header: Option<Vec<String>> = None;
    for row in rows {
        let mut fields = Vec::new();
        flatten(String::new(), serde_json::to_value(row)?, &mut fields);
        let header = match &header {
            Some(header) => header,
            None => {
                writer
                    .write_record(fields.iter().map(|(name, _)| name))
                    .map_err(into_io)?;
                header.insert(fields.iter().map(|(name, _)| name.clone()).collect())
            }
        };
        let field = |name| {
            fields
                .iter()
                .find(|(own, _)| own == name)
                .map_or("", |(_, text)| text)
        };
        writer
            .write_record(header.iter().map(field))
            .map_err(into_io)?;
    }
    writer.flush()
}

/// Writes the header that rows like `example` would have, and no row.
pub fn write_header(out: impl Write, example: impl Serialize) -> io::Result<()> {
    let mut fields = Vec::new();
    flatten(String::new(), serde_json::to_value(example)?, &mut fields);
    let mut writer = csv::Writer::from_writer(out);
    writer
        .write_record(fields.iter().map(|(name, _)| name))
        .map_err(into_io)?;
    writer.flush()
}

/// Writes `rows`, which all have the same fields, without a header.
pub fn write_rows<T: Serialize>(
    out: impl Write,
    rows: impl IntoIterator<Item = T>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        let mut fields = Vec::new();
        flatten(String::new(), serde_json::to_value(row)?, &mut fields);
        writer
            .write_record(fields.iter().map(|(_, text)| text))
            .map_err(into_io)?;
    }
    writer.flush()
}

/// Keeps the kind of an I/O error, by which a closed pipe is recognised.
fn into_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

fn flatten(name: String, value: Value, fields: &mut Vec<(String, String)>) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let path = if name.is_empty() {
                    key
                } else {
                    format!("{name}.{key}")
                };
                flatten(path, member, fields);
            }
        }
        other => fields.push((name, field(&other))),
    }
}

fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", safe(text))
        }
        Value::String(text) => safe(text).into_owned(),
        Value::Array(items) => items.iter().map(field).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn text_cannot_become_a_formula_and_numbers_stay_numbers() {
        let row = json!({"name": "=1+1", "padded": "\t@x", "change": -1, "usage": {"cost": 0.5}, "list": ["a", "b"]});
        let mut out = Vec::new();
        super::write(&mut out, [row]).unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "name,padded,change,usage.cost,list\n'=1+1,' @x,-1,0.5,a b\n"
        );
    }
}
