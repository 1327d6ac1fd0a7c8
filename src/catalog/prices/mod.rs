//! Dated list prices, and the cost of one request.

mod list;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Deserializer, Serialize, de};

pub use list::PriceList;

use super::spelling::plain;
pub use super::spelling::undated;
use super::{BillingExtras, Factor, Tier, Tokens, Usd};
use crate::sys::text::{self, Place};
use crate::sys::versioned;

const FORMAT_VERSION: u32 = 1;

/// The day whose prices hold `at` that moment. Prices change at midnight UTC.
pub fn price_day(at: Timestamp) -> Date {
    Offset::UTC.to_datetime(at).date()
}

/// A price file: the built-in one, a downloaded one or the user's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceFile {
    pub version: u32,
    /// The day on which the prices were last checked.
    #[serde(
        default,
        deserialize_with = "day",
        skip_serializing_if = "Option::is_none"
    )]
    pub as_of: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Names that cost the same as another model.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: BTreeMap<String, String>,
    #[serde(default, rename = "price")]
    pub prices: Vec<Price>,
}

/// What some models charge for a million tokens, from one day on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub models: Vec<String>,
    /// The first day, in UTC. Without it the price has always held.
    #[serde(
        default,
        deserialize_with = "day",
        skip_serializing_if = "Option::is_none"
    )]
    pub from: Option<Date>,
    pub input: Usd,
    /// Defaults to `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<Usd>,
    /// Defaults to `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Usd>,
    /// For a write that is kept for an hour. Defaults to `cache_write`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<Usd>,
    pub output: Usd,
    /// The multiplier for a request that must be served within the United States.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub us_only: Option<Factor>,
    /// The fee for one search by the provider's server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web_search: Option<Usd>,
    #[serde(default)]
    pub long_context: bool,
    /// For a model whose long-context surcharge is not the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_context_rates: Option<Surcharge>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tiers: BTreeMap<Tier, Factor>,
}

/// What a request pays for all of its tokens once its input passes a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surcharge {
    /// The most input tokens that still pay the ordinary rates.
    pub above: u64,
    pub input: Factor,
    pub output: Factor,
}

impl Surcharge {
    /// What `long_context = true` stands for.
    pub fn usual() -> Self {
        static USUAL: LazyLock<Surcharge> = LazyLock::new(|| {
            toml::from_str(include_str!("../../../data/long-context.toml"))
                .expect("a test parses this file")
        });
        *USUAL
    }
}

/// What one token of each kind costs.
#[derive(Clone, Copy, Debug)]
pub struct TokenRates {
    pub input: Usd,
    pub cached: Usd,
    pub cache_write: Usd,
    pub output: Usd,
}

impl TokenRates {
    pub fn cost(&self, tokens: Tokens) -> Usd {
        self.input * tokens.plain_input()
            + self.cached * tokens.cached
            + self.cache_write * tokens.cache_write
            + self.output * tokens.output
    }
}

impl Price {
    /// The cost of one request. Summed tokens would pass the long-context limit when no request did.
    pub fn cost(&self, tokens: Tokens, tier: Tier) -> Usd {
        self.cost_of_part(tokens, tier, self.is_long(tokens.input))
    }

    /// The cost of some of a request's tokens, given whether the whole request was `long`.
    pub fn cost_of_part(&self, tokens: Tokens, tier: Tier, long: bool) -> Usd {
        self.token_rates(tier, long).cost(tokens)
    }

    pub fn surcharge(&self) -> Option<Surcharge> {
        self.long_context_rates
            .or_else(|| self.long_context.then(Surcharge::usual))
    }

    /// Whether a request with so many `input` tokens pays the surcharge.
    pub fn is_long(&self, input: u64) -> bool {
        self.surcharge()
            .is_some_and(|surcharge| input > surcharge.above)
    }

    pub fn token_rates(&self, tier: Tier, long: bool) -> TokenRates {
        let (input, output) = match self.surcharge().filter(|_| long) {
            Some(surcharge) => (surcharge.input, surcharge.output),
            None => (Factor::ONE, Factor::ONE),
        };
        let tier = self.factor(tier).unwrap_or(Factor::ONE);
        let rate = |price: Usd, surcharge: Factor| (price * surcharge * tier).per_million(1);
        TokenRates {
            input: rate(self.input, input),
            cached: rate(self.cached.unwrap_or(self.input), input),
            cache_write: rate(self.cache_write.unwrap_or(self.input), input),
            output: rate(self.output, output),
        }
    }

    /// The rates of one request that used `tokens`. Its cache writes may be of two prices, and get the average.
    pub fn rates_with(
        &self,
        tier: Tier,
        long: bool,
        tokens: Tokens,
        extras: BillingExtras,
    ) -> TokenRates {
        let mut rates = self.token_rates(tier, long);
        let hourly = u64::from(extras.cache_write_1h).min(tokens.cache_write);
        if let Some(price) = self.cache_write_1h.filter(|_| hourly > 0) {
            let surcharge = self.surcharge().filter(|_| long);
            let price = price * surcharge.map_or(Factor::ONE, |surcharge| surcharge.input);
            let rate = (price * self.factor(tier).unwrap_or(Factor::ONE)).per_million(1);
            let all = rate * hourly + rates.cache_write * (tokens.cache_write - hourly);
            rates.cache_write = (all / tokens.cache_write).unwrap_or_default();
        }
        match self.us_only.filter(|_| extras.is_us_only) {
            Some(factor) => TokenRates {
                input: rates.input * factor,
                cached: rates.cached * factor,
                cache_write: rates.cache_write * factor,
                output: rates.output * factor,
            },
            None => rates,
        }
    }

    /// What a request pays apart from its tokens.
    pub fn fees(&self, extras: BillingExtras) -> Usd {
        self.web_search.unwrap_or_default() * u64::from(extras.web_searches)
    }

    /// The multiplier of `tier`, if one is listed.
    pub fn factor(&self, tier: Tier) -> Option<Factor> {
        match tier {
            Tier::Standard => Some(Factor::ONE),
            other => self.tiers.get(&other).copied(),
        }
    }
}

impl PriceFile {
    pub fn new(as_of: Date, source: String, prices: Vec<Price>) -> Self {
        Self {
            version: FORMAT_VERSION,
            as_of: Some(as_of),
            source: Some(source),
            aliases: BTreeMap::new(),
            prices,
        }
    }

    pub fn read(path: &Path) -> Result<Self, text::Error> {
        #[derive(Deserialize)]
        struct Places {
            #[serde(default)]
            price: Vec<toml::Spanned<de::IgnoredAny>>,
        }
        let text = text::read(path)?;
        let file: Self = versioned::parse_toml(path, &text, FORMAT_VERSION)?;
        let Some((position, model)) = file.first_repeat() else {
            return Ok(file);
        };
        let places: Places = text::parse_toml(path, &text)?;
        Err(text::Error::Invalid {
            place: Place::at(path, &text, places.price[position].span().start),
            cause: format!("`{model}` has a price above already; give this one another `from` day"),
        })
    }

    /// The first price that begins on the same day as an earlier one for the same model.
    fn first_repeat(&self) -> Option<(usize, &String)> {
        let mut seen = BTreeSet::new();
        self.prices
            .iter()
            .enumerate()
            .find_map(|(position, price)| {
                let repeated = price
                    .models
                    .iter()
                    .find(|&model| !seen.insert((model, price.from)))?;
                Some((position, repeated))
            })
    }

    fn built_in() -> Self {
        toml::from_str(include_str!("../../../data/prices.toml")).expect("a test parses this file")
    }

    fn alias(&self, model: &str) -> Option<&str> {
        let loosely = || {
            Some(
                self.aliases
                    .iter()
                    .find(|(name, _)| plain(name) == plain(model))?
                    .1,
            )
        };
        self.aliases.get(model).or_else(loosely).map(String::as_str)
    }
}

/// A day, written as a TOML date or in quotes.
fn day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let mistake = |_| de::Error::custom(format!("`{text}` is not a day such as 2026-10-02"));
    text.parse().map(Some).map_err(mistake)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(
        list: &PriceList,
        model: &str,
        day: &str,
        tier: Tier,
        tokens: Tokens,
    ) -> Option<String> {
        let price = list.price(model, day.parse().unwrap())?;
        Some(format!("{:#}", price.cost(tokens, tier)))
    }

    fn input_cost(list: &PriceList, model: &str, day: &str) -> Option<String> {
        let tokens = Tokens {
            input: 100_000,
            ..Tokens::default()
        };
        cost(list, model, day, Tier::Standard, tokens)
    }

    fn file(body: &str) -> Option<PriceFile> {
        Some(toml::from_str(&format!("version = 1\n{body}")).unwrap())
    }

    #[test]
    fn each_day_has_its_own_price() {
        let list = PriceList::built_in();
        let costs = ["2026-08-20", "2026-08-21", "2026-11-30", "2026-12-01"]
            .map(|day| input_cost(&list, "gpt-5.6", day).unwrap());
        assert_eq!(costs, ["$0.50", "$0.40", "$0.40", "$0.50"]);
    }

    #[test]
    fn names_match_exactly_apart_from_a_date() {
        let list = PriceList::built_in();
        for dated in ["gpt-5.4-2026-03-05", "gpt-5.4-20260305"] {
            assert_eq!(input_cost(&list, dated, "2026-12-25").unwrap(), "$0.25");
        }
        for unknown in [
            "gpt-6-cyber",
            "gpt-5.4-pro",
            "codex-auto-review",
            "",
            "모델-이름-모델",
        ] {
            assert_eq!(input_cost(&list, unknown, "2026-12-25"), None);
        }
    }

    #[test]
    fn a_gateways_or_a_clouds_name_is_priced_as_the_model_and_says_so() {
        let (list, day) = (PriceList::built_in(), jiff::civil::date(2026, 12, 25));
        for name in [
            "openai/gpt-5.5",
            "router/openai/GPT-5.5",
            "us.openai.gpt-5.5",
            "openai.gpt-5.5-v1:0",
            "openai/gpt-5.5:nitro",
            "gpt-5.5@2026-04-23",
            "azure:gpt-5.5-2026-04-23",
        ] {
            assert_eq!(
                list.quote(name, day).unwrap().assumed_from,
                Some("gpt-5.5"),
                "{name}"
            );
        }
        assert_eq!(list.quote("gpt-5.5", day).unwrap().assumed_from, None);
        for unknown in [
            "openai/gpt-5.5-pro",
            "openai/gpt-5.5:free",
            "ft:gpt-5.5:acme",
            "not-gpt-5.5",
        ] {
            assert!(list.quote(unknown, day).is_none(), "{unknown}");
        }
    }

    #[test]
    fn a_name_in_the_users_file_may_have_capitals_and_spaces() {
        let own = "[aliases]\n'Mine ' = ' GPT-6-astra'\n[[price]]\nmodels = ['GPT-6-Astra ']\ninput = 1\noutput = 1";
        let list = PriceList::new(None, file(own));
        for model in ["gpt-6-astra", "mine"] {
            assert_eq!(input_cost(&list, model, "2026-12-25").unwrap(), "$0.10");
        }
    }

    #[test]
    fn a_price_can_have_a_surcharge_of_its_own() {
        let own = "[[price]]\nmodels = ['m']\ninput = 1\noutput = 1\nlong_context_rates = { above = 99_999, input = 5, output = 2 }";
        assert_eq!(
            input_cost(&PriceList::new(None, file(own)), "m", "2026-12-25").unwrap(),
            "$0.50"
        );
    }

    #[test]
    fn the_long_context_rates_begin_above_the_limit() {
        let list = PriceList::built_in();
        let at = |input, tier| {
            let tokens = Tokens {
                input,
                cached: 200_000,
                cache_write: 50_000,
                output: 1000,
                reasoning: 400,
            };
            cost(&list, "gpt-6.1-sol", "2026-12-25", tier, tokens).unwrap()
        };
        assert_eq!(at(272_000, Tier::Standard), "$0.199");
        assert_eq!(at(272_001, Tier::Standard), "$0.393004");
        assert_eq!(at(272_001, Tier::Fast), "$0.786008");
    }

    #[test]
    fn hourly_writes_fast_mode_the_region_and_searches_are_all_charged() {
        let list = PriceList::built_in();
        let price = list.price("claude-opus-5-6", jiff::civil::date(2026, 12, 25));
        let (price, million) = (price.unwrap(), 1_000_000);
        let tokens = Tokens {
            input: 4 * million,
            cached: million,
            cache_write: 2 * million,
            output: million,
            reasoning: 0,
        };
        let extras = BillingExtras {
            cache_write_1h: million as u32,
            web_searches: 3,
            is_us_only: true,
        };
        let rates = price.rates_with(Tier::Fast, false, tokens, extras);
        // (4 + 0.20 + 5 + 8 + 20) x 2 x 1.1, and three cents.
        assert_eq!(
            format!("{:#}", rates.cost(tokens) + price.fees(extras)),
            "$81.87"
        );
    }

    #[test]
    fn a_download_leaves_the_past_alone_and_the_users_file_beats_both() {
        let price = |from: &str, input: u32| {
            file(&format!(
                "[[price]]\nmodels = ['gpt-5.4']\n{from}\ninput = {input}\noutput = 1"
            ))
        };
        let list = PriceList::new(price("from = 2026-12-25", 7), None);
        assert_eq!(input_cost(&list, "gpt-5.4", "2026-12-24").unwrap(), "$0.25");
        assert_eq!(input_cost(&list, "gpt-5.4", "2026-12-25").unwrap(), "$0.70");
        let list = PriceList::new(price("from = '2026-12-25'", 7), price("", 9));
        assert_eq!(input_cost(&list, "gpt-5.4", "2026-12-25").unwrap(), "$0.90");
    }

    #[test]
    fn an_alias_takes_the_price_of_its_target() {
        let list = PriceList::new(None, file("[aliases]\ncodex-auto-review = 'gpt-6-luna'"));
        assert_eq!(
            input_cost(&list, "codex-auto-review", "2026-12-25").unwrap(),
            "$0.01"
        );
    }

    #[test]
    fn a_list_survives_being_stored() {
        let list = PriceList::built_in();
        let stored = serde_json::to_string(&list).unwrap();
        assert_eq!(serde_json::from_str::<PriceList>(&stored).unwrap(), list);
    }
}
