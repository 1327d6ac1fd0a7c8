//! Hooks that do not run, and the warnings that spawnwise's hook recorded.

use jiff::SignedDuration;
use regex::Regex;

use crate::agents::codex::config::ConfigScope;
use crate::agents::codex::hooks::{Hook, HookStatus, PRE_TOOL_USE, SPAWN_V1, SPAWN_V2};
use crate::agents::codex::plugin;
use crate::check::{Diagnostic, Inputs, Repair, Rule, Severity};
use crate::model::Agent;
use crate::policy::Mode;
use crate::sys::shell::Missing;
use crate::sys::text::{self, Place};
use crate::workspace::warnings::{self, HookWarning};
use crate::workspace::{self, Cause, HookState, MissedSpawns, Obstacle, Records};

const BOTH_SPAWN_TOOLS: &str = ".*spawn_agent$";
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn inactive(inputs: &Inputs) -> Vec<Diagnostic> {
    let unreadable = inputs.workspace.hooks().unreadable.iter().map(|error| {
        let fault = Rule::HookInactive.for_file(error);
        let message = format!("Codex drops every hook in this file: {}", fault.message);
        Diagnostic { message, ..fault }.with_severity(Severity::Error)
    });
    let entries = inputs.workspace.hooks().entries.iter();
    let faults = entries.flat_map(|hook| {
        [
            broken_matcher(hook).or_else(|| missed_matcher(hook)),
            match hook.is_spawnwise() {
                true => untrusted_duplicate(hook, inputs),
                false => untrusted(hook, inputs),
            },
            missing_file(hook, inputs).filter(|_| !hook.is_spawnwise()),
        ]
    });
    unreadable
        .chain(faults.flatten())
        .chain(own_hook_obstacles(inputs))
        .chain(unguarded_checkouts(inputs))
        .chain(unusable_routes(inputs))
        .chain(unpriced_budget(inputs))
        .collect()
}

fn broken_matcher(hook: &Hook) -> Option<Diagnostic> {
    let matcher = hook.matcher.as_deref().filter(|&matcher| matcher != "*")?;
    (hook.event == PRE_TOOL_USE && Regex::new(matcher).is_err()).then(|| {
        let message =
            format!("the matcher `{matcher}` is not a regular expression, so it never fires");
        let help =
            format!("correct it, then trust the hook again; `{BOTH_SPAWN_TOOLS}` matches spawns");
        Rule::HookInactive
            .at(&matcher_line(hook, matcher), message, help)
            .marking(matcher)
    })
}

fn missed_matcher(hook: &Hook) -> Option<Diagnostic> {
    let matcher = hook.matcher.as_deref()?;
    // `Task` is what Claude Code calls the tool, and hooks get copied from there.
    let names_spawning = |word: &str| [SPAWN_V1, "Agent", "Task"].contains(&word);
    let words = || {
        matcher
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
    };
    let meant_for_spawns = words().any(names_spawning) || matcher.contains("spawn");
    if hook.event != PRE_TOOL_USE || !meant_for_spawns || hook.fires_for(SPAWN_V2) {
        return None;
    }
    let only_spawns = words().all(names_spawning);
    let help = if only_spawns {
        format!("write `{BOTH_SPAWN_TOOLS}`, then trust the hook again")
    } else {
        format!("add `|{SPAWN_V2}` to it, then trust the hook again")
    };
    let message = format!("the matcher `{matcher}` never fires for the V2 spawn tool");
    let diagnostic = Rule::HookInactive.at(&matcher_line(hook, matcher), message, help);
    Some(
        diagnostic
            .marking(matcher)
            .repaired_by(only_spawns.then(|| Repair::replace(matcher, BOTH_SPAWN_TOOLS))),
    )
}

/// The line nearest to the hook's command that sets `matcher`.
fn matcher_line(hook: &Hook, matcher: &str) -> Place {
    let text = text::read(&hook.place.file).unwrap_or_default();
    let quoted = [format!("\"{matcher}\""), format!("'{matcher}'")];
    let sets_it =
        |line: &str| line.contains("matcher") && quoted.iter().any(|value| line.contains(value));
    let lines = text
        .lines()
        .zip(1_usize..)
        .filter(|(line, _)| sets_it(line))
        .map(|(_, number)| number);
    // A matcher usually stands above its commands.
    let nearest =
        lines.min_by_key(|&line| (line > hook.place.line, line.abs_diff(hook.place.line)));
    Place {
        line: nearest.unwrap_or(hook.place.line),
        ..hook.place.clone()
    }
}

fn untrusted(hook: &Hook, inputs: &Inputs) -> Option<Diagnostic> {
    const TRUST: &str = "review and trust it with `/hooks` in Codex";
    let at = |place, message: &str, help| Some(Rule::HookInactive.at(place, message, help));
    if let Some(ban) = inputs
        .config
        .managed
        .hook_ban(hook.scope == ConfigScope::System)
    {
        let message = format!(
            "the managed configuration switches hooks off with `{}`",
            ban.value
        );
        return Some(Rule::HookInactive.at(
            &ban.place,
            message,
            "ask your administrator to allow them",
        ));
    }
    let all_off = inputs.config.feature("hooks").filter(|hooks| !hooks.value);
    // Switching off one hook is deliberate.
    match (hook.status, &all_off) {
        (HookStatus::Disabled, Some(switch)) => at(
            &switch.place,
            "this switches off every hook",
            "remove the line",
        ),
        (HookStatus::Untrusted, _) => at(
            &hook.place,
            "this hook is not trusted, so it does not run",
            TRUST,
        ),
        (HookStatus::Modified, _) => at(
            &hook.place,
            "this hook has changed since it was trusted, so it does not run",
            TRUST,
        ),
        _ => None,
    }
}

/// An untrusted hook that was written by hand, beside one of ours that runs.
fn untrusted_duplicate(hook: &Hook, inputs: &Inputs) -> Option<Diagnostic> {
    let is_covered = matches!(
        inputs.workspace.hook_state(inputs.spawn_tool()),
        HookState::Runs(_)
    );
    let diagnostic =
        untrusted(hook, inputs).filter(|_| is_covered && !workspace::is_rendered_hook(hook))?;
    let help = "trust it with `/hooks` in Codex, or delete it: another spawnwise hook runs here"
        .to_owned();
    Some(Diagnostic { help, ..diagnostic })
}

fn missing_file(hook: &Hook, inputs: &Inputs) -> Option<Diagnostic> {
    let (message, help, name) = match inputs.workspace.missing_for(hook)? {
        Missing::Program(name) => (
            format!("this hook's program, `{name}`, is missing or not executable"),
            "put it on PATH, or give its full path",
            name,
        ),
        Missing::Script(name) => (
            format!("this hook's script, `{name}`, is missing"),
            "give its full path: a hook runs in the folder where Codex was started",
            name,
        ),
    };
    Some(
        Rule::HookInactive
            .at(&hook.place, message, help)
            .marking(name),
    )
}

/// What stops spawnwise's own hook from running. `explain` and `probe` report the same obstacles.
fn own_hook_obstacles(inputs: &Inputs) -> Vec<Diagnostic> {
    let (workspace, tool) = (&inputs.workspace, inputs.spawn_tool());
    let policy_line = inputs.place_in_policy(&["enforce", "mode"]);
    if workspace.our_hooks().next().is_none() {
        if inputs
            .policy
            .as_ref()
            .is_none_or(|policy| policy.enforce.mode == Mode::Off)
        {
            return Vec::new();
        }
        if let Some(place) = policy_line
            .as_ref()
            .filter(|_| workspace::was_removed(inputs.actual))
            .filter(|_| plugin::enabled_at(inputs.actual).is_none())
        {
            let message =
                "this policy is not applied, so only spawnwise's own commands use its routes";
            let help = "if that is what you want, there is nothing to do; `spawnwise setup` puts it in force";
            return vec![
                Rule::HookInactive
                    .at(place, message, help)
                    .with_severity(Severity::Note),
            ];
        }
    }
    let has_matcher_fault = |place: &Place| {
        let mut at_place = workspace.our_hooks().filter(|hook| hook.place == *place);
        at_place.any(|hook| {
            broken_matcher(hook)
                .or_else(|| missed_matcher(hook))
                .is_some()
        })
    };
    let diagnostic = |Obstacle {
                          cause,
                          place,
                          advice,
                      }| {
        let place = place.or_else(|| policy_line.clone())?;
        let (message, severity) = match &cause {
            Cause::MatcherMisses(_) if has_matcher_fault(&place) => return None,
            Cause::HookMissing | Cause::HooksUnreadable(_) => {
                ("no hook enforces this policy".to_owned(), Severity::Warning)
            }
            Cause::CommandMissing(_) | Cause::DaemonLacksCommand(_) => {
                (as_message(&cause), Severity::Error)
            }
            _ => (as_message(&cause), Severity::Warning),
        };
        let place = policy_line
            .as_ref()
            .filter(|_| matches!(cause, Cause::HooksUnreadable(_)))
            .unwrap_or(&place);
        Some(
            Rule::HookInactive
                .at(place, message, advice)
                .with_severity(severity),
        )
    };
    let obstacles = workspace.hook_state(tool).into_obstacles().into_iter();
    obstacles
        .chain(workspace.coverage_obstacles(tool))
        .filter_map(diagnostic)
        .collect()
}

/// Routes that the hook cannot give, or that the provider may refuse.
fn unusable_routes(inputs: &Inputs) -> Option<Diagnostic> {
    let implied = || {
        Some(Obstacle::from(
            &inputs
                .policy
                .as_ref()?
                .check_implied_routes(inputs.surroundings.models)
                .err()?,
        ))
    };
    let Obstacle {
        cause,
        place,
        advice,
    } = implied().or_else(|| inputs.workspace.doubtful_routes())?;
    let place = place.or_else(|| inputs.place_in_policy(&["routes"]))?;
    Some(Rule::InvalidPolicy.at(&place, as_message(&cause), advice))
}

fn unpriced_budget(inputs: &Inputs) -> Option<Diagnostic> {
    let (prices, today) = (inputs.surroundings.prices, inputs.surroundings.today());
    let found = (inputs.workspace).unpriced_budget(&inputs.main.model.value, prices, today)?;
    let diagnostic = Rule::HookInactive.at(&found.place?, found.cause.to_string(), found.advice);
    Some(diagnostic.with_severity(Severity::Warning))
}

fn unguarded_checkouts(inputs: &Inputs) -> Option<Diagnostic> {
    if let Some(Obstacle { cause, advice, .. }) = workspace::policy_elsewhere(&inputs.config)
        && let Cause::PolicyElsewhere(policy) = &cause
    {
        return Some(Rule::HookInactive.in_file(policy, as_message(&cause), advice));
    }
    let unguarded = workspace::unguarded_checkouts(&inputs.config)?;
    let policy = inputs.policy.as_ref()?.files().pop()?;
    let help = "commit those files and merge them into the other checkouts, or run `spawnwise setup` in each";
    Some(
        Rule::HookInactive
            .in_file(&policy, as_message(&unguarded), help)
            .with_severity(Severity::Note),
    )
}

/// A sentence in the style of a diagnostic: no capital and no final stop.
pub fn as_message(sentence: &impl ToString) -> String {
    let sentence = sentence.to_string();
    match sentence.trim_end_matches('.').split_at_checked(1) {
        Some((first, rest))
            if !["Codex", "Claude"]
                .iter()
                .any(|name| sentence.starts_with(name)) =>
        {
            first.to_lowercase() + rest
        }
        _ => sentence,
    }
}

/// What the hook reported, and the spawns that it never saw. Anything from before the last
/// change of the policy is assumed to be fixed.
pub fn stored_warnings(inputs: &Inputs) -> Vec<Diagnostic> {
    let (workspace, now) = (&inputs.workspace, inputs.surroundings.now);
    let Some(hook) = workspace.our_hooks().next_back() else {
        return Vec::new();
    };
    let records = Records::load(&inputs.config.home, inputs.surroundings.data_folder);
    // Where the hook is known not to run, the cause has been reported.
    let missed = match workspace.hook_state(inputs.spawn_tool()) {
        HookState::Runs(hook) => records.missed_spawns(workspace, now).map(|missed| {
            Rule::HookInactive.at(
                &hook.place,
                missed.to_string(),
                MissedSpawns::advice(Agent::Codex),
            )
        }),
        HookState::Blocked(_) => None,
    };
    let warnings = current_warnings(inputs, &records, Agent::Codex, &hook.place);
    warnings.into_iter().chain(missed).collect()
}

/// The warnings of one agent's hook, shown at `hook`.
pub fn current_warnings(
    inputs: &Inputs,
    records: &Records,
    agent: Agent,
    hook: &Place,
) -> Vec<Diagnostic> {
    let since = inputs
        .policy
        .as_ref()
        .and_then(|policy| records.policy_since(policy));
    let since = since.max(inputs.surroundings.now.checked_sub(RECENT).ok());
    let is_current = |warning: &HookWarning| {
        let folder = warning.project.as_ref();
        warning.agent == agent
            && Some(warning.at) >= since
            && folder.is_none_or(|folder| folder.starts_with(&inputs.config.project.root))
    };
    let diagnostic = |warning: HookWarning| {
        let message = format!(
            "at {}, {}",
            warning.at.strftime("%F %R UTC"),
            as_message(&warning.message)
        );
        let help = warning
            .hint
            .unwrap_or_else(|| "run `spawnwise probe`".to_owned());
        Rule::HookWarning.at(hook, message, help)
    };
    let warnings = warnings::read(&inputs.config.home).into_iter();
    warnings.filter(is_current).map(diagnostic).collect()
}
