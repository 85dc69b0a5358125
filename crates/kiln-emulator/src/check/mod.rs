//! The state behind the checks for races and uninitialised values.

pub(crate) mod clock;
pub(crate) mod race;
pub(crate) mod taint;
