//! Compiles one unit of CUDA C++ with nvcc, for code that NVRTC cannot take.
//!
//! nvcc gets the source whole, and reads the real headers itself. Its first run makes PTX, with the
//! answers to kiln's [`probes`] in it. Those are cut out, and a second run assembles the rest.

mod headers;
mod messages;
mod program;
mod questions;

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use kiln_source::includes::{self, Tree};
use kiln_source::render::{self, line_marker};
use kiln_source::{Text, declarations, macros};

use super::probes::{self, Answers};
use super::{cxx, unwritable_scratch};
use crate::Result;
use crate::cache::files::Scratch;
use crate::cache::{Cache, Key};
use crate::format::{Arch, BuildReport, CompilerOptions, Contents, Diagnostic, Format, log, names};
pub(super) use messages::suggest;
use program::{Nvcc, Run};

pub(super) fn unit(
    text: &Text,
    arch: Arch,
    options: &CompilerOptions,
    cache: Option<&Cache>,
) -> Result<Contents> {
    let (nvcc, text) = (Nvcc::find()?, options.with_pre_includes(text));
    let key = nvcc.key(Key::new("nvcc")).with(&arch).with(&cxx::PROBE);
    let key = options.key(key, &text).finish();
    if let Some(contents) = cache.and_then(|cache| Contents::fetch(cache, &key)) {
        return Ok(contents);
    }
    let compilation = Compilation {
        started: SystemTime::now(),
        tree: Tree::read(&text, &options.include_dirs, &|_| true),
        scratch: Scratch::new().map_err(unwritable_scratch)?,
        nvcc,
        arch,
        options,
    };
    let contents = compilation.run()?;
    cache.iter().for_each(|cache| contents.store(cache, &key));
    Ok(contents)
}

struct Compilation<'a> {
    started: SystemTime,
    /// The source, and the user's headers as they were before nvcc ran.
    tree: Tree<'a>,
    scratch: Scratch,
    nvcc: Nvcc,
    arch: Arch,
    options: &'a CompilerOptions,
}

/// The result of compiling the source with questions.
struct Probed {
    ptx: String,
    answers: Answers,
    log: String,
}

impl Compilation<'_> {
    fn run(&self) -> Result<Contents> {
        let (options, source) = (self.options, &self.tree.files[0].text);
        let predefined = probes::predefined(self.nvcc.version()?, self.arch, options);
        let words = macros::expand(&self.tree, &predefined);
        let declarations = declarations::scan(&words, &["__global__"]);
        let kernels = || declarations.kernels.iter().map(|kernel| &*kernel.name);
        let is_unknown = |instance: &&String| !kernels().any(|name| name == names::stem(instance));

        self.write("defines.h", &options.define_lines())?;
        let probed = self.probe(probes::questions(&declarations, &options.instances));
        let probed = probed.map_err(|error| match options.instances.iter().find(is_unknown) {
            Some(instance) if error.diagnostics().iter().all(|found| found.file.is_none()) => {
                names::not_found("kernel", instance, &source.name, kernels().collect())
            }
            _ => error,
        })?;
        let dependencies = self.dependencies();
        let (format, image, assembler_log) = self.finish(&probed.ptx)?;
        let log = probed.log + &assembler_log;
        let contents = Contents {
            name: source.name.clone(),
            format,
            image,
            arch: Some(self.arch),
            is_relocatable: options.relocatable || options.lto,
            diagnostics: self.diagnostics(&log),
            log,
            dependencies,
            ..Contents::default()
        };
        let scanned = (&declarations, &*options.instances);
        probes::describe(contents, &probed.ptx, scanned, &probed.answers, |more| {
            Ok(self.probe(more.to_vec())?.answers)
        })
    }

    /// Compiles to PTX. The scan that gave the questions is a guess, so those that fail are dropped.
    fn probe(&self, mut asked: Vec<String>) -> Result<Probed> {
        let arguments = [
            "--ptx".to_owned(),
            format!("--gpu-architecture={}", self.arch.ptx()),
            "-MD".to_owned(),
            "-MF".to_owned(),
            self.argument("unit.d")?,
        ];
        loop {
            let run = self.compile(&arguments, &questions::ask(&asked))?;
            if let Some(output) = run.output {
                let (ptx, answers) =
                    questions::take_answers(&String::from_utf8_lossy(&output), &asked);
                let log = run.log;
                return Ok(Probed { ptx, answers, log });
            }
            if !questions::drop_failed(&mut asked, &log::parse(&run.log)) {
                return Err(self.failure(run.log));
            }
        }
    }

    /// The code in its final format, and the assembler's log.
    fn finish(&self, ptx: &str) -> Result<(Format, Vec<u8>, String)> {
        let (arch, options) = (self.arch, self.options);
        let (format, output) = match arch.is_ptx {
            _ if options.lto => (Format::LtoIr, &["--ltoir", "--dlink-time-opt"][..]),
            true => (Format::Ptx, &["--ptx"][..]),
            false => (Format::Cubin, &["--cubin", "--ptxas-options=-v"][..]),
        };
        let mut arguments = Vec::from_iter(output.iter().map(|&flag| flag.to_owned()));
        arguments.push(format!("--gpu-architecture={arch}"));
        // Debugging information refers to the answers, so they cannot be cut out of such PTX.
        let run = if options.lto || ptx.contains(".debug_info") {
            self.compile(&arguments, "")?
        } else if arch.is_ptx {
            return Ok((format, ptx.into(), String::new()));
        } else {
            self.write("unit.ptx", ptx)?;
            self.call(&arguments, "unit.ptx")?
        };
        match run.output {
            Some(image) => Ok((format, image, run.log)),
            None => Err(self.failure(run.log)),
        }
    }

    /// Compiles the source with the instances that were asked for, and then `ending`.
    fn compile(&self, arguments: &[String], ending: &str) -> Result<Run> {
        let source = &self.tree.files[0].text;
        let mut unit = line_marker(1, &source.name) + &headers::with_whole_paths(&self.tree);
        unit += &format!("\n\n{}", questions::instantiate(&self.options.instances));
        self.write("unit.cu", &(unit + ending))?;
        let mut arguments = arguments.to_vec();
        arguments.extend(self.preprocessor_flags()?);
        self.call(&arguments, "unit.cu")
    }

    fn preprocessor_flags(&self) -> Result<Vec<String>> {
        // nvcc would split a `-D` at commas and pass it through a shell, so the macros are in a file.
        let defines = self.argument("defines.h")?;
        let mut flags = vec![match cfg!(windows) {
            true => format!("--pre-include={defines}"),
            false => format!("--compiler-options=-imacros,\"{defines}\""),
        }];
        // A header that a macro names cannot be given its whole path beforehand.
        let has_computed = self.tree.computed.iter().any(|site| site.file == 0);
        if let Some(folder) = self.tree.files[0]
            .text
            .folder
            .as_ref()
            .filter(|_| has_computed)
        {
            flags.push(format!(
                "--compiler-options=-iquote,\"{}\"",
                program::argument(folder)?
            ));
        }
        for folder in &self.options.include_dirs {
            flags.push(format!(
                "-I{}",
                program::argument(&includes::absolute(folder))?
            ));
        }
        Ok(flags)
    }

    fn call(&self, arguments: &[String], input: &str) -> Result<Run> {
        let options = self.options;
        let standard = options.standards.first().map(ToString::to_string);
        let typed = [
            // NVRTC allows both of these unasked.
            Some("--expt-relaxed-constexpr".to_owned()),
            Some("--extended-lambda".to_owned()),
            Some(format!("--std={}", standard.as_deref().unwrap_or("c++17"))),
            options.fast_math.then(|| "--use_fast_math".to_owned()),
            options.debug.then(|| "--device-debug".to_owned()),
            (options.line_info && !options.debug).then(|| "--generate-line-info".to_owned()),
            (options.relocatable || options.lto)
                .then(|| "--relocatable-device-code=true".to_owned()),
            options
                .max_registers
                .map(|count| format!("--maxrregcount={count}")),
        ];
        let name = |flag: &str| {
            flag.trim_start_matches('-')
                .split(['=', ' '])
                .next()
                .map(str::to_owned)
        };
        let is_replaced = |flag: &String| options.flags().any(|raw| name(raw) == name(flag));
        let raw = options.flags().flat_map(|flag| match flag.split_once(' ') {
            Some((name, value)) if !name.contains('=') => vec![name, value.trim()],
            _ => vec![flag],
        });
        let all = (arguments.iter().cloned())
            .chain(
                typed
                    .into_iter()
                    .flatten()
                    .filter(|flag| !is_replaced(flag)),
            )
            .chain(raw.map(str::to_owned))
            .chain([self.argument(input)?]);
        self.nvcc.run(all, &self.scratch.0)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.0.join(name)
    }

    fn argument(&self, name: &str) -> Result<String> {
        program::argument(&self.path(name))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.path(name), text).map_err(unwritable_scratch)
    }

    fn diagnostics(&self, log: &str) -> Vec<Diagnostic> {
        let mut diagnostics = messages::parse(log, &self.tree);
        super::compile::drop_with_notes(&mut diagnostics, |found| {
            let file = found.file.as_deref().unwrap_or_default();
            let is_ours =
                [render::PROBE, questions::QUESTIONS, questions::INSTANCES].contains(&file);
            !found.is_error() && (is_ours || self.nvcc.holds(file.as_ref()))
        });
        for found in &mut diagnostics {
            if found.file.as_deref() == Some(questions::INSTANCES) {
                let instances = self.options.instances.join("`, `");
                *found = Diagnostic::new(
                    found.severity,
                    format!("in `{instances}`: {}", found.message),
                );
            }
        }
        // The questions about a faulty instance only repeat its error.
        diagnostics.retain(|found| found.file.as_deref() != Some(questions::QUESTIONS));
        log::attach_source(&mut diagnostics, &self.tree);
        diagnostics
    }

    fn failure(&self, log: String) -> crate::Error {
        let report = BuildReport {
            diagnostics: self.diagnostics(&log),
            log,
            ..BuildReport::default()
        };
        let name = &self.tree.files[0].text.name;
        report.into_error(&format!("{name} did not compile"), &"nvcc failed")
    }
}
