//! What fills a thread's context: sizes and labels, and no text of the conversation.

use serde::{Deserialize, Serialize};

/// The label of what subagents send to their parent. It counts as output, though no tool gave it.
pub const SUBAGENT_REPORTS: &str = "subagent reports";

/// What an image is taken to weigh against text: about 1,500 tokens.
pub const IMAGE_BYTES: usize = 6000;

/// What one log put into the context.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoggedContext {
    /// In the order of the log, so `Item::request` never falls.
    pub items: Vec<Item>,
    pub names: Names,
    /// The log goes on from a conversation that `items` does not list, as a fork's does.
    pub inherits: bool,
    /// The size of the messages in that conversation, as far as the log has a copy of them.
    pub inherited_bytes: u64,
}

/// Adds items to a context, as new in one request.
pub struct Sink<'a> {
    pub context: &'a mut LoggedContext,
    pub request: u32,
}

impl Sink<'_> {
    pub fn add(&mut self, content: Content, bytes: usize) {
        let earliest = self.context.items.last().map_or(0, |item| item.request);
        self.context.items.push(Item {
            request: self.request.max(earliest),
            bytes: u32::try_from(bytes).unwrap_or(u32::MAX),
            content,
        });
    }

    pub fn add_instructions(&mut self, part: Part, name: &str, bytes: usize) {
        let name = self.context.names.intern(name);
        self.add(Content::Instructions { part, name }, bytes);
    }
}

/// Something that entered the context, or that happened to it. The model's own output is not
/// listed, because its request counts it exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// The position in the log of the first request that came after it.
    pub request: u32,
    /// Its size in the log. Items share the measured growth of the input in this proportion.
    pub bytes: u32,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    TurnStart {
        /// The agent began the turn by itself, to pursue a goal.
        is_goal: bool,
    },
    /// All that came before was replaced with a summary.
    Compaction,
    Prompt {
        has_image: bool,
    },
    Instructions {
        part: Part,
        /// The file, skill or server, for the parts that have one.
        name: Name,
    },
    Output(Output),
}

/// A kind of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    /// The agent's own instructions to its model.
    Base,
    BuiltInTools,
    /// What the agent says about the environment, the permissions and its modes.
    Environment,
    /// A file such as AGENTS.md.
    InstructionFile,
    SkillList,
    /// The text of one skill that was loaded.
    Skill,
    Plugins,
    /// The tool definitions of one MCP server.
    McpServer,
    /// Text from the user's configuration or hooks.
    Developer,
    /// The part of the first request that the log does not show, such as tool definitions.
    NotLogged,
}

/// A tool's output, or the share of it that one of several commands in a call produced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// A tool, or a command's program and subcommand.
    pub tool: Name,
    /// The file that it shows, if any.
    pub file: Name,
    pub activity: Activity,
    /// `bytes` is a guess, because the log's size says nothing of the tokens: an image, or the
    /// results of a search on the server.
    pub is_opaque: bool,
    /// It belongs to the same output as the item before it.
    pub continues: bool,
    /// Where the line with the whole command begins in the log.
    pub call_offset: u64,
}

/// What a call was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// It only read or searched files, or noted a plan.
    Read,
    /// It only asked for more output of a command that was running.
    Poll,
    Other,
    /// It changed a file, or tried to.
    Edit,
}

/// A position in [`Names`]. The default is the empty name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(u32);

/// The labels and paths of one log, in one allocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    text: String,
    ends: Vec<u32>,
}

impl Names {
    /// Only so many of the latest names are searched, which keeps a huge log linear. An older name
    /// is stored again, so compare names by their text.
    const SEARCHED: usize = 512;

    pub fn intern(&mut self, name: &str) -> Name {
        if name.is_empty() {
            return Name::default();
        }
        let latest = (1..=self.ends.len() as u32).rev().take(Self::SEARCHED);
        let is_same =
            |known: &Name| self.text.as_bytes().get(self.range(*known)) == Some(name.as_bytes());
        latest.map(Name).find(is_same).unwrap_or_else(|| {
            self.text.push_str(name);
            self.ends.push(self.text.len() as u32);
            Name(self.ends.len() as u32)
        })
    }

    pub fn get(&self, name: Name) -> &str {
        self.text.get(self.range(name)).unwrap_or_default()
    }

    fn range(&self, Name(number): Name) -> std::ops::Range<usize> {
        let end_of = |number: u32| Some(*self.ends.get(number.checked_sub(1)? as usize)? as usize);
        end_of(number.saturating_sub(1)).unwrap_or(0)..end_of(number).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_stored_once_and_read_back() {
        let mut names = Names::default();
        let texts = ["git diff", "", "문서.md", "git diff"];
        let interned = texts.map(|text| names.intern(text));
        assert_eq!(interned.map(|name| names.get(name)), texts);
        assert_eq!(interned[0], interned[3]);
    }
}
