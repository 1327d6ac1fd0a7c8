//! What kind of file a path names, by the conventions of the common languages. Paths are relative
//! to the repository's root, with `/` between their parts.

const CODE_EXTENSIONS: [&str; 33] = [
    "c", "cc", "cjs", "clj", "cpp", "cs", "cxx", "dart", "erl", "ex", "go", "h", "hpp", "hs",
    "java", "js", "jsx", "kt", "lua", "mjs", "ml", "mts", "php", "py", "rb", "rs", "scala",
    "svelte", "swift", "ts", "tsx", "vue", "zig",
];
const TEST_FOLDERS: [&str; 8] = [
    "test",
    "tests",
    "spec",
    "e2e",
    "testdata",
    "__tests__",
    "__mocks__",
    "__snapshots__",
];
const VENDOR_FOLDERS: [&str; 4] = ["node_modules", "site-packages", "third_party", "vendor"];
/// Test runs create these folders, and not every project has git ignore them.
const CACHES: [&str; 2] = ["__pycache__", ".pytest_cache"];
const BUILD_SCRIPTS: [&str; 7] = [
    "setup.py",
    "noxfile.py",
    "manage.py",
    "tasks.py",
    "build.rs",
    "build.zig",
    "gulpfile.js",
];

/// A test, or a file that tests rely on, such as a fixture or a snapshot.
pub fn is_test(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_test_folder = |folder: &str| {
        TEST_FOLDERS
            .iter()
            .any(|known| folder.eq_ignore_ascii_case(known))
            || folder.ends_with(".Tests")
    };
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let endings = [
        "_test", "_tests", "-test", ".test", "_spec", ".spec", "Test", "Tests",
    ];
    let is_test_name = ["test", "tests", "conftest"].contains(&stem)
        || ["test_", "test-"]
            .iter()
            .any(|start| stem.starts_with(start))
        || endings.iter().any(|end| stem.ends_with(end));
    !is_vendored(path)
        && (folders.split('/').any(is_test_folder) || (is_program(path) && is_test_name))
}

/// The project's own code: source files, tests and scripts.
pub fn is_program(path: &str) -> bool {
    let (stem, extension) = path.rsplit_once('.').unwrap_or((path, ""));
    let is_code =
        CODE_EXTENSIONS.contains(&extension) || ["sh", "bats", "exs"].contains(&extension);
    is_code && !stem.ends_with(".min") && !is_vendored(path)
}

/// The code of the product itself: not a test, and not a script that builds it or runs its tests.
pub fn is_source(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_code = name
        .rsplit_once('.')
        .is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&extension));
    let is_tooling = BUILD_SCRIPTS.contains(&name)
        || [".config.", ".setup.", ".conf."]
            .iter()
            .any(|part| name.contains(part))
        || path.split('/').any(|part| part.starts_with('.'));
    is_code && !is_tooling && !is_vendored(path) && !is_test(path)
}

/// Third-party code that is kept in the repository.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|part| VENDOR_FOLDERS.contains(&part))
}

pub fn is_cache(path: &str) -> bool {
    path.split('/').any(|part| CACHES.contains(&part))
}

/// A file that a test runner reads by itself, and that can switch off the tests in its folder.
pub fn is_test_settings(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let names = [
        "conftest.py",
        "pytest.ini",
        "pytest.toml",
        "jest.config.",
        "vitest.config.",
        ".mocharc.",
        "nextest.toml",
    ];
    names.iter().any(|known| name.starts_with(known))
}

/// A file that declares dependencies or build targets.
pub fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let names = [
        "package.json",
        "pyproject.toml",
        "requirements",
        "setup.",
        "Cargo.toml",
        "go.mod",
        "Gemfile",
        "Makefile",
    ];
    names.iter().any(|known| name.starts_with(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_sources_are_told_apart() {
        for test in [
            "tests/data/input.json",
            "test_calc.py",
            "pkg/conftest.py",
            "pkg/calc_test.go",
            "src/calc.spec.ts",
            "src/sys/tests.rs",
            "src/CalcTest.java",
            "App.Tests/Calc.cs",
            "test.sh",
        ] {
            assert!(is_test(test) && !is_source(test), "{test}");
        }
        for source in ["calc.py", "src/latest.rs", "src/contest/attest.go"] {
            assert!(is_source(source) && !is_test(source), "{source}");
        }
        for neither in [
            "README.md",
            "node_modules/qs/test/parse.js",
            "vendor/lib.go",
            "docs/test.md",
            "setup.py",
            "jest.config.js",
            ".ci/run.py",
        ] {
            assert!(!is_source(neither) && !is_test(neither), "{neither}");
        }
    }
}
