//! The `.spawnwise/` folder of a project, which holds results and is ignored by git.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::error::Hinted;
use crate::model::attempt::{AttemptedTask, Dispatcher};
use crate::sys::versioned::JsonFormat;

pub const FOLDER: &str = ".spawnwise";
/// The results of `exec`, one file each.
pub const JOBS: &str = "runs";
/// The runs of plans, one folder each.
pub const PLANS: &str = "plans";
pub const PLAN_STATE: &str = "state.json";
/// Version 1 has no attempts, and its only rule is the gate.
pub const PLAN_STATE_FORMAT: JsonFormat = JsonFormat {
    version: 2,
    if_damaged: "finished tasks are safe on the branch; delete the file and start again with --branch NAME",
};

#[derive(Debug, thiserror::Error)]
#[error("could not use {}", path.display())]
pub struct FolderError {
    path: PathBuf,
    source: io::Error,
}

impl FolderError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        |source| Self { path, source }
    }
}

impl Hinted for FolderError {
    fn hint(&self) -> Option<String> {
        Some(format!(
            "results go under {FOLDER}/ in the project, which must be a writable folder"
        ))
    }
}

#[derive(Debug, Clone)]
pub struct ProjectFolder {
    dir: PathBuf,
}

impl ProjectFolder {
    pub fn at(project_root: &Path) -> Self {
        Self {
            dir: project_root.join(FOLDER),
        }
    }

    /// Where a kind of result is kept. Nothing is created.
    pub fn path(&self, kind: &str) -> PathBuf {
        self.dir.join(kind)
    }

    /// Creates the folder for a kind of result. Call it before spending tokens, so that a failure
    /// costs nothing.
    pub fn create(&self, kind: &str) -> Result<PathBuf, FolderError> {
        let folder = self.path(kind);
        fs::create_dir_all(&folder).map_err(FolderError::at(&folder))?;
        let ignore = self.dir.join(".gitignore");
        if !ignore.exists() {
            fs::write(&ignore, "*\n").map_err(FolderError::at(&ignore))?;
        }
        Ok(folder)
    }

    /// A name for a new result. Names sort by time, and runs that start together do not collide.
    pub fn new_file(&self, kind: &str, extension: &str) -> Result<PathBuf, FolderError> {
        let time = Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f");
        let name = format!("{time}-{:04x}.{extension}", fastrand::u16(..));
        Ok(self.create(kind)?.join(name))
    }
}

/// The time in a name that [`ProjectFolder::new_file`] made.
pub fn time_in_name(file: &Path) -> Option<Timestamp> {
    let time = file
        .file_name()?
        .to_str()?
        .get(.."YYYYmmdd-HHMMSS-fff".len())?;
    let time = DateTime::strptime("%Y%m%d-%H%M%S-%f", time).ok()?;
    Offset::UTC.to_timestamp(time).ok()
}

/// The job whose result is `file`. Its id stays the same when the project is moved or copied.
pub fn job_task(file: &Path, project: &Path, route: Option<&str>) -> AttemptedTask {
    AttemptedTask {
        source: Dispatcher::Exec,
        id: format!("exec/{}", file.file_stem().unwrap_or_default().display()),
        project: project.to_owned(),
        first_route: route.map(str::to_owned),
    }
}

/// Task `number` of the run of a plan that began at `started`.
pub fn plan_task(
    started: Timestamp,
    number: u32,
    project: &Path,
    route: Option<&str>,
) -> AttemptedTask {
    AttemptedTask {
        source: Dispatcher::Plan,
        id: format!("plan/{started}/{number}"),
        project: project.to_owned(),
        first_route: route.map(str::to_owned),
    }
}
