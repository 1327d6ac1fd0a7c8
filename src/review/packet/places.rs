//! Checks that the places which a reviewer cites exist.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Component, Path};

use super::Packet;
use super::documents::name_in;
use crate::review::target::Target;

impl Packet {
    /// Makes `cited` relative to the repository's root. Models also cite absolute paths, or keep a
    /// diff's `b/` prefix.
    pub fn normalise(&self, cited: &str) -> String {
        let cited = cited.trim();
        if Path::new(cited).is_absolute() {
            return name_in(&self.git, Path::new(cited));
        }
        let cited = cited.trim_start_matches("./");
        let known = |name: &str| self.files.iter().any(|file| file == name);
        let bare = cited
            .strip_prefix("b/")
            .or_else(|| cited.strip_prefix("a/"));
        bare.filter(|bare| known(bare) && !known(cited))
            .unwrap_or(cited)
            .to_owned()
    }

    /// Why `file` and `line` do not exist in the reviewed work. `None` if they do.
    pub fn missing_place(&self, file: &str, line: Option<u32>) -> Option<String> {
        let after = match &self.target {
            Target::Commit(id) => self.lines_in_commit(id, file),
            _ => self.lines_on_disk(file),
        };
        // A finding may well be about a file that the change deletes.
        let Some(lines) = after.or_else(|| self.lines_in_commit(self.base.as_ref()?, file)) else {
            return Some("there is no such file".to_owned());
        };
        let plural = if lines == 1 { "" } else { "s" };
        line.filter(|&line| line as usize > lines)
            .map(|_| format!("the file has {lines} line{plural}"))
    }

    fn lines_in_commit(&self, commit: &str, file: &str) -> Option<usize> {
        let content = self
            .git
            .bytes(["cat-file", "-p", &format!("{commit}:{file}")])
            .ok()?;
        Some(count_lines(content.as_slice()))
    }

    fn lines_on_disk(&self, file: &str) -> Option<usize> {
        let inside = Path::new(file)
            .components()
            .all(|run| matches!(run, Component::Normal(_)));
        if !inside && !self.files.iter().any(|known| known == file) {
            return None;
        }
        let path = self.git.dir().join(file);
        if !path.is_file() {
            return path.is_dir().then_some(0);
        }
        Some(count_lines(BufReader::new(File::open(path).ok()?)))
    }
}

fn count_lines(content: impl BufRead) -> usize {
    content.split(b'\n').map_while(Result::ok).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::git::tests::Repo;

    #[test]
    fn places_are_looked_up_in_what_was_reviewed() {
        let repo = Repo::new();
        repo.write("src/a.rs", "1\n")
            .write("gone.rs", "1\n")
            .commit();
        repo.write("src/a.rs", "1\n2")
            .git
            .run(["rm", "--quiet", "gone.rs"])
            .unwrap();

        let work = Packet::build(&repo.git, Target::Uncommitted, None, &[]).unwrap();
        for (file, line) in [("src/a.rs", Some(2)), ("gone.rs", Some(1)), ("src", None)] {
            assert_eq!(work.missing_place(file, line), None, "{file}");
        }
        assert_eq!(
            work.missing_place("src/a.rs", Some(3)).unwrap(),
            "the file has 2 lines"
        );
        for file in ["src/b.rs", "../a.rs", "--help"] {
            assert_eq!(
                work.missing_place(file, None).unwrap(),
                "there is no such file"
            );
        }

        let commit = Packet::build(&repo.git, Target::Commit("HEAD".into()), None, &[]).unwrap();
        assert_eq!(
            commit.missing_place("src/a.rs", Some(2)).unwrap(),
            "the file has 1 line"
        );
    }

    #[test]
    fn a_file_has_one_name_however_it_is_cited() {
        let repo = Repo::new();
        repo.write("src/a.rs", "1\n");
        let packet = Packet::build(&repo.git, Target::Uncommitted, None, &[]).unwrap();
        let absolute = repo.git.dir().join("src/a.rs").display().to_string();
        for cited in ["src/a.rs", "./src/a.rs", "b/src/a.rs", &absolute] {
            assert_eq!(packet.normalise(cited), "src/a.rs");
        }
    }
}
