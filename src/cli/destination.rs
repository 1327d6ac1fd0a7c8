//! The output flags of the reports that people keep: they can be pages, and can go to a file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::failure::{Failure, OutputError};
use super::output::{self, Format, FormatArgs, offer};
use crate::report::Report;
use crate::report::html::Page;
use crate::sys::edit;

const FORMATS: &[Format] = &[
    Format::Table,
    Format::Json,
    Format::Csv,
    Format::Markdown,
    Format::Html,
];

#[derive(Debug, clap::Args)]
#[command(mut_arg("format", offer(FORMATS)))]
pub struct DestinationArgs {
    #[command(flatten)]
    format: FormatArgs,
    /// Write to this file. Without --format, an ending of .html, .json, .csv or .md names the format
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl DestinationArgs {
    fn file(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|file| *file != Path::new("-"))
    }

    pub fn format(&self) -> Format {
        self.format
            .stated()
            .or_else(|| implied(self.file()?))
            .unwrap_or_default()
    }

    pub fn emit(&self, report: &impl Report, page: impl FnOnce() -> Page) -> Result<(), Failure> {
        let (file, format) = (self.file(), self.format());
        let write = |out: &mut dyn Write| -> io::Result<()> {
            match format {
                Format::Html => page().write(out),
                other => output::write(out, other, report),
            }
        };
        let Some(file) = file else {
            return match format {
                Format::Html => output::stream(write),
                _ => self.format.emit(report),
            };
        };
        let mut bytes = Vec::new();
        write(&mut bytes).map_err(OutputError)?;
        save(file, &bytes)?;
        output::inform(format!("Wrote {}", file.display()));
        Ok(())
    }
}

fn implied(file: &Path) -> Option<Format> {
    let format = Format::from_str(file.extension()?.to_str()?, true).ok()?;
    FORMATS.contains(&format).then_some(format)
}

fn save(file: &Path, bytes: &[u8]) -> Result<(), Failure> {
    match fs::metadata(file) {
        Ok(found) if found.is_dir() => Err(Failure::new(
            format!("{} is a folder", file.display()),
            "give --output the name of a file",
        )),
        // A pipe or a device is written to, and never replaced.
        Ok(found) if !found.is_file() => Ok(fs::write(file, bytes).map_err(OutputError)?),
        _ => Ok(edit::write(file, bytes)?),
    }
}
