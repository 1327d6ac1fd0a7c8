use super::*;
use crate::sys::git::tests::Repo;

#[test]
fn a_base_covers_all_work_since_the_fork_and_none_of_the_bases_own() {
    let repo = Repo::new();
    repo.write("unstaged", "1\n").commit();
    repo.git.run(["branch", "topic"]).unwrap();
    repo.write("later-on-main", "1\n").commit();
    repo.git.run(["switch", "--quiet", "topic"]).unwrap();
    repo.write("committed", "1\n").commit();
    repo.write("staged", "1\n")
        .git
        .run(["add", "staged"])
        .unwrap();
    repo.write("unstaged", "2\n").write("untracked", "1\n");

    let files = |target| Packet::build(&repo.git, target, None, &[]).unwrap().files;
    assert_eq!(
        files(Target::Base("main".into())),
        ["committed", "staged", "unstaged", "untracked"]
    );
    assert_eq!(
        files(Target::Uncommitted),
        ["staged", "unstaged", "untracked"]
    );
    assert_eq!(files(Target::Commit("HEAD".into())), ["committed"]);
    assert_eq!(files(Target::Commit("HEAD^".into())), ["unstaged"]);
}

#[test]
fn untracked_work_is_read_without_being_stored() {
    let repo = Repo::new();
    repo.write("same", "\0").write("old", "moved\n").commit();
    repo.git.run(["init", "loose"]).unwrap();
    std::fs::remove_file(repo.git.dir().join("old")).unwrap();
    let touched = std::fs::File::options()
        .write(true)
        .open(repo.git.dir().join("same"));
    touched
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    repo.write("new", "moved\n").write("secret", "hush\n");
    let packet = Packet::build(&repo.git, Target::Uncommitted, None, &[]).unwrap();
    assert_eq!(packet.files, ["new", "old", "secret"]);
    assert_eq!(packet.left_out_lines(), ["`loose/`: a nested repository"]);
    assert!(packet.content.contains("rename to new") && packet.content.contains("+hush"));
    let blob = repo.git.run(["hash-object", "secret"]).unwrap();
    assert!(repo.git.run(["cat-file", "-e", &blob]).is_err());
}

#[test]
fn a_commit_whose_parent_was_not_fetched_is_refused() {
    let repo = Repo::new();
    repo.write("a", "1\n").commit();
    let last = repo.write("b", "1\n").commit();
    let source = format!("file://{}", repo.git.dir().display());
    repo.git
        .run(["clone", "--depth=1", &source, "shallow"])
        .unwrap();
    let shallow = Git::at(repo.git.dir().join("shallow"));
    let built = Packet::build(&shallow, Target::Commit(last), None, &[]);
    assert!(matches!(built, Err(ReviewError::Shallow(_))));
}

#[test]
fn an_abridged_packet_drops_generated_files_and_then_the_largest() {
    let repo = Repo::new();
    let base = repo.commit();
    repo.write("a.lock", "pinned\n")
        .write("large", &"some data\n".repeat(50_000))
        .write("larger", &"more data\n".repeat(60_000));
    let is_lock = |file: &str| file.ends_with(".lock");
    let packet = Packet::abridged(&repo.git, base, String::new(), is_lock).unwrap();
    assert_eq!(
        packet.left_out_lines(),
        ["`a.lock`: generated", "`larger`: too large to fit"]
    );
    let shown = ["pinned", "some data", "more data"].map(|text| packet.content.contains(text));
    assert_eq!(shown, [false, true, false]);
}

#[test]
fn what_is_left_out_is_named() {
    let repo = Repo::new();
    repo.write("a.rs", "fn a() {}\n")
        .write("logo.png", "\0")
        .write("web/big.lock", "pinned\n");
    let packet = Packet::build(&repo.git, Target::Uncommitted, None, &["*.lock".into()]).unwrap();
    assert_eq!(
        packet.left_out_lines(),
        ["Files that match `*.lock`: excluded", "`logo.png`: binary"]
    );
    assert!(packet.content.contains("+fn a() {}") && !packet.content.contains("pinned"));
}

#[test]
fn a_folder_gives_its_documents_with_numbered_lines() {
    let repo = Repo::new();
    repo.write("docs/b.md", "\u{feff}one\r\ntwo")
        .write("docs/a/c.RST", "three\n");
    repo.write("docs/code.rs", "x")
        .write("docs/blank.md", "\n")
        .write("other.md", "x");
    let packet = Packet::build(
        &repo.git,
        Target::Docs(repo.git.dir().join("docs")),
        None,
        &[],
    )
    .unwrap();
    assert_eq!(packet.target.to_string(), "docs docs");
    assert_eq!(
        packet.content,
        "==== docs/a/c.RST\n1\tthree\n==== docs/b.md\n1\tone\n2\ttwo\n"
    );
}

#[test]
fn many_files_that_are_left_out_for_one_reason_take_one_line() {
    let repo = Repo::new();
    for number in 100..314 {
        repo.write(&format!("vendor/{number}.png"), "\0");
    }
    repo.commit();
    repo.git.run(["rm", "-rq", "vendor"]).unwrap();
    let packet = Packet::build(&repo.git, Target::Uncommitted, None, &[]).unwrap();
    assert_eq!(packet.left_out.len(), 214);
    assert_eq!(
        packet.left_out_lines(),
        ["`vendor/100.png`, `vendor/101.png`, `vendor/102.png` and 211 more: binary"]
    );
}

#[test]
fn a_huge_text_is_refused_by_name_and_never_passed_off_as_binary() {
    let repo = Repo::new();
    let base = repo.commit();
    repo.write("a.rs", "1\n")
        .write("dump.csv", &"1,2\n".repeat(5 << 20));
    let build = |excluded: &[String]| Packet::build(&repo.git, Target::Uncommitted, None, excluded);
    assert_eq!(
        build(&[]).unwrap_err().to_string(),
        "too large to review: 20480 KiB, and the limit is 1000 KiB; the largest file is `dump.csv`"
    );
    assert_eq!(build(&["*.csv".into()]).unwrap().files, ["a.rs"]);
    let abridged = Packet::abridged(&repo.git, base, String::new(), |_| false).unwrap();
    assert_eq!(abridged.left_out_lines(), ["`dump.csv`: too large to fit"]);
    repo.write(".gitattributes", "*.csv binary\n");
    assert_eq!(build(&[]).unwrap().left_out_lines(), ["`dump.csv`: binary"]);
    let alone = build(&["a.rs".into(), ".gitattributes".into()]).unwrap();
    assert_eq!(alone.files, ["dump.csv"]);
}

#[test]
fn deleted_and_vendored_files_make_room_before_the_largest_does() {
    let repo = Repo::new();
    let base = repo.write("old.js", &"old code\n".repeat(20_000)).commit();
    repo.git.run(["rm", "--quiet", "old.js"]).unwrap();
    repo.write("vendor/lib.js", &"a library\n".repeat(20_000))
        .write("server.js", &"the change\n".repeat(45_000));
    let packet = Packet::abridged(&repo.git, base, String::new(), |_| false).unwrap();
    let reasons: Vec<_> = packet.left_out.iter().map(|item| item.reason).collect();
    assert_eq!(reasons, [LeftOutReason::Deleted, LeftOutReason::Vendored]);
    assert!(packet.content.contains("+the change"));
}

#[test]
fn hidden_code_must_be_opened_and_so_must_a_change_that_shows_no_line() {
    let repo = Repo::new();
    let base = repo.commit();
    let to_open = || {
        let is_lock = |file: &str| file.ends_with(".lock");
        let packet = Packet::abridged(&repo.git, base.clone(), String::new(), is_lock).unwrap();
        packet.to_open().join(" ")
    };
    repo.write("logo.png", "\0").write("a.lock", "pinned\n");
    assert_eq!(to_open(), "logo.png a.lock");
    repo.write("shown.py", "1\n");
    assert_eq!(to_open(), "");
    repo.write(".gitattributes", "*.sh -diff\n*.min.js -diff\n")
        .write("app.min.js", "1\n")
        .write("deploy.sh", "1\n")
        .write("zero.py", "# \0\n")
        .write("large.py", &"x = 1\n".repeat(120_000));
    assert_eq!(to_open(), "deploy.sh zero.py large.py");
}

#[test]
fn the_brief_counts_towards_the_limit() {
    let repo = Repo::new();
    repo.write("a.txt", &"a".repeat(MOST_BYTES - 1000));
    let build = |brief| Packet::build(&repo.git, Target::Uncommitted, brief, &[]);
    assert!(build(None).is_ok());
    let refused = build(Some("b".repeat(1000)));
    assert!(matches!(refused, Err(ReviewError::TooLarge { .. })));
}
