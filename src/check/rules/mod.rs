//! The rules, one file for each family. `data/rules/check.toml` says what each one is for.

mod claude;
mod config;
mod delegation;
mod hooks;
mod ignored;
mod instructions;
mod models;
mod pinning;
mod policy;
mod presets;
mod startup;

pub use startup::refused_values;

use super::{Diagnostic, Inputs};

type Family = fn(&Inputs) -> Vec<Diagnostic>;

pub const FOR_ALL: &[Family] = &[claude::all, policy::ineffective_keys, policy::drift];

pub const FOR_CODEX: &[Family] = &[
    config::ineffective_switches,
    config::untrusted_project,
    delegation::triggers,
    delegation::forks_by_default,
    delegation::shared_with_claude,
    hooks::inactive,
    hooks::stored_warnings,
    ignored::in_config,
    ignored::in_presets,
    instructions::truncated,
    instructions::shadowed,
    models::invalid_settings,
    models::successors,
    pinning::half_pinned,
    pinning::unpinned,
    policy::weak_routes,
    presets::invalid,
    presets::shadowed,
    presets::unused,
    |inputs| refused_values(&inputs.config),
];
