//! What "correct" means, and how a fault is explained.
//!
//! [`Checker`] is the entry point. Its `protocols` replace steps of the modelled libraries, and its
//! `properties` add to what counts as wrong.

mod checker;
pub mod compare;
mod diagnosis;
pub mod generate;
mod hints;
pub mod props;
pub mod shrink;

pub use checker::{Checker, Property};
pub use diagnosis::{finding, site};
