//! The layers keep to the order in `docs/architecture.md`, and no modules import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

#[test]
fn a_layer_uses_only_those_above_it_and_only_sys_knows_the_platform() {
    let manual = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `(\w+)` \|").unwrap();
    let layers: Vec<&str> = rows
        .captures_iter(&manual)
        .map(|row| row.extract::<1>().1[0])
        .collect();
    let paths = Regex::new(r"\bcrate::(\w+|\{[\w, ]+\})").unwrap();
    let platform = Regex::new(r"cfg!?\(.*\b(unix|windows|target_os)\b|os::(unix|windows)").unwrap();

    let folders = fs::read_dir(repository("src"))
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), layers.len());
    for (depth, layer) in layers.iter().enumerate() {
        let files = WalkDir::new(repository("src").join(layer))
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        for file in files.filter(|file| file.is_file()) {
            let source = fs::read_to_string(&file).unwrap();
            for path in paths.find_iter(&source) {
                let mut names = path.as_str().split(|c: char| !c.is_alphanumeric());
                let lower = names.find(|name| layers[depth + 1..].contains(name));
                assert_eq!(lower, None, "{} uses a later layer", file.display());
            }
            assert!(
                *layer == "sys" || !platform.is_match(&source),
                "{} is platform-specific",
                file.display()
            );
        }
    }
}

/// The segments of a path such as `crate::run::gate::Gate`, without `crate`.
type ModulePath = Vec<String>;

/// Each module of `src/` with the paths that it names, made absolute.
type Imports = BTreeMap<ModulePath, Vec<ModulePath>>;

#[test]
fn no_sibling_modules_import_each_other() {
    let mut imports = Imports::new();
    let source = repository("src");
    for entry in WalkDir::new(&source) {
        let file = entry.unwrap().into_path();
        let name = file.strip_prefix(&source).unwrap().with_extension("");
        let is_test = name.ends_with("tests") || name.ends_with("testing");
        if file.extension().is_some_and(|extension| extension == "rs") && !is_test {
            let segments = name.iter().map(|segment| segment.display().to_string());
            let module: ModulePath = segments.filter(|segment| segment != "mod").collect();
            let paths = paths_in(&fs::read_to_string(&file).unwrap(), &module);
            imports.insert(module, paths);
        }
    }
    let found = cycles(&imports);
    assert!(found.is_empty(), "import cycles:\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_groups_and_re_exports() {
    let imports = [
        ("top", "pub use first::{A, B};"),
        ("top/first", "use super::{second::inner::{self, C}, free};"),
        ("top/second", ""),
        ("top/second/inner", "fn f() { crate::top::A::new() }"),
        (
            "top/free",
            "#[cfg(test)]\nmod tests {\n    use crate::top::B;\n}",
        ),
    ];
    let imports = imports.map(|(module, source)| {
        let module: ModulePath = module.split('/').map(String::from).collect();
        (module.clone(), paths_in(source, &module))
    });
    assert_eq!(
        cycles(&imports.into()),
        ["top: first uses second", "top: second uses first"]
    );
}

/// The paths in the `use` items of `module`, and those in its code that start at `crate` or `super`.
fn paths_in(source: &str, module: &[String]) -> Vec<ModulePath> {
    static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*//.*|^#\[cfg\(test\)\]\s+(pub\S* )?mod \w+ \{(?s:.*)|\s+as\s+\w+")
            .unwrap()
    });
    static PATHS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\buse ([\w\s:{},*]+);|\b((?:crate|super)(?:::\w+)+)").unwrap()
    });
    let code = NOT_CODE.replace_all(source, "");
    let trees = PATHS
        .captures_iter(&code)
        .map(|found| found.extract::<1>().1[0]);
    let absolute = |written: Vec<&str>| {
        let mut path = module.to_vec();
        for segment in written {
            match segment {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
        }
        path
    };
    trees.flat_map(expand).map(absolute).collect()
}

/// Turns `a::{b, c::d}` into `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut path, mut group_starts) = (Vec::new(), Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', ',', '}']) {
        let names = piece.split(|c: char| !c.is_alphanumeric() && c != '_');
        let before = path.len();
        path.extend(names.filter(|name| !name.is_empty()));
        if piece.ends_with('{') {
            group_starts.push(path.len());
            continue;
        }
        if path.len() > before {
            paths.push(path.clone());
        }
        if piece.ends_with('}') {
            group_starts.pop();
        }
        path.truncate(group_starts.last().copied().unwrap_or(0));
    }
    paths
}

/// A line for each import that is part of a cycle among the children of one module.
fn cycles(imports: &Imports) -> Vec<String> {
    let mut edges = BTreeSet::new();
    for (module, paths) in imports {
        for path in paths {
            let depth = module.iter().zip(path).take_while(|(a, b)| a == b).count();
            let parent = &module[..depth];
            let target = path
                .get(depth)
                .and_then(|name| child_with(name, parent, imports));
            if let Some((from, to)) = module
                .get(depth)
                .zip(target)
                .filter(|(from, to)| from != to)
            {
                edges.insert((parent, from, to));
            }
        }
    }
    // Drop each import whose ends have no way in or no way on, until only the cycles are left.
    loop {
        let before = edges.clone();
        edges.retain(|&(parent, from, to)| {
            let siblings = || before.iter().filter(|edge| edge.0 == parent);
            siblings().any(|edge| edge.1 == to) && siblings().any(|edge| edge.2 == from)
        });
        if edges == before {
            let line = |(parent, from, to): (&[String], _, _)| {
                format!("{}: {from} uses {to}", parent.join("/"))
            };
            return edges.into_iter().map(line).collect();
        }
    }
}

/// The child of `parent` that is called `name`, or from which `parent` imports `name`.
fn child_with<'a>(name: &'a String, parent: &[String], imports: &'a Imports) -> Option<&'a String> {
    let imported = imports.get(parent).into_iter().flatten();
    let origins = imported
        .filter(|path| path.starts_with(parent) && path.last() == Some(name))
        .filter_map(|path| path.get(parent.len()));
    let is_child = |child: &&String| imports.contains_key(&[parent, &[(*child).clone()]].concat());
    [name].into_iter().chain(origins).find(is_child)
}

/// Lines are wrapped before the sandbox's path is replaced, and its length differs between machines.
#[test]
fn no_snapshot_depends_on_the_path_of_the_sandbox() {
    for file in walkdir::WalkDir::new(repository("tests")) {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|ending| ending == "snap") {
            let text = std::fs::read_to_string(&path).unwrap();
            assert!(!text.contains("[SANDBOX]"), "{}", path.display());
        }
    }
}
