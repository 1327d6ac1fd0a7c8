//! What `check --explain` prints, and with it docs/rules.md.

use serde::Serialize;

use crate::check::Description;
use crate::report::{Document, Report};

#[derive(Serialize)]
pub struct Manual {
    pub rules: Vec<&'static Description>,
}

impl Report for Manual {
    fn document(&self) -> Document {
        let mut document = Document::default();
        for rule in &self.rules {
            document
                .heading(rule.rule.to_string())
                .fact("Finds", &rule.finds)
                .fact("Severity", rule.severity.to_string())
                .paragraph(format!("{} {}", rule.why, rule.details))
                .paragraph(&rule.remedy);
            if let Some(example) = &rule.example {
                document.code(example);
            }
            if let Some(repairs) = &rule.repairs {
                document.paragraph(format!("`--fix`: {repairs}"));
            }
        }
        document
    }
}
