//! Printing: data goes to stdout, and everything else to stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ValueEnum};

use super::failure::{Failure, OutputError};
use crate::report::terminal::{paint, safe_lines};
use crate::report::{self, Document, Report, Tone};

/// The width for output that goes to a file or a pipe.
const PIPED_WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
    Jsonl,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Html,
    Sarif,
    Github,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct FormatArgs {
    /// The output format [default: table]
    #[arg(long, value_parser = one_of(&[Format::Table, Format::Json, Format::Markdown]))]
    format: Option<Format>,
    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

/// Changes the formats that a command offers: `#[command(mut_arg("format", offer(&[..])))]`.
pub fn offer(formats: &'static [Format]) -> impl FnOnce(Arg) -> Arg {
    move |arg| arg.value_parser(one_of(formats))
}

fn one_of(formats: &'static [Format]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(formats.iter().filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}

impl FormatArgs {
    pub fn format(&self) -> Format {
        self.stated().unwrap_or_default()
    }

    /// The format that was asked for, if any was.
    pub fn stated(&self) -> Option<Format> {
        self.json.then_some(Format::Json).or(self.format)
    }

    /// Prints `report`. A command that offers a format of its own prints that itself.
    pub fn emit(&self, report: &impl Report) -> Result<(), Failure> {
        match self.format() {
            format @ (Format::Json | Format::Csv | Format::Markdown) => {
                stream(|out| write(out, format, report))
            }
            _ => show(&report.document()),
        }
    }
}

/// Writes `report` without colours, for a file or another program.
pub fn write<R: Report>(out: &mut dyn Write, format: Format, report: &R) -> io::Result<()> {
    match format {
        Format::Json => report::json::write(out, report),
        Format::Csv => {
            let json = serde_json::to_value(report)?;
            report::csv::write(out, json[R::CSV_ROWS].as_array().into_iter().flatten())
        }
        Format::Markdown => out.write_all(report::markdown::render(&report.document()).as_bytes()),
        _ => {
            let table = report::terminal::render(&report.document(), PIPED_WIDTH);
            write!(out, "{}", anstream::adapter::strip_str(&table))
        }
    }
}

/// The columns that output may take: `COLUMNS`, else the terminal's.
pub fn width() -> usize {
    let stated = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    stated
        .or_else(measured)
        .filter(|width| *width > 0)
        .unwrap_or(PIPED_WIDTH)
}

pub fn show(document: &Document) -> Result<(), Failure> {
    print(&report::terminal::render(document, width()))
}

/// Prints text that has already been sanitised. Colours are stripped if stdout does not support
/// them.
pub fn print(text: &str) -> Result<(), Failure> {
    ignore_closed_pipe(anstream::stdout().write_all(text.as_bytes()))
}

/// Lets `write` print any amount of data, byte for byte.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    ignore_closed_pipe(write(&mut out).and_then(|()| out.flush()))
}

/// A reader such as `head` closes the pipe once it has all that it wants.
fn ignore_closed_pipe(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(OutputError(error).into()),
        _ => Ok(()),
    }
}

/// Prints a progress message to stderr.
pub fn inform(message: impl Display) {
    to_stderr(&safe_lines(&message.to_string()));
}

pub fn warn(message: impl Display) {
    labelled("warning:", Tone::Caution, message);
}

pub fn fail(failure: &Failure) {
    labelled("error:", Tone::Bad, failure.message());
    if let Some(hint) = &failure.hint {
        labelled("hint:", Tone::Strong, hint);
    }
}

fn labelled(label: &str, tone: Tone, message: impl Display) {
    to_stderr(&format!(
        "{} {}",
        paint(label, tone),
        safe_lines(&message.to_string())
    ));
}

fn to_stderr(line: &str) {
    // If stderr is closed, the failure cannot be reported anywhere.
    let _ = writeln!(anstream::stderr(), "{line}");
}
