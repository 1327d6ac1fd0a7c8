//! The JSON documents that scripts rely on.

use std::io::{self, Write};

use serde::Serialize;

/// Fields may be added under one schema number; none is ever removed or changed.
const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Versioned<'a, T> {
    schema: u32,
    #[serde(flatten)]
    body: &'a T,
}

/// Writes `body` as one document.
pub fn write(mut out: impl Write, body: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(
        &mut out,
        &Versioned {
            schema: SCHEMA,
            body,
        },
    )?;
    writeln!(out)
}

/// Writes `body` as one line of a JSON Lines stream.
pub fn write_line(mut out: impl Write, body: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(
        &mut out,
        &Versioned {
            schema: SCHEMA,
            body,
        },
    )?;
    writeln!(out)
}

/// Writes each of `rows` as one line.
pub fn write_lines(
    mut out: impl Write,
    rows: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    rows.into_iter()
        .try_for_each(|row| write_line(&mut out, &row))
}
