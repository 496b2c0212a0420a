//! The hash of a host name, which Isoline and Envoy must both be able to work out.
//!
//! Envoy can neither hash nor lower the case of a header, but a regular expression can tell whether
//! a name has an even number of characters from some set. Eight sets give eight bits.

use std::fmt;

/// Every character that a host name may have.
const ALPHABET: &str = "-._0123456789abcdefghijklmnopqrstuvwxyz";

/// Changing these moves hosts between tables under a listener that is still draining.
const SETS: [&str; 8] = [
    "efhlmnoprstuwxyz089",
    "bcdfgijmnpqrstuvz1",
    "afhijklmqvx29",
    "acfklmnoruvxz38",
    "bgjnoquvwxz4",
    "eghjlmnqtuwz5",
    "cemnoqrtuwyz689",
    "bdefgikoptvwxz78",
];

/// One of the route tables that share a listener's hosts. Displays as its eight bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard(pub u8);

impl Shard {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    /// Where Envoy will look for `host`, which is in lower case.
    pub fn of(host: &str) -> Self {
        if !host.chars().all(|c| ALPHABET.contains(c)) {
            return Self(0);
        }
        let is_even = |set: &str| host.chars().filter(|&c| set.contains(c)).count() % 2 == 0;
        Self(SETS.iter().fold(0, |bits, set| bits << 1 | u8::from(is_even(set))))
    }

    /// A format string that gives a request's shard as [`Shard`] displays it.
    pub fn of_request() -> String {
        let bit = |set: &str| {
            let other: String = ALPHABET.chars().filter(|&c| !set.contains(c)).collect();
            // Envoy ignores whatever follows the colon, digits or not.
            let even = format!("(?i)^[{other}]*([{set}][{other}]*[{set}][{other}]*)*(:|$)");
            format!("%CEL(request.host.matches('{even}')?1:0)%")
        };
        SETS.map(bit).concat()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08b}", self.0)
    }
}
