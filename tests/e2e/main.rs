//! End-to-end tests, through the command.

mod bad_input;
mod conform;
mod contract;
mod docs;
mod history;
mod props;
mod protocols;
mod recording;
mod replay;
mod reproduce;
mod suites;
mod support;
mod viewing;
