//! What it costs to hand every subagent the whole conversation.

use jiff::civil::Date;
use serde::Serialize;

use super::Error;
use super::rates::Rate;
use crate::catalog::{PriceList, Tier, Tokens, Usd, thousands};

#[derive(Debug, Serialize)]
pub struct ContextEstimate {
    pub tasks: u64,
    pub tokens: u64,
    pub rate: Rate,
    /// Full forks, then clean ones.
    pub scenarios: [ForkInput; 2],
    pub assumptions: Vec<String>,
}

/// The input that all the subagents read in their first requests.
#[derive(Debug, Serialize)]
pub struct ForkInput {
    pub name: &'static str,
    pub input_tokens: u64,
    pub cached_cost_usd: Usd,
    pub uncached_cost_usd: Usd,
}

pub fn estimate(
    tasks: u64,
    tokens: u64,
    model: &str,
    prices: &PriceList,
    today: Date,
) -> Result<ContextEstimate, Error> {
    let rate = Rate::require(prices, model, today)?;
    let reading = |name, input_of_task: &dyn Fn(u64) -> u64| {
        let inputs = || (1..=tasks).map(input_of_task);
        let cost = |input, cached| {
            rate.price.cost(
                Tokens {
                    input,
                    cached,
                    ..Tokens::default()
                },
                Tier::Standard,
            )
        };
        ForkInput {
            name,
            input_tokens: inputs().sum(),
            cached_cost_usd: inputs().map(|input| cost(input, input)).sum(),
            uncached_cost_usd: inputs().map(|input| cost(input, 0)).sum(),
        }
    };
    let mut assumptions = vec![
        format!(
            "Each task adds {} tokens to the conversation. A full fork reads its own task and all earlier ones. A subagent with a clean context reads only its own.",
            thousands(tokens)
        ),
        "Each subagent's input is counted once. It is read again, mostly from the cache, on every \
         further request. Output and cache writes are left out."
            .to_owned(),
        "A fork can use the parent's cache only on the same model, and a different effort can prevent that too."
            .to_owned(),
        format!("API list prices of {today}, from {}.", rate.citation()),
    ];
    if let Some(surcharge) = rate
        .price
        .surcharge()
        .filter(|_| rate.price.is_long(tasks * tokens))
    {
        assumptions.push(format!(
            "Requests of more than {} tokens pay the long-context rate. Codex may compact the \
             conversation before it gets that long.",
            thousands(surcharge.above)
        ));
    }
    let scenarios = [
        reading("full", &|task| task * tokens),
        reading("clean", &|_| tokens),
    ];
    Ok(ContextEstimate {
        tasks,
        tokens,
        rate,
        scenarios,
        assumptions,
    })
}
