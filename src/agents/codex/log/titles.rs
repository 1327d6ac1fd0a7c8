//! The titles that Codex gives sessions. They are words of the conversation, so we never store them.

use std::borrow::Cow;
use std::fs::File;
use std::ops::ControlFlow;

use foldhash::HashMap;
use serde::Deserialize;

use super::Lines;
use crate::agents::codex::Home;

/// The title of each thread that is `wanted`, by its id. A report does without those that it cannot read.
pub fn titles(homes: &[Home], wanted: impl Fn(&str) -> bool) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct Naming<'a> {
        id: &'a str,
        #[serde(borrow)]
        thread_name: Cow<'a, str>,
    }
    let mut titles = HashMap::default();
    for index in homes
        .iter()
        .flat_map(|home| File::open(home.path().join("session_index.jsonl")))
    {
        // Renaming a session appends a line, so the last one holds.
        let _ = Lines::new(index).visit(|line| {
            if let Ok(Naming { id, thread_name }) = serde_json::from_slice(line.text)
                && wanted(id)
            {
                let words: Vec<&str> = thread_name.split_whitespace().collect();
                titles.insert(id.to_owned(), words.join(" "));
            }
            ControlFlow::Continue(())
        });
    }
    titles
}
