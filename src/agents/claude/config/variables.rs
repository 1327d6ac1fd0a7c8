//! The environment variables and settings that decide what a subagent runs on.

use std::fmt;

use serde_json::Value;

use super::{Config, Owner};
use crate::agents::claude::facts::{FACTS, without_suffix};
use crate::catalog::Setting;
use crate::sys::process;
use crate::sys::text::Place;

/// The default for a subagent, and for an agent of a workflow, that names no model.
pub const SUBAGENT_MODEL: &str = "CLAUDE_CODE_SUBAGENT_MODEL";
pub const SUBAGENT_EFFORT: &str = "CLAUDE_CODE_SUBAGENT_EFFORT";
/// The model of every agent of a workflow, whatever its script says.
pub const WORKFLOW_MODEL: &str = "CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL";
/// A program that Claude Code runs in place of each command and hook.
pub const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
const MAIN_MODEL: &str = "ANTHROPIC_MODEL";
const FORCE_MODEL: &str = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE";
const FORCE_EFFORT: &str = "CLAUDE_CODE_EFFORT_LEVEL";
/// Each of these starts Claude Code without the user's hooks.
pub(super) const NO_HOOKS: [&str; 2] = ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"];
const OTHER_PROVIDERS: [&str; 8] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];

/// An environment variable, or a key in the settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub value: String,
    /// `None` if it comes from the shell.
    pub place: Option<Place>,
}

/// A variable or setting that beats the model or the effort in a call, and so beats the hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub variable: Variable,
    /// Completes a sentence that begins with the variable's name.
    pub effect: String,
}

/// The variable that points an alias at an exact model.
pub fn alias_variable(alias: &str) -> String {
    format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_uppercase())
}

impl Config {
    /// A value under `env` in the settings beats the shell's, and an empty one unsets it.
    pub fn variable(&self, name: &str) -> Option<Variable> {
        let variable = self.named_setting(&format!("/env/{name}"), name);
        (variable.or_else(|| self.variable_outside_settings(name)))
            .filter(|it| !it.value.is_empty())
    }

    /// From `.claude.json`, or else from the shell.
    pub fn variable_outside_settings(&self, name: &str) -> Option<Variable> {
        let pointer = format!("/env/{name}");
        let stored = (self.own_state.as_ref()).filter(|json| !json.get(&pointer).is_null());
        Some(Variable {
            name: name.to_owned(),
            value: match stored {
                Some(json) => as_text(json.get(&pointer)),
                None => process::inherited(name)?.into_string().ok()?,
            },
            place: stored.map(|json| json.place(&pointer)),
        })
    }

    pub fn switch(&self, name: &str) -> Option<Variable> {
        let is_on = |variable: &Variable| {
            ["1", "true", "yes", "on"].contains(&variable.value.trim().to_lowercase().as_str())
        };
        self.variable(name).filter(is_on)
    }

    pub fn main_model(&self) -> Option<Variable> {
        (self.variable(MAIN_MODEL)).or_else(|| self.named_setting("/model", "model"))
    }

    fn named_setting(&self, pointer: &str, name: &str) -> Option<Variable> {
        let (value, place) = self.setting(pointer)?;
        Some(Variable {
            name: name.to_owned(),
            value: as_text(value),
            place: Some(place),
        })
    }

    /// The variables that a probe has to pass on, because they change what a subagent runs on.
    pub fn routing_variables() -> impl Iterator<Item = String> {
        let fixed = [
            SUBAGENT_MODEL,
            SUBAGENT_EFFORT,
            WORKFLOW_MODEL,
            MAIN_MODEL,
            FORCE_MODEL,
            FORCE_EFFORT,
            "CLAUDE_CODE_DISABLE_WORKFLOWS",
            "CLAUDE_CODE_WORKFLOWS",
        ];
        let aliases = FACTS.aliases.iter().map(|alias| alias_variable(alias));
        (fixed.into_iter().chain(NO_HOOKS).map(str::to_owned)).chain(aliases)
    }

    /// The line at which an administrator sends requests to another address or provider.
    pub fn managed_provider(&self) -> Option<Place> {
        let pointers = OTHER_PROVIDERS.map(|name| format!("/env/{name}"));
        let files = self.files_of(Owner::Administrator);
        // What the server sent is kept in the home, which a probe replaces.
        let mut files = files.filter(|json| !json.path.starts_with(self.home.path()));
        files.find_map(|json| {
            let set = pointers.iter().find(|at| !json.get(at).is_null())?;
            Some(json.place(set))
        })
    }

    /// Whether requests go to a gateway or a cloud, which may have model names of its own.
    pub fn has_other_provider(&self) -> bool {
        (OTHER_PROVIDERS.iter()).any(|name| self.variable(name).is_some())
    }

    /// The switch that puts every subagent on one model.
    pub fn forced_model(&self) -> Option<Variable> {
        self.switch(FORCE_MODEL)
    }

    /// Claude Code ignores a value that is not an effort. With `auto` it sends none.
    pub fn forced_effort(&self) -> Option<Variable> {
        let mut variable = self.variable(FORCE_EFFORT)?;
        let none = ["auto", "unset"]
            .into_iter()
            .find(|it| it.eq_ignore_ascii_case(&variable.value));
        variable.value = FACTS.effort_named(&variable.value).or(none)?.to_owned();
        Some(variable)
    }

    /// The setting that lowers `effort`, if one does. The lowest holds, whichever file has it.
    pub fn effort_cap(&self, effort: &str) -> Option<Variable> {
        const KEY: &str = "/maxEffortLevel";
        let caps = self.files.iter().filter_map(|file| {
            let cap = file.json.get(KEY).as_str()?;
            Some((FACTS.effort_rank(cap)?, cap, &file.json))
        });
        let (rank, cap, json) = caps.min_by_key(|(rank, ..)| *rank)?;
        (rank < FACTS.effort_rank(effort)?).then(|| Variable {
            name: KEY[1..].to_owned(),
            value: cap.to_owned(),
            place: Some(json.place(KEY)),
        })
    }

    /// The list of allowed models, if it leaves out `model`. The subagent then runs on its parent's.
    pub fn list_without(&self, model: &str) -> Option<Variable> {
        const KEY: &str = "/availableModels";
        let lists = |managed_only: bool| {
            let files = self.files.iter();
            files
                .filter(move |file| !managed_only || file.owner == Owner::Administrator)
                .filter_map(|file| file.json.get(KEY).as_array())
        };
        let family = FACTS.family(model)?;
        // An administrator's list stands alone. Any other lists add up.
        let names = lists(lists(true).next().is_some()).flatten();
        let mut families = names.filter_map(Value::as_str).map(|it| FACTS.family(it));
        let is_allowed = families.any(|allowed| allowed == Some(family));
        (self.named_setting(KEY, &KEY[1..])).filter(|_| !is_allowed)
    }

    /// What keeps a subagent from running on one of `wanted`, even if its call asks for that.
    pub fn overrides<'a>(&self, wanted: impl IntoIterator<Item = &'a Setting>) -> Vec<Override> {
        let mut overrides = Vec::<Override>::new();
        let mut add = |variable: Option<Variable>, effect: &dyn Fn(&str) -> String| {
            let is_new = |new: &Variable| overrides.iter().all(|old| old.variable != *new);
            if let Some(variable) = variable.filter(is_new) {
                let effect = effect(&variable.value);
                overrides.push(Override { variable, effect });
            }
        };
        let default = self.variable(SUBAGENT_MODEL);
        add(self.forced_model(), &|_| match &default {
            Some(model) => format!("puts every subagent on `{}`", model.value),
            None => "puts every subagent on its parent's model".to_owned(),
        });
        add(self.forced_effort(), &|effort| {
            format!("sets the effort of every subagent to `{effort}`")
        });
        let sets_either = |body: &Variable| {
            let body: Value = serde_json::from_str(&body.value).unwrap_or_default();
            !body["model"].is_null() || !body["output_config"]["effort"].is_null()
        };
        add(
            self.variable("CLAUDE_CODE_EXTRA_BODY").filter(sets_either),
            &|_| "sets the model or the effort of every request".to_owned(),
        );
        let replacements = self
            .setting("/modelOverrides")
            .and_then(|(it, _)| it.as_object());
        for Setting { model, effort } in wanted {
            let is_replaced = replacements.into_iter().flatten().any(|(from, to)| {
                let to = to.as_str().and_then(|to| FACTS.family(to));
                FACTS.family(from) == Some(model) && to.is_some_and(|to| to != model)
            });
            let setting = self.named_setting("/modelOverrides", "modelOverrides");
            add(setting.filter(|_| is_replaced), &|_| {
                format!("replaces a `{model}` model with one of another family")
            });
            add(self.effort_cap(effort), &|cap| {
                format!("lowers the effort `{effort}` to `{cap}`")
            });
            add(self.list_without(model), &|_| {
                format!("leaves out `{model}`, so such a subagent runs on its parent's model")
            });
            let is_other_family =
                |target: &Variable| FACTS.family(&target.value).is_some_and(|it| it != model);
            let target = self.variable(&alias_variable(model));
            add(target.filter(is_other_family), &|target| {
                format!("turns `{model}` into `{target}`")
            });
        }
        overrides
    }

    /// Whether `model_id`, as it is sent and logged, is what the name `wanted` stands for.
    pub fn is_model(&self, wanted: &str, model_id: &str) -> bool {
        let is_same = |name: &str| without_suffix(name).eq_ignore_ascii_case(model_id);
        let alias = without_suffix(wanted).to_lowercase();
        is_same(wanted)
            || FACTS.family(model_id) == Some(&alias)
            || (self.variable(&alias_variable(&alias))).is_some_and(|it| is_same(&it.value))
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl Variable {
    pub fn advice_to_remove(&self) -> String {
        let name = &self.name;
        match self.place {
            Some(_) => format!("remove `{name}` from that file"),
            None => format!("run `unset {name}`, and remove it from your shell's profile"),
        }
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.variable.name, self.effect)
    }
}
