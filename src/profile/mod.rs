//! What each part of the context cost.
