//! A summary as text.

use std::fmt;

use super::{DeviceUse, Row, Summary};
use crate::text;

/// The most geometries that are shown under a kernel.
const SHAPES_SHOWN: usize = 8;
/// The width of the figures before a name.
const FIGURES_WIDTH: usize = 48;
const GAP_NAME_WIDTH: usize = 48;

fn figures(calls: u64, share: f64, times: [u64; 3]) -> String {
    let ([total, median, p95], percent) = (times.map(text::time), share * 100.0);
    format!("{calls:>9} {total:>9} {percent:>5.1}% {median:>9} {p95:>9}")
}

fn table(f: &mut fmt::Formatter<'_>, title: &str, rows: &[Row]) -> fmt::Result {
    let limit = f.precision().unwrap_or(usize::MAX);
    let has_device_time = rows.iter().any(|row| row.device_ns.is_some());
    let device_cell = |text: &str| match has_device_time {
        true => format!(" {text:>9}"),
        false => String::new(),
    };
    let device = device_cell("device");
    writeln!(
        f,
        "{:>9} {:>9} {:>6} {:>9} {:>9}{device}  {title}",
        "calls", "total", "share", "median", "p95"
    )?;
    for row in rows.iter().take(limit) {
        let figures = figures(
            row.calls,
            row.share,
            [row.total_ns, row.median_ns, row.p95_ns],
        );
        let device = device_cell(&row.device_ns.map(text::time).unwrap_or_default());
        write!(f, "{figures}{device}  {}", text::short_name(&row.name))?;
        if let Some(bytes) = row.bytes.filter(|_| row.total_ns > 0) {
            let rate = text::bytes(bytes as f64 * 1e9 / row.total_ns as f64);
            write!(f, ": {} at {rate}/s", text::bytes(bytes as f64))?;
        }
        writeln!(f)?;
        if row.shapes.len() > 1 {
            shapes(f, row)?;
        }
    }
    if rows.len() > limit {
        writeln!(f, "{:FIGURES_WIDTH$}and {} more", "", rows.len() - limit)?;
    }
    writeln!(f)
}

fn shapes(f: &mut fmt::Formatter<'_>, kernel: &Row) -> fmt::Result {
    for shape in kernel.shapes.iter().take(SHAPES_SHOWN) {
        let times = [shape.total_ns, shape.median_ns, shape.p95_ns];
        let figures = figures(shape.calls, shape.share, times);
        let geometry = text::geometry(shape.grid, shape.block, shape.dynamic_shared);
        let geometry = if geometry.is_empty() {
            "other geometries"
        } else {
            &geometry
        };
        writeln!(
            f,
            "{figures}    {geometry} (first is launch {})",
            shape.earlier_calls
        )?;
    }
    match kernel.shapes.len().saturating_sub(SHAPES_SHOWN) {
        0 => Ok(()),
        more => writeln!(f, "{:FIGURES_WIDTH$}  and {more} more", ""),
    }
}

fn device(f: &mut fmt::Formatter<'_>, device: &DeviceUse) -> fmt::Result {
    let percent = device.idle_ns as f64 * 100.0 / (device.busy_ns + device.idle_ns).max(1) as f64;
    let [busy, idle] = [device.busy_ns, device.idle_ns].map(text::time);
    let name = text::printable(&device.name);
    writeln!(f, "{name}: busy {busy}, idle {idle} ({percent:.1}%)")?;
    if !device.gaps.is_empty() {
        writeln!(f, "{:>9} {:>9}  longest gaps", "idle", "at")?;
    }
    for gap in &device.gaps {
        let [length, start] = [gap.duration_ns, gap.start_ns].map(text::time);
        let [after, before] =
            [&gap.after, &gap.before].map(|name| text::cut_name(name, GAP_NAME_WIDTH));
        writeln!(f, "{length:>9} {start:>9}  {after} → {before}")?;
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables = [
            ("kernel", &self.kernels),
            ("transfer", &self.transfers),
            ("host call", &self.calls),
            ("range", &self.ranges),
        ];
        for (title, rows) in tables.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            table(f, title, rows)?;
        }
        if self.is_empty() {
            writeln!(f, "no kernel or copy was recorded")?;
        }
        self.devices.iter().try_for_each(|each| device(f, each))?;
        for note in &self.notes {
            writeln!(f, "note: {}", text::printable(note))?;
        }
        if self.dropped > 0 {
            let causes = "their work failed or had not ended, or they came too fast";
            writeln!(
                f,
                "warning: {} records were dropped: {causes}",
                self.dropped
            )?;
        }
        for reason in &self.incomplete {
            writeln!(
                f,
                "warning: the profile is incomplete: {}",
                text::printable(reason)
            )?;
        }
        Ok(())
    }
}
