//! What past attempts say about each route.
