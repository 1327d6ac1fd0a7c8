use proptest::prelude::*;

use super::*;
use crate::agents::codex::config::fixture::Fixture;
use crate::error::Hinted;
use crate::policy::Mode;
use crate::policy::testing::merged;

fn route(name: &str, model: &str) -> String {
    format!("[routes.{name}]\nmodel = '{model}'\neffort = 'low'\n")
}

#[test]
fn a_projects_route_replaces_the_users_of_the_same_name() {
    let user = format!(
        "fallback = 'a'\n{}{}read_only = true\n",
        route("a", "u"),
        route("b-c", "u")
    );
    let policy = merged(Some(&user), &(route("d", "p") + &route("b_c", "p"))).unwrap();
    let routes = policy
        .routes
        .values()
        .map(|route| (&*route.name, &*route.setting.model, route.read_only));
    assert!(routes.eq([("a", "u", false), ("b_c", "p", false), ("d", "p", false)]));
    let line = |name| {
        policy
            .place(&["routes", name, "model"])
            .unwrap()
            .to_string()
    };
    assert_eq!([line("a"), line("b-c")], ["user.toml:3", "project.toml:5"]);
}

#[test]
fn a_policy_without_routes_has_the_default_ones() {
    let policy = merged(None, "[enforce]\nmax_depth = 1").unwrap();
    assert!(policy.routes.keys().eq(Policy::built_in().routes.keys()));
    assert_eq!(policy.fallback().name, "tier-standard");
}

#[test]
fn a_project_can_only_tighten() {
    let user = "[enforce]\nbudget_usd = 20\nmax_depth = 2\nmax_children = 3\n";
    let project =
        "[enforce]\nmode = 'off'\nbudget_usd = 21\nmax_depth = 1\nmax_quota_percent = 80\n";
    let policy = merged(Some(user), project).unwrap();
    let expected = Enforce {
        budget_usd: "20".parse().ok(),
        max_depth: Some(1),
        max_children: Some(3),
        max_quota_percent: Some(80.0),
        ..Enforce::default()
    };
    assert_eq!(policy.enforce, expected);
    assert!(
        policy
            .overruled
            .iter()
            .map(|(key, place)| (*key, place.line))
            .eq([("mode", 2), ("budget_usd", 3)])
    );
    assert_eq!(
        policy
            .place(&["enforce", "budget_usd"])
            .unwrap()
            .to_string(),
        "user.toml:2"
    );
    assert_eq!(
        merged(Some("language = 'ko'"), project)
            .unwrap()
            .enforce
            .mode,
        Mode::Off
    );
}

#[test]
fn a_projects_reviewer_needs_trust() {
    let fixture = Fixture::new(&[
        ("home/spawnwise.toml", "reviewers.both.command = ['user']"),
        (
            "project/.codex/spawnwise.toml",
            "[reviewers]\nboth.command = ['project']\nown.command = ['x']",
        ),
    ]);
    let load = || Policy::load_or_default(&fixture.config("project")).unwrap();
    assert_eq!(
        load().reviewer("both").unwrap().unwrap().command,
        ["project"]
    );
    fixture.write("home/config.toml", "");
    assert_eq!(load().reviewer("both").unwrap().unwrap().command, ["user"]);
    assert!(matches!(
        load().reviewer("own"),
        Err(PolicyError::UntrustedReviewer { .. })
    ));
    assert_eq!(load().reviewer("other").unwrap(), None);
}

#[test]
fn a_policy_in_a_subfolder_is_not_read() {
    let fixture = Fixture::new(&[("project/sub/.codex/spawnwise.toml", "enforce.mode = 'off'")]);
    assert!(
        Policy::load(&fixture.config("project/sub"))
            .unwrap()
            .is_none()
    );
}

#[test]
fn a_mistake_gets_its_line_its_cause_and_the_nearest_name() {
    let luna = route("tier-standard", "gpt-6-luna");
    let cases = [
        (
            (0..101).map(|n| route(&n.to_string(), "m")).collect(),
            "1: a policy can have at most 100",
            "merge",
        ),
        (
            "\nfalback = 'a'".to_owned(),
            "2: unknown key `falback`",
            "`fallback`?",
        ),
        (
            "[enforce]\nmode = 'rewrit'".to_owned(),
            "2: unknown value `rewrit`",
            "`rewrite`?",
        ),
        (
            "language = 'fr'".to_owned(),
            "1: unknown value `fr`",
            "one of: en, ko",
        ),
        (
            format!("{luna}reasoning_effort = 'x'"),
            "4: unknown key `reasoning_effort`",
            "`effort`?",
        ),
        (
            format!("{luna}fork_turns = 'non'"),
            "4: `non` is not `all`, `none`",
            "correct",
        ),
        (
            format!("fallback = 'tier-standrd'\n{luna}"),
            "1: unknown route",
            "`tier-standard`?",
        ),
        (
            format!("{luna}escalate_to = 'x'"),
            "4: unknown route `x`",
            "one of: tier-standard",
        ),
        (
            format!("{luna}escalate_to = 'tier-standard'"),
            "4: `tier-standard` escalates back",
            "take",
        ),
        (
            luna.clone() + &route("tier_standard", "m"),
            "4: the routes",
            "rename",
        ),
        (route("a__b", "m"), "1: `a__b` cannot be", "lower-case"),
        (
            route("a", "m"),
            "1: the policy has routes and no `fallback`",
            "add",
        ),
        (
            route("a", "m | n"),
            "2: `model` must be one word",
            "spawnwise models",
        ),
        (
            "[enforce]\nfallback = 'a'".to_owned(),
            "2: `fallback` is in the wrong part",
            "above the first [table]",
        ),
        (
            "model = 'a'".to_owned(),
            "1: `model` is in the wrong part",
            "[main] or under [routes.NAME]",
        ),
        (
            "enforce.max_quota_percent = '9%'".to_owned(),
            "1: invalid type: string ***, expected a number",
            "correct",
        ),
        (
            "[routes.a]\nmodel = 'm'".to_owned(),
            "1: missing field `effort`",
            "both `model` and `effort`",
        ),
        (
            route("tier-standard", "gpt-6-lunna"),
            "2: `gpt-6-lunna` is not a model",
            "`gpt-6-luna`?",
        ),
        (
            luna.replace("low", "hihg"),
            "3: `gpt-6-luna` does not support",
            "`high`?",
        ),
        (
            "new = 1\nversion = 2".to_owned(),
            "2: this file has version 2",
            "upgrade",
        ),
        (
            "enforce.max_quota_percent = nan".to_owned(),
            "1: `max_quota_percent`",
            "90",
        ),
        (
            "enforce.budget_usd = -1".to_owned(),
            "1: `-1` is not an amount",
            "correct",
        ),
        (
            "reviewers.a.command = []".to_owned(),
            "1: the reviewer `a`",
            "list",
        ),
    ];
    for (text, cause, hint) in cases {
        let error = merged(None, &text)
            .and_then(|policy| policy.check_models(&Models::built_in()))
            .unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with(&format!("project.toml:{cause}")),
            "{error}"
        );
        assert!(
            error.hint().unwrap().contains(hint),
            "{error}: {:?}",
            error.hint()
        );
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(128))]

    #[test]
    fn no_project_loosens_the_users_table([user, project] in [enforce_table(), enforce_table()]) {
        let alone = merged(None, &user).unwrap().enforce;
        let both = merged(Some(&user), &project).unwrap().enforce;
        prop_assert!(both.mode >= alone.mode && both.on_fork >= alone.on_fork && both.explicit >= alone.explicit);
        prop_assert!(both.max_depth.unwrap_or(u32::MAX) <= alone.max_depth.unwrap_or(u32::MAX));
    }
}

fn enforce_table() -> impl Strategy<Value = String> {
    "\\[enforce\\]\n(mode='(off|warn|rewrite|deny)'\n)?(on_fork='(allow|rewrite|bounce)'\n)?\
     (explicit='(allow|deny)'\n)?(max_depth=[0-3]\n)?"
}
