//! Rewrites of the tree, one in each file or folder.

pub mod bounds;
mod divisors;
mod isolate;
mod read_only;
mod wait;
