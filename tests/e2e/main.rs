//! End-to-end tests, through the command.

mod conform;
mod docs;
mod history;
mod protocols;
mod recording;
mod support;
