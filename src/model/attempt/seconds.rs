//! Stores a duration as a number of seconds, to the millisecond: `#[serde(with = "seconds")]`.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serializer, de};

pub fn of(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(of(*duration))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let milliseconds = (f64::deserialize(deserializer)? * 1000.0).round();
    if milliseconds < 0.0 {
        return Err(de::Error::custom("a duration cannot be negative"));
    }
    Ok(Duration::from_millis(milliseconds as u64))
}

/// The same for a duration that may be unknown.
pub mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(
        duration: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serde::Serialize::serialize(&duration.map(of), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        #[derive(Deserialize)]
        struct Known(#[serde(with = "super")] Duration);
        Ok(Option::<Known>::deserialize(deserializer)?.map(|known| known.0))
    }
}
