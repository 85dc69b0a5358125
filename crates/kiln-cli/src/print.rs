//! Writing results to stdout.

use std::io::{self, Write};

/// `println!`, but a closed pipe is an `io::Error` and not a panic. Where an output file has gone to
/// stdout, the text goes to stderr.
#[macro_export]
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        writeln!($crate::print::text_out(), $($text)*)
    }};
}

/// Where text for people goes.
pub fn text_out() -> Box<dyn Write> {
    match kiln_tune::OutputFile::took_stdout() {
        true => Box::new(io::stderr()),
        false => Box::new(io::stdout()),
    }
}

pub fn json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value:#}")
}

/// Prints rows in aligned columns.
pub fn table(rows: &[Vec<String>]) -> io::Result<()> {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns).map(width).collect();
    for row in rows {
        let cells = row.iter().zip(&widths);
        // `format!` panics at a width of over 65,535.
        let line: String = cells
            .map(|(cell, &width)| cell.clone() + &" ".repeat(width - cell.chars().count() + 2))
            .collect();
        say!("{}", line.trim_end())?;
    }
    Ok(())
}

/// A time with a fitting unit: `12.3 µs`.
pub fn seconds(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

/// A size with a fitting unit: `1.50 GiB`.
pub fn bytes(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        _ => scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
    }
}

/// Three significant digits, in the largest unit that keeps them above 1.
pub fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = usize::from(value < 10.0) + usize::from(value < 100.0);
    format!("{value:.decimals$} {}", units[unit])
}

pub fn interval((low, high): (f64, f64)) -> String {
    format!("{} to {}", seconds(low), seconds(high))
}

/// How one of several times stands, given its ratio to the fastest.
pub fn verdict(is_best: bool, is_tie: bool, ratio: f64) -> String {
    match (is_best, is_tie) {
        (true, true) => "tie".into(),
        (true, false) => "fastest".into(),
        (false, _) => format!("{ratio:.2}× the time"),
    }
}

/// Keeps the emulator's times from being taken for a GPU's.
pub fn note_if_emulated(device: &kiln_tune::DeviceSummary) {
    if device.is_emulated {
        eprintln!(
            "warning: these are the emulator's times on this CPU, and say nothing of a GPU's"
        );
    }
}

/// A kernel's name, with its configuration and its form.
pub fn kernel(
    name: &str,
    configuration: &kiln_tune::Configuration,
    [checks_bounds, is_specialized]: [bool; 2],
) -> String {
    let text = format!("{name} {}", kiln_tune::label(configuration));
    let form = if is_specialized { ", specialised" } else { "" };
    let checks = if checks_bounds { ", checked" } else { "" };
    text.trim_end().to_owned() + checks + form
}
