//! Which trials an experiment has, in what order, and which shard runs each.

use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::arm::Arm;
use super::design::Design;
use super::digest::digest;
use super::trial::Slot;

/// The tasks and arms that an experiment began with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    tasks: Vec<String>,
    arms: Vec<Arm>,
}

impl Grid {
    pub fn of(design: &Design) -> Self {
        Self {
            tasks: design.tasks.iter().map(|task| task.name.clone()).collect(),
            arms: design.arms(),
        }
    }

    /// The number that assigns a cell to a shard. It must not change as the experiment grows, or
    /// one shard would pay for a cell that another has already run.
    fn number(&self, task: &str, arm: &Arm) -> usize {
        let row = self.tasks.iter().position(|name| name == task);
        let column = self.arms.iter().position(|known| known == arm);
        let width = self.arms.len();
        match row.zip(column) {
            // Each row is rotated. Otherwise, with as many shards as arms, each arm would run on
            // its own machine.
            Some((row, column)) => row * width + (column + row) % width,
            None => usize::from_str_radix(&digest([task, &arm.to_string()])[..7], 16).unwrap_or(0),
        }
    }
}

/// One machine's share of the cells, written `I/N`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    of: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("a shard is I/N, with I from 1 to N, such as 1/4")]
pub struct NotAShard;

impl Shard {
    pub const WHOLE: Self = Self { index: 0, of: 1 };
}

impl FromStr for Shard {
    type Err = NotAShard;

    fn from_str(text: &str) -> Result<Self, NotAShard> {
        let (number, of) = text.split_once('/').ok_or(NotAShard)?;
        match (number.parse(), of.parse()) {
            (Ok(number), Ok(of)) if (1..=of).contains(&number) => Ok(Self {
                index: number - 1,
                of,
            }),
            _ => Err(NotAShard),
        }
    }
}

/// The shard's trials of `repeats`, block after block, with tasks and arms shuffled afresh.
///
/// The arms of a block run close together in time, so a slow hour at the provider hits them
/// alike, and a run that stops early leaves whole blocks.
pub fn slots(
    design: &Design,
    grid: &Grid,
    repeats: RangeInclusive<u32>,
    shard: Shard,
) -> Vec<Slot> {
    let mut slots = Vec::new();
    for task in &design.tasks {
        for arm in design.arms() {
            if grid.number(&task.name, &arm) % shard.of == shard.index {
                let slot = |repeat| Slot {
                    task: task.name.clone(),
                    arm: arm.clone(),
                    repeat,
                };
                slots.extend(repeats.clone().map(slot));
            }
        }
    }
    // Sorting by a hash gives the same order on every machine and in every release.
    let sort_key =
        |name: &str, repeat: u32| digest([&design.seed.to_string(), name, &repeat.to_string()]);
    slots.sort_by_cached_key(|slot| {
        (
            slot.repeat,
            sort_key(&slot.task, slot.repeat),
            sort_key(&slot.id(), slot.repeat),
        )
    });
    slots
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::bench::testing::design;

    const SETTINGS: [&str; 4] = ["a:low", "a:high", "b:low", "b:high"];

    fn slots(design: &Design, repeats: RangeInclusive<u32>, shard: Shard) -> Vec<Slot> {
        super::slots(design, &Grid::of(design), repeats, shard)
    }

    #[test]
    fn the_seed_decides_the_order() {
        let order = |seed| {
            slots(
                &Design {
                    seed,
                    ..design(&SETTINGS, 3, 3)
                },
                1..=3,
                Shard::WHOLE,
            )
        };
        assert_eq!(order(1), order(1));
        assert_ne!(order(1), order(2));
        let leaders: BTreeSet<_> = order(1)
            .into_iter()
            .step_by(4)
            .map(|slot| slot.arm)
            .collect();
        assert!(leaders.len() > 1, "one setting always goes first");
    }

    #[test]
    fn no_setting_gets_a_machine_of_its_own() {
        let share = slots(&design(&SETTINGS[..2], 2, 1), 1..=1, "1/2".parse().unwrap());
        assert_ne!(share[0].arm, share[1].arm);
    }

    #[test]
    fn shards_count_from_one() {
        assert!(
            ["0/2", "3/2", "1/0", "1", "a/b"]
                .iter()
                .all(|text| text.parse::<Shard>().is_err())
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn blocks_stay_together(width in 1..=4usize, tasks in 1..5usize, repeats in 1..4u32) {
            let all = slots(&design(&SETTINGS[..width], tasks, repeats), 1..=repeats, Shard::WHOLE);
            prop_assert_eq!(all.len(), width * tasks * repeats as usize);
            for block in all.chunks(width) {
                prop_assert!(block.iter().all(|slot| (&slot.task, slot.repeat) == (&block[0].task, block[0].repeat)));
            }
        }

        #[test]
        fn growth_moves_no_cell_to_another_shard(width in 1..4usize, tasks in 1..5usize, of in 1..5usize) {
            let (before, after) = (design(&SETTINGS[..width], tasks, 1), design(&SETTINGS, tasks + 2, 1));
            let mut dealt = 0;
            for shard in (0..of).map(|index| Shard { index, of }) {
                let share = super::slots(&after, &Grid::of(&before), 1..=1, shard);
                prop_assert!(slots(&before, 1..=1, shard).iter().all(|slot| share.contains(slot)));
                dealt += share.len();
            }
            prop_assert_eq!(dealt, SETTINGS.len() * (tasks + 2));
        }

        #[test]
        fn shards_deal_out_whole_cells_evenly(width in 1..=4usize, tasks in 1..5usize, of in 1..7usize) {
            let design = design(&SETTINGS[..width], tasks, 2);
            let mut dealt = Vec::new();
            for index in 0..of {
                let share = slots(&design, 1..=2, Shard { index, of });
                let cells: BTreeSet<_> = share.iter().map(|slot| (&slot.task, &slot.arm)).collect();
                prop_assert_eq!(share.len(), cells.len() * 2);
                prop_assert!(cells.len().abs_diff(width * tasks / of) <= 1);
                dealt.extend(share);
            }
            let mut all = slots(&design, 1..=2, Shard::WHOLE);
            all.sort();
            dealt.sort();
            prop_assert_eq!(dealt, all);
        }
    }
}
