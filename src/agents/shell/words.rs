//! Splits a command line into simple commands and their words.
//!
//! Models write for bash, zsh and PowerShell, and the result only labels a cost. So this knows
//! quotes, separators and redirections, and never fails.

/// One program with its arguments.
#[derive(Debug, Default)]
pub(super) struct SimpleCommand<'a> {
    /// Without their outer quotes.
    pub words: Vec<&'a str>,
    /// It reads the output of the command before it.
    pub is_piped: bool,
    /// Its output goes to a file.
    pub writes: bool,
    /// That file is neither temporary nor a log.
    pub edits: bool,
}

pub(super) fn split(line: &str) -> Vec<SimpleCommand<'_>> {
    let mut commands = Vec::new();
    let mut current = SimpleCommand::default();
    let mut rest = line;
    let mut has_document = false;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        let length = match rest.as_bytes() {
            // The lines after `<<` are data, and must not be taken for programs.
            [b'\n', ..] if has_document => break,
            [] => break,
            [b'\\', b'\n', ..] => 2,
            // PowerShell's here-string is data too, whatever quotes it holds.
            [b'@', quote @ (b'\'' | b'"'), b'\r' | b'\n', ..] => {
                let closing = if *quote == b'"' { "\n\"@" } else { "\n'@" };
                rest.find(closing)
                    .map_or(rest.len(), |end| end + closing.len())
            }
            [b'#', ..] => rest.find('\n').unwrap_or(rest.len()),
            [b'<' | b'>', ..] | [b'0'..=b'9' | b'&', b'>', ..] => {
                let operand = rest[1..].trim_start_matches(['<', '>', '&', ' ']);
                let target = &operand[..word_length(operand)];
                has_document |= rest.starts_with("<<");
                if rest.starts_with('>') && !matches!(target, "/dev/null" | "2") {
                    let file = unquoted(target);
                    current.writes = true;
                    current.edits |= !file.starts_with("/tmp/") && !file.ends_with(".log");
                }
                rest.len() - operand.len() + target.len()
            }
            [b'\n' | b';' | b'&' | b'|' | b'(' | b')', ..] => {
                let is_or = rest.starts_with("||");
                if !current.words.is_empty() {
                    commands.push(std::mem::take(&mut current));
                }
                current.is_piped |= rest.starts_with('|') && !is_or;
                1 + usize::from(is_or)
            }
            _ => {
                let length = word_length(rest);
                current.words.push(unquoted(&rest[..length]));
                length
            }
        };
        rest = &rest[length..];
    }
    commands.extend((!current.words.is_empty()).then_some(current));
    commands
}

/// A word runs on through quotes and through parentheses that open inside it, as in `$(...)`.
fn word_length(text: &str) -> usize {
    let (mut quote, mut depth) = (None, 0usize);
    let mut bytes = text.bytes().enumerate();
    while let Some((position, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if open == byte => quote = None,
            (None | Some(b'"'), b'\\') => drop(bytes.next()),
            (Some(_), _) => {}
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (None, b'(') => depth += 1,
            (None, b')') if depth > 0 => depth -= 1,
            (None, b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b')' | b'<' | b'>')
                if depth == 0 =>
            {
                return position;
            }
            _ => {}
        }
    }
    text.len()
}

fn unquoted(word: &str) -> &str {
    let inside = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(word)
}
