//! Compiles one unit of CUDA C++, and learns its kernels' types in the same call of NVRTC.
//!
//! The source is scanned for kernels first, and a probe (see [`cxx`]) is added for each. The scan is a
//! guess. If it names something that is not there, the compile is repeated without probes. If the PTX
//! turns out to have kernels that it missed, a second compile probes those.

use std::cell::RefCell;

use kiln_source::declarations::{self, Declarations};
use kiln_source::includes::{self, Tree};
use kiln_source::render::{self, Copies};
use kiln_source::{Text, macros};

use super::nvrtc::{Compiled, Nvrtc};
use super::toolkit::Toolkit;
use super::{cxx, probes, standard};
use crate::Result;
use crate::cache::{Cache, Dependencies, Key};
use crate::error::bail;
use crate::format::{
    Arch, BuildReport, CompilerOptions, Contents, Diagnostic, Format, Severity, log, names,
};

/// The file that NVRTC names for errors in name expressions.
const NAME_EXPRESSIONS: &str = "__nv_name_map";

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
        without_host_code: false,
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

struct Compilation<'a> {
    nvrtc: Nvrtc,
    toolkit: &'static Toolkit,
    options: &'a CompilerOptions,
    arch: Arch,
    without_host_code: bool,
}

struct Attempt {
    compiled: Compiled,
    declarations: Declarations,
    copies: Copies,
    flags: Vec<String>,
}

impl Compilation<'_> {
    fn run(mut self, text: &Text) -> Result<Contents> {
        let toolkit = self.toolkit;
        let mut folders = self.options.include_dirs.clone();
        folders.retain(|folder| !toolkit.owns(folder));
        let installed = RefCell::new(Dependencies::default());
        let provides = |name: &str| toolkit.provides(name, &mut installed.borrow_mut());
        let mut tree = Tree::read(text, &folders, &provides);
        if self
            .options
            .flags()
            .any(|flag| flag.contains("pch") || flag.contains("bundled-headers"))
        {
            tree.lookups.is_incomplete = true;
        }

        let (mut attempt, mut diagnostics) = log::settle(&mut tree, |tree| self.attempt(tree))?;
        if diagnostics
            .iter()
            .any(|diagnostic| diagnostic.message.contains("not allowed in JIT mode"))
        {
            self.without_host_code = true;
            tree.blank(&attempt.declarations.host_only);
            (attempt, diagnostics) = log::settle(&mut tree, |tree| self.attempt(tree))?;
            diagnostics.extend(log::unseen_in_names(&tree));
        }
        log::attach_source(&mut diagnostics, &tree);
        if let Some(failure) = &attempt.compiled.failure {
            return Err(self.explain_failure(&attempt, diagnostics, &text.name, failure));
        }

        let format = match self.arch.is_ptx {
            _ if self.options.lto => Format::LtoIr,
            true => Format::Ptx,
            false => Format::Cubin,
        };
        let mut dependencies = installed.take();
        dependencies.add_lookups(&tree.lookups);
        let contents = Contents {
            name: text.name.clone(),
            format,
            image: attempt.compiled.image(format)?,
            arch: Some(self.arch),
            is_relocatable: self.options.relocatable || self.options.lto,
            diagnostics,
            log: attempt.compiled.log.clone(),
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

    fn flags(&self, tree: &Tree) -> Vec<String> {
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
            (
                self.without_host_code,
                "--device-as-default-execution-space",
            ),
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

    /// The compiler's macros that decide which kernels a source has.
    fn predefined(&self) -> String {
        "#define __CUDACC_RTC__ 1\n".to_owned()
            + &probes::predefined(self.nvrtc.version, self.arch, self.options)
    }

    fn attempt(&self, tree: &Tree) -> Result<(Attempt, Vec<Diagnostic>)> {
        let declarations =
            declarations::scan(&macros::expand(tree, &self.predefined()), &["__global__"]);
        let mut copies = tree.render(&standard::prelude(tree, &self.options.define_lines()));
        let bare_length = copies.main.len();
        copies.main += &(render::line_marker(1, render::PROBE) + cxx::PROBE);

        let (name, flags) = (&tree.files[0].text.name, self.flags(tree));
        let instances = || self.options.instances.iter().map(String::as_str);
        let expressions = probes::questions(&declarations, &self.options.instances);
        let mut compiled = self.nvrtc.compile(name, &copies, &flags, &expressions)?;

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
            let bare = Copies {
                main: copies.main[..bare_length].to_owned(),
                ..copies.clone()
            };
            compiled = self.nvrtc.compile(
                name,
                &bare,
                &flags,
                &Vec::from_iter(instances().map(probes::address_of)),
            )?;
            diagnostics = log::parse(&compiled.log);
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
        Ok((
            Attempt {
                compiled,
                declarations,
                copies,
                flags,
            },
            diagnostics,
        ))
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
            log: attempt.compiled.log.clone(),
            ..BuildReport::default()
        };
        report
            .into_error(&format!("{name} did not compile"), failure)
            .in_call("nvrtcCompileProgram", failure.code())
    }

    /// Compiles the same text to PTX, for answers that the first compile did not give.
    fn again(&self, name: &str, attempt: &Attempt, expressions: &[String]) -> Result<Compiled> {
        let mut flags = attempt.flags.clone();
        flags
            .retain(|flag| !flag.starts_with("--ptxas-options") && !flag.starts_with("--gpu-arch"));
        flags.push(format!("--gpu-architecture={}", self.arch.ptx()));
        if let Some(lto) = flags.iter_mut().find(|flag| *flag == "--dlink-time-opt") {
            "--relocatable-device-code=true".clone_into(lto);
        }
        self.nvrtc
            .compile(name, &attempt.copies, &flags, expressions)
    }

    fn describe(&self, contents: Contents, attempt: &Attempt) -> Result<Contents> {
        let (declarations, instances) = (&attempt.declarations, &*self.options.instances);
        let questions = probes::questions(declarations, instances);
        let (name, answers) = (contents.name.clone(), attempt.compiled.answers(&questions));
        let ptx = match contents.format {
            Format::LtoIr => self
                .again(&name, attempt, &Vec::from_iter(answers.keys().cloned()))?
                .image(Format::Ptx)?,
            _ => attempt.compiled.image(Format::Ptx)?,
        };
        let ptx = String::from_utf8_lossy(&ptx);
        probes::describe(
            contents,
            &ptx,
            (declarations, instances),
            &answers,
            |more| Ok(self.again(&name, attempt, more)?.answers(more)),
        )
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
