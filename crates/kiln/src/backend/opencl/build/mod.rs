//! Builds for OpenCL, whose driver is its compiler.

mod describe;
mod params;
mod program;

use kiln_source::includes::{self, Tree};
use kiln_source::render::Copies;
use kiln_source::{Text, declarations, macros};

use super::Context;
use crate::backend::compile::Loaded;
use crate::cache::Key;
use crate::cache::wire::Wire;
use crate::error::bail;
use crate::format::signature::Type;
use crate::format::{
    Binary, BuildOptions, BuildReport, CompilerOptions, Contents, Diagnostic, Format, Severity,
    Unit, Variable, invalid_input, log,
};
use crate::vocabulary::{Handle, ModuleHandle};
use crate::{Backend, DeviceInfo, Error, Result};
use program::{ClProgram, Outcome};

const ARGUMENT_INFO: &str = "-cl-kernel-arg-info";

/// PoCL compiles every kernel when it is asked for a binary, at about 0.3 s each. Past this many,
/// the source is kept instead, which PoCL's own cache then builds quickly.
const POCL_KERNELS_WORTH_A_BINARY: usize = 2;

/// Builds for one open device.
pub(crate) struct Builder<'a> {
    device: &'a DeviceInfo,
    context: &'a Context,
}

/// A program that is built, and what the driver answered about it.
type Built<'a> = (ClProgram<'a>, BuildReport);

impl<'a> Builder<'a> {
    pub fn new(device: &'a DeviceInfo, context: &'a Context) -> Self {
        Self { device, context }
    }

    pub fn build(&self, units: &[&Unit], options: &BuildOptions) -> Result<Loaded> {
        self.context.poison.check()?;
        let (mut binary, built) = self.produce(units, options, false)?;
        let (program, answers) = match built {
            Some(built) => built,
            None => match self.load(&binary) {
                // A driver can change, and refuse its old binaries, under the same version.
                Err(error) if binary.was_cached() && !error.is_fatal() => {
                    return self.build(units, &options.clone().cache(None));
                }
                loaded => loaded?,
            },
        };
        if !binary.0.is_described {
            let mut contents = (*binary.0).clone();
            describe::from_binary(&mut contents, &program)?;
            add_variables(&mut contents, &program);
            binary = contents.into();
        }
        let report = BuildReport {
            opencl: answers.opencl,
            ..binary.0.report()
        };
        Ok(Loaded {
            handle: Handle::new(program.into_raw()),
            waits_first: false,
            checks: None,
            variables: binary.0.shared_state(),
            keep: Box::new(()),
            binary,
            report,
        })
    }

    pub fn compile(&self, units: &[&Unit], options: &BuildOptions) -> Result<Binary> {
        self.context.poison.check()?;
        Ok(self.produce(units, options, true)?.0)
    }

    pub fn image_of(&self, program: ModuleHandle) -> Result<Vec<u8>> {
        self.context.poison.check()?;
        // SAFETY: a module's program is live and built.
        unsafe { program::image(self.context, program.get()) }
    }

    fn identity(&self) -> String {
        let info = self.device;
        format!("{} ({} {})", info.name, info.platform, info.driver_version)
    }

    fn produce(
        &self,
        units: &[&Unit],
        options: &BuildOptions,
        is_kept: bool,
    ) -> Result<(Binary, Option<Built<'a>>)> {
        if let [Unit::Built(binaries)] = units {
            return Ok((
                self.choose(binaries)?.warning_of_unused(&options.compiler),
                None,
            ));
        }
        let compiler = options.compiler.for_backend(Backend::OpenCl)?;
        let text = |unit: &&Unit| match unit {
            Unit::Text(text) => text
                .check()
                .map_err(invalid_input)
                .map(|()| compiler.with_pre_includes(text)),
            Unit::Built(_) => bail!(
                Unsupported,
                "OpenCL units are linked from source, and {} is compiled",
                unit.name()
            ),
        };
        let texts: Vec<_> = units.iter().map(text).collect::<Result<_>>()?;
        let key = Key::new("opencl").with(&(self.identity(), &self.device.extensions));
        let key = texts
            .iter()
            .fold(key, |key, text| compiler.key(key, text))
            .finish();
        let cache = options.chosen_cache();
        if let Some(contents) = cache
            .as_ref()
            .and_then(|cache| Contents::fetch(cache, &key))
        {
            return Ok((contents.into(), None));
        }

        let (mut contents, built) = match self.compile_texts(&texts, &compiler, true) {
            Err(error) if error.to_string().contains(describe::EMPTY_LIST_BUG) => {
                self.compile_texts(&texts, &compiler, false)?
            }
            Err(error) if may_refuse_line_info(&compiler, &error) => {
                self.compile_without_line_info(&texts, &compiler)?
            }
            compiled => compiled?,
        };
        let is_slow = self.device.platform.contains("Portable Computing Language")
            && contents.kernels.len() > POCL_KERNELS_WORTH_A_BINARY;
        if (is_kept || cache.is_some()) && !is_slow {
            // SAFETY: the program is live and built.
            let image = unsafe { program::image(self.context, built.0.handle) };
            if let Some(image) = image.ok().filter(|image| !image.is_empty()) {
                (contents.format, contents.image) = (Format::OpenCl, image);
            }
        }
        cache.iter().for_each(|cache| contents.store(cache, &key));
        Ok((contents.into(), Some(built)))
    }

    fn choose<'b>(&self, binaries: &'b [Binary]) -> Result<&'b Binary> {
        let identity = self.identity();
        let fits = |binary: &&Binary| binary.0.device.as_ref().is_none_or(|own| *own == identity);
        let Some(binary) = binaries.iter().find(fits) else {
            let held = Vec::from_iter(binaries.iter().filter_map(|binary| binary.0.device.clone()))
                .join(", ");
            bail!(
                Unsupported,
                "{} was compiled for {held}, not {identity}; build it again here",
                binaries[0].name()
            );
        };
        Ok(binary)
    }

    fn load(&self, binary: &Binary) -> Result<Built<'a>> {
        let Contents {
            name, image, flags, ..
        } = &*binary.0;
        let flags = if binary.0.is_described {
            flags
        } else {
            ARGUMENT_INFO
        };
        let outcome = match binary.format() {
            Format::OpenClSource => match Vec::decode(image) {
                Some(units) => ClProgram::from_units(self.context, &units, flags),
                None => bail!(InvalidInput, "{name} is damaged; build it again"),
            },
            Format::SpirV if !ClProgram::languages(self.context).contains("SPIR-V") => {
                bail!(
                    Unsupported,
                    "{} does not take SPIR-V, which {name} is; give it OpenCL C",
                    self.device
                )
            }
            // SAFETY: the arm above saw that the device takes it.
            Format::SpirV => unsafe { ClProgram::from_spirv(self.context, image) }
                .and_then(|program| program.build(flags)),
            // SAFETY: it passed a checksum, or the user vouched for it.
            _ => unsafe { ClProgram::from_binary(self.context, image) }
                .and_then(|program| program.build(flags)),
        };
        let what_failed = format!("{name} did not load");
        finish(
            outcome.map_err(|error| error.context(&what_failed))?,
            &what_failed,
        )
    }

    /// The driver's flags, and warnings for options that it has none for.
    fn flags(
        &self,
        options: &CompilerOptions,
        trees: &[Tree],
        with_info: bool,
    ) -> (String, Vec<Diagnostic>) {
        let is_nvidia = self
            .device
            .extensions
            .iter()
            .any(|name| name == "cl_nv_compiler_options");
        let lines = if is_nvidia { "-nv-line-info" } else { "-g" };
        let switches = [
            (with_info, ARGUMENT_INFO),
            (options.fast_math, "-cl-fast-relaxed-math"),
            (options.debug, "-cl-opt-disable"),
            (options.debug || options.line_info, lines),
        ];
        let mut flags: Vec<_> = switches
            .iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, flag)| (*flag).to_owned())
            .collect();
        let has_standard = options.flags().any(|flag| flag.starts_with("-cl-std"));
        flags.extend(
            options
                .standards
                .iter()
                .filter(|_| !has_standard)
                .map(|standard| format!("-cl-std={standard}")),
        );
        let mut warnings = Vec::new();
        match options.max_registers {
            Some(count) if is_nvidia => flags.push(format!("-cl-nv-maxrregcount={count}")),
            Some(_) => warnings.push(Diagnostic::new(
                Severity::Warning,
                format!(
                    "{} cannot cap registers, so the cap has no effect",
                    self.device
                ),
            )),
            None => {}
        }
        // What kiln cannot follow, such as `__has_include(MACRO)`, the driver must look for itself.
        if trees.iter().any(|tree| tree.lookups.is_incomplete) {
            let folders = options
                .include_dirs
                .iter()
                .map(|folder| format!("-I{}", includes::absolute(folder).display()));
            flags.extend(folders.filter(|flag| !flag.contains(' ')));
        }
        // kiln drops warnings itself. It needs them to learn which headers macros name, and NVIDIA's
        // compiler, once given `-w`, stays silent for the rest of the process.
        flags.extend(
            options
                .flags()
                .filter(|flag| *flag != "-w")
                .map(str::to_owned),
        );
        (flags.join(" "), warnings)
    }

    fn compile_without_line_info(
        &self,
        texts: &[Text],
        options: &CompilerOptions,
    ) -> Result<(Contents, Built<'a>)> {
        let mut plain = CompilerOptions {
            debug: false,
            line_info: false,
            ..options.clone()
        };
        let unoptimised = (Backend::OpenCl, "-cl-opt-disable".to_owned());
        plain.flags.extend(options.debug.then_some(unoptimised));
        let (mut contents, built) = self.compile_texts(texts, &plain, true)?;
        let message = format!(
            "{} refuses `-g`, so the code has no source lines",
            self.device
        );
        let warning = Diagnostic::new(Severity::Warning, message);
        contents.diagnostics.push(warning);
        Ok((contents, built))
    }

    fn compile_texts(
        &self,
        texts: &[Text],
        options: &CompilerOptions,
        with_info: bool,
    ) -> Result<(Contents, Built<'a>)> {
        let name = Vec::from_iter(texts.iter().map(|text| &*text.name)).join(" + ");
        let mut trees: Vec<_> = texts
            .iter()
            .map(|text| Tree::read(text, &options.include_dirs, &|_| false))
            .collect();
        let (flags, diagnostics) = self.flags(options, &trees, with_info);
        let defines = options.define_lines();
        let mut report = BuildReport {
            diagnostics,
            ..BuildReport::default()
        };
        let (mut units, mut programs, mut declared) = (Vec::new(), Vec::new(), Vec::new());
        for tree in &mut trees {
            let ((unit, mut outcome), mut diagnostics) = log::settle(tree, |tree| {
                let unit = render(tree, &defines);
                let mut outcome =
                    ClProgram::compile(self.context, &unit, &flags, texts.len() == 1)?;
                let diagnostics = std::mem::take(&mut outcome.report.diagnostics);
                Ok(((unit, outcome), diagnostics))
            })?;
            log::attach_source(&mut diagnostics, tree);
            diagnostics
                .retain(|found| found.is_error() || !options.flags().any(|flag| flag == "-w"));
            // Intel's compiler adds notes on its optimisations to every build. They stay in the log.
            diagnostics.retain(|found| {
                found.severity != Severity::Note || found.file.as_deref() != Some("<unknown>")
            });
            outcome.report.diagnostics = diagnostics;
            report.append(outcome.report);
            let program;
            (program, report) = finish(
                Outcome { report, ..outcome },
                &format!("{} did not compile", tree.files[0].text.name),
            )?;
            declared.push(match texts.len() > 1 || !with_info {
                true => {
                    declarations::scan(&macros::expand(tree, &defines), &["kernel", "__kernel"])
                }
                false => Default::default(),
            });
            units.push(unit);
            programs.push(program);
        }
        let (program, report) = if programs.len() == 1 {
            (programs.remove(0), report)
        } else {
            let linked = ClProgram::link(self.context, &programs, &flags);
            report.append(linked.report);
            finish(
                Outcome { report, ..linked },
                &format!("{name} did not link"),
            )?
        };

        let mut contents = Contents {
            name,
            format: Format::OpenClSource,
            image: units.encode(),
            device: Some(self.identity()),
            flags: flags.clone(),
            diagnostics: report.diagnostics.clone(),
            log: report.log.clone(),
            ..Contents::default()
        };
        trees
            .into_iter()
            .for_each(|tree| contents.dependencies.add_lookups(&tree.lookups));
        // These flags make the driver read files that kiln does not see.
        if options
            .flags()
            .any(|flag| flag.starts_with("-i") || flag.starts_with('@'))
        {
            contents.dependencies.mark_incomplete();
        }
        let sources = describe::Sources {
            context: self.context,
            units,
            declared,
            flags,
        };
        sources.describe(&mut contents, &program)?;
        add_variables(&mut contents, &program);
        Ok((contents, (program, report)))
    }
}

/// Vendors' caches know a program by its text, or by its tokens, and not by its headers. A
/// declaration that holds a hash of everything makes each of them miss when anything differs.
fn render(tree: &Tree, defines: &str) -> Copies {
    let mut unit = tree.render(defines);
    let hash = blake3::hash(&unit.encode()).to_hex();
    unit.main
        .insert_str(0, &format!("typedef int __kiln_{};\n", &hash[..32]));
    unit
}

/// `-g` is not an option of OpenCL 1.2. rusticl fails on it, with an error that names no line.
fn may_refuse_line_info(options: &CompilerOptions, error: &Error) -> bool {
    (options.debug || options.line_info)
        && error.kind() == crate::ErrorKind::Build
        && error.diagnostics().iter().all(|found| found.line.is_none())
}

fn finish<'a>(outcome: Outcome<'a>, what_failed: &str) -> Result<Built<'a>> {
    let explain = |cause: Error, report: BuildReport| match cause.call() {
        Some(call) if !cause.is_fatal() => report
            .into_error(what_failed, &cause)
            .in_call(call, cause.code()),
        _ => cause,
    };
    match outcome.program {
        Ok(program) => Ok((program, outcome.report)),
        Err(cause) => Err(explain(cause, outcome.report)),
    }
}

/// Variables at program scope came with OpenCL C 2.0. Drivers tell their size, and not their names.
fn add_variables(contents: &mut Contents, program: &ClProgram) {
    let is_old = !contents.flags.contains("-cl-std=") || contents.flags.contains("-cl-std=CL1");
    if (contents.device.is_none() || !is_old) && program.may_have_variables() {
        let (name, symbol) = (String::new(), String::new());
        contents.variables.push(Variable {
            name,
            symbol,
            element: Type::Unknown,
            is_mutable: true,
        });
    }
}
