//! Carries over from a damaged database what no log on disk can give again.

use std::path::Path;

use crate::store::logs::{Detail, LogOrigin, LogQuery, LogScope, NewLog, StoreSnapshot};
use crate::store::{Store, StoreError};

/// Copies each log of history and of imports that can still be read from `damaged` into `store`.
/// A log that is still on disk then replaces its copy.
pub(super) fn salvage(damaged: &Path, store: &mut Store) -> Result<(), StoreError> {
    let mut damaged = Store::copy_of(damaged)?;
    let old = damaged.snapshot()?;
    for origin in old.origins()?.iter().filter(|origin| origin.keeps_history) {
        let id = match (&origin.home, &origin.person) {
            (Some(home), _) => store.home_origin(origin.agent, home, true)?.id,
            (None, person) => {
                store.person_origin(origin.agent, person.as_deref().unwrap_or_default())?
            }
        };
        let changes = store.change_logs()?;
        for log in readable_logs(&old, origin)? {
            changes.import(id, &log)?;
        }
        changes.commit()?;
    }
    Ok(())
}

fn readable_logs<'a>(
    old: &'a StoreSnapshot<'_>,
    origin: &LogOrigin,
) -> Result<impl Iterator<Item = NewLog> + 'a, StoreError> {
    let scope = LogScope {
        origins: vec![origin.id],
        with_history: true,
    };
    let ids = old.families(&scope, LogQuery::All)?.concat();
    Ok(ids.into_iter().filter_map(|id| {
        let row = old.log(id, Detail::Context).ok()?;
        let (digest, context) = (row.digest().ok()?, row.context().unwrap_or_default());
        Some(NewLog::new(row.path, None, row.length, &digest, &context))
    }))
}
