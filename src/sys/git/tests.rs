//! Tests of git itself, and a scratch repository for the tests of other modules.

use std::fs;

use tempfile::TempDir;

use super::*;

pub struct Repo {
    pub git: Git,
    _folder: TempDir,
}

impl Repo {
    /// An empty repository on the branch `main`, blind to the developer's own git settings.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path())
            .env("GIT_CONFIG_GLOBAL", folder.path().join("no-config"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.run(["init", "--quiet", "--initial-branch=main"])
            .unwrap();
        git.run(["config", "user.name", "test"]).unwrap();
        git.run(["config", "user.email", "test@example.com"])
            .unwrap();
        Self {
            git,
            _folder: folder,
        }
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        let path = self.git.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn commit(&self) -> String {
        self.git.run(["add", "--all"]).unwrap();
        self.git
            .run(["commit", "--quiet", "--allow-empty", "-m", "Change"])
            .unwrap();
        self.git.commit_id("HEAD").unwrap()
    }
}

#[test]
fn a_mistyped_ref_gets_the_nearest_name() {
    let repo = Repo::new();
    repo.commit();
    let error = repo.git.commit_id("mian").unwrap_err();
    assert_eq!(error.hint().as_deref(), Some("did you mean `main`?"));
}

#[test]
fn only_a_single_commit_is_a_commit() {
    let repo = Repo::new();
    repo.commit();
    for name in [
        "--all",
        "--output=x",
        "",
        "^main",
        "main..main",
        "main^{tree}",
    ] {
        let result = repo.git.commit_id(name);
        assert!(
            matches!(result, Err(GitError::UnknownRef { .. })),
            "{name}: {result:?}"
        );
    }
}

#[test]
fn a_snapshot_holds_untracked_files_and_leaves_the_index_alone() {
    let repo = Repo::new();
    repo.write(".gitignore", "ignored\n")
        .write("ignored", "")
        .write("new 파일", "");
    let tree = repo.git.snapshot().unwrap();
    let files = repo
        .git
        .paths(["ls-tree", "--name-only", "-z", &tree])
        .unwrap();
    assert_eq!(files, [".gitignore", "new 파일"]);
    assert_eq!(repo.git.run(["ls-files"]).unwrap(), "");
}

fn changes(repo: &Repo, reach: Reach, change: impl FnOnce()) -> Vec<String> {
    let before = repo.git.fingerprint(reach).unwrap();
    change();
    repo.git.fingerprint(reach).unwrap().changes_since(&before)
}

#[test]
fn a_fingerprint_shows_edits_staging_and_commits() {
    let repo = Repo::new();
    repo.write("a", "1").commit();
    let after = |change: &dyn Fn()| changes(&repo, Reach::Work, change);
    assert_eq!(after(&|| _ = repo.write("a", "1")), [""; 0]);
    assert_eq!(
        after(&|| _ = repo.write("a", "2").write("b/c", "")),
        ["a", "b/c"]
    );
    assert_eq!(after(&|| _ = repo.write("a", "3")), ["a"]);
    assert_eq!(
        after(&|| _ = repo.git.run(["add", "--all"])),
        [".git/index", "a", "b/c"]
    );
    assert_eq!(after(&|| _ = repo.commit()), [".git/HEAD"]);
    assert_eq!(
        after(&|| fs::remove_file(repo.git.dir().join("a")).unwrap()),
        ["a"]
    );
}

#[test]
fn a_fingerprint_looks_into_submodules_and_untracked_repositories() {
    let (repo, library) = (Repo::new(), Repo::new());
    library.write("a", "1").commit();
    let source = library.git.dir().to_str().unwrap();
    repo.git.run(["clone", source, "module"]).unwrap();
    repo.commit();
    repo.git.run(["init", "loose"]).unwrap();
    repo.write("module/a", "2").write("loose/b", "1");
    let edit = || _ = repo.write("module/a", "3").write("loose/b", "2");
    assert_eq!(changes(&repo, Reach::Work, edit), ["loose/b", "module/a"]);
}

#[test]
fn only_a_wide_fingerprint_shows_ignored_files_and_gits_own() {
    let repo = Repo::new();
    repo.write(".gitignore", ".env\nbuild/\n").commit();
    let elsewhere = tempfile::tempdir().unwrap();
    let mut side = repo.git.clone();
    side.dir = elsewhere.path().join("side");
    let add = ["worktree", "add", side.dir.to_str().unwrap()];
    repo.git.run(add).unwrap();
    let edit = |text: &str| {
        repo.write(".env", text)
            .write(&format!("build/{text}"), "")
            .write(".git/hooks/pre-push", text);
        repo.git.run(["config", "user.name", text]).unwrap();
        repo.git.run(["branch", text]).unwrap();
        side.run(["commit", "--allow-empty", "-m", text]).unwrap();
        let fetched = format!("refs/remotes/origin/{text}");
        repo.git.run(["update-ref", &fetched, "HEAD"]).unwrap();
    };
    assert_eq!(changes(&repo, Reach::Work, || edit("one")), [""; 0]);
    assert_eq!(
        changes(&repo, Reach::Surroundings, || edit("two")),
        [
            ".env",
            ".git/config",
            ".git/hooks/pre-push",
            ".git/refs/heads/two",
            "build/"
        ]
    );
}
