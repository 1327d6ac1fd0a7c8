//! Takes the prose out of a record before it is parsed.
//!
//! Headers and turn contexts are mostly instructions. A parser checks every byte and escape of a
//! string that it skips, which takes several times as long as finding the string's end.

/// `json` with "…" in place of each string of more than `longest` bytes.
pub(super) fn abridge(json: &[u8], longest: usize) -> Vec<u8> {
    let is_escaped = |quote: usize| {
        let backslashes = json[..quote]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'\\');
        backslashes.count() % 2 == 1
    };
    let mut quotes = memchr::memchr_iter(b'"', json).filter(|&quote| !is_escaped(quote));
    let (mut abridged, mut copied) = (Vec::new(), 0);
    while let Some((opening, closing)) = quotes.next().zip(quotes.next()) {
        if closing - opening - 1 > longest {
            abridged.extend_from_slice(&json[copied..=opening]);
            abridged.extend_from_slice("…".as_bytes());
            copied = closing;
        }
    }
    abridged.extend_from_slice(&json[copied..]);
    abridged
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn only_long_strings_change(
            strings in prop::collection::vec(r#"["\\\né,a]{0,12}"#, 0..6),
            longest in 0..16usize,
        ) {
            let json = json!(strings).to_string();
            let is_long = |string: &String| json!(string).to_string().len() - 2 > longest;
            let expected = strings.iter().map(|string| if is_long(string) { "…" } else { string });
            let abridged: Vec<String> = serde_json::from_slice(&abridge(json.as_bytes(), longest))?;
            prop_assert_eq!(abridged, Vec::from_iter(expected));
            for torn in (0..json.len()).map(|end| abridge(&json.as_bytes()[..end], longest)) {
                prop_assert!(serde_json::from_slice::<Vec<String>>(&torn).is_err());
            }
        }
    }
}
