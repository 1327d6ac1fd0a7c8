//! Every model and effort that the setup names, compared with Codex's catalog.

use indexmap::IndexMap;

use super::presets::{self, EFFORT_KEY};
use crate::agents::codex::config::{Located, TomlFile};
use crate::catalog::PriceList;
use crate::catalog::models::{CatalogSource, Model, Models, Provider};
use crate::catalog::successors::Offer;
use crate::check::inputs::Instructions;
use crate::check::text::tables;
use crate::check::text::words::{Word, letters};
use crate::check::{Diagnostic, Inputs, Repair, Rule, Severity};
use crate::error::nearest;

/// At this effort Codex delegates without being asked.
const ULTRA: &str = "ultra";
const OTHER_MODELS: &str = include_str!("../../../data/other-models.txt");

/// A model, an effort or both, as one part of the setup names them.
struct Choice {
    model: Option<Located<String>>,
    effort: Option<Located<String>>,
    /// The model that the effort applies to when none is named with it.
    inherited: Option<String>,
    usage: ModelUse,
}

/// How Codex uses a name.
#[derive(Clone, Copy, PartialEq)]
enum ModelUse {
    /// Codex sends it to the provider as it is.
    SentAsIs,
    /// It becomes a spawn's argument, which Codex refuses unless the catalog has it.
    SpawnArgument,
    /// A model reads it and writes the argument, and will often correct its case and punctuation.
    InInstructions,
}

pub fn invalid_settings(inputs: &Inputs) -> Vec<Diagnostic> {
    let custom = inputs.surroundings.models.provider != Provider::OpenAi;
    let mut found = Vec::new();
    for choice in choices(inputs) {
        let name = choice
            .model
            .as_ref()
            .map(|model| &model.value)
            .or(choice.inherited.as_ref());
        let known = name.and_then(|name| inputs.surroundings.models.describing(name));
        let of_model = choice
            .model
            .as_ref()
            .and_then(|model| model_fault(model, choice.usage, inputs));
        let of_effort = choice
            .effort
            .as_ref()
            .and_then(|effort| effort_fault(effort, known, inputs.surroundings.models));
        let eager = choice
            .effort
            .filter(|effort| effort.value == ULTRA && of_effort.is_none() && inputs.can_spawn());
        found.extend(of_model.into_iter().chain(of_effort).map(|fault| {
            // A custom provider may have names that the catalog lacks, so none is repaired.
            let repair = fault.repair.clone().filter(|_| !custom);
            fault
                .severity_if(
                    choice.usage == ModelUse::InInstructions && repair.is_some(),
                    Severity::Warning,
                )
                .severity_if(custom, Severity::Note)
                .repaired_by(repair)
        }));
        found.extend(eager.map(|effort| {
            let help = "use `xhigh` or less, and ask for subagents where you want them";
            Rule::UltraEffort
                .at(
                    &effort.place,
                    "at `ultra`, Codex delegates without being asked",
                    help,
                )
                .marking(ULTRA)
        }));
    }
    found
}

/// One note for each model of the policy that `routes upgrade` would replace.
pub fn successors(inputs: &Inputs) -> Vec<Diagnostic> {
    let offer = Offer {
        models: inputs.surroundings.models,
        prices: inputs.surroundings.prices,
        day: inputs.surroundings.today(),
    };
    let mut moves: IndexMap<_, Vec<&str>> = IndexMap::new();
    for route in inputs
        .policy
        .iter()
        .flat_map(|policy| policy.routes.values())
    {
        if let Some(upgrade) = offer
            .upgrade(&route.setting)
            .filter(|it| it.drawback.is_none())
        {
            let routes = moves.entry((&route.setting.model, upgrade.to.model));
            routes.or_default().push(&route.name);
        }
    }
    let note = |((old, new), routes): ((&String, String), Vec<&str>)| {
        let place = inputs.place_in_policy(&["routes", routes[0], "model"])?;
        let message = format!(
            "`{old}` ({}) has a successor, `{new}`, at the same list price or less",
            routes.join(", ")
        );
        let flag = if place.file.parent() == Some(inputs.config.home.path()) {
            " --global"
        } else {
            ""
        };
        let help = format!(
            "`spawnwise routes upgrade{flag}` shows the evidence, and asks before it changes anything"
        );
        Some(Rule::NewerModel.at(&place, message, help).marking(old))
    };
    moves.into_iter().filter_map(note).collect()
}

fn choices(inputs: &Inputs) -> Vec<Choice> {
    let config = &inputs.config;
    let main = Some(inputs.main.model.value.clone());
    let child = config
        .default_subagent_model()
        .map(|model| model.value)
        .or(main.clone());
    let choice = |model, effort, inherited: &Option<String>, usage| Choice {
        model,
        effort,
        inherited: inherited.clone(),
        usage,
    };
    let mut choices = vec![
        choice(config.model(), config.effort(), &main, ModelUse::SentAsIs),
        choice(
            config.default_subagent_model(),
            config.default_subagent_effort(),
            &main,
            ModelUse::SpawnArgument,
        ),
        choice(
            config.string(&["review_model"]),
            None,
            &None,
            ModelUse::SentAsIs,
        ),
    ];
    choices.extend(presets::files(inputs).map(|file| {
        choice(
            file.string(&["model"]),
            file.string(&[EFFORT_KEY]),
            &child,
            ModelUse::SentAsIs,
        )
    }));
    if let Some(policy) = &inputs.policy {
        for route in policy.routes.values() {
            let located = |key, value: &str| {
                let place = inputs.place_in_policy(&["routes", &route.name, key])?;
                Some(Located {
                    value: value.to_owned(),
                    place,
                })
            };
            let setting = &route.setting;
            choices.push(choice(
                located("model", &setting.model),
                located("effort", &setting.effort),
                &None,
                ModelUse::SpawnArgument,
            ));
        }
        let of_main = |key| {
            TomlFile::read(&policy.place(&["main", key])?.file)
                .ok()?
                .string(&["main", key])
        };
        choices.push(choice(
            of_main("model"),
            of_main("effort"),
            &None,
            ModelUse::SentAsIs,
        ));
    }
    choices.extend(
        inputs
            .instructions
            .iter()
            .flat_map(|file| table_choices(file, inputs.surroundings.models)),
    );
    choices
}

/// An effort is judged only where its row names one model.
fn table_choices(file: &Instructions, models: &Models) -> Vec<Choice> {
    let choice = |model: Option<&Word>, effort: Option<&Word>, inherited| Choice {
        model: model.map(|word| file.locate(word.span.clone())),
        effort: effort.map(|word| file.locate(word.span.clone())),
        inherited,
        usage: ModelUse::InInstructions,
    };
    let mut choices = Vec::new();
    for row in tables::rows(&file.own_text, models) {
        choices.extend(
            row.models
                .iter()
                .map(|model| choice(Some(model), None, None)),
        );
        if let [model] = &row.models[..] {
            let meant = respelling(model.text, models.iter().map(|model| &model.name));
            choices.extend(
                row.efforts
                    .iter()
                    .map(|effort| choice(None, Some(effort), meant.cloned())),
            );
        }
    }
    choices
}

/// Whether a route names this model, which makes it the user's deliberate choice.
fn is_routed(name: &str, inputs: &Inputs) -> bool {
    let mut routes = inputs
        .policy
        .iter()
        .flat_map(|policy| policy.routes.values());
    routes.any(|route| route.setting.model == name)
}

fn model_fault(model: &Located<String>, usage: ModelUse, inputs: &Inputs) -> Option<Diagnostic> {
    let (models, name, place) = (inputs.surroundings.models, &model.value, &model.place);
    if models.is_providers_own(name) && is_routed(name, inputs) {
        return None;
    }
    let unknown = |help: String| {
        Rule::UnknownModel.at(place, format!("`{name}` is not in {}", models.source), help)
    };
    let diagnostic = if let Some(known) = models.get(name) {
        let upgrade = known.upgrade.as_ref()?;
        Rule::RetiredModel.at(
            place,
            format!("Codex is retiring `{name}`"),
            match models.get(upgrade) {
                Some(_) => format!("move to `{upgrade}`, the upgrade that Codex recommends"),
                None => format!(
                    "Codex recommends `{upgrade}`, which is not in {}; choose another from `spawnwise models`",
                    models.source
                ),
            },
        )
    } else if let Some(meant) = respelling(name, models.iter().map(|model| &model.name)) {
        unknown(format!("write `{meant}`")).repaired_by(Repair::replace(name, meant))
    } else if Models::built_in().get(name).is_some() {
        unknown(
            match models.source {
                CatalogSource::Account { .. } => {
                    "use a model that `spawnwise models` lists for your account"
                }
                _ => "a later release of Codex has it: update Codex",
            }
            .to_owned(),
        )
    } else if OTHER_MODELS.lines().any(|other| other == name) {
        let help = "only some accounts have this model: `spawnwise models` lists yours";
        let is_refused = usage != ModelUse::SentAsIs && !models.source.is_built_in();
        unknown(help.to_owned()).severity_if(!is_refused, Severity::Warning)
    } else if PriceList::built_in()
        .price(name, inputs.surroundings.today())
        .is_some()
    {
        // The built-in prices cover the models that Codex has offered, past and present.
        let message = format!("`{name}` is no longer in {}", models.source);
        let help = "move to a model that `spawnwise models` lists";
        Rule::RetiredModel
            .at(place, message, help)
            .severity_if(usage != ModelUse::SentAsIs, Severity::Error)
    } else {
        unknown(match models.nearest(name) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "use a model that `spawnwise models` lists".to_owned(),
        })
    };
    Some(diagnostic.marking(name))
}

/// Beside an unknown model, only an effort that no model offers is sure to be wrong.
fn effort_fault(
    effort: &Located<String>,
    model: Option<&Model>,
    models: &Models,
) -> Option<Diagnostic> {
    let offered: indexmap::IndexSet<&String> = match model {
        Some(model) => model.efforts.iter().collect(),
        None => models.iter().flat_map(|model| &model.efforts).collect(),
    };
    let typed = &effort.value;
    if offered.contains(typed) {
        return None;
    }
    let message = match model {
        Some(model) => format!("`{}` does not offer the effort `{typed}`", model.name),
        None => format!("no model in {} offers the effort `{typed}`", models.source),
    };
    let meant = respelling(typed, offered.iter().copied());
    let names = || offered.iter().map(|name| name.as_str());
    let help = match (meant, nearest(typed, names())) {
        (Some(meant), _) => format!("write `{meant}`"),
        (None, Some(near)) => format!("did you mean `{near}`?"),
        (None, None) => format!("use one of: {}", Vec::from_iter(names()).join(", ")),
    };
    let repair = meant.map(|meant| Repair::replace(typed, meant));
    Some(
        Rule::UnsupportedEffort
            .at(&effort.place, message, help)
            .marking(typed)
            .repaired_by(repair),
    )
}

/// The name that differs from `typed` in nothing but case and punctuation.
fn respelling<'a>(typed: &str, mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    names.find(|name| letters(name) == letters(typed))
}
