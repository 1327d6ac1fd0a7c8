//! How a text file was saved: its byte-order mark, its line ends and its final newline. Editors
//! work on plain text, and `restore` puts the rest back.

use similar::{Algorithm, DiffTag};

pub const BOM: &str = "\u{feff}";

/// The text with no byte-order mark, and with every line ended by one `\n`.
pub fn plain(saved: &str) -> String {
    let body = saved.strip_prefix(BOM).unwrap_or(saved);
    body.lines().flat_map(|line| [line, "\n"]).collect()
}

/// Saves `edited` as `saved` was saved. A line that is in both keeps its own ending, even in a file
/// of mixed endings; a new line gets the ending of the file's first line.
pub fn restore(saved: &str, edited: &str) -> String {
    let body = saved.strip_prefix(BOM).unwrap_or(saved);
    let endings: Vec<Option<&str>> = body.split_inclusive('\n').map(ending).collect();
    let usual = endings.first().copied().flatten().unwrap_or("\n");
    let (old, new): (Vec<_>, Vec<_>) = (body.lines().collect(), edited.lines().collect());

    let mut text = saved[..saved.len() - body.len()].to_owned();
    let mut last_ending = "";
    for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, old_lines, new_lines) = step.as_tag_tuple();
        for (offset, line) in new[new_lines].iter().enumerate() {
            let has_counterpart = tag != DiffTag::Insert && offset < old_lines.len();
            let own = has_counterpart
                .then(|| endings[old_lines.start + offset])
                .flatten();
            last_ending = own.unwrap_or(usual);
            text.extend([line, last_ending]);
        }
    }
    if endings.last() == Some(&None) {
        text.truncate(text.len() - last_ending.len());
    }
    text
}

fn ending(line: &str) -> Option<&'static str> {
    ["\r\n", "\n"]
        .into_iter()
        .find(|ending| line.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn new_lines_follow_the_file() {
        assert_eq!(
            restore("\u{feff}a\r\nb", "a\nb\nc\n"),
            "\u{feff}a\r\nb\r\nc"
        );
        assert_eq!(restore("a\nb\r\nc\n", "a\nB\nc\nd\n"), "a\nB\r\nc\nd\n");
        assert_eq!(restore("", "a\n"), "a\n");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn adding_lines_and_taking_them_out_restores_every_byte(
            saved in "\u{feff}?([ab ]{0,2}\r?\n){0,6}[ab]?",
        ) {
            prop_assert_eq!(&restore(&saved, &plain(&saved)), &saved);
            let longer = restore(&saved, &format!("{}\nadded\n", plain(&saved)));
            prop_assert_eq!(restore(&longer, &plain(&saved)), saved);
        }
    }
}
