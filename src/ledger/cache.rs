//! Stores scans between runs. A cache is disposable: one that is damaged or from another build is ignored.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use tempfile::NamedTempFile;

use crate::agents::codex::log::Scan;
use crate::agents::codex::log::fingerprint;

/// Raise this with any change to what a scan holds, or to how it counts.
const FORMAT_VERSION: u32 = 1;
const EXTENSION: &str = "scans";
const KEPT_UNUSED: Duration = Duration::from_secs(60 * 24 * 3600);

/// The scans of some logs, by path.
pub(super) type Scans = HashMap<String, Scan>;

#[derive(Debug)]
pub(super) struct Cache {
    pub file: PathBuf,
}

impl Cache {
    /// The cache in `folder` for the logs that `subject` stands for.
    pub fn new(folder: &Path, subject: impl std::hash::Hash) -> Self {
        Self {
            file: folder.join(format!("{:016x}.{EXTENSION}", fingerprint(subject))),
        }
    }

    pub fn load(&self) -> Option<Scans> {
        let bytes = fs::read(&self.file).ok()?;
        let (stored_seal, body) = bytes.split_first_chunk()?;
        (*stored_seal == seal(body)).then(|| postcard::from_bytes(body).ok())?
    }

    /// Replaces the file in one step, so that of two runs at once each reads a whole cache.
    pub fn store(&self, scans: &Scans) -> io::Result<()> {
        let folder = self.file.parent().unwrap_or(Path::new("."));
        if !self.file.exists() {
            fs::create_dir_all(folder)?;
            remove_unused(folder);
        }
        let body = postcard::to_stdvec(scans).map_err(io::Error::other)?;
        let mut draft = NamedTempFile::with_suffix_in(format!(".{EXTENSION}"), folder)?;
        draft.write_all(&seal(&body))?;
        draft.write_all(&body)?;
        draft.persist(&self.file)?;
        Ok(())
    }
}

/// Binds the content to the build that wrote it, whose hash function its keys depend on.
fn seal(body: &[u8]) -> [u8; 8] {
    fingerprint((
        FORMAT_VERSION,
        env!("CARGO_PKG_VERSION"),
        crc32fast::hash(body),
    ))
    .to_le_bytes()
}

/// Each session with a budget has a cache of its own, and they would pile up.
fn remove_unused(folder: &Path) {
    for path in fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        let age = path
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if path
            .extension()
            .is_some_and(|extension| extension == EXTENSION)
            && age > Some(KEPT_UNUSED)
        {
            // It will be tried again with the next new cache.
            let _ = fs::remove_file(path);
        }
    }
}
