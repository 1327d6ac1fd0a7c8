//! The gate and the other rules that check a run's work. They are saved in the run's state.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::plan::task::Task;
use crate::sys::pattern;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    /// The whole gate.
    pub gate: String,
    /// Makes a fresh worktree ready for the gate.
    #[serde(default)]
    pub setup: Option<String>,
    #[serde(default)]
    pub protect: Vec<String>,
    /// Each task's commands by task id, as they were when the user passed `--task-gates`. They run
    /// outside the sandbox, so later edits to the plan must not change them.
    #[serde(default)]
    pub task_gates: Option<BTreeMap<String, Vec<String>>>,
    /// The user asked us not to check that the gate tests the worktree.
    #[serde(default)]
    pub trust_gate: bool,
}

/// The flags of one call. Each flag that is given replaces or extends the saved rule.
#[derive(Debug, Clone, Default)]
pub struct RuleChanges {
    pub gate: Option<String>,
    pub setup: Option<String>,
    pub protect: Vec<String>,
    pub task_gates: bool,
    pub trust_gate: bool,
}

impl Rules {
    pub fn with(&self, changes: &RuleChanges, plan: &Plan) -> Self {
        let mut protect = self.protect.clone();
        super::add_new(&mut protect, changes.protect.iter().cloned());
        let task_gates = changes.task_gates.then(|| {
            let of_task = |task: &Task| (task.id.clone(), own_gate(task));
            plan.tasks.iter().map(of_task).collect()
        });
        Self {
            gate: changes.gate.as_ref().unwrap_or(&self.gate).clone(),
            setup: changes.setup.clone().or_else(|| self.setup.clone()),
            protect,
            task_gates: task_gates.or_else(|| self.task_gates.clone()),
            trust_gate: changes.trust_gate || self.trust_gate,
        }
    }

    /// The commands that must pass after `task`. The last task of `plan` always has the whole gate,
    /// so that its implementer can fix what that finds.
    pub fn gates_of(&self, task: &Task, plan: &Plan) -> Vec<String> {
        let Some(task_gates) = &self.task_gates else {
            return vec![self.gate.clone()];
        };
        let mut commands = task_gates.get(&task.id).cloned().unwrap_or_default();
        if plan.tasks.last().is_some_and(|last| last.line == task.line) {
            commands.retain(|command| *command != self.gate);
            commands.push(self.gate.clone());
        }
        commands
    }
}

/// The `Run:` lines that `task` expects to pass, without those that cannot serve as a gate.
pub fn own_gate(task: &Task) -> Vec<String> {
    // Plans often name their author's checkout, where a test would pass without seeing the work.
    static LEAVES_WORKTREE: LazyLock<Regex> = pattern!(
        r#"(?x) (\b(cd|pushd)|\s(-C|--prefix|--manifest-path|--cwd))[\s=]+["']?(/|~|\$\{?HOME|[A-Za-z]:[/\\])
          | ^\s*cd\s+["']?\.\.
          | \s["']?(/Users/|/home/|~/)"#
    );
    static CHANGES_HISTORY: LazyLock<Regex> =
        pattern!(r"\bgit\s+(commit|push|merge|rebase|reset|checkout|switch|stash|tag)\b");
    let commands = task.passing_commands().into_iter();
    commands
        .filter(|command| !LEAVES_WORKTREE.is_match(command) && !CHANGES_HISTORY.is_match(command))
        .map(|command| match command.trim() {
            // Without `set -e`, only the script's last line could fail the gate.
            script if script.contains('\n') => format!("set -e\n{script}"),
            line => line.to_owned(),
        })
        .collect()
}
