//! Prints what a tuning found, for `tune` and `merge`.

use std::io;

use kiln_tune::{Summary, label};

use crate::{print, say};

const FEWEST_FINALISTS: usize = 5;
const MOST_VALUES: usize = 5;

pub fn show(summary: &Summary) -> io::Result<()> {
    let Summary {
        kernel,
        device,
        evaluated,
        correct,
        binaries,
        reference,
        finalists,
        ..
    } = summary;
    say!(
        "{} on {device}",
        format!("{kernel} {}", label(&summary.problem)).trim_end()
    )?;
    let counted = |count: usize, one, many| match count {
        1 => format!("1 {one}"),
        _ => format!("{count} {many}"),
    };
    // Other tuners do not count binaries.
    let binaries = match binaries {
        0 => String::new(),
        &count => format!(" in {}", counted(count, "binary", "binaries")),
    };
    say!(
        "{}{binaries}; {correct} correct, compared with {reference}",
        counted(*evaluated, "configuration", "configurations"),
    )?;

    let tied = finalists.iter().filter(|finalist| finalist.is_best).count();
    let winners = finalists
        .iter()
        .take(tied.max(FEWEST_FINALISTS))
        .map(|finalist| {
            vec![
                label(&finalist.configuration),
                print::seconds(finalist.median),
                print::interval(finalist.interval),
                print::verdict(
                    finalist.is_best,
                    tied > 1,
                    finalist.median / finalists[0].median,
                ),
            ]
        });
    section(&["winners", "median", "95% interval"], winners)?;

    let dropped = summary.dropped.iter().map(|dropped| {
        let reason: Vec<_> = dropped.reason.lines().take(2).map(str::trim).collect();
        let example = format!("{}: {}", label(&dropped.example), reason.join(" "));
        vec![
            dropped.invalidity.clone(),
            dropped.count.to_string(),
            example,
        ]
    });
    section(&["dropped", "count", "for example"], dropped)?;

    let influences = summary.influences.iter().map(|influence| {
        let best = influence.best_times.iter().take(MOST_VALUES);
        let mut best: Vec<_> = best
            .map(|(value, time)| format!("{value}: {}", print::seconds(*time)))
            .collect();
        best.extend((influence.best_times.len() > MOST_VALUES).then(|| "…".into()));
        vec![
            influence.parameter.clone(),
            format!("{:.0}%", 100.0 * influence.share),
            best.join(", "),
        ]
    });
    section(
        &["parameter", "explains", "best time with each value"],
        influences,
    )
}

fn section(titles: &[&str], rows: impl ExactSizeIterator<Item = Vec<String>>) -> io::Result<()> {
    if rows.len() == 0 {
        return Ok(());
    }
    say!("")?;
    let titles = titles.iter().map(ToString::to_string).collect();
    print::table(&Vec::from_iter([titles].into_iter().chain(rows)))
}
