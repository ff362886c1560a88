//! The policy model, its graph algorithms and its compiler.
