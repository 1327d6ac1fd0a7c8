//! Reads a few sessions as they grow, and leaves every other log unread.

mod follower;
mod headers;
mod listing;
mod session;

use std::path::Path;

pub use follower::Follower;
pub use session::SessionReader;

use super::Ledger;
use super::assemble::{self, Extent, Log};
use super::projects::Projects;
use crate::agents::Scan;
use crate::catalog::PriceList;
use crate::model::Provenance;

/// A log without a path has been deleted.
fn assemble<'a>(scans: impl Iterator<Item = (&'a Path, &'a Scan)>, prices: &PriceList) -> Ledger {
    let log = |(path, scan): (&'a Path, &'a Scan)| Log {
        path,
        provenance: match path.as_os_str().is_empty() {
            true => Provenance::DeletedLog,
            false => Provenance::LogOnDisk,
        },
        person: None,
        digest: scan.digest(),
        context: scan.context(),
        reported_quotas: &[],
    };
    let logs: Vec<Log<'_>> = scans.map(log).collect();
    let headers = logs.iter().filter_map(|log| log.digest.header.as_ref());
    let projects = Projects::new(headers.map(|header| (&header.folder, false)));
    assemble::ledger(logs, Extent::Sessions, &projects, prices)
}
