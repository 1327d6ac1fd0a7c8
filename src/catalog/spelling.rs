//! The ways in which people, gateways and clouds spell a model's name.

use std::borrow::Cow;

use jiff::civil::Date;

/// `name` in lower case and without spaces around it. People write a model's name as its maker's
/// pages do, and copy a space along with it.
pub(super) fn plain(name: &str) -> Cow<'_, str> {
    match name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => name.trim().to_ascii_lowercase().into(),
        false => name.trim().into(),
    }
}

/// `model` without a cloud's revision (`-v1:0`, `@2026-04-23`) or a router's choice of host (`:nitro`).
pub(super) fn without_variant(model: &str) -> &str {
    let is_revision = |end: &str| {
        end.trim_start_matches('v')
            .split_once(':')
            .is_some_and(|(major, minor)| {
                major.parse::<u8>().is_ok() && minor.parse::<u8>().is_ok()
            })
    };
    let is_host_choice = |end: &str| ["nitro", "floor", "exacto"].contains(&end);
    let is_version =
        |end: &str| end == "latest" || end.starts_with(|first: char| first.is_ascii_digit());
    let strip = |mark, fits: &dyn Fn(&str) -> bool| {
        Some(model.rsplit_once(mark).filter(|(_, end)| fits(end))?.0)
    };
    strip('-', &is_revision)
        .or_else(|| strip(':', &is_host_choice))
        .or_else(|| strip('@', &is_version))
        .unwrap_or(model)
}

/// `model` with one provider after another taken off its front, as gateways and clouds write them:
/// `router/openai/NAME`, `us.openai.NAME`, `azure:NAME`. A version's dot follows a digit, and stays.
pub(super) fn without_providers(model: &str) -> impl Iterator<Item = &str> {
    let ends_provider = |&(at, mark): &(usize, &str)| {
        mark == "/" || model[..at].ends_with(|last: char| last.is_ascii_alphabetic())
    };
    let marks = model.match_indices(['/', '.', ':']);
    marks.filter(ends_provider).map(|(at, _)| &model[at + 1..])
}

/// `model` without a final `-2026-09-30` or `-20260930`.
pub fn undated(model: &str) -> &str {
    ["-YYYY-MM-DD".len(), "-YYYYMMDD".len()]
        .into_iter()
        .filter_map(|length| model.split_at_checked(model.len().checked_sub(length)?))
        .find(|(_, suffix)| {
            suffix
                .strip_prefix('-')
                .is_some_and(|day| day.parse::<Date>().is_ok())
        })
        .map_or(model, |(name, _)| name)
}

/// A name's words and its version numbers: `maker-6.1-size` is `[maker, size]` at `[6, 1]`.
pub(super) fn lineage(name: &str) -> (Vec<&str>, Vec<u32>) {
    let parts = || name.split(['-', '.']);
    let words = parts().filter(|part| part.parse::<u32>().is_err());
    (
        words.collect(),
        parts().filter_map(|part| part.parse().ok()).collect(),
    )
}
