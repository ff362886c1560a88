//! The shared memory through which observations leave a process.
