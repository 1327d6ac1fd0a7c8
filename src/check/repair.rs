//! The repairs of `--fix`. Each changes one line, and only where the user's meaning is beyond doubt.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    /// Replaces a word that stands once on the line.
    Replace { old: String, new: String },
    /// Turns a line of TOML into a comment, and says why.
    CommentOut { reason: &'static str },
}

impl Repair {
    pub(super) fn replace(old: impl Into<String>, new: impl Into<String>) -> Self {
        Self::Replace {
            old: old.into(),
            new: new.into(),
        }
    }

    /// The repaired line, unless the repair would be a guess on this one.
    pub(super) fn applied_to(&self, line: &str) -> Option<String> {
        match self {
            Self::Replace { old, new } => {
                let in_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
                let mut whole_words = line
                    .match_indices(old)
                    .map(|(at, _)| (&line[..at], &line[at + old.len()..]))
                    .filter(|(before, after)| {
                        !before.ends_with(in_word) && !after.starts_with(in_word)
                    });
                let (before, after) = whole_words.next()?;
                whole_words
                    .next()
                    .is_none()
                    .then(|| format!("{before}{new}{after}"))
            }
            // A value that runs over several lines does not parse on its own.
            Self::CommentOut { reason } => line
                .parse::<toml::Table>()
                .ok()
                .map(|_| format!("# {line}  # {reason}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_a_whole_word_and_only_if_there_is_just_one() {
        let repair = Repair::replace("High", "high");
        assert_eq!(
            repair.applied_to("| Highest | High |").unwrap(),
            "| Highest | high |"
        );
        assert_eq!(repair.applied_to("| High risk | High |"), None);
    }

    #[test]
    fn comments_out_only_a_complete_setting() {
        let repair = Repair::CommentOut { reason: "unused" };
        assert_eq!(repair.applied_to("a = 'b'").unwrap(), "# a = 'b'  # unused");
        assert_eq!(repair.applied_to("a = '''"), None);
    }
}
