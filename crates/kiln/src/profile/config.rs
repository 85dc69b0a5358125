//! The config file of CUDA's former command-line profiler.

use std::path::Path;

use super::cudaOutputMode;
use crate::Result;
use crate::error::bail;

/// Every column, in the log's order. The last three are kiln's own.
pub(super) const COLUMNS: [&str; 25] = [
    "timestamp",
    "gpustarttimestamp",
    "gpuendtimestamp",
    "method",
    "gputime",
    "cputime",
    "gridsizeX",
    "gridsizeY",
    "gridsizeZ",
    "threadblocksizeX",
    "threadblocksizeY",
    "threadblocksizeZ",
    "dynsmemperblock",
    "stasmemperblock",
    "regperthread",
    "occupancy",
    "streamid",
    "cacheconfigexecuted",
    "cacheconfigrequested",
    "memtransfersize",
    "memtransferdir",
    "memtransferhostmemtype",
    "device",
    "processid",
    "threadid",
];

/// Options that are not one column's name. The later ones are the OpenCL profiler's words.
const GROUPS: [(&str, &[&str]); 8] = [
    ("gridsize", &["gridsizeX", "gridsizeY"]),
    ("gridsize3d", &["gridsizeX", "gridsizeY", "gridsizeZ"]),
    (
        "threadblocksize",
        &["threadblocksizeX", "threadblocksizeY", "threadblocksizeZ"],
    ),
    // Kernels always overlap as they would without a profiler.
    ("conckerneltrace", &[]),
    ("ndrangesize", &["gridsizeX", "gridsizeY", "gridsizeZ"]),
    (
        "workgroupsize",
        &["threadblocksizeX", "threadblocksizeY", "threadblocksizeZ"],
    ),
    ("stapmemperworkgroup", &["stasmemperblock"]),
    ("regperworkitem", &["regperthread"]),
];

const SIZE_LIMIT: u64 = 1 << 20;

/// A log's format and columns, and whether recording starts at once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Config {
    shown: [bool; COLUMNS.len()],
    format: cudaOutputMode,
    enable_on_start: bool,
    warnings: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// Key-value rows of `method`, `gputime`, `cputime` and `occupancy`, recorded from the start.
    pub fn new() -> Self {
        Self {
            shown: COLUMNS
                .map(|name| ["method", "gputime", "cputime", "occupancy"].contains(&name)),
            format: cudaOutputMode::cudaKeyValuePair,
            enable_on_start: true,
            warnings: Vec::new(),
        }
    }

    /// Reads a config file. See [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        use std::io::Read;

        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let file = std::fs::File::open(path);
        if let Err(error) = file.and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes))
        {
            bail!(
                Io,
                "cannot read the profiler config {}: {error}",
                path.display()
            );
        }
        if bytes.len() as u64 > SIZE_LIMIT {
            bail!(
                InvalidInput,
                "{} is over 1 MiB, which is too large for a profiler config",
                path.display()
            );
        }
        Ok(Self::parse(&encoding_rs::UTF_8.decode(&bytes).0))
    }

    /// Reads options, one a line, with comments after `#`. An unknown option is a
    /// [warning](Self::warnings), and is otherwise ignored.
    pub fn parse(text: &str) -> Self {
        let mut config = Self::new();
        for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
            let option = line.split('#').next().unwrap_or_default().trim();
            if !config.apply(&option.to_lowercase()) {
                config.warnings.push(format!(
                    "line {} of the config is ignored: `{option}` is no option (hardware counters \
                     are not collected)",
                    index + 1
                ));
            }
        }
        config
    }

    fn apply(&mut self, option: &str) -> bool {
        match option.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["enableonstart", value @ ("0" | "1")] => self.enable_on_start = value == "1",
            ["profilelogformat", "csv"] => self.format = cudaOutputMode::cudaCSV,
            ["profilelogformat", "kvp"] => self.format = cudaOutputMode::cudaKeyValuePair,
            [name] => {
                return match GROUPS.iter().find(|(group, _)| *group == name) {
                    Some((_, columns)) => columns.iter().all(|column| self.show(column)),
                    None => self.show(name),
                };
            }
            _ => return false,
        }
        true
    }

    fn show(&mut self, name: &str) -> bool {
        let index = COLUMNS
            .iter()
            .position(|column| column.eq_ignore_ascii_case(name));
        index.map(|index| self.shown[index] = true).is_some()
    }

    /// Adds every column.
    pub fn all_columns(mut self) -> Self {
        self.shown.fill(true);
        self
    }

    /// Sets the log's format.
    pub fn format(mut self, format: cudaOutputMode) -> Self {
        self.format = format;
        self
    }

    /// The log's format.
    pub fn output_mode(&self) -> cudaOutputMode {
        self.format
    }

    /// Whether recording starts at once. `enableonstart 0` makes it wait for [`start`](super::start).
    pub fn enables_on_start(&self) -> bool {
        self.enable_on_start
    }

    /// What was ignored in the file.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn shown(&self) -> &[bool; COLUMNS.len()] {
        &self.shown
    }
}
