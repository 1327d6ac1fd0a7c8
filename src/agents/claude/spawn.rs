//! What a subagent runs on, by Claude Code's own precedence. The first of these that is set decides
//! the model, and separately the effort:
//!
//! 1. a variable that forces it;
//! 2. the call;
//! 3. the agent's definition;
//! 4. the variable with the default for subagents;
//! 5. the parent's. On another model than the parent's, the effort is that model's default.
//!
//! A fork always runs as its parent does.

use super::config::{
    AgentDefinition, Config, GENERAL_PURPOSE, INHERIT, SUBAGENT_EFFORT, SUBAGENT_MODEL, Variable,
    WORKFLOW_MODEL,
};
use super::facts::FACTS;
use crate::agents::spawn::{Child, Parent, SettingSource, Sourced};
use crate::error::{Hinted, nearest};
use crate::model::{History, SpawnRequest};

/// Why Claude Code itself fails a call.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a call cannot name the model `{0}`")]
    Model(String),
    #[error("`{0}` is not an effort")]
    Effort(String),
    #[error("no file or enabled plugin defines the agent `{name}`")]
    UnknownType {
        name: String,
        nearest: Option<String>,
    },
}

impl Hinted for Refusal {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Model(_) => format!("use one of: {}", FACTS.aliases.join(", ")),
            Self::Effort(_) => format!("use one of: {}", FACTS.efforts.join(", ")),
            Self::UnknownType { nearest, .. } => match nearest {
                Some(name) => format!("did you mean `{name}`?"),
                None => "use the `name` from the front matter of the agent's file".to_owned(),
            },
        })
    }
}

/// The main agent of a Claude Code that is started without flags.
pub fn main_agent(config: &Config) -> Parent {
    let of_parent = |variable: Option<Variable>, default: &str| match variable {
        Some(variable) => Sourced {
            source: SettingSource::Parent,
            ..variable.into()
        },
        None => Sourced::new(default.to_owned(), SettingSource::Parent),
    };
    Parent {
        model: of_parent(config.main_model(), &FACTS.default_model),
        effort: Some(of_parent(config.forced_effort(), &FACTS.default_effort)),
    }
}

/// What Claude Code makes of `request`, after any hook has rewritten it.
pub fn resolve(request: &SpawnRequest, parent: &Parent, config: &Config) -> Result<Child, Refusal> {
    match (&request.model, &request.effort) {
        (Some(model), _) if !FACTS.is_alias(model) => return Err(Refusal::Model(model.clone())),
        (_, Some(effort)) if FACTS.effort_rank(effort).is_none() => {
            return Err(Refusal::Effort(effort.clone()));
        }
        _ => {}
    }
    if request.history_or_default() != History::None {
        return Ok(Child {
            model: parent.model.clone(),
            effort: parent.effort.clone(),
            history: Sourced::new(History::All, SettingSource::AgentType),
        });
    }
    let name = request.agent_type.as_deref().unwrap_or(GENERAL_PURPOSE);
    let names = config.definitions.iter().map(|one| one.name.as_str());
    let definition = (config.definitions.get(name)).ok_or_else(|| Refusal::UnknownType {
        name: name.to_owned(),
        nearest: nearest(name, names).map(str::to_owned),
    })?;
    let argument =
        |value: &Option<String>| Some(Sourced::new(value.clone()?, SettingSource::Argument));
    let asked = (argument(&request.model), argument(&request.effort));
    Ok(child(asked, definition, parent, config))
}

/// What an agent of a workflow runs on, if its script names no model and no effort.
pub fn workflow_agent(parent: &Parent, config: &Config) -> Child {
    let model = config.variable(WORKFLOW_MODEL).map(Sourced::from);
    child((model, None), &AgentDefinition::default(), parent, config)
}

fn child(
    (asked_model, asked_effort): (Option<Sourced<String>>, Option<Sourced<String>>),
    definition: &AgentDefinition,
    parent: &Parent,
    config: &Config,
) -> Child {
    let defined = |value: &str, field| Sourced {
        value: value.to_owned(),
        source: SettingSource::Definition(definition.name.clone()),
        place: definition.place_of(field),
    };
    let parents_model_by = |variable: Variable| Sourced {
        value: parent.model.value.clone(),
        ..variable.into()
    };
    let rank = |model: &str| {
        let family = FACTS.family(model);
        (FACTS.aliases.iter()).position(|alias| Some(alias.as_str()) == family)
    };
    let inherited = match &definition.at_most {
        Some(cap) if rank(&parent.model.value) > rank(cap) => Sourced::new(
            cap.clone(),
            SettingSource::Definition(definition.name.clone()),
        ),
        _ => parent.model.clone(),
    };
    let default = config.variable(SUBAGENT_MODEL);
    let default = default.filter(|model| model.value != INHERIT);

    let model = match (config.forced_model(), &definition.model) {
        (Some(switch), _) => Some(Sourced {
            value: default.map_or_else(|| parent.model.value.clone(), |model| model.value),
            ..switch.into()
        }),
        (None, Some(field)) => {
            asked_model.or_else(|| Some(defined(definition.pinned_model()?, field)))
        }
        (None, None) => asked_model.or(default.map(Sourced::from)),
    };
    let model = model.map_or(inherited, |model| {
        (config.list_without(&model.value)).map_or(model, parents_model_by)
    });

    let pinned = || {
        Some(defined(
            definition.pinned_effort()?,
            definition.effort.as_ref()?,
        ))
    };
    let unstated = || match rank(&model.value) == rank(&parent.model.value) {
        true => parent.effort.clone(),
        false => Some(Sourced::new(
            FACTS.default_effort.clone(),
            SettingSource::ModelDefault(model.value.clone()),
        )),
    };
    let effort = (config.forced_effort().map(Sourced::from))
        .or(asked_effort)
        .or_else(pinned)
        .or_else(|| config.variable(SUBAGENT_EFFORT).map(Sourced::from))
        .or_else(unstated)
        .map(|effort| {
            config
                .effort_cap(&effort.value)
                .map_or(effort, Sourced::from)
        })
        .filter(|effort| FACTS.effort_rank(&effort.value).is_some());
    Child {
        model,
        effort,
        history: Sourced::new(History::None, SettingSource::AgentType),
    }
}

impl From<Variable> for Sourced<String> {
    fn from(Variable { name, value, place }: Variable) -> Self {
        Self {
            value,
            source: SettingSource::Variable(name),
            place,
        }
    }
}
