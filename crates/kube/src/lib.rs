//! A cluster as a source of objects, and what is written back to it.
