//! Joins results files.

use std::collections::HashMap;
use std::path::Path;

use super::journal::Journal;
use super::{Results, Summary, Tuning};
use crate::error::{Result, refuse};

/// Joins results files: the shards of one search, tunings for several devices and sizes, or other
/// tuners' T4 files. Gives a summary of each tuning in `output`.
///
/// What `output` already holds stays there. If the inputs make some of it out of date, that part
/// moves to a file beside it.
pub fn merge(inputs: &[impl AsRef<Path>], output: impl AsRef<Path>) -> Result<Vec<Summary>> {
    merge_with_notes(inputs, output.as_ref(), |_| {})
}

/// As [`merge`], and tells `note` what the user should know.
pub fn merge_with_notes(
    inputs: &[impl AsRef<Path>],
    output: &Path,
    mut note: impl FnMut(String),
) -> Result<Vec<Summary>> {
    // First, since the output may be one of the inputs.
    let mut journal = Journal::lock(output)?;
    let mut subjects: HashMap<String, Results> = HashMap::new();
    let mut order = Vec::new();
    for path in inputs.iter().map(AsRef::as_ref) {
        if Journal::has_unfinished_run(path) {
            note(format!(
                "the run that writes {} has not ended, so its latest results are left out",
                path.display()
            ));
        }
        for tuning in Results::load_any(path)?.tunings {
            let known = subjects.entry(tuning.subject()).or_insert_with(|| {
                order.push(tuning.subject());
                Results::default()
            });
            if let Some(what) = conflict(known, &tuning) {
                refuse!(
                    "{} has results for `{}` on {} from another {what} than an earlier file; tune one of them again",
                    path.display(),
                    tuning.kernel,
                    tuning.device.name,
                );
            }
            known.absorb(tuning);
        }
    }

    let (mut outdated, mut changed) = (Results::default(), None);
    let mut kept: HashMap<String, Results> = HashMap::new();
    let mut merged = Results::default();
    for old in journal.take_tunings() {
        match subjects.get(&old.subject()).map(|new| conflict(new, &old)) {
            Some(Some(what)) => {
                changed = Some(what);
                outdated.tunings.push(old);
            }
            Some(None) => kept.entry(old.subject()).or_default().tunings.push(old),
            None => merged.tunings.push(old),
        }
    }
    for subject in order {
        // The inputs come last, so that their result for a configuration is the one that stays.
        let mut joined = kept.remove(&subject).unwrap_or_default();
        let new = subjects.remove(&subject).unwrap_or_default();
        new.tunings.into_iter().for_each(|new| joined.absorb(new));
        merged.tunings.append(&mut joined.tunings);
    }
    if let Some(what) = changed {
        let aside = journal.set_aside(&outdated)?;
        note(format!(
            "{} had results from another {what}; they are now in {}",
            output.display(),
            aside.display()
        ));
    }
    merged.tunings.iter_mut().for_each(Tuning::tidy);
    let summaries = merged.tunings.iter().map(Summary::of).collect();
    journal.close(merged.tunings)?;
    Ok(summaries)
}

/// What keeps a tuning out of a file with others of its subject. Drivers may differ.
fn conflict(known: &Results, tuning: &Tuning) -> Option<&'static str> {
    let mut differences = (known.tunings.iter()).filter_map(|known| known.difference(tuning));
    differences.find(|&what| what != "driver")
}

#[cfg(test)]
mod tests {
    use serde_json::Value as Json;

    use super::*;

    #[test]
    fn a_file_of_the_first_version_loads_and_survives_a_merge_with_itself() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [sample, changed, merged] = ["a", "b", "c"].map(|name| folder.path().join(name));
        let text = include_str!("version-1.json");
        std::fs::write(&sample, text)?;
        assert_eq!(merge(&[&sample, &sample], &merged)?.len(), 2);
        let json = |text: &str| serde_json::from_str::<Json>(text).unwrap();
        assert_eq!(json(&std::fs::read_to_string(&merged)?), json(text));

        std::fs::write(&changed, text.replace("00009\"", "00008\""))?;
        let refusal = merge(&[&sample, &changed], &merged).unwrap_err();
        assert!(refusal.to_string().contains("another source"), "{refusal}");

        std::fs::write(&changed, text.replace("\"count\": 1", "\"count\": 0"))?;
        let refusal = merge(&[&changed], &merged).unwrap_err();
        assert!(refusal.to_string().contains("no shard 0 of 0"), "{refusal}");
        Ok(())
    }
}
