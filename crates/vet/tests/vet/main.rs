//! Verdicts on sample inputs.
#![cfg(test)]

mod bundle;
mod external;
mod key_pair;
mod names;
mod regex;
