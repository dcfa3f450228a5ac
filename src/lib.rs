//! Scenarios, rendering and the `rankcheck` command.
