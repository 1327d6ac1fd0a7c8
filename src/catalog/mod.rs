//! Plain data about models: their efforts, dated prices and benchmark scores, and exact money.

pub mod benchmarks;
pub mod litellm;
pub mod models;
mod money;
pub mod prices;
mod setting;
mod spelling;
pub mod successors;
mod tokens;

pub use money::{ExactUsd, Factor, Usd, thousands};
pub use prices::PriceList;
pub use setting::Setting;
pub use tokens::{BillingExtras, Tier, Tokens};
