//! `bench recommend`

use serde::Serialize;

use super::{dollars, interval, warn};
use crate::bench::recommend::{CONFIDENCE, MoreTrials, Outlook, Recommendation, Verdict};
use crate::bench::trial::ScopeRule;
use crate::catalog::Setting;
use crate::report::changes::ChangeReport;
use crate::report::words::{count, percent};
use crate::report::{Cell, Column, Document, Report, Table, Tone};

/// A recommendation, and what it means for a route.
#[derive(Debug, Serialize)]
pub struct Advice<'a> {
    pub ok: bool,
    pub route: &'a str,
    /// The route's setting before any change.
    pub current: &'a Setting,
    #[serde(flatten)]
    pub recommendation: Recommendation,
    pub change: Option<ChangeReport>,
}

impl Report for Advice<'_> {
    fn document(&self) -> Document {
        let Recommendation {
            setting,
            standard,
            more,
            warnings,
            ..
        } = &self.recommendation;
        let mut document = Document::default();
        document.paragraph(self.headline()).table(self.candidates());
        if let Some(more) = more {
            document.paragraph(next_step(more));
        }
        warn(&mut document, warnings);
        let scope = match standard.scope {
            ScopeRule::Strict => "Scope is judged strictly",
            ScopeRule::Related => "Related files are allowed",
        };
        document.note(format!(
            "Enough means {} sure that first attempts complete over {} of these tasks, and within {:.0} points of every other setting. {scope}.",
            percent(CONFIDENCE),
            percent(standard.at_least),
            standard.margin * 100.0
        ));
        if let Some(setting) = setting {
            self.describe_change(setting, &mut document);
        }
        document
    }
}

impl Advice<'_> {
    fn headline(&self) -> Cell {
        let Recommendation {
            setting,
            candidates,
            more,
            ..
        } = &self.recommendation;
        let unpriced = candidates
            .iter()
            .find(|candidate| candidate.cost_per_trial_usd.is_none());
        match (setting, unpriced) {
            (Some(setting), None) => Tone::Strong.on(format!("{setting} is the cheapest setting that is shown to be enough.")),
            (Some(setting), Some(unpriced)) => Tone::Strong.on(format!(
                "{setting} is shown to be enough. It may not be the cheapest, since {} has no price.",
                unpriced.setting.model
            )),
            (None, _) if more.is_some() => Tone::Caution.on("The sample cannot tell yet which is the cheapest setting that is enough."),
            (None, _) => Tone::Bad.on("None of these settings is enough. Try a stronger one, or read the findings for a fault in the tasks."),
        }
    }

    fn candidates(&self) -> Table {
        let mut table = Table::new([
            Column::text("Setting"),
            Column::number("Complete"),
            Column::number("95% interval"),
            Column::number("Cost a trial"),
            Column::text("Verdict"),
        ]);
        for candidate in &self.recommendation.candidates {
            table.row([
                candidate.setting.to_string().into(),
                format!("{}/{}", candidate.complete, self.recommendation.blocks).into(),
                interval(candidate.interval).into(),
                dollars(candidate.cost_per_trial_usd).into(),
                match candidate.verdict {
                    Verdict::Enough => Tone::Good.on("enough"),
                    Verdict::Undecided => Tone::Caution.on("undecided"),
                    Verdict::NotEnough => Tone::Bad.on("not enough"),
                },
            ]);
        }
        table
    }

    fn describe_change(&self, setting: &Setting, document: &mut Document) {
        let Self { route, current, .. } = self;
        match &self.change {
            Some(change) => change.describe(document),
            None if setting == *current => {
                document.paragraph(format!("The route {route} already runs on it."));
            }
            None => {
                document.paragraph(format!(
                    "The route {route} would change from {current} to {setting}. No policy file defines it yet: run `spawnwise init`, and then this with `--apply`."
                ));
            }
        }
    }
}

fn next_step(more: &MoreTrials) -> String {
    let (setting, repeats) = (&more.decides, more.repeats);
    let mut trials = count(more.trials, "more trial");
    if let Some(cost) = more.estimated_cost_usd {
        trials += &format!(" (about {cost})");
    }
    match more.outlook {
        Outlook::Untried => format!(
            "{setting} cannot be compared yet, and the plan has {trials}. Run `bench run` again, or name the other shards."
        ),
        Outlook::Decisive => format!(
            "If the rates so far hold, {trials} would decide on {setting}. Run `bench run` again with `--repeats {repeats}`."
        ),
        Outlook::Borderline => format!(
            "{setting} is at the very edge of enough. Try {trials} with `bench run --repeats {repeats}`, or change `--margin` or `--at-least`."
        ),
    }
}
