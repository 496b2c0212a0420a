//! Compiles records into the model, incrementally.
