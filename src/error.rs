//! What the errors of every layer have in common.

/// An error that can tell the user what to do next.
pub trait Hinted: std::error::Error + Send + Sync + 'static {
    /// The next step, as a sentence without a final stop.
    fn hint(&self) -> Option<String>;
}

/// The candidate that `typed` is most likely a slip for, if any is close enough.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LEAST_SIMILARITY: f64 = 0.7;
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(typed, candidate), candidate))
        .filter(|(similarity, _)| *similarity >= LEAST_SIMILARITY)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}
