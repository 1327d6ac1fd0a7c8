//! The default routes, from `data/routes.toml`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::format::{Language, MainTable, RouteTable};
use super::route::Route;

pub static DEFAULTS: LazyLock<Defaults> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/routes.toml")).expect("a test parses data/routes.toml")
});

#[derive(Deserialize)]
pub struct Defaults {
    pub fallback: String,
    pub main: MainTable,
    routes: IndexMap<String, RouteTable>,
    korean: IndexMap<String, String>,
}

impl Defaults {
    pub fn routes(&self, language: Language) -> impl Iterator<Item = Route> {
        self.routes.iter().map(move |(name, table)| {
            let mut route = Route::new(name, table, None);
            if let (Language::Ko, Some(korean)) = (language, self.korean.get(name)) {
                route.use_for.clone_from(korean);
            }
            route
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_is_translated_and_every_name_is_a_route() {
        assert!(DEFAULTS.routes.keys().eq(DEFAULTS.korean.keys()));
        let escalations = DEFAULTS
            .routes
            .values()
            .flat_map(|route| &route.escalate_to);
        for name in escalations.chain([&DEFAULTS.fallback]) {
            assert!(DEFAULTS.routes.contains_key(name), "{name}");
        }
    }
}
