//! The hash behind every key that is stored or exported.

use xxhash_rust::xxh3::xxh3_64;

/// A key that is the same in every release and on every machine: XXH3-64 of `text`, followed by
/// each of `numbers` as eight little-endian bytes.
pub fn stable_key(text: &[u8], numbers: &[u64]) -> u64 {
    if numbers.is_empty() {
        return xxh3_64(text);
    }
    let mut bytes = Vec::with_capacity(text.len() + size_of_val(numbers));
    bytes.extend_from_slice(text);
    for number in numbers {
        bytes.extend_from_slice(&number.to_le_bytes());
    }
    xxh3_64(&bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored keys are compared with those of later releases and of other machines.
    #[test]
    fn a_key_is_xxh3_of_the_text_and_the_little_endian_numbers() {
        assert_eq!(stable_key(b"", &[]), 0x2d06_8005_38d3_94c2);
        assert_eq!(stable_key(b"a", &[258]), xxh3_64(b"a\x02\x01\0\0\0\0\0\0"));
    }
}
