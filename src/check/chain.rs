//! The instruction files in the order in which the model reads them, for `check --chain`.

use std::path::PathBuf;

use serde::Serialize;

use crate::agents::codex::config::{Config, ConfigScope, Trust};
use crate::agents::codex::instructions::Chain;
use crate::sys::text;

#[derive(Debug, Serialize)]
pub struct Listing {
    pub files: Vec<ChainFile>,
    pub hidden: Vec<Hidden>,
    /// The bytes that the project's files share.
    pub budget: usize,
    /// Whether the project's files are left out because it is marked untrusted.
    pub untrusted: bool,
}

#[derive(Debug, Serialize)]
pub struct ChainFile {
    pub file: PathBuf,
    pub scope: ConfigScope,
    pub bytes: usize,
    pub bytes_read: usize,
}

#[derive(Debug, Serialize)]
pub struct Hidden {
    pub file: PathBuf,
    pub by: PathBuf,
}

impl Listing {
    pub fn load(config: &Config) -> Result<Self, text::Error> {
        let Chain {
            files,
            shadowed,
            budget,
        } = Chain::load(config)?;
        let files = files.into_iter().map(|file| ChainFile {
            file: file.path,
            scope: file.scope,
            bytes: file.bytes,
            bytes_read: file.bytes_read,
        });
        let hidden = shadowed.into_iter().map(|file| Hidden {
            file: file.path,
            by: file.by,
        });
        Ok(Self {
            files: files.collect(),
            hidden: hidden.collect(),
            budget,
            untrusted: config.trust_of(&config.project.cwd) == Trust::Untrusted,
        })
    }
}
