//! Requests as records of one size. Every report decodes them all, and postcard takes many times as long.

use jiff::Timestamp;

use crate::catalog::{BillingExtras, Tokens};
use crate::model::{Compaction, Evidence, LoggedRequest};

const SIZE: usize = 45;
/// The flags hold a position in each of these, so their order must not change.
const EVIDENCE: [Evidence; 4] = [
    Evidence::Record,
    Evidence::Count,
    Evidence::Growth,
    Evidence::Retracted,
];
const COMPACTION: [Option<Compaction>; 3] =
    [None, Some(Compaction::Local), Some(Compaction::Server)];

/// `None` if a count is too large for its field.
pub fn pack(requests: &[LoggedRequest]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(requests.len() * SIZE);
    for request in requests {
        let (tokens, extras) = (request.tokens, request.extras);
        bytes.extend(request.at.as_millisecond().to_le_bytes());
        bytes.extend(request.key.to_le_bytes());
        for count in [
            tokens.input,
            tokens.cached,
            tokens.cache_write,
            tokens.output,
            tokens.reasoning,
        ] {
            bytes.extend(u32::try_from(count).ok()?.to_le_bytes());
        }
        bytes.extend(extras.cache_write_1h.to_le_bytes());
        bytes.extend(extras.web_searches.to_le_bytes());
        bytes.extend(u16::try_from(request.conditions).ok()?.to_le_bytes());
        let evidence = EVIDENCE.iter().position(|it| *it == request.evidence)? as u8;
        let compaction = COMPACTION.iter().position(|it| *it == request.compaction)? as u8;
        bytes.push(
            evidence
                | compaction << 2
                | u8::from(request.follows_compaction) << 4
                | u8::from(request.may_be_copied) << 5
                | u8::from(request.is_undercounted) << 6
                | u8::from(extras.is_us_only) << 7,
        );
    }
    Some(bytes)
}

/// `None` if these are not such records.
pub fn unpack(bytes: &[u8]) -> Option<Vec<LoggedRequest>> {
    let (records, rest) = bytes.as_chunks();
    let mut requests = Vec::with_capacity(records.len());
    for record in records {
        requests.push(request(record)?);
    }
    rest.is_empty().then_some(requests)
}

fn request(record: &[u8; SIZE]) -> Option<LoggedRequest> {
    fn field<const N: usize>(record: &[u8; SIZE], start: usize) -> [u8; N] {
        std::array::from_fn(|offset| record[start + offset])
    }
    let count = |start| u32::from_le_bytes(field(record, start));
    let flags = usize::from(record[44]);
    let flag = |bit: u8| flags >> bit & 1 == 1;
    Some(LoggedRequest {
        at: Timestamp::from_millisecond(i64::from_le_bytes(field(record, 0))).ok()?,
        key: u64::from_le_bytes(field(record, 8)),
        tokens: Tokens {
            input: count(16).into(),
            cached: count(20).into(),
            cache_write: count(24).into(),
            output: count(28).into(),
            reasoning: count(32).into(),
        },
        extras: BillingExtras {
            cache_write_1h: count(36),
            web_searches: u16::from_le_bytes(field(record, 40)),
            is_us_only: flag(7),
        },
        conditions: u16::from_le_bytes(field(record, 42)).into(),
        evidence: EVIDENCE[flags & 3],
        compaction: *COMPACTION.get(flags >> 2 & 3)?,
        follows_compaction: flag(4),
        may_be_copied: flag(5),
        is_undercounted: flag(6),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_request_comes_back_whole_or_is_not_packed(
            (at, key) in (-1_000..4_000_000_000_000_i64, any::<u64>()),
            [input, cached, cache_write, output, reasoning] in prop::array::uniform5(0..4_500_000_000_u64),
            (cache_write_1h, web_searches, conditions) in (any::<u32>(), any::<u16>(), 0..70_000_u32),
            (evidence, compaction) in (select(&EVIDENCE[..]), select(&COMPACTION[..])),
            [follows_compaction, may_be_copied, is_undercounted, is_us_only] in any::<[bool; 4]>(),
        ) {
            let requests = [LoggedRequest {
                at: Timestamp::from_millisecond(at).unwrap(),
                tokens: Tokens { input, cached, cache_write, output, reasoning },
                extras: BillingExtras { cache_write_1h, web_searches, is_us_only },
                key, conditions, evidence, compaction, follows_compaction, may_be_copied, is_undercounted,
            }; 2];
            let fits = (input | cached | cache_write | output | reasoning) >> 32 == 0 && conditions >> 16 == 0;
            let unpacked = pack(&requests).map(|bytes| format!("{:?}", unpack(&bytes).unwrap()));
            prop_assert_eq!(unpacked, fits.then(|| format!("{requests:?}")));
        }
    }

    /// Stored ledgers have this layout.
    #[test]
    fn the_layout_stays_as_it_is() {
        let mut record: [u8; SIZE] = [0; SIZE];
        for (start, value) in [0, 8, 16, 20, 24, 28, 32, 36, 40, 42].into_iter().zip(1..) {
            record[start] = value;
        }
        record[44] = 0b1010_1001;
        let request = unpack(&record).unwrap()[0];
        let expected = serde_json::json!({
            "at": 1, "key": 2,
            "tokens": {
                "input_tokens": 3, "cached_input_tokens": 4, "cache_write_input_tokens": 5,
                "output_tokens": 6, "reasoning_output_tokens": 7,
            },
            "extras": { "cache_write_1h": 8, "web_searches": 9, "is_us_only": true },
            "conditions": 10, "evidence": "count", "compaction": "server",
            "follows_compaction": false, "may_be_copied": true, "is_undercounted": false,
        });
        assert_eq!(serde_json::to_value(request).unwrap(), expected);
        assert!(unpack(&record[1..]).is_none());
    }
}
