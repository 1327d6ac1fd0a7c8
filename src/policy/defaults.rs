//! The default routes, from `data/routes.toml`.

use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::Deserialize;

use super::format::{Language, MainTable, RouteTable};
use super::route::{Route, same_name};
use crate::catalog::models::{Model, Models};
use crate::catalog::{PriceList, Setting};

pub static DEFAULTS: LazyLock<Defaults> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/routes.toml")).expect("a test parses data/routes.toml")
});

#[derive(Deserialize)]
pub struct Defaults {
    pub fallback: String,
    pub main: MainTable,
    routes: IndexMap<String, RouteTable>,
    korean: IndexMap<String, String>,
    #[serde(default)]
    version_1: IndexMap<String, Setting>,
    claude: IndexMap<String, Setting>,
}

impl Defaults {
    /// The Claude Code setting of the default route with this name.
    pub fn claude_setting(&self, name: &str) -> Option<&Setting> {
        named(&self.claude, name)
    }

    /// A table without a Codex setting gets that of its namesake, or else of the fallback.
    pub fn route(&self, name: &str, table: &RouteTable, file: Option<&Path>) -> Route {
        let implied = || named(&self.version_1, name).unwrap_or(&self.version_1[&self.fallback]);
        let setting = table.codex_setting().unwrap_or_else(|| implied().clone());
        Route::new(name, table, setting, file)
    }

    pub fn routes(&self, language: Language) -> impl Iterator<Item = Route> {
        self.routes.iter().map(move |(name, table)| {
            let mut route = self.route(name, table, None);
            if let (Language::Ko, Some(korean)) = (language, self.korean.get(name)) {
                route.use_for.clone_from(korean);
            }
            route
        })
    }

    /// The routes of a policy file that defines none. They never move, so that what was rendered
    /// from the file stays current.
    pub fn implied_routes(&self, language: Language) -> impl Iterator<Item = Route> {
        self.routes(language).map(|route| Route {
            setting: self
                .version_1
                .get(&route.name)
                .unwrap_or(&route.setting)
                .clone(),
            ..route
        })
    }
}

fn named<'a>(settings: &'a IndexMap<String, Setting>, name: &str) -> Option<&'a Setting> {
    let mut settings = settings.iter();
    settings.find_map(|(route, setting)| same_name(route, name).then_some(setting))
}

/// `wanted` if the catalog has it. Otherwise the listed model that is nearest in price, and of those
/// the one that Codex offers first, at the same effort or else its highest usual one.
pub(super) fn fit(wanted: &Setting, models: &Models) -> Setting {
    let prices = PriceList::built_in();
    let price = |model: &str| Some(prices.price(model, Date::MAX)?.output);
    let distance = |model: &&Model| {
        let ratio = || price(&model.name)?.ratio(price(&wanted.model)?);
        ratio().map_or(f64::INFINITY, |ratio| ratio.ln().abs())
    };
    let nearest = || {
        let listed = models.iter().filter(|model| model.listed);
        listed.min_by(|left, right| distance(left).total_cmp(&distance(right)))
    };
    let Some(model) = models.get(&wanted.model).or_else(nearest) else {
        return wanted.clone();
    };
    let is_usual = |effort: &&String| {
        DEFAULTS
            .routes
            .values()
            .any(|route| route.effort.as_ref() == Some(*effort))
    };
    let effort = Some(&wanted.effort)
        .filter(|effort| model.supports(effort))
        .or_else(|| model.efforts.iter().rfind(is_usual))
        .or(model.default_effort.as_ref());
    Setting::new(&model.name, effort.unwrap_or(&wanted.effort))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_is_translated_and_every_name_is_a_route() {
        assert!(DEFAULTS.routes.keys().eq(DEFAULTS.korean.keys()));
        assert!(DEFAULTS.routes.keys().eq(DEFAULTS.claude.keys()));
        assert!(crate::policy::Policy::built_in().for_claude().1.is_empty());
        let escalations = DEFAULTS
            .routes
            .values()
            .flat_map(|route| &route.escalate_to);
        for name in escalations.chain([&DEFAULTS.fallback]) {
            assert!(DEFAULTS.routes.contains_key(name), "{name}");
        }
    }
}
