//! The words of the block in AGENTS.md.

use askama::Template;

use crate::policy::{Language, Policy, Route};

#[derive(Template)]
#[template(path = "agents-block.en.md", escape = "none")]
struct English<'a> {
    policy: &'a Policy,
    names: Names<'a>,
    variant: Variant<'a>,
}

#[derive(Template)]
#[template(path = "agents-block.ko.md", escape = "none")]
struct Korean<'a> {
    policy: &'a Policy,
    names: Names<'a>,
    variant: Variant<'a>,
}

/// What a block says besides the policy.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    /// The routes whose model only their preset can give.
    pub by_preset: &'a [&'a Route],
    /// The user's block, which the model reads beside a project's.
    pub yields_to_project: bool,
}

pub fn text(policy: &Policy, variant: Variant) -> String {
    let names = Names(policy);
    match policy.language {
        Language::En => English {
            policy,
            names,
            variant,
        }
        .to_string(),
        Language::Ko => Korean {
            policy,
            names,
            variant,
        }
        .to_string(),
    }
}

/// Spells routes as the parent has to type them: as an `agent_type`, or to begin a `task_name`.
struct Names<'a>(&'a Policy);

impl Names<'_> {
    fn of(&self, route: &Route) -> String {
        if self.0.presets {
            route.name.clone()
        } else {
            route.task_prefix()
        }
    }

    fn fallback(&self) -> String {
        self.of(self.0.fallback())
    }

    fn or_fallback(&self, name: &str) -> String {
        self.of(self.0.route(name).unwrap_or(self.0.fallback()))
    }

    fn after(&self, route: &Route) -> String {
        self.list(self.0.escalation(route))
            .unwrap_or_else(|| "-".to_owned())
    }

    fn read_only(&self) -> Option<String> {
        self.list(self.0.routes.values().filter(|route| route.read_only))
    }

    fn citing(&self) -> Option<String> {
        self.list(self.0.routes.values().filter(|route| route.cite_sources))
    }

    /// Presets keep the hyphens of their routes' names.
    fn presets(&self, routes: &[&Route]) -> Option<String> {
        let names = routes.iter().map(|route| format!("`{}`", route.name));
        names.reduce(|list, name| format!("{list}, {name}"))
    }

    fn list<'a>(&self, routes: impl IntoIterator<Item = &'a Route>) -> Option<String> {
        let names = routes
            .into_iter()
            .map(|route| format!("`{}`", self.of(route)));
        names.reduce(|list, name| format!("{list}, {name}"))
    }
}

/// Text that stays inside its table cell, and can be neither markup nor one of our markers.
fn cell(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    let mut cell = String::new();
    for c in line.chars() {
        match c {
            '<' => cell.push_str("&lt;"),
            '\\' | '|' | '`' | '*' | '_' | '[' | '~' | '&' => cell.extend(['\\', c]),
            _ => cell.push(c),
        }
    }
    cell
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn any_text_reads_back_from_its_cell(text in r"([a가 \n|\\`*_\[\]()<>!~&#-]|&lt;|<!--){0,12}") {
            let table = format!("| h | i |\n|---|---|\n| {} | end |\n", cell(&text));
            let mut cells = vec![String::new()];
            for event in Parser::new_ext(&table, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
                match event {
                    Event::Text(text) => cells.last_mut().unwrap().push_str(&text),
                    Event::End(pulldown_cmark::TagEnd::TableCell) => cells.push(String::new()),
                    _ => {}
                }
            }
            let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
            prop_assert_eq!(cells, ["h", "i", &words, "end", ""]);
        }
    }
}
