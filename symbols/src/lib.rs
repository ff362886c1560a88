//! What syscomb needs to know about ELF files.
