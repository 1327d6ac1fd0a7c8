//! The attempts of `exec`, `plan` and `bench`.
