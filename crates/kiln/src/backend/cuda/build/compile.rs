//! Compiles one unit of CUDA C++, and learns its kernels' types in the same call of NVRTC.
//!
//! The source is scanned for kernels first, and a probe (see [`cxx`]) is added for each. The scan is a
//! guess. If it names something that is not there, the compile is repeated without probes. If the PTX
//! turns out to have kernels that it missed, a second compile probes those.

use std::cell::RefCell;
use std::collections::HashMap;

use kiln_source::declarations::{self, Declarations};
use kiln_source::includes::{self, Tree};
use kiln_source::render::{self, Copies};
use kiln_source::{Text, lex, macros};

use super::describe::{self, Learnt};
use super::nvrtc::{Compiled, Nvrtc};
use super::toolkit::Toolkit;
use super::{cxx, standard, writes};
use crate::Result;
use crate::cache::{Cache, Dependencies, Key};
use crate::error::bail;
use crate::format::symbols::KernelSymbol;
use crate::format::{
    Arch, BuildReport, CompilerOptions, Contents, Diagnostic, Format, Severity, invalid_input, log,
    names, ptx,
};

/// The file that NVRTC names for errors in name expressions.
const NAME_EXPRESSIONS: &str = "__nv_name_map";

pub(super) fn unit(
    text: &Text,
    arch: Arch,
    options: &CompilerOptions,
    cache: Option<&Cache>,
) -> Result<Contents> {
    text.check().map_err(invalid_input)?;
    let arch = options
        .raw_arch
        .map_or(arch, |raw| if arch.is_ptx { raw.ptx() } else { raw });
    let (toolkit, text) = (Toolkit::get()?, options.with_pre_includes(text));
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
    let nvrtc = Nvrtc::load()?;
    let known = known_arch(&nvrtc, arch)?;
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

fn known_arch(nvrtc: &Nvrtc, arch: Arch) -> Result<Arch> {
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
                "NVRTC {major}.{minor} compiles for sm_{oldest} and newer, not {arch}; install an older \
                 one, as with `pip install nvidia-cuda-nvrtc-cu12`, and name it in KILN_CUDA_PATH"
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
        let ((major, minor), arch) = (self.nvrtc.version, self.arch.number * 10);
        let version = major * 1000 + minor * 10;
        let standard = self
            .options
            .standards
            .first()
            .map_or("c++17".to_owned(), ToString::to_string);
        let year = &standard[3..];
        let specific = match self.arch.suffix {
            Some('a') => format!("#define __CUDA_ARCH_FEAT_SM{}_ALL 1\n", self.arch.number),
            _ => String::new(),
        };
        format!(
            "#define __CUDACC__ 1\n#define __CUDACC_RTC__ 1\n#define __NVCC__ 1\n\
             #define __cplusplus 20{year}03L\n#define __CUDA_ARCH__ {arch}\n{specific}\
             #define __CUDACC_VER_MAJOR__ {major}\n#define __CUDACC_VER_MINOR__ {minor}\n\
             #define CUDART_VERSION {version}\n#define CUDA_VERSION {version}\n{}",
            self.options.define_lines()
        )
    }

    fn attempt(&self, tree: &Tree) -> Result<(Attempt, Vec<Diagnostic>)> {
        let declarations =
            declarations::scan(&macros::expand(tree, &self.predefined()), &["__global__"]);
        let mut copies = tree.render(&standard::prelude(tree, &self.options.define_lines()));
        let bare_length = copies.main.len();
        copies.main += &(render::line_marker(1, render::PROBE) + cxx::PROBE);

        let (name, flags) = (&tree.files[0].text.name, self.flags(tree));
        let instances = || self.options.instances.iter().map(String::as_str);
        let kernels = describe::unique_kernels(&declarations).chain(instances());
        let kernels = kernels.flat_map(|name| [address_of(name), cxx::probe_kernel(&global(name))]);
        let variables = declarations.variables.iter().map(|variable| &variable.name);
        let variables = variables.flat_map(|name| [address_of(name), probe_variable(name)]);
        let expressions: Vec<_> = kernels.chain(variables).collect();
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
                &Vec::from_iter(instances().map(address_of)),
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
                diagnostic.message += "; CUDA's own headers come with `pip install nvidia-cuda-runtime \
                                       nvidia-cuda-crt nvidia-cuda-cccl`";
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
        let Attempt {
            compiled,
            declarations,
            ..
        } = attempt;
        let probed = |compiled: &Compiled, probe: &str| cxx::read_probe(&compiled.lowered(probe)?);
        let mut learnt = Learnt {
            usage: log::usage(&compiled.log),
            ..Learnt::default()
        };
        let instances = self.options.instances.iter().map(String::as_str);
        let mut addresses = Vec::new();
        for name in describe::unique_kernels(declarations).chain(instances) {
            if let Some(symbol) = compiled.lowered(&address_of(name)) {
                addresses.push(address_of(name));
                learnt.params.extend(
                    probed(compiled, &cxx::probe_kernel(&global(name)))
                        .map(|p| (symbol.clone(), p)),
                );
                learnt.names.entry(symbol).or_default().push(name);
            }
        }
        for variable in &declarations.variables {
            let symbol = compiled.lowered(&address_of(&variable.name));
            addresses.extend(symbol.is_some().then(|| address_of(&variable.name)));
            let pointer = probed(compiled, &probe_variable(&variable.name))
                .and_then(|mut params| params.pop());
            learnt.variables.extend(
                symbol
                    .zip(pointer)
                    .map(|(symbol, pointer)| (symbol, (variable, pointer))),
            );
        }

        let ptx = match contents.format {
            Format::LtoIr => self
                .again(&contents.name, attempt, &addresses)?
                .image(Format::Ptx)?,
            _ => compiled.image(Format::Ptx)?,
        };
        let ptx = String::from_utf8_lossy(&ptx);
        let symbols = ptx::read(&ptx);
        let variables = symbols.variables.iter().map(|variable| &*variable.symbol);
        learnt.read_only = writes::read_only(&ptx, variables.collect());
        let missed = symbols
            .kernels
            .iter()
            .filter(|entry| !learnt.params.contains_key(&entry.symbol));
        let probes: HashMap<_, _> = missed
            .filter_map(|entry| Some((late_probe(entry)?, &entry.symbol)))
            .collect();
        if !probes.is_empty() {
            let second = self.again(
                &contents.name,
                attempt,
                &Vec::from_iter(probes.keys().cloned()),
            )?;
            let answers = probes
                .iter()
                .filter_map(|(probe, &symbol)| Some((symbol.clone(), probed(&second, probe)?)));
            learnt.params.extend(answers);
        }
        Ok(describe::with(contents, &symbols, declarations, &learnt))
    }
}

fn global(name: &str) -> String {
    format!("::{name}")
}

fn address_of(name: &str) -> String {
    format!("&::{name}")
}

fn probe_variable(name: &str) -> String {
    cxx::probe_types(&format!("decltype(&::{name})"))
}

/// The probe for a kernel that the scan missed. There is none if its symbol gives every type.
fn late_probe(entry: &KernelSymbol) -> Option<String> {
    let Some(function) = cxx::Function::of(&entry.symbol) else {
        return lex::is_identifier(&entry.symbol)
            .then(|| cxx::probe_kernel(&global(&entry.symbol)));
    };
    let is_known = function
        .refine(&entry.params)
        .is_some_and(|params| params.iter().all(describe::is_known));
    // The comment keeps apart the probes of kernels with the same parameters.
    (!is_known).then(|| cxx::probe_types(&format!("{} /* {} */", function.params, entry.symbol)))
}

/// Removes the unwanted diagnostics, and the notes that follow each.
fn drop_with_notes(diagnostics: &mut Vec<Diagnostic>, unwanted: impl Fn(&Diagnostic) -> bool) {
    let mut dropping = false;
    diagnostics.retain(|diagnostic| {
        dropping = unwanted(diagnostic) || (dropping && diagnostic.severity == Severity::Note);
        !dropping
    });
}
