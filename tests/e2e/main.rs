//! End-to-end tests, through the command.

mod docs;
mod history;
mod protocols;
mod recording;
mod support;
