//! `bench recommend`

use serde::Serialize;

use super::{dollars, warn};
use crate::bench::recommend::{CONFIDENCE, MoreTrials, Outlook, Recommendation, Sufficiency};
use crate::bench::trial::ScopeRule;
use crate::catalog::Setting;
use crate::report::changes::ChangeReport;
use crate::report::words::percent;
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
    /// The escalations, as `[from, to]`, whose two routes would have the same setting after the
    /// change.
    pub same_setting_escalations: Vec<[&'a str; 2]>,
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
        let scope = match standard.scope {
            ScopeRule::Strict => "Scope is judged strictly",
            ScopeRule::Related => "Related files are allowed",
        };
        document.note(format!(
            "The two percentages are probabilities: that the setting completes over {} of these tasks at the first attempt, and that its rate is within {:.0} points of every other setting. A setting is enough if both are at least {}. {scope}.",
            percent(standard.at_least),
            standard.margin * 100.0,
            percent(CONFIDENCE)
        ));
        if let Some(more) = more {
            document.paragraph(next_step(more));
        }
        warn(&mut document, warnings);
        if let Some(setting) = setting {
            self.describe_change(setting, &mut document);
            self.describe_caveats(setting, &mut document);
        }
        document
    }
}

impl Advice<'_> {
    fn headline(&self) -> Cell {
        let Recommendation {
            winner: setting,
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
                unpriced.arm.setting.model
            )),
            (None, _) if more.is_some() => Tone::Caution.on("There are too few trials to tell which is the cheapest setting that is enough."),
            (None, _) => Tone::Bad.on("None of these settings is enough. Try a stronger setting, or check the failures for a problem with the tasks."),
        }
    }

    fn candidates(&self) -> Table {
        let standard = self.recommendation.standard;
        let mut table = Table::new([
            Column::text("Setting").wrapped(),
            Column::number("Complete"),
            Column::number(format!("Over {}", percent(standard.at_least))),
            Column::number(format!("Within {:.0}", standard.margin * 100.0)),
            Column::number("Cost per trial"),
            Column::text("Verdict"),
        ]);
        for candidate in &self.recommendation.candidates {
            table.row([
                candidate.arm.to_string().into(),
                format!("{}/{}", candidate.complete, self.recommendation.blocks).into(),
                chance(Some(candidate.chance_above)).into(),
                chance(candidate.chance_within).into(),
                dollars(candidate.cost_per_trial_usd).into(),
                match candidate.verdict {
                    Sufficiency::Enough => Tone::Good.on("enough"),
                    Sufficiency::Undecided => Tone::Caution.on("undecided"),
                    Sufficiency::NotEnough => Tone::Bad.on("not enough"),
                },
            ]);
        }
        table
    }

    fn describe_caveats(&self, setting: &Setting, document: &mut Document) {
        if let Some(arm) = &self.recommendation.arm {
            document.paragraph(Tone::Caution.on(format!(
                "The route gets only {setting}. To get the same results, also copy the `config` and `instructions` of the arm {arm} to your config.toml and AGENTS.md."
            )));
        }
        for [from, to] in &self.same_setting_escalations {
            document.paragraph(Tone::Caution.on(format!(
                "Warning: {from} escalates to {to}, and with this setting both run on {setting}, so escalating would not help. Change `escalate_to` of {from}."
            )));
        }
    }

    fn describe_change(&self, setting: &Setting, document: &mut Document) {
        let Self { route, current, .. } = self;
        match &self.change {
            Some(change) => change.describe(document),
            None if setting == *current => {
                document.paragraph(format!("The route {route} already runs on this setting."));
            }
            None => {
                document.paragraph(format!(
                    "The route {route} would change from {current} to {setting}. No policy file defines that route yet. Run `spawnwise init`, then repeat this command with `--apply`."
                ));
            }
        }
    }
}

/// Rounded down, so that a chance just short of the standard does not seem to meet it.
fn chance(probability: Option<f64>) -> String {
    percent(probability.map(|chance| ((chance * 100.0).floor() / 100.0).clamp(0.001, 0.999)))
}

fn next_step(more: &MoreTrials) -> String {
    let (setting, repeats) = (&more.decides, more.repeats);
    let trials = more.amount();
    match more.outlook {
        Outlook::Untried => format!(
            "{setting} cannot be compared yet: the experiment still has {trials}. Run `bench run` again, or add the folders of the other shards."
        ),
        Outlook::Decisive => format!(
            "If the completion rates stay the same, {trials} would show whether {setting} is enough. Run `bench run` again with `--repeats {repeats}`."
        ),
        Outlook::Borderline => format!(
            "The results of {setting} are borderline. Try {trials} with `bench run --repeats {repeats}`, or change `--margin` or `--at-least`."
        ),
    }
}
