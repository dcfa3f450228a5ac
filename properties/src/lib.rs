//! What "correct" means, and how a fault is explained.

mod checker;
pub mod generate;

pub use checker::Checker;
