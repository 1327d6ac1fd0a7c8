//! Whether a subscription's quota will last.
