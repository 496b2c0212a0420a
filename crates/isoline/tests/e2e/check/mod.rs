//! `isoline check`.
