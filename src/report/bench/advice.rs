//! `bench recommend`

use serde::Serialize;

use super::{dollars, interval, warn};
use crate::bench::recommend::{CONFIDENCE, Recommendation, Verdict};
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
            let cost = more
                .estimated_cost_usd
                .map(|cost| format!(", for about {cost}"))
                .unwrap_or_default();
            document.paragraph(format!(
                "If the rates so far hold, {} would decide on {}{cost}. Run `bench run` again with `--repeats {}`.",
                count(more.trials, "more trial"),
                more.decides,
                more.repeats
            ));
        } else if setting.is_none() && self.is_open() && self.recommendation.blocks > 0 {
            document.paragraph("At these rates a hundred more repeats would not decide it. Add tasks, or change `--margin` or `--at-least`.");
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
    fn is_open(&self) -> bool {
        self.recommendation.blocks == 0
            || self
                .recommendation
                .candidates
                .iter()
                .any(|candidate| candidate.verdict == Verdict::Undecided)
    }

    fn headline(&self) -> Cell {
        match &self.recommendation.setting {
            Some(setting) => Tone::Strong.on(format!("{setting} is the cheapest setting that is shown to be enough.")),
            None if self.is_open() => Tone::Caution.on("The sample cannot tell yet which is the cheapest setting that is enough."),
            None => Tone::Bad.on("None of these settings is enough. Try a stronger one, or read the findings for a fault in the tasks."),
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
