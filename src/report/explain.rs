//! `explain`: each value of a child, with the reason and the line behind it.

use std::fmt::Display;
use std::path::Path;

use super::{Document, Report, Tone};
use crate::agents::spawn::{Child, Sourced};
use crate::probe::{Explanation, HookAction, SpawnResult};
use crate::workspace::Obstacle;

impl Report for Explanation {
    fn document(&self) -> Document {
        let mut document = Document::default();
        match &self.result {
            SpawnResult::Runs(child) => describe_child(&mut document, child, &self.cwd),
            SpawnResult::Refused {
                refused,
                help,
                place,
            } => {
                let who = if self.hook == HookAction::Refuses {
                    "the hook".to_owned()
                } else {
                    self.agent.to_string()
                };
                let details = [
                    Some(refused.clone()),
                    place.as_ref().map(|place| place.seen_from(&self.cwd)),
                    help.as_ref().map(fix),
                ];
                document.entry(
                    Tone::Bad.on(format!("Refused by {who}")),
                    details.into_iter().flatten(),
                );
            }
        }
        if let Some(child) = &self.resent {
            document.heading("Resent that way, it would run on");
            describe_child(&mut document, child, &self.cwd);
        }

        let hook = match self.hook {
            HookAction::NoPolicy => "There is no policy; `spawnwise setup` makes one.",
            HookAction::NotRun => "The hook does not run on this spawn.",
            HookAction::Allows => "The hook lets this spawn through as it is.",
            HookAction::Rewrites => "The hook rewrites this spawn.",
            HookAction::Refuses => "It is told why the spawn was refused.",
            HookAction::Warns => "The hook only reports this spawn.",
        };
        let tool = match self.tool {
            Some(tool) => format!("with the {tool:?} spawn tool"),
            None => format!("in {}", self.agent),
        };
        document.paragraph(format!("The parent is {}, {tool}. {hook}", self.parent));
        describe_obstacles(&mut document, &self.reasons, &self.cwd);
        for note in &self.notes {
            document.note(note);
        }
        document
    }
}

fn describe_child(document: &mut Document, child: &Child, cwd: &Path) {
    fn value(sourced: &Sourced<impl Display>, cwd: &Path) -> String {
        let place = sourced
            .place
            .as_ref()
            .map(|place| format!("\n  {}", place.seen_from(cwd)));
        format!(
            "{}, from {}{}",
            sourced.value,
            sourced.source,
            place.unwrap_or_default()
        )
    }
    let effort = child.effort.as_ref().map(|effort| value(effort, cwd));
    document
        .fact("Model", value(&child.model, cwd))
        .fact(
            "Effort",
            effort.unwrap_or_else(|| "none is sent".to_owned()),
        )
        .fact("History", value(&child.history, cwd));
}

pub(super) fn describe_obstacles(document: &mut Document, obstacles: &[Obstacle], cwd: &Path) {
    for obstacle in obstacles {
        let details = [
            obstacle.place.as_ref().map(|place| place.seen_from(cwd)),
            Some(fix(&obstacle.advice)),
        ];
        document.entry(
            Tone::Caution.on(obstacle.cause.to_string()),
            details.into_iter().flatten(),
        );
    }
}

fn fix(hint: impl Display) -> String {
    format!("fix: {hint}")
}
