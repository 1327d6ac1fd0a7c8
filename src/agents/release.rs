//! Compares an agent's releases, where they behave differently.

/// Whether `version` is the release `first` or a later one. A pre-release counts as its release.
pub(super) fn is_since(version: &str, first: &[u64]) -> bool {
    let numbers = version
        .split(['.', '-'])
        .map_while(|part| part.parse::<u64>().ok());
    numbers.ge(first.iter().copied())
}
