//! Makes Node load a workspace's packages from a copy that is inside the user's checkout.
//!
//! Node looks for a package in the `node_modules` of each folder above the file. The checkout's has
//! a link to each package of the workspace, so the copy's tests would load the user's own code.

use std::path::Path;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use crate::run::files::is_vendored;
use crate::sys::paths::{self, real_path};

const PACKAGES: &str = "node_modules";

/// Puts links to the packages in `copy` beside it, where Node finds them before those of `original`.
pub fn link_workspace(original: &Path, copy: &Path) -> io::Result<()> {
    let (original, links) = (real_path(original), copy.with_file_name(PACKAGES));
    if links.exists() {
        fs::remove_dir_all(&links)?;
    }
    let installed = original.join(PACKAGES);
    let may_hold_links = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !entry.file_type().is_dir() || entry.depth() == 0 || name.starts_with('@') || name == ".bin"
    };
    let entries = WalkDir::new(&installed).max_depth(2).into_iter();
    let entries = entries.filter_entry(may_hold_links).flatten();
    for entry in entries.filter(|entry| entry.depth() > 0 && entry.path_is_symlink()) {
        let target = real_path(entry.path());
        if let Ok(package) = target.strip_prefix(&original)
            && let Ok(name) = entry.path().strip_prefix(&installed)
            && !is_vendored(&package.to_string_lossy().replace('\\', "/"))
        {
            let link = links.join(name);
            fs::create_dir_all(link.with_file_name(""))?;
            paths::link(&copy.join(package), &link)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_links_to_the_projects_own_packages_lead_into_the_copy() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().join(path);
        for folder in [
            "packages/core",
            "node_modules/@shop",
            "node_modules/.store/qs",
            "run/copy/packages/core",
        ] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for (link, target) in [
            ("node_modules/core", "packages/core"),
            ("node_modules/@shop/core", "packages/core"),
            ("node_modules/qs", "node_modules/.store/qs"),
        ] {
            paths::link(&at(target), &at(link)).unwrap();
        }
        for _ in 0..2 {
            link_workspace(scratch.path(), &at("run/copy")).unwrap();
        }
        let target = |name: &str| fs::canonicalize(at("run/node_modules").join(name)).ok();
        let own = fs::canonicalize(at("run/copy/packages/core")).ok();
        assert_eq!(
            ["core", "@shop/core", "qs"].map(target),
            [own.clone(), own, None]
        );
    }
}
