//! The generators, the shrinker, and the reductions against the plain search.

mod generate;
mod oracle;
