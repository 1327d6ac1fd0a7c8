//! How a text file was saved: its byte-order mark, its line ends and its final newline. Editors
//! work on plain text, and `restore` puts the rest back.

use similar::Algorithm;

pub const BOM: &str = "\u{feff}";

/// The text with no byte-order mark, and with every line ended by one `\n`.
pub fn plain(saved: &str) -> String {
    lines(saved).flat_map(|(line, _)| [line, "\n"]).collect()
}

/// Gives `edited` the byte-order mark and line ends of `saved`. An unchanged line keeps its own
/// ending, even in a file of mixed endings. A new line gets the ending of the first line.
pub fn restore(saved: &str, edited: &str) -> String {
    let (old, mut endings): (Vec<_>, Vec<_>) = lines(saved).unzip();
    let new: Vec<_> = lines(edited).map(|(line, _)| line).collect();
    let unfinished = endings.pop_if(|ending| !ending.ends_with('\n'));
    let usual = endings.first().copied().unwrap_or("\n");

    let mut text = String::from(if saved.starts_with(BOM) { BOM } else { "" });
    let mut last_ending = "";
    for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (_, old_lines, new_lines) = step.as_tag_tuple();
        let mut own_endings = old_lines.filter_map(|index| endings.get(index).copied());
        for line in &new[new_lines] {
            last_ending = own_endings.next().unwrap_or(usual);
            text.extend([line, last_ending]);
        }
    }
    if let Some(unfinished) = unfinished {
        text.replace_range(text.len() - last_ending.len().., unfinished);
    }
    text
}

/// Each line, and what ends it.
fn lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let body = text.strip_prefix(BOM).unwrap_or(text);
    body.split_inclusive('\n')
        .map(|line| line.split_at(line.trim_end_matches(['\r', '\n']).len()))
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
            saved in "\u{feff}?([ab \r]{0,2}\r?\n){0,6}([ab]\r?)?",
        ) {
            prop_assert_eq!(&restore(&saved, &plain(&saved)), &saved);
            let longer = restore(&saved, &format!("{}\nadded\n", plain(&saved)));
            prop_assert_eq!(restore(&longer, &plain(&saved)), saved);
        }
    }
}
