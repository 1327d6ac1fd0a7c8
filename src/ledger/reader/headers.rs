//! Tells which logs belong to which session, from their names and first lines alone.

use std::path::PathBuf;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::agents::LogFile;
use crate::agents::codex::log::birth;
use crate::model::Header;

/// So many first lines are read between two looks at the clock.
const BATCH: usize = 64;
const DAY_IN_MILLISECONDS: u64 = 24 * 3600 * 1000;

/// The first line of each log that was asked about, or `None` where that is no header.
#[derive(Debug, Default)]
pub(super) struct Headers(HashMap<PathBuf, Option<Header>>);

impl Headers {
    pub fn get(&self, log: &LogFile) -> Option<&Header> {
        self.0.get(&log.path)?.as_ref()
    }

    pub fn all(&self) -> impl Iterator<Item = &Header> {
        self.0.values().flatten()
    }

    pub fn load<'a>(&mut self, logs: impl IntoIterator<Item = &'a LogFile>) {
        let unseen = self.unseen(logs);
        let read = |log: &&LogFile| (log.path.clone(), log.header());
        self.0
            .extend(unseen.par_iter().map(read).collect::<Vec<_>>());
    }

    fn unseen<'a>(&self, logs: impl IntoIterator<Item = &'a LogFile>) -> Vec<&'a LogFile> {
        let is_unseen = |log: &&LogFile| !self.0.contains_key(&log.path);
        logs.into_iter().filter(is_unseen).collect()
    }

    /// Makes the next `load` read `log` again, since its first line may have been unfinished.
    pub fn retry(&mut self, log: &LogFile) {
        if self.get(log).is_none() {
            self.0.remove(&log.path);
        }
    }

    pub fn retry_all(&mut self) {
        self.0.retain(|_, header| header.is_some());
    }

    /// The thread whose log this is.
    pub fn thread<'a>(&'a self, log: &'a LogFile) -> Option<&'a str> {
        let logged = self.get(log).map(|header| header.id.as_str());
        logged.or_else(|| log.named_thread())
    }

    /// Keeps the logs of the threads `roots` and of their descendants. Returns false if some may
    /// be missing, because the deadline came before every first line was read.
    pub fn keep_members(
        &mut self,
        roots: &[&str],
        logs: &mut Vec<LogFile>,
        deadline: Option<Instant>,
    ) -> bool {
        // A descendant is older than its root only by as much as the clock was set back.
        let Some(earliest) = roots.iter().map(|root| birth(root)).min() else {
            logs.clear();
            return true;
        };
        logs.retain(|log| match log.named_session() {
            Some(session) => roots.contains(&session),
            None => (log.named_thread().and_then(birth))
                .is_none_or(|born| Some(born + DAY_IN_MILLISECONDS) >= earliest),
        });
        let unseen = self.unseen(&*logs);
        let mut batches = unseen.chunks(BATCH);
        for batch in &mut batches {
            self.load(batch.iter().copied());
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        let is_whole = batches.next().is_none();

        let members = descendants(roots, self.all());
        logs.retain(|log| self.thread(log).is_some_and(|id| members.contains(id)));
        is_whole
    }
}

/// The ids of `roots` and of all threads that they own. Older releases name only the parent, so
/// these are found one after another.
pub(super) fn descendants<'a>(
    roots: &[&'a str],
    headers: impl Iterator<Item = &'a Header>,
) -> HashSet<&'a str> {
    let mut owned: HashMap<&str, Vec<&str>> = HashMap::default();
    for header in headers {
        for owner in header.parent.iter().chain(&header.session) {
            owned.entry(owner).or_default().push(&header.id);
        }
    }
    let (mut members, mut waiting) = (HashSet::default(), roots.to_vec());
    while let Some(member) = waiting.pop() {
        members.insert(member);
        waiting.extend(owned.remove(member).unwrap_or_default());
    }
    members
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(8))]

        #[test]
        fn a_search_that_is_cut_short_ends_with_the_whole_session(
            parents in prop::collection::vec(any::<prop::sample::Index>(), BATCH..3 * BATCH),
        ) {
            // Threads 0 and 1 are roots, and each other is the child of an earlier one.
            let folder = tempfile::tempdir().unwrap();
            let (mut all, mut is_member) = (Vec::new(), Vec::new());
            for (id, parent) in parents.iter().enumerate() {
                let parent = (id > 1).then(|| parent.index(id));
                is_member.push(parent.map_or(id == 0, |parent| is_member[parent]));
                let meta = json!({ "id": id.to_string(), "parent_thread_id": parent.map(|id| id.to_string()) });
                let line = json!({ "timestamp": "2026-10-02T09:30:00Z", "type": "session_meta", "payload": meta });
                let path = folder.path().join(id.to_string());
                std::fs::write(&path, line.to_string()).unwrap();
                all.push(LogFile { agent: crate::model::Agent::Codex, path });
            }
            let (mut headers, mut rounds) = (Headers::default(), 0);
            let found = loop {
                rounds += 1;
                let mut logs = all.clone();
                if headers.keep_members(&["0"], &mut logs, Some(Instant::now())) {
                    break logs;
                }
            };
            prop_assert_eq!(rounds, all.len().div_ceil(BATCH));
            let members = all.into_iter().zip(is_member).filter_map(|(log, is)| is.then_some(log));
            prop_assert_eq!(found, Vec::from_iter(members));
        }
    }
}
