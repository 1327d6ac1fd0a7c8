//! Saves a folder, and later restores it by rewriting only the files that changed.

use std::ffi::OsString;
use std::fs::{self, File, FileType, Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use indexmap::IndexMap;
use walkdir::WalkDir;

#[derive(Debug)]
pub struct Mirror {
    folder: PathBuf,
    storage: PathBuf,
    /// Sorted by path, so a folder comes before its contents.
    entries: IndexMap<OsString, SavedEntry>,
}

#[derive(Debug)]
enum SavedEntry {
    Folder(Permissions),
    Link(PathBuf),
    File {
        /// The file's stamp when it last matched the saved copy.
        stamp: Stamp,
        copy: PathBuf,
        copy_stamp: Stamp,
    },
}

/// Metadata that changes with every write to a file. On Unix it changes even if the writer resets
/// the file's time.
#[derive(Debug, PartialEq, Eq)]
struct Stamp {
    kind: FileType,
    length: u64,
    permissions: Permissions,
    modified: SystemTime,
    #[cfg(unix)]
    inode_change: (u64, i64, i64),
}

impl Mirror {
    /// Saves all that is in `folder` to the new folder `storage`. Sockets and pipes are not saved.
    pub fn save(folder: &Path, storage: &Path) -> io::Result<Self> {
        fs::create_dir_all(storage)?;
        let mut entries = IndexMap::new();
        for found in walk(folder) {
            let path = found?.into_path();
            let metadata = fs::symlink_metadata(&path)?;
            let entry = if metadata.is_dir() {
                SavedEntry::Folder(metadata.permissions())
            } else if metadata.is_symlink() {
                SavedEntry::Link(fs::read_link(&path)?)
            } else if metadata.is_file() {
                let copy = storage.join(entries.len().to_string());
                copy_file(&path, &copy, metadata.modified()?)?;
                SavedEntry::File {
                    stamp: Stamp::new(&metadata)?,
                    copy_stamp: Stamp::of(&copy)?,
                    copy,
                }
            } else {
                continue;
            };
            entries.insert(path.into(), entry);
        }
        wait_for_clock_tick(storage)?;
        Ok(Self {
            folder: folder.to_owned(),
            storage: storage.to_owned(),
            entries,
        })
    }

    /// Deletes what is new, and writes again what is missing or changed. Fails if a saved copy that
    /// it needs was changed.
    ///
    /// A restored file gets its old modification time, unless `is_source` is true for it. With an
    /// old time, a build cache outside the folder would think that the source file has not changed.
    pub fn restore(&mut self, is_source: impl Fn(&Path) -> bool) -> io::Result<()> {
        let intact = self.delete_changes()?;
        if !intact.contains(&false) {
            return Ok(());
        }
        for ((path, entry), is_intact) in self.entries.iter_mut().zip(intact) {
            let path = Path::new(path);
            match entry {
                _ if is_intact => {}
                SavedEntry::Folder(permissions) => {
                    fs::create_dir(path)?;
                    fs::set_permissions(path, permissions.clone())?;
                }
                SavedEntry::Link(target) => link(target, path)?,
                SavedEntry::File {
                    stamp,
                    copy,
                    copy_stamp,
                } => {
                    if Stamp::of(copy)? != *copy_stamp {
                        return Err(io::Error::other("the saved copy of a file was changed"));
                    }
                    let modified = if is_source(path) {
                        SystemTime::now()
                    } else {
                        copy_stamp.modified
                    };
                    copy_file(copy, path, modified)?;
                    *stamp = Stamp::of(path)?;
                }
            }
        }
        wait_for_clock_tick(&self.storage)
    }

    /// Returns for each entry whether it is still as it was saved.
    fn delete_changes(&self) -> io::Result<Vec<bool>> {
        let mut intact = vec![false; self.entries.len()];
        if fs::symlink_metadata(&self.folder).is_err() {
            return Ok(intact);
        }
        let mut walk = walk(&self.folder);
        while let Some(found) = walk.next().transpose()? {
            let path = found.into_path();
            let metadata = fs::symlink_metadata(&path)?;
            let known = self.entries.get_full(path.as_os_str());
            let is_intact = match known.map(|(.., entry)| entry) {
                Some(SavedEntry::Folder(saved)) => {
                    metadata.is_dir() && metadata.permissions() == *saved
                }
                Some(SavedEntry::Link(saved)) => {
                    fs::read_link(&path).is_ok_and(|now| now == *saved)
                }
                Some(SavedEntry::File { stamp, .. }) => Stamp::new(&metadata)? == *stamp,
                None => false,
            };
            if let Some((index, ..)) = known.filter(|_| is_intact) {
                intact[index] = true;
            } else if metadata.is_dir() {
                walk.skip_current_dir();
                fs::remove_dir_all(&path)?;
            } else {
                fs::remove_file(&path)?;
            }
        }
        Ok(intact)
    }
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        Self::new(&fs::symlink_metadata(path)?)
    }

    fn new(metadata: &Metadata) -> io::Result<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Ok(Self {
            kind: metadata.file_type(),
            length: metadata.len(),
            permissions: metadata.permissions(),
            modified: metadata.modified()?,
            #[cfg(unix)]
            inode_change: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

/// Does not follow symlinks, even if the folder itself was replaced by one.
fn walk(folder: &Path) -> walkdir::IntoIter {
    WalkDir::new(folder).follow_root_links(false).into_iter()
}

fn copy_file(from: &Path, to: &Path, modified: SystemTime) -> io::Result<()> {
    let (mut source, mut target) = (File::open(from)?, File::create_new(to)?);
    io::copy(&mut source, &mut target)?;
    target.set_modified(modified)?;
    target.set_permissions(source.metadata()?.permissions())
}

fn link(target: &Path, path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, path);
    #[cfg(windows)]
    if path.with_file_name(target).is_dir() {
        std::os::windows::fs::symlink_dir(target, path)
    } else {
        std::os::windows::fs::symlink_file(target, path)
    }
}

/// File times advance in ticks, and a write within the same tick would not change a stamp.
fn wait_for_clock_tick(storage: &Path) -> io::Result<()> {
    let now = || tempfile::tempfile_in(storage)?.metadata()?.modified();
    let start = now()?;
    while now()? == start {
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::process::Command;

    use super::*;

    fn shell(folder: &Path, script: &str) -> String {
        let mut command = Command::new("sh");
        let output = command.args(["-ec", script]).current_dir(folder).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{script}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn saved() -> (tempfile::TempDir, Mirror) {
        let root = tempfile::tempdir().unwrap();
        shell(
            root.path(),
            "mkdir -p work/a/empty outside; cd work; echo 1 > a/built; echo 2 > source; \
             ln -s source link; touch -t 200001010000 a/built source",
        );
        let mirror = Mirror::save(&root.path().join("work"), &root.path().join("saved"));
        (root, mirror.unwrap())
    }

    #[test]
    fn every_kind_of_change_is_undone() {
        let (root, mut mirror) = saved();
        let list = "cd work; find . | sort; ls -l a/built; readlink link; cat a/built source";
        let before = shell(root.path(), list);
        for change in [
            "echo 9 > work/a/built; touch -t 200001010000 work/a/built",
            "chmod 400 work/a/built; mkdir work/a/.git; ln -sf a work/link",
            "rm -r work/a work/source; touch work/a; mkdir work/source",
            "rm -r work; ln -s outside work",
            "rm -r work",
        ] {
            shell(root.path(), change);
            mirror.restore(|_| false).unwrap();
            assert_eq!(shell(root.path(), list), before, "{change}");
        }
        assert_eq!(shell(root.path(), "ls outside"), "");
    }

    #[test]
    fn a_rewritten_source_is_newer_than_what_was_built() {
        let (root, mut mirror) = saved();
        shell(root.path(), "rm work/source work/a/built");
        mirror.restore(|path| path.ends_with("source")).unwrap();
        let newer = shell(root.path(), "find work -type f -newer work/a/built");
        assert_eq!(newer, "work/source\n");
    }

    #[test]
    fn a_changed_copy_is_not_used() {
        let (root, mut mirror) = saved();
        shell(
            root.path(),
            "for f in saved/* work/source; do echo 9 > $f; done",
        );
        assert!(mirror.restore(|_| false).is_err());
    }
}
