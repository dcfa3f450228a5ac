//! End-to-end tests, through the command.

mod docs;
mod support;
