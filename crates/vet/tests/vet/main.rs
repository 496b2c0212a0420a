//! Verdicts on sample inputs. Those on regexes are RE2's, and those on key pairs Envoy's, except
//! where a test says that Isoline is stricter.
#![cfg(test)]

mod key_pair;
mod names;
mod regex;
