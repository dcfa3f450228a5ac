//! Progress on standard error. It shows only on a terminal, and leaves nothing behind.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use rankcheck_model::Program;
use rankcheck_model::program::InvalidProgram;
use rankcheck_model::report::Report;
use rankcheck_properties::Checker;

fn show(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let bar = bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}

/// Counts to `length` of `what`, until it is dropped.
pub fn bar(length: u64, what: &'static str) -> ProgressBar {
    show(ProgressBar::new(length).with_message(what), "{elapsed:>4} [{bar:30}] {pos}/{len} {msg}")
}

/// Says `what` is going on, until it is dropped.
pub fn spinner(what: &'static str) -> ProgressBar {
    show(ProgressBar::new_spinner().with_message(what), "{elapsed:>4} {msg}")
}

/// [`Checker::check`], showing how far the search is.
pub fn check(mut checker: Checker, program: &Program) -> Result<Report, InvalidProgram> {
    let spinner = spinner("searching");
    checker.progress = Some(Arc::new(move |states, calls| {
        let (states, calls) = (HumanCount(states), HumanCount(calls));
        spinner.set_message(format!("searching: {states} states, {calls} calls"));
    }));
    checker.check(program)
}
