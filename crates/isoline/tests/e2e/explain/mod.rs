//! `isoline explain`.
