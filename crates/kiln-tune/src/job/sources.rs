//! What a job's kernel files hold: which names they mention, and whether they have changed.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use kiln::BuildOptions;

use super::Job;
use super::arg::{Arg, Form};
use crate::error::{Error, Result};
use crate::text;

const MAX_SOURCE_BYTES: u64 = 1 << 30;

pub struct Sources {
    words: HashSet<String>,
    /// Token pasting can make any name, and a computed `#include` can bring any.
    may_mention_anything: bool,
    /// Changes when any of the files does.
    pub digest: String,
}

impl Sources {
    /// Reads the kernel files, and each header that they could include under any `#if`.
    pub fn read(job: &Job) -> Result<Self> {
        let (mut words, mut may_mention_anything) = (HashSet::new(), false);
        let mut hasher = blake3::Hasher::new();
        for launch in [&job.launch].into_iter().chain(&job.reference.launch) {
            let build = &launch.build;
            let folders = build.include_dirs.iter();
            let options = folders.fold(BuildOptions::new(), BuildOptions::include_dir);
            let headers = build.source()?.headers(&options)?;
            may_mention_anything |= build
                .flags
                .iter()
                .any(|flag| flag.starts_with("-I") || flag.contains("-include"));
            for file in [&build.file]
                .into_iter()
                .chain(&build.links)
                .chain(&headers)
            {
                hasher.update(digest_file(file)?.as_bytes());
                let text = text::read(file, MAX_SOURCE_BYTES)?;
                words.extend(text::words(&text).map(String::from));
                may_mention_anything |=
                    text.contains("##") || text.lines().any(is_computed_include);
            }
        }
        let digest = short(hasher.finalize());
        Ok(Self {
            words,
            may_mention_anything,
            digest,
        })
    }

    /// Whether a macro of this name could change the code.
    pub fn mentions(&self, name: &str) -> bool {
        self.may_mention_anything || self.words.contains(name)
    }
}

fn is_computed_include(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#');
    let header = directive.and_then(|directive| directive.trim_start().strip_prefix("include"));
    header.is_some_and(|header| !header.trim_start().starts_with(['"', '<']))
}

fn digest_file(path: &Path) -> Result<blake3::Hash> {
    let digest =
        File::open(path).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
    digest.map_err(|error| Error::reading(path, error))
}

fn short(hash: blake3::Hash) -> String {
    hash.to_hex()[..32].into()
}

impl Job {
    /// Changes with all that a result depends on, apart from the sources and the device.
    /// The strategy and the budget are left out, so that a longer search builds on a shorter one.
    /// Results store it, so a new key may count only in jobs that use it.
    pub(crate) fn digest(&self) -> Result<String> {
        let describe = |arg: &Arg| match (arg.file(), &arg.form) {
            (Some(file), Form::Tensor(_, Some(name))) => {
                Ok(format!("{}:{name}", short(digest_file(file)?)))
            }
            (Some(file), _) => digest_file(file).map(short),
            (None, _) => Ok(arg.text.clone()),
        };
        let reference = &self.reference;
        let variables = self.variables.iter().map(|(_, arg)| arg);
        let expected = reference.expect.iter().map(|(_, arg, _)| arg);
        let data = self
            .args
            .iter()
            .chain(variables)
            .chain(expected)
            .map(describe);
        let limits: Vec<_> = reference
            .expect
            .iter()
            .map(|(target, _, limit)| (target, limit))
            .collect();
        let variable_names = Vec::from_iter(self.variables.iter().map(|(name, _)| name));
        let all = serde_json::json!([
            [self.launch, reference.launch],
            [self.problem, self.parameters, self.constraints],
            [
                reference.config,
                reference.outputs,
                reference.tolerance,
                limits
            ],
            data.collect::<Result<Vec<_>>>()?,
            variable_names,
        ]);
        Ok(short(blake3::hash(all.to_string().as_bytes())))
    }
}
