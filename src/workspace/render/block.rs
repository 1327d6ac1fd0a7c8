//! The words of the block in AGENTS.md or CLAUDE.md.

use askama::Template;

use crate::model::{Agent, History};
use crate::policy::{Language, Policy, Route};

/// What a block says besides the policy.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    /// The routes whose model only their preset can give.
    pub by_preset: &'a [&'a Route],
    /// The user's block, which the model reads beside a project's.
    pub yields_to_project: bool,
}

pub fn text(policy: &Policy, agent: Agent, variant: Variant) -> String {
    let names = Names {
        policy,
        keeps_hyphens: policy.presets || agent == Agent::Claude,
    };
    macro_rules! render {
        ($path:tt) => {{
            #[derive(Template)]
            #[template(path = $path, escape = "none")]
            struct Block<'a> {
                policy: &'a Policy,
                names: Names<'a>,
                variant: Variant<'a>,
            }
            Block {
                policy,
                names,
                variant,
            }
            .to_string()
        }};
    }
    match (agent, policy.language) {
        (Agent::Codex, Language::En) => render!("agents-block.en.md"),
        (Agent::Codex, Language::Ko) => render!("agents-block.ko.md"),
        (Agent::Claude, Language::En) => render!("claude-block.en.md"),
        (Agent::Claude, Language::Ko) => render!("claude-block.ko.md"),
    }
}

/// Spells routes as the parent has to type them.
struct Names<'a> {
    policy: &'a Policy,
    /// Codex allows no hyphens in a `task_name`.
    keeps_hyphens: bool,
}

impl Names<'_> {
    fn of(&self, route: &Route) -> String {
        if self.keeps_hyphens {
            route.name.clone()
        } else {
            route.task_prefix()
        }
    }

    fn forking(&self) -> Option<String> {
        let routes = self.policy.routes.values();
        self.list(routes.filter(|route| route.fork_turns == History::All))
    }

    fn fallback(&self) -> String {
        self.of(self.policy.fallback())
    }

    fn or_fallback(&self, name: &str) -> String {
        self.of(self.policy.route(name).unwrap_or(self.policy.fallback()))
    }

    fn after(&self, route: &Route) -> String {
        self.list(self.policy.escalation(route))
            .unwrap_or_else(|| "-".to_owned())
    }

    fn read_only(&self) -> Option<String> {
        self.list(self.policy.routes.values().filter(|route| route.read_only))
    }

    fn citing(&self) -> Option<String> {
        self.list(
            self.policy
                .routes
                .values()
                .filter(|route| route.cite_sources),
        )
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
