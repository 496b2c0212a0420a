//! Verdicts on sample inputs.
#![cfg(test)]

mod key_pair;
mod names;
mod regex;
