//! What "correct" means, and how a fault is explained.

mod checker;

pub use checker::Checker;
