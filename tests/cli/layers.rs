//! The layers keep to the order that `docs/architecture.md` gives them.

use std::fs;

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
