//! End-to-end tests, through the command.

mod bad_input;
mod conform;
mod contract;
mod docs;
mod history;
mod protocols;
mod recording;
mod suites;
mod support;
mod viewing;
