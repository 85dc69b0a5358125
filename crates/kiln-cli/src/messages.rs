//! Writing messages to stderr.
//!
//! These stand in for the standard macros in every subcommand. Those panic if stderr is closed,
//! though the work and its exit code still count.

macro_rules! eprint {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        _ = write!(std::io::stderr(), $($text)*);
    }};
}

macro_rules! eprintln {
    ($($text:tt)*) => {
        eprint!("{}\n", format_args!($($text)*))
    };
}
