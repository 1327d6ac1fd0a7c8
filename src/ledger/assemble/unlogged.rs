//! What a thread's logs show to have been spent, and do not count.

use foldhash::HashMap;

use super::{AllLogs, ThreadLogs};
use crate::ledger::Ledger;
use crate::model::{Agent, Digest, Kind, Request, StartedBy, Thread};

/// Room for the request that gives a session its title.
const TITLE_TOKENS: u64 = 3000;

impl<'a> ThreadLogs<'a> {
    pub(super) fn unlogged_compactions(&self, requests: &[Request]) -> u32 {
        let most = |count: fn(&Digest) -> u32| self.digests().map(count).max().unwrap_or(0);
        // One compaction may take several requests.
        let runs = requests.chunk_by(|left, right| left.kind == right.kind);
        let found = || runs.filter(|run| run[0].kind == Kind::Compaction).count() as u32;
        let unfound = match most(|digest| digest.compactions_logged_elsewhere) {
            0 => 0,
            expected => expected.saturating_sub(found()),
        };
        most(|digest| digest.unlogged_compactions).saturating_add(unfound)
    }

    /// Codex never deletes a child's log by itself, so only Claude Code's are counted.
    pub(super) fn missing_children(&self, all: &AllLogs<'a>) -> u32 {
        if self.header.agent != Agent::Claude {
            return 0;
        }
        let missing_under = |name: &String| {
            let starts = all
                .values()
                .filter_map(|logs| logs.header.started_by.as_ref());
            let expected = starts.filter_map(|start| match start {
                StartedBy::Call(call) => (call == name).then_some(1),
                StartedBy::Workflow { run, children, .. } => (run == name).then_some(*children),
            });
            let (found, expected) =
                expected.fold((0, 1), |(found, most), count| (found + 1, count.max(most)));
            expected.saturating_sub(found)
        };
        let calls = self.digests().flat_map(|digest| &digest.spawns);
        let missing = calls.filter_map(|call| match (&call.child, &call.child_path) {
            (Some(child), _) => Some((child, u32::from(!all.contains_key(child.as_str())))),
            (None, name) => name.as_ref().map(|name| (name, missing_under(name))),
        });
        HashMap::from_iter(missing).values().sum()
    }

    /// A fork's own count includes its source's, so it says nothing. A small gap is passed over,
    /// since it takes only a request for the session's title to make one.
    pub(super) fn unexplained_tokens(&self, ledger: &Ledger, root: &Thread) -> u64 {
        let own_total = self.digests().map(|digest| digest.agents_own_total).max();
        let Some(own_total @ 1..) = own_total else {
            return 0;
        };
        let is_fork =
            self.header.forked_from.is_some() || self.digests().any(Digest::may_hold_copies);
        if is_fork || ledger.family(root).any(Thread::has_unlogged_usage) {
            return 0;
        }
        let requests = ledger.family(root).flat_map(|thread| &thread.requests);
        let gap = own_total.saturating_sub(requests.map(|request| request.tokens.total()).sum());
        if gap > TITLE_TOKENS.max(own_total / 100) {
            gap
        } else {
            0
        }
    }
}
