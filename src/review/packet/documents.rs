//! Finding documents, and naming files as git does.

use std::path::{Path, PathBuf};

use crate::sys::git::{Git, GitError};
use crate::sys::paths::real_path;

const DOCUMENT_EXTENSIONS: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "txt"];

/// `path` itself, or the documents in it if it is a folder.
pub fn documents(path: &Path, excluded: &[String]) -> Result<Vec<PathBuf>, GitError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Git::discover(path)?;
    let list = [
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
        ".",
    ];
    let names = Git::at(path).paths(list.into_iter().chain(excluded.iter().map(String::as_str)))?;
    let is_document = |file: &PathBuf| {
        let extension = file.extension().unwrap_or_default();
        file.is_file()
            && DOCUMENT_EXTENSIONS
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
    };
    let mut files: Vec<_> = names
        .iter()
        .map(|name| path.join(name))
        .filter(is_document)
        .collect();
    files.sort();
    Ok(files)
}

/// `path` from the repository's root, as git writes it, or absolute if it lies outside.
pub fn name_in(git: &Git, path: &Path) -> String {
    let path = real_path(path);
    match path.strip_prefix(real_path(git.dir())) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
        Ok(inside) => inside
            .display()
            .to_string()
            .replace(std::path::MAIN_SEPARATOR, "/"),
        Err(_) => path.display().to_string(),
    }
}
