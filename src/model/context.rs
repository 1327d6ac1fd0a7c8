//! What fills a thread's context.

use serde::{Deserialize, Serialize};

/// What one log put into the context, as sizes and labels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoggedContext {}
