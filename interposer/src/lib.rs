//! libsyscomb.so, the preloaded syscall interposer.
