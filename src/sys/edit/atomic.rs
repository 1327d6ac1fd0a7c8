//! Replacing a file in one step, so that a reader or a crash sees the old bytes or the new ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::EditError;

/// The length of a chain of symlinks at which Linux reports a loop.
const MAX_LINKS: usize = 40;

/// Replaces or creates the file, and any folders above it. The file keeps its mode, and a symlink
/// keeps pointing at it.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), EditError> {
    let replace = || {
        let target = follow_links(path)?;
        stage(&target, bytes.as_ref())?.persist(&target)?;
        Ok(())
    };
    replace().map_err(|source| EditError::Write {
        path: path.to_owned(),
        source,
    })
}

/// Creates the file, and fails if anything already has its name.
pub fn create_new(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), EditError> {
    let failed = |source| EditError::Write {
        path: path.to_owned(),
        source,
    };
    match stage(path, bytes.as_ref())
        .map_err(failed)?
        .persist_noclobber(path)
    {
        Ok(_) => Ok(()),
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => {
            Err(EditError::Exists {
                path: path.to_owned(),
            })
        }
        Err(refused) => Err(failed(refused.error)),
    }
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
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".spawnwise-").suffix(".tmp");
    let mut staged = match fs::metadata(target) {
        // Private from its first moment, because the old file may be private too.
        Ok(old) => {
            let staged = builder.tempfile_in(folder)?;
            staged.as_file().set_permissions(old.permissions())?;
            staged
        }
        // A new file gets the mode that the umask gives any other.
        Err(_) => builder.make_in(folder, |path| File::create_new(path))?,
    };
    staged.write_all(bytes)?;
    staged.as_file().sync_data()?;
    Ok(staged)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    type Outcome = Result<(), Box<dyn std::error::Error>>;

    #[test]
    fn makes_folders_and_leaves_no_temporary_file() -> Outcome {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("a/b/file");
        write(&path, "one")?;
        write(&path, "two")?;
        assert_eq!(fs::read_to_string(&path)?, "two");
        assert_eq!(fs::read_dir(folder_of(&path))?.count(), 1);
        Ok(())
    }

    #[test]
    fn create_new_never_overwrites() -> Outcome {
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
    fn keeps_the_mode_and_the_symlink() -> Outcome {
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
    fn a_loop_of_links_is_an_error() -> Outcome {
        let folder = tempfile::tempdir()?;
        let link = folder.path().join("link");
        std::os::unix::fs::symlink("link", &link)?;
        assert!(matches!(write(&link, "x"), Err(EditError::Write { .. })));
        Ok(())
    }
}
