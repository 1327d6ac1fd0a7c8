//! Hooks that do not run, and what ours had to say when it did.

use std::path::Path;

use jiff::SignedDuration;
use regex::Regex;

use crate::agents::codex::hooks::{Hook, HookStatus, PRE_TOOL_USE, SPAWN_V1, SPAWN_V2};
use crate::check::{Diagnostic, Repair, Rule, Setup, Severity};
use crate::policy::{Mode, Policy, Scope};
use crate::sys::text::{self, Place};
use crate::workspace;
use crate::workspace::warnings::HookWarning;

const BOTH_SPAWN_TOOLS: &str = ".*spawn_agent$";
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn inactive(setup: &Setup) -> Vec<Diagnostic> {
    let unreadable = setup.hooks.unreadable.iter().map(|error| {
        let fault = Rule::HookInactive.for_file(error);
        let message = format!("Codex drops every hook in this file: {}", fault.message);
        Diagnostic { message, ..fault }.with_severity(Severity::Error)
    });
    let entries = setup.hooks.entries.iter();
    let faults = entries.flat_map(|hook| {
        [
            broken_matcher(hook).or_else(|| missed_matcher(hook)),
            untrusted(hook, setup),
            missing_program(hook).or_else(|| missing_script(hook)),
        ]
    });
    unreadable
        .chain(faults.flatten())
        .chain(unenforced_policy(setup))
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

fn untrusted(hook: &Hook, setup: &Setup) -> Option<Diagnostic> {
    let scope = if hook.place.file.parent() == Some(setup.config.home.path()) {
        Scope::User
    } else {
        Scope::Project
    };
    let trust = if workspace::is_rendered_hook(hook) {
        install_advice(scope, setup)
    } else if hook.is_spawnwise() {
        let install = install_advice(scope, setup);
        format!("trust it with `/hooks` in Codex, or delete it and {install}")
    } else {
        "review and trust it with `/hooks` in Codex".to_owned()
    };
    let trust = trust.as_str();
    let all_off = setup.config.feature("hooks").filter(|hooks| !hooks.value);
    let (place, message, help) = match (hook.status, &all_off) {
        (HookStatus::Disabled, Some(switch)) => (
            &switch.place,
            "this switches off every hook",
            "remove the line",
        ),
        // Switching off one hook is deliberate, but ours leaves a policy unenforced.
        (HookStatus::Disabled, None) if hook.is_spawnwise() => (
            &hook.place,
            "spawnwise's hook is switched off",
            "switch it on with `/hooks` in Codex",
        ),
        (HookStatus::Untrusted, _) => (
            &hook.place,
            "this hook is not trusted, so it does not run",
            trust,
        ),
        (HookStatus::Modified, _) => (
            &hook.place,
            "this hook has changed since it was trusted, so it does not run",
            trust,
        ),
        _ => return None,
    };
    Some(Rule::HookInactive.at(place, message, help))
}

/// A worktree takes its hooks from the main checkout.
fn install_advice(scope: Scope, setup: &Setup) -> String {
    let in_worktree = scope == Scope::Project && setup.config.project.main_checkout.is_some();
    let place = if in_worktree {
        " in the main checkout"
    } else {
        ""
    };
    format!("run `spawnwise apply{} --trust-hook`{place}", scope.flag())
}

fn missing_program(hook: &Hook) -> Option<Diagnostic> {
    let program = hook.program()?;
    which::which(&program).is_err().then(|| {
        let message = format!("this hook's program, `{program}`, is missing or not executable");
        let diagnostic = Rule::HookInactive.at(
            &hook.place,
            message,
            "put it on PATH, or give its full path",
        );
        diagnostic
            .marking(program)
            .severity_if(hook.is_spawnwise(), Severity::Error)
    })
}

/// A hook runs in the session's folder, which is the working folder here.
fn missing_script(hook: &Hook) -> Option<Diagnostic> {
    const INTERPRETERS: [&str; 7] = ["bash", "sh", "zsh", "python", "python3", "node", "ruby"];
    let [program, script, ..] = &shlex::split(&hook.command)?[..] else {
        return None;
    };
    let is_plain_path = !script.starts_with('-')
        && script
            .chars()
            .all(|c| c.is_alphanumeric() || " ./_-".contains(c));
    let runs_it = INTERPRETERS
        .iter()
        .any(|name| Path::new(program).ends_with(name));
    (runs_it && is_plain_path && !Path::new(script).exists()).then(|| {
        let message = format!("this hook's script, `{script}`, is missing");
        let help = "give its full path: a hook runs in the folder where Codex was started";
        Rule::HookInactive
            .at(&hook.place, message, help)
            .marking(script)
    })
}

fn unenforced_policy(setup: &Setup) -> Option<Diagnostic> {
    let policy = setup.policy.as_ref()?;
    let place = setup.place_in_policy(&["enforce", "mode"])?;
    let hooked = setup.hooks.entries.iter().any(Hook::is_spawnwise);
    (policy.enforce.mode != Mode::Off && !hooked).then(|| {
        Rule::HookInactive.at(
            &place,
            "no hook enforces this policy",
            install_advice(Scope::nearest(&setup.config), setup),
        )
    })
}

/// Those from before the policy last changed are taken to be cured.
pub fn stored_warnings(setup: &Setup) -> Vec<Diagnostic> {
    let since = setup.policy.as_ref().and_then(Policy::in_force_since);
    let since = since.max(setup.world.now.checked_sub(RECENT).ok());
    let root = &setup.config.project.root;
    let warnings = workspace::warnings::read(&setup.config.home)
        .into_iter()
        .filter(|warning| {
            Some(warning.at) >= since
                && warning
                    .project
                    .as_ref()
                    .is_none_or(|folder| folder.starts_with(root))
        });
    let Some(hook) = setup.hooks.entries.iter().rfind(|hook| hook.is_spawnwise()) else {
        return Vec::new();
    };
    let diagnostic = |warning: HookWarning| {
        let message = format!(
            "at {}, {}",
            warning.at.strftime("%F %R UTC"),
            warning.message
        );
        Rule::HookWarning.at(
            &hook.place,
            message,
            warning
                .hint
                .unwrap_or_else(|| "run `spawnwise probe`".to_owned()),
        )
    };
    warnings.map(diagnostic).collect()
}
