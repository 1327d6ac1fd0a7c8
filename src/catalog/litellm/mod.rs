//! Takes in LiteLLM's price file, which knows today's prices and no history.

mod source;
mod update;

use std::collections::BTreeMap;
use std::io;

use serde::Deserialize;
use serde_json::value::RawValue;

pub use source::{PUBLIC_ADDRESS, PriceSource};
pub use update::{PriceChange, Update};

use super::prices::{Price, Surcharge};
use super::{Factor, Tier, Usd};
use crate::error::Hinted;

/// Why no prices were taken in.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot download {from}")]
    Download {
        from: String,
        source: Box<ureq::Error>,
    },
    #[error("cannot read {from}")]
    Read { from: String, source: io::Error },
    #[error("{0} is larger than {most} MiB", most = source::MOST_MIB)]
    TooLarge(String),
    #[error("this is not LiteLLM's price file")]
    Malformed(#[from] serde_json::Error),
    #[error("the file has no prices for OpenAI's or Anthropic's text models")]
    Empty,
    #[error("the file's prices for {0} are missing, zero or out of all proportion")]
    Absurd(String),
    #[error("the file changes a price of {model} from {old:#} to {new:#} for a million tokens")]
    Leap { model: String, old: Usd, new: Usd },
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let step = match self {
            Self::Download { .. } => "try again, or save the file and pass it with --from FILE",
            Self::Read { .. } => "check the path and its permissions",
            Self::TooLarge(_) | Self::Malformed(_) | Self::Empty => {
                "give --from a copy of LiteLLM's model_prices_and_context_window.json"
            }
            Self::Absurd(_) | Self::Leap { .. } => {
                "if that is right, put the price in your own price file (see --prices)"
            }
        };
        Some(format!("no price was changed; {step}"))
    }
}

/// The fields that say whether an entry is one of ours.
#[derive(Deserialize)]
struct Kind {
    litellm_provider: String,
    mode: Option<String>,
}

/// One model's prices, in dollars for one token.
#[derive(Deserialize)]
struct ListedPrice {
    litellm_provider: String,
    input_cost_per_token: Usd,
    cache_read_input_token_cost: Option<Usd>,
    cache_creation_input_token_cost: Option<Usd>,
    cache_creation_input_token_cost_above_1hr: Option<Usd>,
    output_cost_per_token: Usd,
    input_cost_per_token_priority: Option<Usd>,
    input_cost_per_token_flex: Option<Usd>,
    input_cost_per_token_ultrafast: Option<Usd>,
    #[serde(default)]
    provider_specific_entry: Multipliers,
    search_context_cost_per_query: Option<SearchFees>,
    /// The long-context rates are among these, with their threshold in their names.
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

#[derive(Default, Deserialize)]
struct Multipliers {
    fast: Option<Factor>,
    us: Option<Factor>,
}

#[derive(Deserialize)]
struct SearchFees {
    search_context_size_medium: Option<Usd>,
}

/// The makers of the models that the agents run.
const PROVIDERS: [&str; 2] = ["openai", ANTHROPIC];
const ANTHROPIC: &str = "anthropic";
/// Well above the most expensive model that either has ever listed.
const MOST_DOLLARS_A_MILLION: f64 = 5000.0;

impl ListedPrice {
    fn surcharge(&self) -> Option<Surcharge> {
        let factor = |kind: &str, thousands: u64, base: Usd| {
            let rate = self
                .rest
                .get(&format!("{kind}_cost_per_token_above_{thousands}k_tokens"))?;
            Factor::try_from(Usd::deserialize(rate).ok()?.ratio(base)?).ok()
        };
        let thousands: u64 = self.rest.keys().find_map(|name| {
            name.strip_prefix("input_cost_per_token_above_")?
                .strip_suffix("k_tokens")?
                .parse()
                .ok()
        })?;
        Some(Surcharge {
            above: thousands.checked_mul(1000)?,
            input: factor("input", thousands, self.input_cost_per_token)
                .filter(|factor| *factor > Factor::ONE)?,
            output: factor("output", thousands, self.output_cost_per_token)
                .unwrap_or(Surcharge::usual().output),
        })
    }

    fn price(&self, model: &str) -> Option<Price> {
        let per_million = |price: Usd| price * 1_000_000;
        let cache_rate =
            |price: Option<Usd>| price.filter(|price| *price > Usd::ZERO).map(per_million);
        let input = self.input_cost_per_token;
        let tiers = [
            (Tier::Fast, self.input_cost_per_token_priority),
            (Tier::Flex, self.input_cost_per_token_flex),
            (Tier::Ultrafast, self.input_cost_per_token_ultrafast),
        ];
        let factor = |(tier, price): (Tier, Option<Usd>)| {
            let ratio = price?.ratio(input).filter(|ratio| *ratio > 0.0)?;
            Some((tier, Factor::try_from(ratio).ok()?))
        };
        let (surcharge, multipliers) = (self.surcharge(), &self.provider_specific_entry);
        let fast = multipliers.fast.map(|factor| (Tier::Fast, factor));
        // Codex does not log searches, so a fee for OpenAI's models could never be charged.
        let search_fees = (self.search_context_cost_per_query.as_ref())
            .filter(|_| self.litellm_provider == ANTHROPIC);
        let price = Price {
            models: vec![model.to_owned()],
            from: None,
            input: per_million(input),
            cached: cache_rate(self.cache_read_input_token_cost),
            cache_write: cache_rate(self.cache_creation_input_token_cost),
            cache_write_1h: cache_rate(self.cache_creation_input_token_cost_above_1hr),
            output: per_million(self.output_cost_per_token),
            us_only: multipliers.us,
            web_search: search_fees.and_then(|fees| fees.search_context_size_medium),
            long_context: surcharge.is_some(),
            long_context_rates: surcharge.filter(|own| *own != Surcharge::usual()),
            tiers: tiers.into_iter().filter_map(factor).chain(fast).collect(),
        };
        let sane = |rate: Usd| rate > Usd::ZERO && f64::from(rate) <= MOST_DOLLARS_A_MILLION;
        let believable = sane(price.input)
            && sane(price.output)
            && price.cached <= Some(price.input)
            && price.cache_write.max(price.cache_write_1h) <= Some(price.input * 10)
            && price.web_search <= Some(Usd::DOLLAR);
        believable.then_some(price)
    }
}

/// The text models of our providers, each with its price, or `None` if its entry cannot be believed.
fn parse(json: &str) -> Result<BTreeMap<String, Option<Price>>, Error> {
    let entries: BTreeMap<String, &RawValue> =
        serde_json::from_str(json.trim_start_matches('\u{feff}'))?;
    let is_ours = |(name, entry): &(String, &RawValue)| {
        // Names with a slash or a colon are LiteLLM's own routes and fine-tuning templates.
        !name.contains(['/', ':'])
            && serde_json::from_str::<Kind>(entry.get()).is_ok_and(|kind| {
                PROVIDERS.contains(&kind.litellm_provider.as_str())
                    && matches!(kind.mode.as_deref(), None | Some("chat" | "responses"))
            })
    };
    let priced = |(name, entry): (String, &RawValue)| {
        let entry = serde_json::from_str::<ListedPrice>(entry.get()).ok();
        let price = entry.and_then(|entry| entry.price(&name));
        (name, price)
    };
    Ok(entries.into_iter().filter(is_ours).map(priced).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_every_rate_and_only_the_makers_text_models() {
        let file = json!({
            "sample_spec": {"litellm_provider": ["one of"]},
            "other": {"litellm_provider": "azure", "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6},
            "voice": {"litellm_provider": "openai", "mode": "audio_speech"},
            "m": {
                "litellm_provider": "openai", "mode": "responses",
                "input_cost_per_token": 1.0000000000000002e-7, "output_cost_per_token": 5e-7,
                "cache_read_input_token_cost": 1e-8, "cache_creation_input_token_cost": 1.25e-7,
                "input_cost_per_token_above_272k_tokens": 2e-7,
                "input_cost_per_token_priority": 2.5e-7, "input_cost_per_token_flex": 5e-8,
            },
        });
        let expected: Price = toml::from_str(
            "models = ['m']\ninput = 0.1\ncached = 0.01\ncache_write = 0.125\noutput = 0.5\n\
             long_context = true\ntiers = { fast = 2.5, flex = 0.5 }",
        )
        .unwrap();
        assert_eq!(
            parse(&file.to_string()).unwrap(),
            [("m".into(), Some(expected))].into()
        );
    }

    #[test]
    fn reads_anthropics_hourly_writes_multipliers_and_search_fee() {
        let file = json!({"c": {
            "litellm_provider": "anthropic", "mode": "chat",
            "input_cost_per_token": 4e-6, "output_cost_per_token": 2e-5,
            "cache_creation_input_token_cost": 5e-6, "cache_creation_input_token_cost_above_1hr": 8e-6,
            "provider_specific_entry": {"us": 1.1, "fast": 2},
            "search_context_cost_per_query": {"search_context_size_medium": 0.01},
        }});
        let expected: Price = toml::from_str(
            "models = ['c']\ninput = 4\ncache_write = 5\ncache_write_1h = 8\noutput = 20\n\
             us_only = 1.1\nweb_search = 0.01\ntiers = { fast = 2 }",
        )
        .unwrap();
        assert_eq!(parse(&file.to_string()).unwrap()["c"], Some(expected));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_price_for_one_token_becomes_the_exact_price_of_a_million(mills in 1..1_000_000u32) {
            let json = format!(
                r#"{{"m": {{"litellm_provider": "openai", "input_cost_per_token": {mills}e-9, "output_cost_per_token": 1e-6}}}}"#
            );
            let expected: Usd = format!("{}.{:03}", mills / 1000, mills % 1000).parse().unwrap();
            prop_assert_eq!(parse(&json).unwrap()["m"].as_ref().unwrap().input, expected);
        }
    }
}
