//! Replacing a file in one step, so that a reader or a crash sees the old bytes or the new ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::EditError;

/// The length of a chain of symlinks at which Linux reports a loop.
const MAX_LINKS: usize = 40;
const PREFIX: &str = ".spawnwise-";
const SUFFIX: &str = ".tmp";

/// Replaces or creates the file, and any folders above it. The file keeps its mode and owner, and a symlink
/// keeps pointing at it.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), EditError> {
    Staged::new(path, bytes.as_ref())?.replace()
}

/// New bytes that are on disk, but do not have the file's name yet.
pub(super) struct Staged {
    path: PathBuf,
    target: PathBuf,
    file: NamedTempFile,
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self, EditError> {
        let staged = follow_links(path).and_then(|target| {
            Ok(Self {
                path: path.to_owned(),
                file: stage(&target, bytes)?,
                target,
            })
        });
        staged.map_err(|source| EditError::Write {
            path: path.to_owned(),
            source,
        })
    }

    pub fn replace(self) -> Result<(), EditError> {
        match self.file.persist(&self.target) {
            Ok(_) => Ok(()),
            Err(refused) => Err(EditError::Write {
                path: self.path,
                source: refused.error,
            }),
        }
    }

    /// Fails if anything already has the file's name.
    pub fn create(self) -> Result<(), EditError> {
        let path = self.path;
        match self.file.persist_noclobber(&self.target) {
            Ok(_) => Ok(()),
            Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => {
                Err(EditError::Exists { path })
            }
            Err(refused) => Err(EditError::Write {
                path,
                source: refused.error,
            }),
        }
    }
}

/// Deletes the temporary files that a killed process left beside `path`. A running process holds a
/// lock on its file, so that file is kept.
pub(super) fn sweep_beside(path: &Path) {
    let Ok(target) = follow_links(path) else {
        return;
    };
    for entry in fs::read_dir(folder_of(&target))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = entry.file_name();
        let is_ours = name
            .to_str()
            .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        if is_ours && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            // A leftover file does no harm, and the next run tries again.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Creates the file, and fails if anything already has its name.
pub fn create_new(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), EditError> {
    if path.is_symlink() {
        return Err(EditError::Exists {
            path: path.to_owned(),
        });
    }
    Staged::new(path, bytes.as_ref())?.create()
}

/// Unlike `fs::canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = folder_of(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Writes the bytes beside `target`, since a rename is atomic only within one file system.
fn stage(target: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = folder_of(target);
    create_folders(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).suffix(SUFFIX);
    let mut staged = match fs::metadata(target) {
        // The file starts private, because the file that it replaces may be private.
        Ok(old) => {
            let staged = builder.tempfile_in(folder)?;
            staged.as_file().set_permissions(old.permissions())?;
            staged
        }
        // A new file gets the mode that the umask gives any other.
        Err(_) => builder.make_in(folder, |path| File::create_new(path))?,
    };
    // Where locks are not supported, a sweep cannot take one either, and deletes nothing.
    let _ = staged.as_file().try_lock();
    give_owner_of(if target.exists() { target } else { folder }, staged.path());
    staged.write_all(bytes)?;
    staged.as_file().sync_data()?;
    Ok(staged)
}

fn create_folders(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder
        .ancestors()
        .take_while(|folder| !folder.exists())
        .collect();
    fs::create_dir_all(folder)?;
    for created in missing.into_iter().rev() {
        give_owner_of(folder_of(created), created);
    }
    Ok(())
}

fn give_owner_of(model: &Path, path: &Path) {
    if let Ok(model) = fs::metadata(model) {
        give_owner(&model, path);
    }
}

/// Under `sudo`, what we write would otherwise belong to root, and its user could not edit it.
#[cfg(unix)]
pub(super) fn give_owner(model: &fs::Metadata, path: &Path) {
    use std::os::unix::fs::{MetadataExt, lchown};
    // Only root can change the owner. For other users the owner is already right.
    let _ = lchown(path, Some(model.uid()), Some(model.gid()));
}

#[cfg(not(unix))]
pub(super) fn give_owner(_: &fs::Metadata, _: &Path) {}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    type TestResult = Result<(), Box<dyn std::error::Error>>;

    #[test]
    fn makes_folders_and_leaves_no_temporary_file() -> TestResult {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("a/b/file");
        write(&path, "one")?;
        write(&path, "two")?;
        assert_eq!(fs::read_to_string(&path)?, "two");
        assert_eq!(fs::read_dir(folder_of(&path))?.count(), 1);
        Ok(())
    }

    #[test]
    fn create_new_never_overwrites() -> TestResult {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("file");
        create_new(&path, "one")?;
        assert!(matches!(
            create_new(&path, "two"),
            Err(EditError::Exists { .. })
        ));
        assert_eq!(fs::read_to_string(&path)?, "one");
        Ok(())
    }

    #[cfg(unix)]
    #[test]
    fn keeps_the_mode_and_the_symlink() -> TestResult {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir()?;
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        symlink("target", &link)?;
        write(&link, "through a dangling link")?;
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640))?;
        write(&link, "new")?;
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target)?, "new");
        assert_eq!(fs::metadata(&target)?.permissions().mode() & 0o777, 0o640);
        Ok(())
    }

    #[cfg(unix)]
    #[test]
    fn a_loop_of_links_is_an_error() -> TestResult {
        let folder = tempfile::tempdir()?;
        let link = folder.path().join("link");
        std::os::unix::fs::symlink("link", &link)?;
        assert!(matches!(write(&link, "x"), Err(EditError::Write { .. })));
        Ok(())
    }
}
