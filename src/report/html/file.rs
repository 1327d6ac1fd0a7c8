//! Puts a page, its style and its script into one file.

use std::io::{self, Write};

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use sha2::{Digest, Sha256};

use super::Page;
use crate::report::terminal::safe;

const STYLES: [&str; 5] = [
    include_str!("../../../templates/pages/page.css"),
    include_str!("../../../templates/pages/tables.css"),
    include_str!("../../../templates/pages/charts.css"),
    include_str!("../../../templates/pages/icicle.css"),
    include_str!("../../../templates/pages/print.css"),
];
/// Each module comes after those that it imports.
const MODULES: [&str; 10] = [
    include_str!("../../../templates/pages/dom.js"),
    include_str!("../../../templates/pages/marks.js"),
    include_str!("../../../templates/pages/axes.js"),
    include_str!("../../../templates/pages/readout.js"),
    include_str!("../../../templates/pages/time-charts.js"),
    include_str!("../../../templates/pages/context-chart.js"),
    include_str!("../../../templates/pages/icicle.js"),
    include_str!("../../../templates/pages/comparison-charts.js"),
    include_str!("../../../templates/pages/table.js"),
    include_str!("../../../templates/pages/main.js"),
];

#[derive(Template)]
#[template(path = "pages/page.html")]
struct File<'a> {
    page: &'a Page,
    data: &'a str,
    style: &'a str,
    script: &'a str,
}

impl Page {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut data = Vec::new();
        self.serialize(&mut Serializer::with_formatter(&mut data, ScriptSafe))?;
        let file = File {
            page: self,
            data: &String::from_utf8_lossy(&data),
            // A browser hashes what it has parsed, which has no carriage returns.
            style: &STYLES.concat().replace('\r', ""),
            script: &script().replace('\r', ""),
        };
        file.write_into(out)?;
        writeln!(out)
    }
}

impl File<'_> {
    /// How the Content-Security-Policy names the one style and the one script that may apply.
    fn hash(&self, source: &str) -> String {
        format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source)))
    }
}

/// The modules as one. In a single scope they need no imports, which could not be fetched anyway.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'));
    let mut is_unfinished_import = false;
    let is_kept = |line: &&str| {
        let is_import = is_unfinished_import || line.starts_with("import ");
        is_unfinished_import = is_import && !line.trim_end().ends_with(';');
        !is_import
    };
    lines.filter(is_kept).collect()
}

/// Writes JSON in which no text can end its `<script>` element or reorder its neighbours.
struct ScriptSafe;

impl Formatter for ScriptSafe {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(safe(text).replace('<', "\\u003c").as_bytes())
    }
}
