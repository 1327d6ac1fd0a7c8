//! Which folders are one project, and which projects are one repository.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Project, WorkFolder, names};

/// The scratch folder of an experiment is this, then any name of the experiment, then a random part.
const TRIAL_PREFIX: &str = "spawnwise-bench-";

/// The project of each folder in which a thread worked.
#[derive(Debug, Default)]
pub(super) struct Projects(HashMap<WorkFolder, Project>);

impl Projects {
    /// Each folder comes with a flag that is true if only imported logs name it.
    pub fn new<'a>(folders: impl Iterator<Item = (&'a WorkFolder, bool)>) -> Self {
        let mut folders = Vec::from_iter(folders);
        // The shortest spelling of a folder names it, and the shortest folder of a repository is its
        // top. An import changes neither for this machine's folders.
        folders.sort_by_cached_key(|&(folder, is_imported)| {
            (
                is_imported,
                tidy(&folder.path).len(),
                tidy(&folder.path),
                folder,
            )
        });
        let folders: Vec<&WorkFolder> = folders.into_iter().map(|(folder, _)| folder).collect();
        let mut spellings: HashMap<String, Arc<str>> = HashMap::default();
        let mut remotes: HashMap<String, &str> = HashMap::default();
        for folder in &folders {
            for path in [&folder.path, top(folder)] {
                spellings
                    .entry(comparable(path))
                    .or_insert_with(|| tidy(path).into());
                remotes.extend(
                    folder
                        .remote
                        .as_deref()
                        .map(|remote| (comparable(path), remote)),
                );
            }
        }
        // A log from before the remote was added, or from an old release, does not name it.
        let remote = |folder: &'a WorkFolder| {
            folder
                .remote
                .as_deref()
                .or_else(|| remotes.get(&comparable(top(folder))).copied())
        };
        let mut main_tops: HashMap<Option<&str>, Vec<&str>> = HashMap::default();
        for folder in &folders {
            if folder.checkout.is_some()
                || (codex_worktree(&folder.path).is_none() && experiment(&folder.path).is_none())
            {
                main_tops
                    .entry(remote(folder))
                    .or_default()
                    .push(top(folder));
            }
        }

        let spelled = |path: &str| {
            spellings
                .get(&comparable(path))
                .map_or_else(|| path.into(), Arc::clone)
        };
        let project = |folder: &'a WorkFolder| {
            let (name, tops) = (spelled(&folder.path), main_tops.get(&remote(folder)));
            let (main_top, in_main_checkout) = match (&folder.checkout, experiment(&folder.path)) {
                (_, Some(name)) => return Project::named(name.into()),
                (Some(checkout), _) => (checkout.root.clone(), checkout.counterpart.clone()),
                (None, _) => guess_main_checkout(folder, tops.map_or(&[], Vec::as_slice)),
            };
            Project {
                name,
                repo: remote(folder).map_or_else(|| spelled(&main_top), Arc::from),
                in_main_checkout: in_main_checkout.into(),
            }
        };
        Self(
            folders
                .iter()
                .map(|folder| ((*folder).clone(), project(folder)))
                .collect(),
        )
    }

    pub fn of(&self, folder: &WorkFolder) -> Project {
        self.0
            .get(folder)
            .cloned()
            .unwrap_or_else(|| Project::named(folder.path.as_str().into()))
    }
}

fn top(folder: &WorkFolder) -> &String {
    folder
        .checkout
        .as_ref()
        .map_or(&folder.path, |checkout| &checkout.root)
}

/// For a folder that is not on this disk: the top of its main checkout, and its counterpart there.
/// `tops` are the folders with the same remote, shortest first.
fn guess_main_checkout(folder: &WorkFolder, tops: &[&str]) -> (String, String) {
    let path = comparable(&folder.path);
    let known_top = tops
        .first()
        .filter(|_| folder.remote.is_some())
        .map(|top| comparable(top));
    let (top, inside) = match (codex_worktree(&path), known_top) {
        (Some((name, inside)), known_top) => {
            let namesake = tops.iter().find_map(|top| {
                let top = comparable(top);
                let end = format!("{top}/").rfind(&format!("/{name}/"))?;
                Some(top[..end + 1 + name.len()].to_owned())
            });
            (
                namesake.or(known_top).unwrap_or_else(|| name.to_owned()),
                inside.join("/"),
            )
        }
        // A deleted worktree cannot be told from a clone.
        (None, Some(top)) if !is_within(&path, &top) => (top, String::new()),
        (None, top) => return (top.unwrap_or_else(|| path.clone()), path),
    };
    let counterpart = format!("{top}/{inside}");
    (top, counterpart)
}

/// For a path in `CODEX_HOME/worktrees/ID/NAME`, the name of the repository's folder and the rest.
fn codex_worktree(path: &str) -> Option<(&str, Vec<&str>)> {
    let parts: Vec<&str> = names(path).collect();
    let is_home = |pair: &[&str]| pair[0].contains("codex") && pair[1] == "worktrees";
    let (name, inside) = parts
        .get(parts.windows(2).position(is_home)? + 3..)?
        .split_first()?;
    Some((name, inside.to_vec()))
}

/// What to call the project of a trial of `bench`.
fn experiment(path: &str) -> Option<String> {
    let rest = names(path).find_map(|name| name.strip_prefix(TRIAL_PREFIX))?;
    Some(match rest.rsplit_once('-') {
        Some((name, _)) => format!("bench: {name}"),
        None => "bench".to_owned(),
    })
}

/// `path` as people write it: without Windows's `\\?\`, and with a capital drive letter.
fn tidy(path: &str) -> String {
    let mut path = match path.strip_prefix(r"\\?\") {
        Some(rest) => rest
            .strip_prefix(r"UNC\")
            .map_or_else(|| rest.to_owned(), |share| format!(r"\\{share}")),
        None => path.to_owned(),
    };
    if has_drive(&path) {
        path[..1].make_ascii_uppercase();
    }
    path.truncate(
        path.trim_end_matches(['/', '\\'])
            .len()
            .max(path.len().min(1)),
    );
    path
}

/// One text for all the spellings of a path, on Windows and in WSL too.
fn comparable(path: &str) -> String {
    let path = tidy(path);
    let is_share = path.starts_with(r"\\") || path.starts_with("//");
    let is_wsl = |host: &str| {
        is_share
            && ["wsl$", "wsl.localhost"]
                .iter()
                .any(|wsl| host.eq_ignore_ascii_case(wsl))
    };
    match names(&path).collect::<Vec<_>>()[..] {
        [host, _distribution, ref rest @ ..] if is_wsl(host) => {
            comparable(&format!("/{}", rest.join("/")))
        }
        ["mnt", drive, ref rest @ ..] if drive.len() == 1 && !is_share => {
            format!("{drive}:/{}", rest.join("/")).to_lowercase()
        }
        ref parts if has_drive(&path) => parts.join("/").to_lowercase(),
        ref parts if is_share => format!("//{}", parts.join("/")).to_lowercase(),
        _ => path,
    }
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// Both paths must come from [`comparable`].
fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The project that the user asked for.
#[derive(Clone, Debug)]
pub struct ProjectFilter {
    /// A path, the name of a folder, or the end of a repository's address. The logs may be from another machine.
    pub typed: String,
    /// What it names on this machine, if anything.
    pub folder: Option<PathBuf>,
}

impl ProjectFilter {
    pub fn covers(&self, project: &Project) -> bool {
        let typed = comparable(&self.typed);
        let folder = self
            .folder
            .as_ref()
            .map(|folder| comparable(&folder.to_string_lossy()));
        let covers_path = |path: &str| {
            let path = comparable(path);
            let ignores_case = has_drive(&path) || path.starts_with("//");
            let typed = if ignores_case {
                typed.to_lowercase()
            } else {
                typed.clone()
            };
            let (wanted, own): (Vec<&str>, Vec<&str>) =
                (names(&typed).collect(), names(&path).collect());
            (!wanted.is_empty() && own.windows(wanted.len()).any(|part| part == wanted))
                || folder
                    .as_ref()
                    .is_some_and(|folder| is_within(&path, folder))
        };
        // Of a worktree whose main checkout is in no log, only that checkout's name is known.
        let is_namesake = || {
            let wanted = folder.as_deref().unwrap_or(&typed);
            let main = &project.in_main_checkout;
            main != &project.name
                && !main.starts_with('/')
                && names(main).next() == names(wanted).next_back()
        };
        let is_repo = || {
            typed.contains('/')
                && format!("/{}", project.repo).ends_with(&format!("/{}", typed.to_lowercase()))
        };
        covers_path(&project.name)
            || covers_path(&project.in_main_checkout)
            || is_namesake()
            || is_repo()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHOP: Option<&str> = Some("example.com/acme/shop");

    fn projects(folders: &[(&str, Option<&str>)]) -> Vec<Project> {
        let folder = |(path, remote): &(&str, Option<&str>)| WorkFolder {
            path: (*path).to_owned(),
            remote: remote.map(str::to_owned),
            checkout: None,
        };
        let folders: Vec<WorkFolder> = folders.iter().map(folder).collect();
        let projects = Projects::new(folders.iter().map(|folder| (folder, false)));
        folders.iter().map(|folder| projects.of(folder)).collect()
    }

    fn covered(typed: &str, projects: &[Project]) -> Vec<bool> {
        let filter = ProjectFilter {
            typed: typed.into(),
            folder: None,
        };
        projects
            .iter()
            .map(|project| filter.covers(project))
            .collect()
    }

    #[test]
    fn the_spellings_of_a_windows_or_wsl_path_are_one_project() {
        let on_drive = [
            r"C:\Work\Shop",
            r"c:\work\shop\",
            r"\\?\C:\Work\Shop",
            "C:/work/Shop",
            "/mnt/c/Work/Shop",
        ];
        let in_wsl = [
            "/home/dev/shop",
            r"\\wsl$\Ubuntu\home\dev\shop",
            r"\\?\UNC\wsl.localhost\Ubuntu\home\dev\shop",
        ];
        for spellings in [&on_drive[..], &in_wsl] {
            let all = projects(&Vec::from_iter(spellings.iter().map(|path| (*path, None))));
            assert!(
                all.iter()
                    .all(|project| (&project.name, &project.repo) == (&all[0].name, &all[0].name)),
                "{all:?}"
            );
            for typed in spellings {
                assert!(!covered(typed, &all).contains(&false), "{typed}");
            }
        }
        let others = projects(&[("/code/Shop", None), ("/code/shop", None)]);
        assert_eq!(covered("shop", &others), [false, true]);
    }

    #[test]
    fn a_project_is_matched_by_whole_names() {
        let all = projects(&[
            ("/home/dev/shop/web", None),
            (r"C:\code\Shop", None),
            ("/home/dev/workshop", None),
        ]);
        assert_eq!(covered("shop", &all), [true, true, false]);
        assert_eq!(covered("/home/dev/shop/", &all), [true, false, false]);
    }

    #[test]
    fn a_project_includes_its_worktrees_and_a_subfolder_only_its_own_part() {
        for remote in [SHOP, None] {
            let all = projects(&[
                ("/home/dev/shop", remote),
                ("/home/dev/.codex/worktrees/1a2b/shop", remote),
                ("/home/dev/.codex/worktrees/3c4d/shop/web", remote),
                (
                    "/home/dev/.codex/worktrees/5e6f/blog",
                    Some("example.com/acme/blog"),
                ),
            ]);
            assert_eq!(covered("/home/dev/shop", &all), [true, true, true, false]);
            assert_eq!(
                covered("/home/dev/shop/web", &all),
                [false, false, true, false]
            );
            assert_eq!(covered("/home/dev/blog", &all), [false, false, false, true]);
            assert_eq!(covered("acme/blog", &all), [false, false, false, true]);
            assert!(
                all[..3]
                    .iter()
                    .all(|project| *project.repo == *remote.unwrap_or("/home/dev/shop"))
            );
        }
    }

    #[test]
    fn the_trials_of_an_experiment_are_one_project() {
        let all = projects(&[
            ("/tmp/spawnwise-bench-a1B2c3/1/work", None),
            ("/tmp/spawnwise-bench-Zz9Yy8/2/work", None),
            ("/tmp/spawnwise-bench-my-tasks-a1B2c3/1", None),
        ]);
        assert_eq!(
            Vec::from_iter(all.iter().map(|project| &*project.name)),
            ["bench", "bench", "bench: my-tasks"]
        );
    }
}
