//! The jobs that our own commands give to a route.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads code and returns a summary.
    Explorer,
    /// Implements a task whose tests are fixed.
    Implementer,
    /// Implements a task that spans files or leaves something open.
    Integrator,
    /// Implements a task that needs design judgement, or that is risky.
    Architect,
    /// Reviews one task of a plan.
    TaskReviewer,
    /// Reviews for `spawnwise review`.
    Reviewer,
    /// Reviews a whole plan before it is merged.
    FinalReviewer,
}

impl Role {
    /// Its key under `[roles]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Explorer => "explorer",
            Self::Implementer => "implementer",
            Self::Integrator => "integrator",
            Self::Architect => "architect",
            Self::TaskReviewer => "task_reviewer",
            Self::Reviewer => "reviewer",
            Self::FinalReviewer => "final_reviewer",
        }
    }

    /// The default route that has this role.
    pub fn usual_route(self) -> &'static str {
        match self {
            Self::Explorer => "explore",
            Self::Implementer => "tier-cheap",
            Self::Integrator | Self::TaskReviewer => "tier-standard",
            Self::Reviewer => "tier-capable",
            Self::Architect | Self::FinalReviewer => "tier-max",
        }
    }
}
