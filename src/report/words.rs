//! Figures as people read them.

use std::ffi::OsStr;
use std::time::Duration;

use crate::catalog::prices::undated;
pub use crate::catalog::thousands;
use crate::catalog::{Tier, Usd};
use crate::ledger::Coverage;
use crate::model::{Agent, Tally, names};

/// What stands in for a figure that does not exist.
pub const NONE: &str = "-";

/// `1 thread`, `2 threads`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", thousands(number))
}

/// `950`, `12.3k`, `4.56M`: three significant digits.
pub fn tokens(number: u64) -> String {
    // 999,500 rounds to 1.00M, so each unit begins a little early.
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let Some((unit, suffix)) = units
        .into_iter()
        .find(|(unit, _)| number as f64 >= unit * 0.9995)
    else {
        return number.to_string();
    };
    let scaled = number as f64 / unit;
    let places = [99.95, 9.995]
        .iter()
        .filter(|limit| scaled < **limit)
        .count();
    format!("{scaled:.places$}{suffix}")
}

/// A share of a whole, which is never rounded to nothing or to everything.
pub fn percent(share: impl Into<Option<f64>>) -> String {
    match share.into().map(|share| share * 100.0) {
        None => NONE.to_owned(),
        Some(points) if points > 0.0 && points <= 0.5 => "<1%".to_owned(),
        Some(points) if (99.5..100.0).contains(&points) => ">99%".to_owned(),
        Some(points) => format!("{points:.0}%"),
    }
}

/// `0.4s`, `42s`, `3m 05s`, `2h 10m`, `3d 4h`.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {:02}s", seconds % 60),
        3600..86_400 => format!("{hours}h {:02}m", minutes % 60),
        _ => format!("{}d {}h", hours / 24, hours % 24),
    }
}

/// One word of a command that we suggest.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).map_or_else(|_| word.to_string(), Into::into)
}

/// The end of an id, which is its random part. `spawnwise tree` takes it.
pub fn short_id(id: &str) -> &str {
    id.get(id.len().saturating_sub(8)..).unwrap_or(id)
}

/// A model for a narrow column: without a date at its end, and with any tier but the standard one.
pub fn model(name: Option<&str>, tier: Tier) -> String {
    let name = name.map_or(NONE, undated);
    match tier {
        Tier::Standard => name.to_owned(),
        tier => format!("{name} ({tier})"),
    }
}

/// The name of a quota's window: `5-hour`, `weekly`.
pub fn window(minutes: Option<u32>) -> String {
    match minutes.map(|minutes| minutes.div_ceil(60)) {
        None => "current".to_owned(),
        Some(168) => "weekly".to_owned(),
        Some(hours) if hours >= 48 => format!("{}-day", hours / 24),
        Some(hours) => format!("{hours}-hour"),
    }
}

/// A tally's cost, with a `+` if it leaves out a model that has no price.
pub fn cost(tally: &Tally) -> String {
    match tally.unpriced_models.is_empty() {
        true => tally.cost.to_string(),
        false if tally.cost == Usd::ZERO => "unpriced".to_owned(),
        false => format!("{}+", tally.cost),
    }
}

/// The small print under any report of dollars spent.
pub fn price_basis(total: &Tally) -> String {
    let basis = "Dollars are API list prices, not a subscription's bill.";
    let unpriced: Vec<&str> = total.unpriced_models.iter().map(String::as_str).collect();
    if unpriced.is_empty() {
        return basis.to_owned();
    }
    format!(
        "{basis} They leave out what has no price: {}.",
        unpriced.join(", ")
    )
}

/// A sentence for each part of a total that is not from the logs on disk, and for logs that it leaves out.
pub fn coverage(coverage: &Coverage) -> impl Iterator<Item = String> {
    let parts = [
        (
            &coverage.from_deleted_logs,
            "logs that are gone; the ledger kept their counts",
        ),
        (&coverage.from_imports, "imported ledgers"),
    ];
    let sentence = |(tally, source): (&Tally, &str)| {
        let requests = count(tally.requests as usize, "request");
        format!(
            "Of the total, {} ({requests}) comes from {source}.",
            cost(tally)
        )
    };
    parts
        .into_iter()
        .filter(|(tally, _)| tally.requests > 0)
        .map(sentence)
        .chain(coverage.left_out_agent.map(|agent| {
            format!(
                "{agent} has logs here too: add `--agent {}` or `--agent all`.",
                agent.id()
            )
        }))
}

/// The sentences under a report's total. Warnings go to stderr, which a saved report does not have.
pub fn small_print(coverage: &Coverage, total: &Tally) -> String {
    let lower_bound = (coverage.is_lower_bound())
        .then(|| "More was spent than the logs show; see the warnings.".to_owned());
    let sentences = lower_bound.into_iter().chain(self::coverage(coverage));
    Vec::from_iter(sentences.chain([price_basis(total)])).join(" ")
}

pub fn nothing_found(coverage: &Coverage) -> String {
    let sentences = ["No requests found.".to_owned()].into_iter();
    Vec::from_iter(sentences.chain(self::coverage(coverage))).join(" ")
}

/// `Codex`, or `Codex and Claude Code`.
pub fn agents(coverage: &Coverage) -> String {
    Vec::from_iter(coverage.agents.iter().map(Agent::to_string)).join(" and ")
}

pub fn no_quota_readings(coverage: &Coverage) -> &'static str {
    match coverage.agents.first() {
        Some(Agent::Claude) => {
            "There are no quota readings. Claude Code gives them only to its status line, and only on a \
             subscription. Set its `statusLine` command to `spawnwise status --agent claude`."
        }
        _ => {
            "The logs hold no quota readings. Codex logs them under a ChatGPT login, and not for an API key. \
             If your plan has a second limit for some model, Codex may log only that one, which is not read."
        }
    }
}

/// The last name in a path or in a repository's address.
pub fn last_name(path: &str) -> &str {
    names(path).next_back().unwrap_or(path)
}

/// `shop@fix-cart: Fix the cart total`
pub fn session_name(repo: &str, branch: Option<&str>, full_title: Option<&str>) -> String {
    let branch = branch
        .map(|branch| format!("@{branch}"))
        .unwrap_or_default();
    let title = full_title
        .map(|text| format!(": {}", title(text)))
        .unwrap_or_default();
    format!("{}{branch}{title}", last_name(repo))
}

/// The beginning of a session's title, short enough for a table.
pub fn title(text: &str) -> String {
    const MOST_CHARACTERS: usize = 48;
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_counts_keep_three_digits() {
        let printed = [999, 1000, 12_345, 99_960, 999_499, 999_500, 2_500_000_000].map(tokens);
        assert_eq!(
            printed,
            ["999", "1.00k", "12.3k", "100k", "999k", "1.00M", "2.50B"]
        );
    }

    #[test]
    fn a_share_is_not_rounded_to_all_or_nothing() {
        assert_eq!(
            [0.0, 0.001, 0.42, 0.999, 1.0].map(percent),
            ["0%", "<1%", "42%", ">99%", "100%"]
        );
    }
}
