//! The titles that Codex gives sessions.

use std::borrow::Cow;
use std::fs::File;
use std::ops::ControlFlow;

use foldhash::HashMap;
use serde::Deserialize;

use crate::agents::codex::Home;
use crate::agents::lines::Lines;

pub fn titles(home: &Home, wanted: impl Fn(&str) -> bool) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct Naming<'a> {
        id: &'a str,
        #[serde(borrow)]
        thread_name: Cow<'a, str>,
    }
    let mut titles = HashMap::default();
    if let Ok(index) = File::open(home.path().join("session_index.jsonl")) {
        // Renaming a session appends a line, so the last one holds.
        let _ = Lines::new(index).visit(|line| {
            if let Ok(Naming { id, thread_name }) = serde_json::from_slice(line.text)
                && wanted(id)
            {
                titles.insert(id.to_owned(), thread_name.into_owned());
            }
            ControlFlow::Continue(())
        });
    }
    titles
}
