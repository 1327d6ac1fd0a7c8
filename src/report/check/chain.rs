//! The instruction chain as a table.

use std::path::Path;

use serde::Serialize;

use super::shown;
use crate::agents::codex::config::ConfigScope;
use crate::check::chain::Listing;
use crate::report::words::thousands;
use crate::report::{Column, Document, Report, Table, Tone};

#[derive(Serialize)]
pub struct ChainReport<'a> {
    #[serde(flatten)]
    pub listing: Listing,
    #[serde(skip)]
    pub folder: &'a Path,
}

impl Report for ChainReport<'_> {
    fn document(&self) -> Document {
        let listing = &self.listing;
        let mut table = Table::new([
            Column::number("Order"),
            Column::number("Bytes"),
            Column::text("Read"),
            Column::text("File"),
        ]);
        for (entry, order) in listing.files.iter().zip(1..) {
            let read = match entry.bytes_read {
                0 => Tone::Bad.on("none"),
                read if read < entry.bytes => {
                    Tone::Caution.on(format!("first {}", thousands(read)))
                }
                _ => "all".into(),
            };
            table.row([
                format!("{order}").into(),
                thousands(entry.bytes).into(),
                read,
                shown(&entry.file, self.folder).into(),
            ]);
        }
        let mut document = Document::default();
        if listing.files.is_empty() {
            document.paragraph("Codex reads no instruction files here.");
        } else {
            let project = listing
                .files
                .iter()
                .filter(|entry| entry.scope == ConfigScope::Project);
            document.table(table).note(format!(
                "Later files take precedence. The project's files have {} bytes, and Codex reads at most {}.",
                thousands(project.map(|entry| entry.bytes).sum::<usize>()),
                thousands(listing.budget),
            ));
        }
        for hidden in &listing.hidden {
            document.bullet(format!(
                "{} is hidden by {}",
                shown(&hidden.file, self.folder),
                shown(&hidden.by, self.folder)
            ));
        }
        if listing.untrusted {
            document.bullet("The project is marked untrusted, so none of its files is read.");
        }
        document
    }
}
