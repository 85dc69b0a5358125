//! Rewrites of the tree, one in each file.

mod isolate;
mod read_only;
mod wait;
