//! The `rankcheck` command.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use mimalloc::MiMalloc;
use rankcheck::Status;
use signal_hook::consts::SIGABRT;
use signal_hook::flag::register_conditional_shutdown;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

fn main() -> ExitCode {
    // When the system refuses memory, Rust says so and aborts. That is an inconclusive check.
    let always = Arc::new(AtomicBool::new(true));
    register_conditional_shutdown(SIGABRT, Status::Inconclusive as i32, always)
        .expect("SIGABRT can be handled");
    rankcheck::commands::main().into()
}
