//! Finds a model's price on a day, among all the price files.

use std::sync::OnceLock;

use foldhash::HashMap;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Price, PriceFile};
use crate::catalog::spelling::{lineage, plain, undated, without_providers, without_variant};

/// Every price that we know. It can be stored, to freeze the prices of an experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriceList {
    /// The built-in file, then any download. The price that began last holds.
    listed: Vec<PriceFile>,
    /// The user's own file, which beats the listed prices whatever their dates.
    own: Option<PriceFile>,
    #[serde(skip)]
    index: Index,
}

/// For each plain name, the position of each file and price that lists it. A report looks up a
/// price for every thread.
#[derive(Clone, Debug, Default)]
struct Index(OnceLock<HashMap<String, Vec<(usize, usize)>>>);

/// It only repeats the files.
impl PartialEq for Index {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A price, with the file that it comes from.
#[derive(Clone, Copy, Debug)]
pub struct Quote<'a> {
    pub price: &'a Price,
    pub file: &'a PriceFile,
    /// The model whose price we assume for the one that was asked about.
    pub assumed_from: Option<&'a str>,
}

impl PriceList {
    pub fn built_in() -> Self {
        Self::new(None, None)
    }

    pub fn new(downloaded: Option<PriceFile>, own: Option<PriceFile>) -> Self {
        let listed = [PriceFile::built_in()]
            .into_iter()
            .chain(downloaded)
            .collect();
        Self {
            listed,
            own,
            index: Index::default(),
        }
    }

    pub fn files(&self) -> impl DoubleEndedIterator<Item = &PriceFile> {
        self.listed.iter().chain(&self.own)
    }

    pub fn price(&self, model: &str, day: Date) -> Option<&Price> {
        self.quote(model, day).map(|quote| quote.price)
    }

    /// The newest listed model whose name is a maker's word, `line` and a version, such as `maker-line-5-5`.
    pub fn newest_of_line(&self, line: &str) -> Option<&str> {
        let prices = self.listed.iter().flat_map(|file| &file.prices);
        let models = prices
            .flat_map(|price| &price.models)
            .map(|model| undated(model));
        let of_line = models.filter(|model| model.split('-').nth(1) == Some(line));
        of_line.max_by_key(|model| lineage(model).1)
    }

    /// Whole names match, apart from a date behind and a gateway's name in front: specialist models
    /// share a prefix with general ones and cost more.
    pub fn quote(&self, model: &str, day: Date) -> Option<Quote<'_>> {
        let named = |name| {
            [name, undated(name)]
                .into_iter()
                .find_map(|name| self.quote_or_alias(name, day))
        };
        named(model).or_else(|| {
            [without_variant(model)]
                .into_iter()
                .chain(without_providers(without_variant(model)))
                .find_map(|name| {
                    let quote = named(name)?;
                    let mut models = quote.price.models.iter().map(String::as_str);
                    let listed = models
                        .clone()
                        .find(|own| plain(own) == plain(name))
                        .or(models.next());
                    Some(Quote {
                        assumed_from: quote.assumed_from.or(listed),
                        ..quote
                    })
                })
        })
    }

    fn quote_or_alias(&self, model: &str, day: Date) -> Option<Quote<'_>> {
        let model = self
            .own
            .as_ref()
            .and_then(|own| own.alias(model))
            .unwrap_or(model);
        self.quote_exactly(model, day).or_else(|| {
            let target = self.files().rev().find_map(|file| file.alias(model))?;
            Some(Quote {
                assumed_from: Some(target),
                ..self.quote_exactly(target, day)?
            })
        })
    }

    fn quote_exactly(&self, model: &str, day: Date) -> Option<Quote<'_>> {
        let places = self.index().get(&*plain(model))?.iter();
        let prices = places.filter_map(|&(number, position)| {
            let file = self.files().nth(number)?;
            Some((number, file, &file.prices[position]))
        });
        let begun = prices.filter(|(.., price)| price.from <= Some(day));
        let (_, file, price) = begun.max_by_key(|&(number, _, price)| {
            let is_own = number == self.listed.len();
            let is_exact = price.models.iter().any(|name| name == model);
            (is_own, price.from, number, is_exact)
        })?;
        Some(Quote {
            price,
            file,
            assumed_from: None,
        })
    }

    fn index(&self) -> &HashMap<String, Vec<(usize, usize)>> {
        self.index.0.get_or_init(|| {
            let mut index = HashMap::<String, Vec<_>>::default();
            for (number, file) in self.files().enumerate() {
                for (position, price) in file.prices.iter().enumerate() {
                    for name in &price.models {
                        index
                            .entry(plain(name).into())
                            .or_default()
                            .push((number, position));
                    }
                }
            }
            index
        })
    }
}
