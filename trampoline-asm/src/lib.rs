//! All of syscomb's assembly.
