//! Notices which logs have changed, at a cost that does not grow with the size of the home.
//!
//! The system's notifications name any log at once. They cannot be the only source: network folders
//! send none, and macOS and Windows may not report a file until it is closed. So each poll also
//! checks the latest logs, and all logs are checked as often as costs almost nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::agents::{Home, LogFile, Stamp};
use crate::model::{Agent, Warning};

/// So many of the logs that were written last are looked at in every poll.
const LATEST_LOGS: usize = 48;
/// A sweep of all logs is followed by a rest this many times as long.
const REST_FACTOR: u32 = 400;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// Without notifications, seeing changes quickly matters more than saving CPU.
const LONGEST_REST_WITHOUT_EVENTS: Duration = Duration::from_millis(500);

/// Every log of some homes.
pub(super) struct Listing {
    homes: Vec<Home>,
    /// `None` for a log that cannot be looked at.
    stamps: BTreeMap<PathBuf, (Agent, Option<Stamp>)>,
    latest: Vec<PathBuf>,
    next_sweep: Instant,
    notifier: Notifier,
    pub warnings: Vec<Warning>,
}

impl Listing {
    pub fn new(homes: &[Home]) -> Self {
        Self {
            homes: homes.to_vec(),
            stamps: BTreeMap::new(),
            latest: Vec::new(),
            next_sweep: Instant::now(),
            notifier: Notifier::new(homes),
            warnings: Vec::new(),
        }
    }

    pub fn logs(&self) -> impl Iterator<Item = LogFile> {
        self.stamps
            .iter()
            .map(|(path, (agent, _))| log_at(*agent, path))
    }

    pub fn has(&self, log: &LogFile) -> bool {
        self.stamps.contains_key(&log.path)
    }

    pub fn written_within(&self, period: Duration) -> Vec<LogFile> {
        self.ages()
            .filter(|(age, _)| *age <= period)
            .map(|(_, path)| log_at(self.stamps[path].0, path))
            .collect()
    }

    fn ages(&self) -> impl Iterator<Item = (Duration, &PathBuf)> {
        self.stamps
            .iter()
            .filter_map(|(path, (_, stamp))| Some(((*stamp)?.age(), path)))
    }

    /// The logs that have appeared, changed or gone since the last poll.
    pub fn poll(&mut self) -> Vec<LogFile> {
        let changed = match self.look_at_likely() {
            Some(changed) => changed,
            None => self.sweep(),
        };
        if !changed.is_empty() {
            let mut by_age: Vec<_> = self.ages().collect();
            by_age.sort_unstable_by_key(|(age, _)| *age);
            let latest = by_age.into_iter().take(LATEST_LOGS);
            self.latest = latest.map(|(_, path)| path.clone()).collect();
        }
        changed
    }

    /// `None` if it takes a sweep to tell what has changed.
    fn look_at_likely(&mut self) -> Option<Vec<LogFile>> {
        let mut likely = self.notifier.named()?;
        if Instant::now() >= self.next_sweep {
            return None;
        }
        likely.extend_from_slice(&self.latest);
        likely.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
        likely.dedup();
        let mut changed = Vec::new();
        for path in likely {
            let (agent, known) = *self.stamps.get(&path)?;
            let log = LogFile { agent, path };
            let stamp = Stamp::of(&log).ok()?;
            if known != Some(stamp) {
                changed.push((log, stamp));
            }
        }
        let note = |(log, stamp): (LogFile, Stamp)| {
            self.stamps
                .insert(log.path.clone(), (log.agent, Some(stamp)));
            log
        };
        Some(changed.into_iter().map(note).collect())
    }

    fn sweep(&mut self) -> Vec<LogFile> {
        // Watching starts before the listing, so that no change between the two is missed.
        self.notifier.listen();
        let began = Instant::now();
        let (logs, warnings): (Vec<_>, Vec<_>) =
            self.homes.iter().map(|home| home.logs(None)).unzip();
        let mut gone = std::mem::take(&mut self.stamps);
        let mut changed = Vec::new();
        for log in logs.into_iter().flatten() {
            let stamp = (log.agent, Stamp::of(&log).ok());
            if gone.remove(&log.path) != Some(stamp) {
                changed.push(log.clone());
            }
            self.stamps.insert(log.path, stamp);
        }
        changed.extend(
            gone.into_iter()
                .map(|(path, (agent, _))| LogFile { agent, path }),
        );
        self.warnings = warnings.concat();
        let longest = match &self.notifier.watcher {
            Ok(_) => LONGEST_REST,
            Err(error) => {
                let cause = error.to_string();
                self.warnings.push(Warning::NoNotifications { cause });
                LONGEST_REST_WITHOUT_EVENTS
            }
        };
        self.next_sweep = Instant::now() + (began.elapsed() * REST_FACTOR).min(longest);
        changed
    }
}

fn log_at(agent: Agent, path: &Path) -> LogFile {
    let path = path.to_owned();
    LogFile { agent, path }
}

/// The system's notifications about the folders that hold logs.
struct Notifier {
    watcher: notify::Result<RecommendedWatcher>,
    events: Receiver<notify::Result<Event>>,
    /// Each folder, and whether it is listened to. An agent makes one when it first needs it.
    folders: Vec<(PathBuf, bool)>,
}

impl Notifier {
    fn new(homes: &[Home]) -> Self {
        let (sender, events) = mpsc::channel();
        // Without the mask, our own reading would count as an event.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let folders = homes.iter().flat_map(Home::log_folders);
        Self {
            watcher: RecommendedWatcher::new(sender, config),
            events,
            folders: folders.map(|folder| (folder, false)).collect(),
        }
    }

    fn listen(&mut self) {
        for (folder, is_watched) in &mut self.folders {
            let was_watched = std::mem::replace(is_watched, folder.is_dir());
            if *is_watched
                && !was_watched
                && let Ok(watcher) = &mut self.watcher
                && let Err(error) = watcher.watch(folder, RecursiveMode::Recursive)
            {
                self.watcher = Err(error);
            }
        }
    }

    /// The paths in the events since the last call. `None` if events may have been missed.
    fn named(&mut self) -> Option<Vec<PathBuf>> {
        let is_new = |(folder, is_watched): &(PathBuf, bool)| !is_watched && folder.is_dir();
        let (mut paths, mut is_whole) = (Vec::new(), !self.folders.iter().any(is_new));
        for event in self.events.try_iter() {
            match event {
                Ok(event) if !event.need_rescan() => paths.extend(event.paths),
                // A new folder could not be listened to, and neither can any after it.
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    (self.watcher, is_whole) = (Err(error), false);
                }
                _ => is_whole = false,
            }
        }
        is_whole.then_some(paths)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn without_notifications_the_latest_logs_are_seen_at_once_and_the_rest_by_a_sweep() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::from(crate::agents::codex::Home::new(scratch.path()));
        let folder = home.log_folders().remove(0);
        let [first, second] = ["a.jsonl", "b.jsonl"].map(|name| home.log(folder.join(name)));
        fs::create_dir(&folder).unwrap();
        fs::write(&first.path, "1").unwrap();
        let mut listing = Listing::new(&[home]);
        listing.notifier.watcher = Err(notify::Error::generic("refused"));
        assert_eq!(listing.poll(), std::slice::from_ref(&first));
        assert_eq!(listing.warnings[0].code(), "no-notifications");

        listing.next_sweep = Instant::now() + Duration::from_secs(3600);
        assert_eq!(listing.poll(), []);
        fs::write(&first.path, "12").unwrap();
        fs::write(&second.path, "1").unwrap();
        assert_eq!(listing.poll(), std::slice::from_ref(&first));

        listing.next_sweep = Instant::now();
        assert_eq!(listing.poll(), std::slice::from_ref(&second));
        fs::remove_file(&first.path).unwrap();
        assert_eq!(listing.poll(), [first]);
    }
}
