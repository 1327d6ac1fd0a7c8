//! Has a model write the prompts that are too thin. It reads the start and the hidden tests, and
//! is never shown the solution.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, value};

use super::prompt::{PromptReview, new_names, quoted_line, without_scope};
use crate::bench::prepared::PreparedTask;
use crate::bench::results_folder::ResultsFolder;
use crate::bench::{BenchError, PreparedTasks};
use crate::catalog::Setting;
use crate::model::Tally;
use crate::run::runner::{Job, Runner, Sandbox};
use crate::run::{Failure, FailureKind, answer};
use crate::sys::edit::Changes;
use crate::sys::git::Git;

const BRIEF: &str = "\
Write the task that a developer would be given in order to make a change to this repository. The \
folder holds the code before the change, and the tests after it: `git diff` and `git status` show \
how the tests changed. The developer will see neither those tests nor your commands.

State the behaviour that is wanted, and every name, signature and message that the new tests rely \
on. Do not say how to implement it, write no code of the implementation, and do not mention the \
tests or their files. Use at most 200 words.";

#[derive(Deserialize, JsonSchema)]
struct Answer {
    /// The whole text of the task.
    prompt: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Drafts {
    pub tasks: Vec<Draft>,
    pub usage: Tally,
    /// Why the remaining tasks were not tried.
    pub stopped: Option<Failure>,
}

#[derive(Debug, Serialize)]
pub struct Draft {
    pub name: String,
    /// The review of the task's current prompt.
    pub review: PromptReview,
    pub old_prompt: String,
    /// The new prompt, once it is written.
    pub prompt: Option<String>,
    /// Why the prompt was left as it was.
    pub problem: Option<String>,
}

impl Drafts {
    /// Selects the tasks called `names`, or without names, those whose prompts are thin. A prompt
    /// that has trials in one of `results` must stay, or `bench run` would refuse that folder.
    pub fn plan(
        prepared_tasks: &PreparedTasks,
        names: &[String],
        results: &[ResultsFolder],
    ) -> Result<Self, BenchError> {
        let is_known = |name: &&String| {
            prepared_tasks
                .all
                .iter()
                .any(|prepared| prepared.name() == *name)
        };
        if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
            return Err(BenchError::UnknownTask(unknown.clone()));
        }
        let mut drafts = Self::default();
        for prepared in &prepared_tasks.all {
            let (name, review) = (prepared.name().to_owned(), PromptReview::of(prepared)?);
            if names.contains(&name) || (names.is_empty() && review.is_thin) {
                let design = prepared.design();
                let used = results
                    .iter()
                    .find(|results| results.has_trials_of(&design));
                let problem = used.map(|results| {
                    format!(
                        "{} has trials with this prompt; give the task a new name to draft another",
                        results.folder().display()
                    )
                });
                drafts.tasks.push(Draft {
                    name,
                    review,
                    old_prompt: prepared.task.prompt.clone(),
                    prompt: None,
                    problem,
                });
            }
        }
        Ok(drafts)
    }

    /// Drafts each prompt, and saves it at once.
    pub fn write(
        &mut self,
        prepared_tasks: &PreparedTasks,
        runner: &Runner,
        setting: &Setting,
    ) -> Result<(), BenchError> {
        for draft in self
            .tasks
            .iter_mut()
            .filter(|draft| draft.problem.is_none())
        {
            let prepared = prepared_tasks.named(&draft.name);
            let new_names = new_names(prepared)?;
            let scratch = tempfile::tempdir().map_err(BenchError::Scratch)?;
            let run = runner.run(&job(prepared, setting, &new_names, scratch.path())?, |_| {})?;
            self.usage += &run.spending.total;
            let solution = prepared.solution()?.unwrap_or_default();
            let text = match run.parse::<Answer>() {
                Ok(answer) => answer.prompt.trim().to_owned(),
                Err(failure) => {
                    draft.problem = Some(failure.to_string());
                    if failure.kind.is_outage()
                        || matches!(failure.kind, FailureKind::Budget | FailureKind::Interrupted)
                    {
                        self.stopped = Some(failure);
                        break;
                    }
                    continue;
                }
            };
            let review = PromptReview::with_names(&text, &new_names);
            if let Some(line) = quoted_line(&text, &String::from_utf8_lossy(&solution), &new_names)
            {
                draft.problem = Some(format!("the draft quoted a line of the solution: {line}"));
            } else if let Some(name) = review.missing_names.first() {
                draft.problem = Some(format!(
                    "the draft did not mention `{name}`, which the tests use"
                ));
            } else if review.is_thin {
                draft.problem = Some("the draft was too short".to_owned());
            } else {
                let prompt = match without_scope(&prepared.task.prompt).1 {
                    Some(scope) => format!("{text}\n\n{scope}\n"),
                    None => text + "\n",
                };
                save(&prepared_tasks.experiment.file, prepared, &prompt)?;
                draft.review = review;
                draft.prompt = Some(prompt);
            }
        }
        Ok(())
    }
}

fn job(
    prepared: &PreparedTask,
    setting: &Setting,
    new_names: &[String],
    scratch: &Path,
) -> Result<Job, BenchError> {
    let folder = dunce::canonicalize(scratch)
        .map_err(BenchError::at(scratch))?
        .join("project");
    prepared.snapshot().write_to(&folder)?;
    prepared.hidden.lay_over(&folder)?;
    // Otherwise `git diff` would leave out new test files.
    Git::at(&folder).run(["add", "--all", "--intent-to-add"])?;
    let mut prompt = format!(
        "{BRIEF}\n\nThe change was described as:\n\n{}",
        answer::fenced(without_scope(&prepared.task.prompt).0)
    );
    if !new_names.is_empty() {
        prompt += &format!(
            "\n\nThe tests use these names, which the code lacks: {}.",
            new_names.join(", ")
        );
    }
    Ok(Job {
        schema: Some(answer::schema::<Answer>()),
        distrust_project: true,
        ..Job::new(
            prepared.name(),
            setting.clone(),
            Sandbox::ReadOnly,
            folder,
            prompt,
        )
    })
}

fn save(experiment: &Path, prepared: &PreparedTask, prompt: &str) -> Result<(), BenchError> {
    let mut changes = Changes::default();
    if let Some(file) = &prepared.task.prompt_file {
        changes.file(file)?.set(prompt);
        return Ok(changes.commit()?);
    }
    let change = changes.file(experiment)?;
    let edited = change
        .text()
        .parse()
        .ok()
        .and_then(|mut document: DocumentMut| {
            let tasks = document.get_mut("tasks")?;
            let mut names = (0..).map_while(|index: usize| tasks.get(index)?.get("name")?.as_str());
            let index = names.position(|name| name == prepared.name())?;
            tasks[index]["prompt"] = value(prompt);
            Some(document.to_string())
        });
    change.set(edited.ok_or_else(|| BenchError::UnknownTask(prepared.name().to_owned()))?);
    Ok(changes.commit()?)
}
