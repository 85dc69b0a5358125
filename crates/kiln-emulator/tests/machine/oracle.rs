//! Holds the emulator to a GPU's results.
//!
//! A suite is some PTX and launches of it. On a GPU, a test runs each on both and compares every byte. Elsewhere, the emulator
//! is compared with `recorded/`, which has a hash of each exact result and a sample of each approximate one. To record
//! again, run the GPU's tests with `KILN_RECORD_ORACLE` set to that folder.

use std::collections::HashMap;
use std::fmt::Write;

use kiln::prelude::{BuildOptions, Device, Source};
use kiln_emulator::{Checks, Module};
use kiln_testkit::Outcome;

use crate::support::{Job, load_on, memory};
use crate::values::Float;

/// The elements that are recorded of an approximate result.
const SAMPLE: usize = 128;

#[derive(Clone, Copy)]
pub enum Agreement {
    Exact,
    /// Exact, except that any NaN of `f64` equals any other. Which operand's bits a GPU passes on is up to its assembler.
    ExactDoubles,
    Within {
        format: Float,
        relative: f64,
        absolute: f64,
    },
}

pub struct Case {
    pub name: String,
    pub job: Job,
    pub agreement: Agreement,
}

pub struct Suite {
    pub name: &'static str,
    pub modules: Vec<(String, Vec<Case>)>,
    /// What a GPU builds instead of the PTX, for kernels whose arguments kiln must know the types of.
    pub source: Option<Source>,
}

impl Case {
    pub fn elements(&self, bytes: &[u8]) -> Vec<u64> {
        let size = match self.agreement {
            Agreement::Exact => 4,
            Agreement::ExactDoubles => 8,
            Agreement::Within { format, .. } => format.bits() as usize / 8,
        };
        let elements = bytes.chunks(size).map(|element| {
            element
                .iter()
                .rfold(0, |all, &byte| all << 8 | u64::from(byte))
        });
        elements
            .map(|bits| {
                if size == 8 && f64::from_bits(bits).is_nan() {
                    u64::MAX
                } else {
                    bits
                }
            })
            .collect()
    }

    /// What is recorded of a result.
    fn summary(&self, elements: Vec<u64>) -> Vec<u64> {
        match self.agreement {
            Agreement::Within { .. } => (0..SAMPLE)
                .map(|index| elements[index * 7919 % elements.len()])
                .chain(elements[..32.min(elements.len())].iter().copied())
                .collect(),
            _ => vec![elements.iter().fold(0u64, |hash, element| {
                (hash.rotate_left(23) ^ element).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            })],
        }
    }

    pub fn difference(&self, ours: &[u64], theirs: &[u64]) -> Option<String> {
        let agree = |ours: u64, theirs: u64| match self.agreement {
            Agreement::Within {
                format,
                relative,
                absolute,
            } => {
                let (ours, theirs) = (format.value(ours), format.value(theirs));
                let close = theirs.is_finite()
                    && (ours - theirs).abs() <= absolute + relative * theirs.abs();
                close || ours == theirs || ours.is_nan() && theirs.is_nan()
            }
            _ => ours == theirs,
        };
        assert_eq!(ours.len(), theirs.len(), "{}", self.name);
        let wrong: Vec<_> = (0..ours.len())
            .filter(|&at| !agree(ours[at], theirs[at]))
            .collect();
        let shown = wrong.iter().take(4).map(|&at| {
            format!(
                "\n    [{at}] is {:#x}, but {:#x} on the GPU",
                ours[at], theirs[at]
            )
        });
        (!wrong.is_empty()).then(|| {
            format!(
                "{}: {} of {} differ{}",
                self.name,
                wrong.len(),
                ours.len(),
                String::from_iter(shown)
            )
        })
    }
}

impl Suite {
    /// Runs each case on the emulator, and lets `judge` say what is wrong with its elements.
    fn check(
        &self,
        checks: Checks,
        mut judge: impl FnMut(&Case, Vec<u64>) -> Option<String>,
    ) -> Outcome {
        let (memory, mut failures, mut count) = (memory(checks), Vec::new(), 0);
        for (ptx, cases) in &self.modules {
            let module = Module::load(ptx, &memory)?;
            for case in cases {
                count += 1;
                failures.extend(match case.job.emulate(&module, &memory) {
                    Ok((output, _)) => judge(case, case.elements(&output)),
                    Err(report) => Some(format!("{}: {report}", case.name)),
                });
            }
        }
        eprint!("{count} cases ... ");
        assert!(
            failures.is_empty(),
            "{} of {count} cases failed:\n{}",
            failures.len(),
            failures.join("\n")
        );
        Ok(())
    }

    pub fn agrees_with_record(&self, record: &str, checks: Checks) -> Outcome {
        let recorded: HashMap<_, _> = record
            .lines()
            .filter_map(|line| line.split_once(" = "))
            .collect();
        self.check(checks, |case, ours| {
            let Some(recorded) = recorded.get(&*case.name) else {
                return Some(format!("{} is not recorded", case.name));
            };
            let theirs: Vec<_> = recorded
                .split(' ')
                .filter_map(|element| u64::from_str_radix(element, 16).ok())
                .collect();
            case.difference(&case.summary(ours), &theirs)
        })
    }

    pub fn agrees_with(&self, device: &Device) -> Outcome {
        let (mut results, mut record) = (
            HashMap::new(),
            format!("# Recorded on {}.\n", device.info().name),
        );
        for (ptx, cases) in &self.modules {
            let module = match &self.source {
                Some(source) => device.build(source, &BuildOptions::new())?,
                None => load_on(device, ptx)?,
            };
            for case in cases {
                let elements = case.elements(
                    &case
                        .job
                        .run_on(device, &module)
                        .map_err(|error| format!("{}: {error}", case.name))?,
                );
                let summary: Vec<_> = case
                    .summary(elements.clone())
                    .iter()
                    .map(|element| format!("{element:x}"))
                    .collect();
                writeln!(record, "{} = {}", case.name, summary.join(" "))?;
                assert!(
                    results.insert(&case.name, elements).is_none(),
                    "two cases are called {}",
                    case.name
                );
            }
        }
        if let Some(folder) = std::env::var_os("KILN_RECORD_ORACLE") {
            std::fs::write(
                std::path::Path::new(&folder)
                    .join(self.name)
                    .with_extension("txt"),
                record,
            )?;
        }
        self.check(Checks::All, |case, ours| {
            case.difference(&ours, &results[&case.name])
        })
    }
}
