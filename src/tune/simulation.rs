//! Follows the advice in seeded, made-up projects, and compares the result with the best ladder.
//!
//! The projects do not share the tuner's assumptions: a task has a hidden difficulty, which lowers
//! every rung's chance and raises its cost, and each model has its own luck with each task.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::evidence::{Evidence, Forecast, Observation, Position};
use super::search::{LadderVerdict, MOST_PASSES_LOST, search, start, variations};
use crate::model::attempt::Dispatcher;
use crate::run::ladder::DEFAULT_ATTEMPTS;

const RUNGS: usize = 3;
const UNTUNED: [u8; RUNGS] = [DEFAULT_ATTEMPTS; RUNGS];
const JOBS: usize = 100;
const JOBS_BETWEEN_TUNINGS: usize = 25;
/// The tasks over which a ladder's true cost is averaged.
const POPULATION: usize = 400;

struct Project {
    /// On the scale of the difficulty, in log odds.
    ability: [f64; RUNGS],
    price: [f64; RUNGS],
    difficulty_spread: f64,
}

/// The chance of a pass and the mean cost of one attempt, on each rung.
type Task = [(f64, f64); RUNGS];

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

impl Project {
    fn new(rng: &mut Rng) -> Self {
        let mut between = |low: f64, high: f64| low + (high - low) * rng.f64();
        let cheap = between(-3.5, 2.0);
        let standard = (cheap + between(0.5, 4.0)).max(between(0.0, 1.0));
        Self {
            ability: [cheap, standard, standard + between(0.2, 2.0)],
            price: [between(-3.0, -0.4).exp(), 1.0, between(1.3, 4.0)],
            difficulty_spread: between(0.5, 2.5),
        }
    }

    fn task(&self, rng: &mut Rng) -> Task {
        let difficulty = normal(rng);
        let size = (0.3 * difficulty + 0.4 * normal(rng)).exp();
        std::array::from_fn(|rung| {
            let odds = self.ability[rung] - difficulty * self.difficulty_spread + 0.7 * normal(rng);
            (1.0 / (1.0 + (-odds).exp()), self.price[rung] * size)
        })
    }

    /// Runs jobs, and makes each change that is advised on the way.
    fn follow_advice(&self, rng: &mut Rng) -> Vec<u8> {
        let (mut attempts, mut evidence) = (UNTUNED.to_vec(), Evidence::new(Dispatcher::Exec));
        for job in 1..=JOBS {
            run_job(&self.task(rng), &attempts, &mut evidence, rng);
            if job % JOBS_BETWEEN_TUNINGS == 0 {
                let finding = search(&evidence, &attempts);
                if let (LadderVerdict::Change, Some(candidate)) =
                    (finding.verdict, finding.candidate)
                {
                    attempts = candidate.attempts;
                }
            }
        }
        attempts
    }
}

fn run_job(task: &Task, attempts: &[u8], evidence: &mut Evidence, rng: &mut Rng) {
    for (rung, (&(chance, cost), &count)) in task.iter().zip(attempts).enumerate() {
        for retry in 0..count {
            let escalated = start(attempts) < rung;
            let passed = rng.f64() < chance;
            let cost = cost * (0.3 * normal(rng)).exp();
            evidence.add(
                Position {
                    rung,
                    escalated,
                    retry,
                },
                Observation { passed, cost },
            );
            if passed {
                return;
            }
        }
    }
}

fn truth(tasks: &[Task], attempts: &[u8]) -> Forecast {
    let (mut cost, mut passing) = (0.0, 0.0);
    for task in tasks {
        let mut failing = 1.0;
        for (&(chance, price), &count) in task.iter().zip(attempts) {
            for _ in 0..count {
                cost += failing * price;
                failing *= 1.0 - chance;
            }
        }
        passing += 1.0 - failing;
    }
    let count = tasks.len() as f64;
    Forecast {
        cost: cost / count,
        passing: passing / count,
    }
}

/// The true figures of three ladders in one project.
struct Comparison {
    untuned: Forecast,
    tuned: Forecast,
    /// The lowest cost to a pass of any fixed ladder that passes nearly as many jobs as the untuned.
    best: f64,
    /// The same among the ladders that do not save by giving up sooner on the top rung.
    best_persistent: f64,
}

fn simulate(seed: u64) -> Comparison {
    let mut rng = Rng::with_seed(seed);
    let project = Project::new(&mut rng);
    let tasks: Vec<Task> = (0..POPULATION).map(|_| project.task(&mut rng)).collect();
    let untuned = truth(&tasks, &UNTUNED);
    let best = |least_on_top: u8| {
        let ladders = variations(&UNTUNED).into_iter();
        ladders
            .filter(|attempts| attempts[RUNGS - 1] >= least_on_top)
            .map(|attempts| truth(&tasks, &attempts))
            .filter(|fixed| fixed.passing >= untuned.passing - MOST_PASSES_LOST)
            .map(Forecast::cost_per_pass)
            .fold(f64::INFINITY, f64::min)
    };
    Comparison {
        untuned,
        tuned: truth(&tasks, &project.follow_advice(&mut rng)),
        best: best(1),
        best_persistent: best(DEFAULT_ATTEMPTS),
    }
}

/// `docs/routes.md` gives the figures that this prints under `--nocapture`.
#[test]
#[expect(clippy::print_stdout)]
fn following_the_advice_comes_close_to_the_best_fixed_ladder() {
    let projects: Vec<Comparison> = (0..300).map(simulate).collect();
    let mean = |of: &dyn Fn(&Comparison) -> f64| {
        100.0 * projects.iter().map(of).sum::<f64>() / projects.len() as f64
    };
    let share = |holds: &dyn Fn(&Comparison) -> bool| mean(&|project| f64::from(holds(project)));
    let summary = |name, ladder: fn(&Comparison) -> Forecast, best: fn(&Comparison) -> f64| {
        // A ladder can undercut the best only by passing too few jobs, which earns it no credit.
        let excess = |one: &Comparison| (ladder(one).cost_per_pass() / best(one) - 1.0).max(0.0);
        let (mean, near) = (mean(&excess), share(&|project| excess(project) <= 0.1));
        println!("{name}: {mean:.1}% above the best on average, within 10% in {near:.1}%");
        (mean, near)
    };
    let (untuned_excess, _) = summary("untuned", |one| one.untuned, |one| one.best);
    let (excess, near) = summary("tuned", |one| one.tuned, |one| one.best);
    summary(
        "untuned, same top rung",
        |one| one.untuned,
        |one| one.best_persistent,
    );
    summary(
        "tuned, same top rung",
        |one| one.tuned,
        |one| one.best_persistent,
    );

    let rise = |one: &Comparison| one.tuned.cost_per_pass() / one.untuned.cost_per_pass() - 1.0;
    let lost = |one: &Comparison| one.untuned.passing - one.tuned.passing;
    let worse = share(&|project| rise(project) > 0.0);
    let worst = 100.0 * projects.iter().map(rise).fold(0.0, f64::max);
    let fewer_passes = share(&|project| lost(project) > MOST_PASSES_LOST);
    let most_lost = 100.0 * projects.iter().map(lost).fold(0.0, f64::max);
    println!("costs more than untuned in {worse:.1}%, at worst by {worst:.1}%");
    println!("loses over 2 points of passes in {fewer_passes:.1}%, at worst {most_lost:.1}");

    assert!(
        untuned_excess > 10.0,
        "the projects must leave something to gain"
    );
    assert!(excess < 10.0 && near > 65.0 && worse < 10.0 && fewer_passes < 15.0);
}
