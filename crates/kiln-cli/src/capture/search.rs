//! Which launch is the one to take, and how long such launches took.

use std::collections::{BTreeMap, VecDeque};

use kiln::profile::Record;

use super::wire::answer;

const NAMES_LISTED: usize = 40;
const NAME_WIDTH: usize = 200;
/// The program's time is the median of this many launches on either side of the one taken.
const NEIGHBOURS: usize = 4;
/// The most records that are kept from before that launch, and from after it.
const MOST_RECORDS: usize = 50_000;

/// How well a kernel's name fits. One that is exact may come after a part of another's has been
/// taken, and then replaces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    Part,
    Exact,
}

pub struct Search {
    name: String,
    skip: u64,
    /// Each symbol that has been seen.
    fits: BTreeMap<String, Fit>,
    /// The best so far, and how many launches that fit so well have been offered.
    best: Fit,
    offered: u64,
    records: VecDeque<Record>,
}

/// A symbol as people read it.
pub fn readable(symbol: &str) -> String {
    let name = kiln_source::demangle(symbol).unwrap_or_else(|| symbol.to_owned());
    name.strip_prefix("void ").unwrap_or(&name).to_owned()
}

/// As [`readable`], cut to fit a message.
pub fn shown(symbol: &str) -> String {
    let name = readable(symbol).replace(char::is_control, "\u{fffd}");
    match name.char_indices().nth(NAME_WIDTH) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}

fn fit(name: &str, symbol: &str) -> Fit {
    let squeeze = |text: &str| text.replace("(anonymous namespace)::", "").replace(' ', "");
    let (full, wanted) = (
        squeeze(&readable(symbol)),
        squeeze(name.trim_start_matches("void ")),
    );
    // A whole name may leave out namespaces, template arguments and parameters.
    let head = full.find(['<', '(']).unwrap_or(full.len());
    let is_whole = |(at, _): (usize, _)| {
        let (before, after) = (&full[..at], &full[at + wanted.len()..]);
        (at == 0 || (at < head && before.ends_with("::")))
            && (after.is_empty() || after.starts_with(['<', '(']))
    };
    match () {
        () if symbol == name || full.match_indices(&wanted).any(is_whole) => Fit::Exact,
        () if full.contains(&wanted) => Fit::Part,
        () => Fit::No,
    }
}

impl Search {
    pub fn new(name: &str, skip: u64) -> Self {
        Self {
            name: name.into(),
            skip,
            fits: BTreeMap::new(),
            best: Fit::Part,
            offered: 0,
            records: VecDeque::new(),
        }
    }

    fn fit(&mut self, symbol: &str) -> Fit {
        if !self.fits.contains_key(symbol) {
            self.fits.insert(symbol.into(), fit(&self.name, symbol));
        }
        self.fits[symbol]
    }

    pub fn best(&self) -> Fit {
        self.best
    }

    fn has_taken(&self) -> bool {
        self.offered > self.skip
    }

    /// The [`answer`] to whether launches of this kernel are of interest.
    pub fn is_sought(&mut self, symbol: &str) -> u64 {
        let fit = self.fit(symbol);
        match () {
            () if self.has_taken() && self.best == Fit::Exact => answer::FINISHED,
            () if fit > self.best || (fit == self.best && !self.has_taken()) => answer::WANTED,
            () => answer::OTHER_KERNEL,
        }
    }

    /// The [`answer`] to whether this launch is to be taken.
    pub fn offer(&mut self, symbol: &str) -> u64 {
        let sought = self.is_sought(symbol);
        if sought != answer::WANTED {
            return sought;
        }
        if self.fit(symbol) > self.best {
            (self.best, self.offered) = (Fit::Exact, 0);
        }
        self.offered += 1;
        match self.has_taken() {
            true => answer::WANTED,
            false => answer::NOT_THIS_LAUNCH,
        }
    }

    /// Why no launch was taken, unless no kernel ran at all.
    pub fn failure(&self) -> Option<String> {
        let (name, count) = (&self.name, self.offered);
        if count > 0 {
            let times = if count == 1 {
                "once".into()
            } else {
                format!("{count} times")
            };
            return Some(format!(
                "`{name}` was launched only {times}; give a `--skip` below {count}"
            ));
        }
        if self.fits.values().any(|&fit| fit > Fit::No) {
            return Some(format!("no launch of `{name}` could be seen"));
        }
        let mut names = Vec::from_iter(self.fits.keys().map(|symbol| shown(symbol)));
        names.sort();
        names.dedup();
        if names.len() > NAMES_LISTED {
            let more = names.split_off(NAMES_LISTED).len();
            names.push(format!("and {more} more, which `kiln profile` lists"));
        }
        (!names.is_empty()).then(|| {
            format!(
                "no kernel's name has `{name}`; the program ran:\n  {}",
                names.join("\n  ")
            )
        })
    }

    /// The other kernels that fit as well as this one.
    pub fn rivals(&self, symbol: &str) -> usize {
        let is_rival = |(other, fit): &(&String, &Fit)| **fit == self.best && *other != symbol;
        self.fits.iter().filter(is_rival).count()
    }

    /// Takes the profiler's record of a kernel.
    pub fn add(&mut self, record: &Record) {
        if self.fit(&record.name) < self.best {
            return;
        }
        if self.records.len() >= MOST_RECORDS && !self.has_taken() {
            self.records.pop_front();
        }
        if self.records.len() < 2 * MOST_RECORDS {
            self.records.push_back(record.clone());
        }
    }

    /// The time of launches like that of `process` which had ended by `moment`. That one itself
    /// ran after a pause, with other data in the caches, and counts only if it has no like.
    pub fn seconds(&self, symbol: &str, process: u32, moment: u64) -> Option<f64> {
        let is_same = |record: &&Record| &*record.name == symbol && record.process == process;
        let mut records = Vec::from_iter(self.records.iter().filter(is_same));
        records.sort_by_key(|record| record.start);
        let taken = records
            .iter()
            .rposition(|record| record.start <= Some(moment))?;
        let shape = |record: &Record| (record.grid, record.block, record.dynamic_shared);
        let is_alike = |record: &&&Record| shape(record) == shape(records[taken]);
        let earlier = records[..taken]
            .iter()
            .rev()
            .filter(is_alike)
            .take(NEIGHBOURS);
        let later = records[taken + 1..]
            .iter()
            .filter(is_alike)
            .take(NEIGHBOURS);
        let mut times = Vec::from_iter(earlier.chain(later).map(|record| record.duration));
        times.sort_unstable();
        let middle = times.get(times.len().saturating_sub(1) / 2);
        let nanoseconds = *middle.unwrap_or(&records[taken].duration);
        (nanoseconds > 0).then_some(nanoseconds as f64 / 1e9)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_exact_without_its_namespace_or_arguments() {
        // ops::fill<ops::Tag, 7>(float*)
        let symbol = "_ZN3ops4fillINS_3TagELi7EEEvPf";
        for name in ["fill", "ops::fill", "fill<ops::Tag,7>", symbol] {
            assert_eq!(fit(name, symbol), Fit::Exact, "{name}");
        }
        for name in ["fil", "ill", "Tag", "ops"] {
            assert_eq!(fit(name, symbol), Fit::Part, "{name}");
        }
        assert_eq!(fit("filler", symbol), Fit::No);
    }

    #[test]
    fn the_programs_time_is_that_of_the_neighbours_of_the_same_shape() {
        let mut search = Search::new("k", 0);
        for (start, blocks, duration) in [
            (1, 1, 500),
            (2, 2, 7),
            (3, 1, 9000),
            (5, 1, 600),
            (6, 1, 700),
        ] {
            let mut record = Record::default();
            (record.name, record.start) = ("k".into(), Some(start));
            (record.grid, record.duration) = (Some([blocks, 1, 1]), duration);
            search.add(&record);
        }
        assert_eq!(search.seconds("k", 0, 4), Some(600e-9));
        assert_eq!(search.seconds("k", 0, 2), Some(7e-9));
    }
}
