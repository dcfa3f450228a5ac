//! The `rankcheck` command.

fn main() {}
