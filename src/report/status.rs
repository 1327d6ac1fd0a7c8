//! `status` as one line.

use std::str::FromStr;

use clap::ValueEnum;

use super::quota::short_outlook;
use super::terminal::safe;
use super::words;
use crate::catalog::Usd;
use crate::model::Tally;
use crate::quota::{Forecast, Outlook, Status};

const DAY_IN_MINUTES: u32 = 24 * 60;

/// Text with `{field}` in it.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Field(Field),
}

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Field {
    #[value(alias = "total", alias = "cost")]
    Session,
    Subagents,
    Today,
    Quota,
    FiveHour,
    Weekly,
    Forecast,
    Context,
    Id,
}

#[derive(Debug, thiserror::Error)]
#[error("`{{{0}}}` is not a field. The fields are {fields}. Write {{{{ for a brace", fields = field_names())]
pub struct UnknownField(String);

fn field_names() -> String {
    let names = Field::value_variants()
        .iter()
        .filter_map(Field::to_possible_value);
    Vec::from_iter(names.map(|name| format!("{{{}}}", name.get_name()))).join(", ")
}

impl FromStr for Template {
    type Err = UnknownField;

    fn from_str(mut rest: &str) -> Result<Self, UnknownField> {
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('{') {
            pieces.push(Piece::Text(text.replace("}}", "}")));
            let (piece, after) = match (after.strip_prefix('{'), after.split_once('}')) {
                (Some(after), _) => (Piece::Text("{".to_owned()), after),
                (None, Some((name, after))) => {
                    let field = Field::from_str(name.trim(), true);
                    (
                        Piece::Field(field.map_err(|_| UnknownField(name.to_owned()))?),
                        after,
                    )
                }
                (None, None) => return Err(UnknownField(after.to_owned())),
            };
            pieces.push(piece);
            rest = after;
        }
        pieces.push(Piece::Text(rest.replace("}}", "}")));
        Ok(Self(pieces))
    }
}

/// Without a template, it has every part of which there is something to say.
pub fn line(status: &Status, template: Option<&Template>) -> String {
    let Some(Template(pieces)) = template else {
        let subagents = field(status, Field::Subagents)
            .filter(|_| status.subagents.cost > Usd::ZERO)
            .map(|cost| format!(" ({cost} subagents)"));
        let session = field(status, Field::Session)
            .map(|cost| format!("session {cost}{}", subagents.unwrap_or_default()));
        let today = field(status, Field::Today).map(|cost| format!("today {cost}"));
        let parts = [session, today, field(status, Field::Quota)];
        return Vec::from_iter(parts.into_iter().flatten()).join(" | ");
    };
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Field(name) => field(status, *name).unwrap_or_else(|| words::NONE.to_owned()),
    };
    pieces.iter().map(text).collect()
}

/// A lower bound gets the same `+` as a cost that leaves out a model without a price.
fn cost(tally: &Tally, is_lower_bound: bool) -> String {
    match is_lower_bound && tally.unpriced_models.is_empty() {
        true => format!("{}+", tally.cost),
        false => words::cost(tally),
    }
}

fn field(status: &Status, field: Field) -> Option<String> {
    let windows = || {
        status
            .quota
            .iter()
            .filter(|window| window.outlook != Outlook::Reset)
    };
    let percent = |window: &Forecast| format!("{:.0}%", window.used_percent);
    let is_short = |window: &&Forecast| window.minutes <= Some(DAY_IN_MINUTES);
    // The limit that stops work first, or else the longest.
    let binding = || {
        let first_out = windows()
            .filter(|window| window.runs_out_at.is_some())
            .min_by_key(|window| window.runs_out_at);
        first_out.or_else(|| windows().next_back())
    };
    match field {
        Field::Session => {
            (status.session.as_ref()).map(|_| cost(&status.total, status.total_is_lower_bound))
        }
        Field::Subagents => status
            .session
            .as_ref()
            .map(|_| cost(&status.subagents, status.subagents_are_lower_bound)),
        Field::Today => Some(cost(&status.today, status.today_is_lower_bound)),
        Field::Quota => {
            let binding = binding()?;
            let part = |window: &Forecast| {
                let outlook = short_outlook(window, status.at).filter(|_| window == binding);
                let outlook = outlook
                    .map(|words| format!(" ({words})"))
                    .unwrap_or_default();
                format!(
                    "{} {}{outlook}",
                    words::window(window.minutes),
                    percent(window)
                )
            };
            Some(Vec::from_iter(windows().map(part)).join(", "))
        }
        Field::FiveHour => windows().find(is_short).map(percent),
        Field::Weekly => windows().find(|window| !is_short(window)).map(percent),
        Field::Forecast => short_outlook(binding()?, status.at),
        Field::Context => status.context_tokens.map(words::tokens),
        Field::Id => status
            .session
            .as_deref()
            .map(|id| safe(words::short_id(id)).into_owned()),
    }
}
