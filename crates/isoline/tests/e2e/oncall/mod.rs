//! `isoline status`, and the debug page.
