//! Gemini CLI's log of a running session, which is the only place where its tokens show before it ends.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;

use crate::catalog::prices::price_day;
use crate::catalog::{PriceList, Tier, Tokens};
use crate::model::Tally;

/// Follows the sessions that run in one folder.
pub struct Chat {
    folder: PathBuf,
    log: Option<BufReader<File>>,
    /// The start of a line that is still being written.
    line: Vec<u8>,
    /// By message. Gemini writes a message again each time that it changes.
    replies: IndexMap<String, Reply>,
}

#[derive(Deserialize)]
struct Reply {
    id: String,
    model: String,
    tokens: Counts,
    #[serde(default, rename = "toolCalls")]
    tool_calls: Vec<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    input: u64,
    cached: u64,
    output: u64,
    thoughts: u64,
}

impl Reply {
    fn tokens(&self) -> Tokens {
        let Counts {
            input,
            cached,
            output,
            thoughts,
        } = self.tokens;
        Tokens {
            input,
            cached,
            cache_write: 0,
            output: output.saturating_add(thoughts),
            reasoning: thoughts,
        }
    }
}

impl Chat {
    /// Gemini keeps a project's logs under its folder's name in lower case.
    pub fn of(home: &Path, project: &Path) -> Self {
        let name = project.file_name().unwrap_or_default().to_ascii_lowercase();
        Self {
            folder: home.join("tmp").join(name).join("chats"),
            log: None,
            line: Vec::new(),
            replies: IndexMap::new(),
        }
    }

    pub fn read_on(&mut self) {
        if self.log.is_none() {
            self.log = self.open();
        }
        let Some(log) = &mut self.log else { return };
        while log.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            if let Ok(reply) = serde_json::from_slice::<Reply>(&self.line) {
                self.replies.insert(reply.id.clone(), reply);
            }
            self.line.clear();
        }
    }

    /// The tokens and the cost of the replies so far.
    pub fn usage(&self, prices: &PriceList) -> Tally {
        let mut usage = Tally::default();
        for reply in self.replies.values() {
            let price = prices.price(&reply.model, price_day(Timestamp::now()));
            let cost = price.map(|price| price.cost(reply.tokens(), Tier::Standard));
            usage.add(&reply.model, reply.tokens(), cost);
        }
        usage
    }

    pub fn last_model(&self) -> Option<String> {
        self.replies.last().map(|(_, reply)| reply.model.clone())
    }

    /// Whether the model's last reply called a tool, so that another request will follow.
    pub fn is_going_on(&self) -> bool {
        self.replies
            .last()
            .is_some_and(|(_, reply)| !reply.tool_calls.is_empty())
    }

    fn open(&self) -> Option<BufReader<File>> {
        let entries = fs::read_dir(&self.folder).ok()?.flatten();
        let mut paths = entries.map(|entry| entry.path());
        let log = paths.find(|path| {
            path.extension()
                .is_some_and(|extension| extension == "jsonl")
        })?;
        Some(BufReader::new(File::open(log).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn each_reply_counts_once_wherever_a_write_is_cut(size in 1..200_usize) {
            let log = concat!(
                r#"{"id":"u","type":"user","content":"é"}"#, "\n",
                r#"{"id":"a","model":"m","tokens":{"input":100,"output":3,"thoughts":4}}"#, "\n",
                r#"{"id":"a","model":"m","tokens":{"input":100,"output":3,"thoughts":4},"toolCalls":[{}]}"#, "\n",
                r#"{"id":"b","model":"m","tokens":{"input":200}}"#, "\n",
            );
            let home = tempfile::tempdir().unwrap();
            let folder = home.path().join("tmp/work/chats");
            fs::create_dir_all(&folder).unwrap();
            let mut file = File::create(folder.join("session.jsonl")).unwrap();
            let mut chat = Chat::of(home.path(), Path::new("/any/Work"));
            for piece in log.as_bytes().chunks(size) {
                file.write_all(piece).unwrap();
                chat.read_on();
            }
            let totals: Vec<_> = chat.replies.values().map(|reply| reply.tokens().total()).collect();
            prop_assert_eq!((totals, chat.is_going_on()), (vec![107, 200], false));
        }
    }
}
