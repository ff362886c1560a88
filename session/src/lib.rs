//! What one run consists of, and how it crosses exec.
