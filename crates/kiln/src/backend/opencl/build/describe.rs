//! The signatures of a built OpenCL program.

use std::collections::HashMap;

use kiln_source::declarations::Declarations;
use kiln_source::render::{self, Copies};

use super::ARGUMENT_INFO;
use super::params::{self, Layout, Reported};
use super::program::ClProgram;
use crate::Result;
use crate::backend::opencl::Context;
use crate::format::signature::Signature;
use crate::format::{Contents, symbols};

/// What NVIDIA's driver says when it is asked for argument info and a kernel has no parameters.
pub(super) const EMPTY_LIST_BUG: &str = "Parsing error near '}'";
const STAND_IN: &str = "__kiln_none";

/// What a program was built from.
pub(super) struct Sources<'a> {
    pub context: &'a Context,
    pub units: Vec<Copies>,
    /// For each unit. They are empty where they are not needed.
    pub declared: Vec<Declarations>,
    pub flags: String,
}

/// A kernel's name and parameters.
type Listed = (String, Vec<Option<Reported>>);
/// A type's name in one unit.
type Question = (usize, String);

pub(super) fn from_binary(contents: &mut Contents, program: &ClProgram) -> Result<()> {
    add_kernels(contents, &list(program)?, |_, _| None);
    Ok(())
}

fn list(program: &ClProgram) -> Result<Vec<Listed>> {
    let listed = |name: String| program.params(&name).map(|params| (name, params));
    program.kernel_names()?.into_iter().map(listed).collect()
}

/// PoCL's headers rename every built-in function, and with it a kernel such as `sign` or `dot`.
fn source_name<'a>(symbol: &'a str, kernels: &[Listed]) -> &'a str {
    let is_free = |name: &&str| kernels.iter().all(|(other, _)| other != name);
    symbol
        .strip_prefix("_cl_")
        .filter(is_free)
        .unwrap_or(symbol)
}

fn add_kernels(
    contents: &mut Contents,
    kernels: &[Listed],
    answer: impl Fn(&str, &Reported) -> Option<Layout>,
) {
    for (name, reported) in kernels {
        let param = |reported: &Option<Reported>| match reported {
            Some(param) => param.param(answer(name, param).as_ref()),
            None => symbols::sized_param(0, 1),
        };
        let params: Vec<_> = reported.iter().map(param).collect();
        let typed = params.iter().all(|param| param.size > 0);
        contents.add_kernel(
            name,
            Signature {
                name: source_name(name, kernels).to_owned(),
                params,
                typed,
            },
            None,
        );
    }
    contents.is_described = true;
}

impl<'a> Sources<'a> {
    pub fn describe(mut self, contents: &mut Contents, program: &ClProgram) -> Result<()> {
        let twin = if self.flags.contains(ARGUMENT_INFO) {
            None
        } else {
            self.build_twin()?
        };
        let mut kernels = list(twin.as_ref().unwrap_or(program))?;
        for (_, params) in &mut kernels {
            params.retain(|param| param.as_ref().is_none_or(|param| param.name != STAND_IN));
        }
        let question = |kernel: &str, param: &Reported| {
            let declares = |unit: &Declarations| {
                unit.kernels
                    .iter()
                    .any(|own| own.name == source_name(kernel, &kernels))
            };
            param
                .question()
                .map(|text| (self.declared.iter().position(declares).unwrap_or(0), text))
        };
        let mut questions = Vec::new();
        for (name, params) in &kernels {
            questions.extend(
                params
                    .iter()
                    .flatten()
                    .filter_map(|param| question(name, param)),
            );
        }
        questions.sort_unstable();
        questions.dedup();
        let answers = self.probe(questions)?;
        add_kernels(contents, &kernels, |name, param| {
            answers.get(&question(name, param)?).cloned()
        });
        Ok(())
    }

    /// Gets round [`EMPTY_LIST_BUG`]: the program that runs has no argument info, and this twin has,
    /// with one parameter for each kernel that had none.
    fn build_twin(&mut self) -> Result<Option<ClProgram<'a>>> {
        for (unit, declared) in self.units.iter_mut().zip(&self.declared) {
            let bare = declared
                .kernels
                .iter()
                .filter(|kernel| kernel.params.is_empty());
            let define = |name: &str| format!("#define {name}(none) {name}(int {STAND_IN})\n");
            unit.main.insert_str(
                0,
                &bare.map(|kernel| define(&kernel.name)).collect::<String>(),
            );
        }
        self.flags = format!("{ARGUMENT_INFO} {}", self.flags);
        Ok(
            ClProgram::from_units(self.context, &self.units, &self.flags)?
                .program
                .ok(),
        )
    }

    /// Builds the program again with probes. One that does not compile, as for a pointer to an
    /// incomplete struct, is left out of the next try.
    fn probe(&self, mut questions: Vec<Question>) -> Result<HashMap<Question, Layout>> {
        while !questions.is_empty() {
            let mut units = self.units.clone();
            for (home, unit) in units.iter_mut().enumerate() {
                unit.main += &params::probe_prelude();
                for (index, (_, text)) in questions
                    .iter()
                    .enumerate()
                    .filter(|(_, (own, _))| *own == home)
                {
                    unit.main += &(render::line_marker(index + 1, render::PROBE)
                        + &params::probe(index, text));
                }
            }
            let outcome =
                ClProgram::from_units(self.context, &units, &self.flags.replace("-Werror", ""))?;
            if let Ok(program) = outcome.program {
                let layout = |index| {
                    program
                        .required_block(&params::probe_name(index))
                        .map(Layout::probed)
                };
                let answer = |(index, question)| Ok((question, layout(index)?));
                return questions.into_iter().enumerate().map(answer).collect();
            }
            let mut errors = outcome.report.diagnostics;
            errors.retain(|found| found.is_error() && found.file.as_deref() == Some(render::PROBE));
            let (before, mut lines) = (questions.len(), 1..);
            questions.retain(|_| {
                let line = lines.next();
                errors.iter().all(|error| error.line != line)
            });
            if questions.len() == before {
                break;
            }
        }
        Ok(HashMap::new())
    }
}
