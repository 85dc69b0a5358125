//! Compiles one unit of CUDA C++, and learns its kernels' types in the same call of NVRTC.
//!
//! The source is scanned for kernels first, and a probe (see [`cxx`]) is added for each. The scan is a
//! guess. If it names something that is not there, the compile is repeated without probes. If the PTX
//! turns out to have kernels that it missed, a second compile probes those.

use std::collections::{BTreeMap, HashSet};

use kiln_source::Text;
use kiln_source::declarations::Declarations;
use kiln_source::includes::{self, Tree};
use kiln_source::render::{self, Copies};

use super::attempts::Attempt;
use super::nvrtc::{Compiled, Nvrtc};
use super::toolkit::Toolkit;
use super::{cxx, probes, standard};
use crate::Result;
use crate::cache::{Cache, Key};
use crate::error::bail;
use crate::format::{
    Arch, BuildReport, CompilerOptions, Contents, Diagnostic, Format, Severity, log, names,
};

/// The file that NVRTC names for errors in name expressions.
pub(super) const NAME_EXPRESSIONS: &str = "__nv_name_map";

pub(super) fn unit(
    text: &Text,
    arch: Arch,
    toolkit: &'static Toolkit,
    options: &CompilerOptions,
    cache: Option<&Cache>,
) -> Result<Contents> {
    let text = options.with_pre_includes(text);
    let key = toolkit
        .key(Key::new("nvrtc"), &text.content)
        .with(&arch)
        .with_bytes(cxx::PROBE.as_bytes());
    let key = standard::FINGERPRINT
        .iter()
        .fold(key, |key, text| key.with_bytes(text.as_bytes()));
    let key = options.key(key, &text).finish();
    if let Some(contents) = cache.and_then(|cache| Contents::fetch(cache, &key)) {
        return Ok(contents);
    }
    let nvrtc = Nvrtc::load(&toolkit.library)?;
    let known = known_arch(&nvrtc, arch, toolkit)?;
    let is_as_keyed = nvrtc.api.path() == toolkit.library;
    let mut contents = Compilation {
        nvrtc,
        toolkit,
        options,
        arch: known,
    }
    .run(&text)?;
    if known.number != arch.number {
        let message = format!("this NVRTC does not know {arch}, so it made PTX for {known}");
        contents
            .diagnostics
            .push(Diagnostic::new(Severity::Warning, message));
    }
    if let Some(cache) = cache.filter(|_| is_as_keyed) {
        contents.store(cache, &key);
    }
    Ok(contents)
}

fn known_arch(nvrtc: &Nvrtc, arch: Arch, toolkit: &Toolkit) -> Result<Arch> {
    let known = nvrtc.archs()?;
    match known.iter().rfind(|&&number| number <= arch.number) {
        Some(&number) if number == arch.number => Ok(arch),
        Some(&number) => Ok(Arch {
            number,
            suffix: None,
            is_ptx: true,
        }),
        None => {
            let ((major, minor), oldest) = (nvrtc.version, known.first().unwrap_or(&0));
            bail!(
                Unsupported,
                "NVRTC {major}.{minor} compiles for sm_{oldest} and newer, not {arch}; an older one is needed: {}",
                toolkit.target.advice(kiln_sys::toolkit::NVRTC_WHEEL)
            )
        }
    }
}

pub(super) struct Compilation<'a> {
    nvrtc: Nvrtc,
    pub toolkit: &'static Toolkit,
    pub options: &'a CompilerOptions,
    arch: Arch,
}

/// All that NVRTC is given.
#[derive(PartialEq)]
pub(super) struct Request {
    copies: Copies,
    flags: Vec<String>,
    /// The addresses of the template instances to compile.
    instances: Vec<String>,
    /// Those, and the name expressions that tell symbols and types.
    expressions: Vec<String>,
}

pub(super) struct Answer {
    pub compiled: Compiled,
    /// Without those about kiln's own additions to the source.
    pub diagnostics: Vec<Diagnostic>,
}

impl Request {
    pub fn new(
        copies: Copies,
        flags: Vec<String>,
        declarations: &Declarations,
        instances: &[String],
    ) -> Self {
        Self {
            copies,
            flags,
            instances: instances
                .iter()
                .map(|name| probes::address_of(name))
                .collect(),
            expressions: probes::questions(declarations, instances),
        }
    }

    /// The copies, with text of kiln's own after the source.
    fn ending_with(&self, text: &str) -> Copies {
        let mut copies = self.copies.clone();
        copies.main += &(render::line_marker(1, render::PROBE) + text);
        copies
    }
}

impl Compilation<'_> {
    fn run(self, text: &Text) -> Result<Contents> {
        let (mut attempt, dependencies) = self.best_attempt(text)?;
        let diagnostics = std::mem::take(&mut attempt.diagnostics);
        let compiled = &attempt.answer.compiled;
        if let Some(failure) = &compiled.failure {
            return Err(self.explain_failure(&attempt, diagnostics, &text.name, failure));
        }

        let format = match self.arch.is_ptx {
            _ if self.options.lto => Format::LtoIr,
            true => Format::Ptx,
            false => Format::Cubin,
        };
        let contents = Contents {
            name: text.name.clone(),
            format,
            image: compiled.image(format)?,
            arch: Some(self.arch),
            is_relocatable: self.options.relocatable || self.options.lto,
            diagnostics,
            log: compiled.log.clone(),
            dependencies,
            ..Contents::default()
        };
        if contents.image.is_empty() {
            bail!(
                Build,
                "NVRTC made no {format} of {}; a raw flag changed its output",
                text.name
            );
        }
        self.describe(contents, &attempt)
    }

    /// With `takes_unmarked`, functions without `__device__` count as the device's.
    pub fn flags(&self, tree: &Tree, takes_unmarked: bool, has_int128: bool) -> Vec<String> {
        let options = self.options;
        let mut flags = vec![format!("--gpu-architecture={}", self.arch)];
        let switches = [
            (options.fast_math, "--use_fast_math"),
            (options.debug, "--device-debug"),
            (options.line_info && !options.debug, "--generate-line-info"),
            (
                options.relocatable && !options.lto,
                "--relocatable-device-code=true",
            ),
            (options.lto, "--dlink-time-opt"),
            (takes_unmarked, "--device-as-default-execution-space"),
            (has_int128, "--device-int128"),
            // Before CUDA 12 the default is C++03.
            (
                self.nvrtc.version.0 < 12 && options.standards.is_empty(),
                "--std=c++17",
            ),
            // NVRTC's own cache would start the driver, and loses the figures that ptxas logs.
            (self.nvrtc.version >= (12, 9), "--no-cache"),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(is_on, _)| *is_on)
                .map(|(_, flag)| (*flag).to_owned()),
        );
        flags.extend(
            options
                .standards
                .iter()
                .map(|standard| format!("--std={standard}")),
        );
        flags.extend(
            options
                .max_registers
                .map(|count| format!("--maxrregcount={count}")),
        );
        let name = |flag: &str| {
            flag.trim_start_matches('-')
                .split(['=', ' '])
                .next()
                .map(str::to_owned)
        };
        let raw: Vec<_> = options.flags().filter_map(name).collect();
        flags.retain(|flag| !name(flag).is_some_and(|name| raw.contains(&name)));

        flags.extend((!self.arch.is_ptx).then(|| "--ptxas-options=-v".to_owned()));
        flags.extend(
            options
                .defines
                .iter()
                .map(|(name, value)| format!("-D{name}={value}")),
        );
        // What kiln cannot follow, such as `__has_include(MACRO)`, NVRTC must look for itself.
        let unfollowed = options
            .include_dirs
            .iter()
            .filter(|_| tree.lookups.is_incomplete);
        let folders = unfollowed.chain(self.toolkit.include_dirs());
        flags.extend(folders.map(|folder| format!("-I{}", includes::absolute(folder).display())));
        flags.extend(options.flags().map(|flag| match flag.split_once(' ') {
            Some((name, value)) if !name.contains('=') => format!("{name}={}", value.trim()),
            _ => flag.to_owned(),
        }));
        flags
    }

    /// Whether a raw flag makes NVRTC read files that kiln does not see.
    pub fn reads_unseen_files(&self) -> bool {
        let mut flags = self.options.flags();
        flags.any(|flag| flag.contains("pch") || flag.contains("bundled-headers"))
    }

    /// A first guess at the compiler's macros that decide which kernels a source has.
    pub fn predefined(&self) -> BTreeMap<String, Option<String>> {
        let common = probes::predefined(
            self.nvrtc.version,
            self.arch,
            &CompilerOptions {
                standards: self.options.standards.clone(),
                ..CompilerOptions::default()
            },
        );
        let own = format!(
            "__CUDACC_RTC__ 1\n__CUDA_ARCH_LIST__ {}0\n__DRIVER_TYPES_H__ \n__CUDA_RUNTIME_H__ ",
            self.arch.number
        );
        let lines = common.lines().chain(own.lines());
        let macros = lines.filter_map(|line| line.trim_start_matches("#define ").split_once(' '));
        let macros = macros.filter(|(name, _)| *name != "__NVCC__");
        macros
            .map(|(name, value)| (name.to_owned(), Some(value.to_owned())))
            .collect()
    }

    /// Compiles the request, with `questions` for the preprocessor before and after the source.
    pub fn ask(&self, name: &str, request: &Request, questions: &str) -> Result<Answer> {
        let compile = |ending: &str, expressions: &[String]| {
            let mut copies = request.ending_with(&format!("{questions}{ending}"));
            copies
                .main
                .insert_str(0, &(render::line_marker(1, render::PROBE) + questions));
            self.nvrtc
                .compile(name, &copies, &request.flags, expressions)
        };
        let mut compiled = compile(cxx::PROBE, &request.expressions)?;

        let is_ours = |diagnostic: &Diagnostic| {
            matches!(
                diagnostic.file.as_deref(),
                Some(render::PROBE | NAME_EXPRESSIONS)
            )
        };
        let mut diagnostics = log::parse(&compiled.log);
        let mut errors = diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
            .peekable();
        if errors.peek().is_some() && errors.all(is_ours) {
            compiled = compile("", &request.instances)?;
            diagnostics = log::parse(&compiled.log);
            drop_with_notes(&mut diagnostics, |found| {
                is_ours(found) && !found.is_error()
            });
        } else {
            drop_with_notes(&mut diagnostics, is_ours);
        }
        // Warnings inside the toolkit's headers are dropped: CUB 2.8 warns of its own deprecations.
        drop_with_notes(&mut diagnostics, |diagnostic| {
            let is_toolkits = |file: &str| self.toolkit.holds(file.as_ref());
            diagnostic.severity == Severity::Warning
                && diagnostic.file.as_deref().is_some_and(is_toolkits)
        });
        diagnostics.retain(|diagnostic| {
            diagnostic.is_error() || !standard::is_redefinition(&diagnostic.message)
        });
        Ok(Answer {
            compiled,
            diagnostics,
        })
    }

    fn explain_failure(
        &self,
        attempt: &Attempt,
        mut diagnostics: Vec<Diagnostic>,
        name: &str,
        failure: &crate::Error,
    ) -> crate::Error {
        let kernels = || {
            attempt
                .declarations
                .kernels
                .iter()
                .map(|kernel| &*kernel.name)
        };
        for diagnostic in &mut diagnostics {
            if diagnostic.file.as_deref() == Some(NAME_EXPRESSIONS) {
                let is_unknown =
                    |instance: &&String| !kernels().any(|name| name == names::stem(instance));
                if let Some(instance) = self.options.instances.iter().find(is_unknown) {
                    return names::not_found("kernel", instance, name, kernels().collect());
                }
                let message = format!(
                    "in `{}`: {}",
                    self.options.instances.join("`, `"),
                    diagnostic.message
                );
                *diagnostic = Diagnostic::new(diagnostic.severity, message);
            }
            if diagnostic.message.contains("`cuda_") && self.toolkit.include_dirs().is_empty() {
                let advice = self.toolkit.target.advice(kiln_sys::toolkit::HEADER_WHEELS);
                diagnostic.message += &format!("; it is one of CUDA's own: {advice}");
            }
        }
        diagnostics.retain(|diagnostic| {
            !diagnostic
                .message
                .contains("Error in parsing name expression")
        });
        let report = BuildReport {
            diagnostics,
            log: attempt.answer.compiled.log.clone(),
            ..BuildReport::default()
        };
        report
            .into_error(&format!("{name} did not compile"), failure)
            .in_call("nvrtcCompileProgram", failure.code())
    }

    /// Compiles the same text to PTX, for answers that the first compile did not give.
    fn again(&self, name: &str, attempt: &Attempt, expressions: &[String]) -> Result<Compiled> {
        let mut flags = attempt.request.flags.clone();
        flags
            .retain(|flag| !flag.starts_with("--ptxas-options") && !flag.starts_with("--gpu-arch"));
        flags.push(format!("--gpu-architecture={}", self.arch.ptx()));
        if let Some(lto) = flags.iter_mut().find(|flag| *flag == "--dlink-time-opt") {
            "--relocatable-device-code=true".clone_into(lto);
        }
        self.nvrtc.compile(
            name,
            &attempt.request.ending_with(cxx::PROBE),
            &flags,
            expressions,
        )
    }

    fn describe(&self, contents: Contents, attempt: &Attempt) -> Result<Contents> {
        let (name, compiled) = (contents.name.clone(), &attempt.answer.compiled);
        let answers = compiled.answers(&attempt.request.expressions);
        let ptx = match contents.format {
            Format::LtoIr => self
                .again(&name, attempt, &Vec::from_iter(answers.keys().cloned()))?
                .image(Format::Ptx)?,
            _ => compiled.image(Format::Ptx)?,
        };
        // Host code may spell one instance in several ways.
        let (mut launched, mut symbols) = (attempt.launched.clone(), HashSet::new());
        launched.retain(|name| {
            answers
                .get(&probes::address_of(name))
                .is_some_and(|symbol| symbols.insert(symbol))
        });
        let instances = [&self.options.instances[..], &launched].concat();
        let mut contents = probes::describe(
            contents,
            &String::from_utf8_lossy(&ptx),
            (&attempt.declarations, &instances),
            &answers,
            |more| Ok(self.again(&name, attempt, more)?.answers(more)),
        )?;
        contents.templates.extend(launched);
        Ok(contents)
    }
}

/// Removes the unwanted diagnostics, and the notes that follow each.
pub(super) fn drop_with_notes(
    diagnostics: &mut Vec<Diagnostic>,
    unwanted: impl Fn(&Diagnostic) -> bool,
) {
    let mut dropping = false;
    diagnostics.retain(|diagnostic| {
        dropping = unwanted(diagnostic) || (dropping && diagnostic.severity == Severity::Note);
        !dropping
    });
}
