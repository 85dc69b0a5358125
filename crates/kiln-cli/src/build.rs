//! `kiln build`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use kiln::build::{Arch, Binary, Bundle, Diagnostic, Format};
use kiln::signature::{Param, ParamKind, Signature};
use kiln::{Backend, BuildOptions, Module};
use kiln_tune::{Build, CheckedJob, DeviceSummary, Job, OutputFile};
use serde_json::{Value, json};

use crate::exit::Outcome;
use crate::flags::{BuildFlags, Global};
use crate::{diagnostics, print, say};

/// What a CUDA job is built for where there is no GPU and no `--arch`.
const ARCH_FOR_JOBS: &str = "sm_80";

#[derive(clap::Args)]
pub struct Args {
    /// CUDA C++ or OpenCL C; or PTX, a cubin, a fatbin, SPIR-V or a bundle; or a job, to check too
    file: PathBuf,
    /// Compile CUDA for this architecture, with no GPU; a bundle takes several
    #[arg(long = "arch", value_name = "sm_90", value_delimiter = ',')]
    archs: Vec<Arch>,
    /// What to write [default: by the output's extension]
    #[arg(long, requires = "output")]
    emit: Option<Emit>,
    /// Where to write it
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Make CUDA code that can be linked later
    #[arg(long)]
    relocatable: bool,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    /// CUDA's portable assembly
    Ptx,
    /// CUDA machine code
    Cubin,
    /// What the device's driver loads
    Binary,
    /// kiln's file of binaries and signatures, which runs without a compiler
    Bundle,
}

/// The results of a build. Kernels are shown from the first binary.
struct Built {
    binaries: Vec<Binary>,
    /// If it was built on a device.
    module: Option<Module>,
}

/// What a kernel takes of a device, as far as that is known.
#[derive(Default)]
struct Needs {
    registers: Option<u32>,
    spill_bytes: Option<(u32, u32)>,
    stack_bytes: Option<usize>,
    shared_bytes: Option<usize>,
    /// The best occupancy, and a block size that gives it.
    occupancy: Option<(f64, usize)>,
}

pub fn run(args: Args, global: &Global) -> Outcome {
    let mut warnings = Vec::new();
    let Err(error) = build_and_show(&args, global, &mut warnings) else {
        return Ok(ExitCode::SUCCESS);
    };
    let said = error
        .downcast_ref::<kiln::Error>()
        .map_or(&[][..], kiln::Error::diagnostics);
    let mut found = Vec::from_iter(warnings.iter().chain(said).map(diagnostic_json));
    let message = format!("{error:#}");
    if said.is_empty() {
        found.push(json!({ "severity": "error", "file": null, "line": null, "column": null, "message": message }));
    }
    if global.json {
        print::json(
            &json!({ "cached": false, "kernels": [], "diagnostics": found, "error": message }),
        )?;
    }
    if said.is_empty() {
        let text_only = Global {
            device: None,
            json: false,
            timeout: None,
        };
        return Ok(crate::exit::report(&error, &text_only));
    }
    let summary = message
        .lines()
        .next()
        .unwrap_or_default()
        .trim_end_matches(':');
    eprintln!("{}error: {summary}", diagnostics::draw(said));
    Ok(ExitCode::FAILURE)
}

fn build_and_show(args: &Args, global: &Global, warnings: &mut Vec<Diagnostic>) -> Result<()> {
    let emit = args.emitted()?;
    let job = args.job()?;
    let build = match &job {
        Some(job) => job.build().clone(),
        None => args.build.for_file(&args.file),
    };
    if let Some(path) = &args.output {
        OutputFile::check(path)?;
        OutputFile::spare(path, "source", build.files())?;
        OutputFile::spare(path, "input", job.iter().flat_map(CheckedJob::files))?;
    }
    let (built, seconds) = args.build(&build, job.as_ref(), emit, global)?;
    let binary = &built.binaries[0];
    let said = built
        .module
        .as_ref()
        .map_or(binary.diagnostics(), Module::diagnostics);
    for warning in said
        .iter()
        .chain(built.binaries[1..].iter().flat_map(Binary::diagnostics))
    {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    eprint!("{}", diagnostics::draw(warnings));
    if let Some(name) = &build.kernel {
        binary.signature(name)?;
    }
    if let Some(job) = &job {
        job.check_arguments(binary, |reference| {
            let (mut built, _) = args.build(reference, Some(job), emit, global)?;
            anyhow::Ok(built.binaries.remove(0))
        })?;
    }
    let kernels = binary
        .signatures()
        .iter()
        .map(|kernel| Ok((kernel, built.needs(kernel.name())?)));
    let kernels: Vec<_> = kernels.collect::<Result<_>>()?;
    if let Some((emit, path)) = emit.zip(args.output.as_ref()) {
        let headers = built.binaries.iter().flat_map(Binary::headers);
        OutputFile::spare(path, "header", headers)?;
        OutputFile::write_whole(path, &built.file(emit)?)?;
    }

    let cached = built.binaries.iter().all(Binary::was_cached);
    let archs: Vec<_> = built
        .binaries
        .iter()
        .filter_map(Binary::arch)
        .map(|arch| arch.to_string())
        .collect();
    if global.json {
        return Ok(print::json(&json!({
            "cached": cached,
            "kernels": Vec::from_iter(kernels.iter().map(|(kernel, needs)| kernel_json(kernel, needs))),
            "diagnostics": Vec::from_iter(warnings.iter().map(diagnostic_json)),
            "templates": binary.templates(),
            "device": built.module.as_ref().map(|module| DeviceSummary::from(module.device().info())),
            "archs": archs,
            "seconds": seconds,
            "configurations": job.as_ref().map(|job| job.configurations.round() as u64),
            "configuration": job.as_ref().map(|job| &job.configuration),
        }))?);
    }
    let target = built
        .module
        .as_ref()
        .map_or(archs.join(", "), |module| module.device().to_string());
    let how = if cached { "from the cache" } else { "built" };
    say!(
        "{} for {target}: {how} in {}",
        binary.name(),
        print::seconds(seconds)
    )?;
    match &job {
        Some(job) if !job.configuration.is_empty() => say!(
            "its arguments fit; this is {}, of {:.0} configurations",
            kiln_tune::label(&job.configuration),
            job.configurations
        )?,
        Some(_) => say!("its arguments fit")?,
        None => {}
    }
    let chosen = build
        .kernel
        .as_ref()
        .and_then(|name| binary.signature(name).ok());
    for (kernel, needs) in kernels
        .iter()
        .filter(|(kernel, _)| chosen.is_none_or(|chosen| chosen == *kernel))
    {
        let params: Vec<_> = kernel.params().iter().map(Param::to_string).collect();
        say!("\n{}({})", kernel.name(), params.join(", "))?;
        needs
            .text()
            .iter()
            .try_for_each(|text| say!("    {text}"))?;
    }
    let templates = binary.templates();
    for template in templates.iter().filter(|_| chosen.is_none()) {
        say!("\ntemplate {template}\n    give its arguments with -k '{template}'")?;
    }
    if kernels.is_empty() && templates.is_empty() {
        eprintln!("warning: it has no kernels");
    }
    Ok(())
}

impl Args {
    fn emitted(&self) -> Result<Option<Emit>> {
        let (None, Some(output)) = (self.emit, &self.output) else {
            return Ok(self.emit);
        };
        Ok(Some(
            match output
                .extension()
                .unwrap_or_default()
                .to_ascii_lowercase()
                .to_str()
            {
                Some("ptx") => Emit::Ptx,
                Some("cubin") => Emit::Cubin,
                Some("bin") => Emit::Binary,
                Some("kiln") => Emit::Bundle,
                _ => bail!(
                    "say what {} is to hold, with --emit ptx, cubin, binary or bundle",
                    output.display()
                ),
            },
        ))
    }

    /// The file's job with the flags over it, if the file is a job.
    fn job(&self) -> Result<Option<CheckedJob>> {
        let extension = self
            .file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        if extension != "toml" && extension != "json" && !self.file.is_dir() {
            return Ok(None);
        }
        let mut job = Job::open(&self.file)?;
        job.override_build(self.build.for_file(&self.file))?;
        Ok(Some(CheckedJob::new(job)?))
    }

    /// The results, and the seconds that they took.
    fn build(
        &self,
        build: &Build,
        job: Option<&CheckedJob>,
        emit: Option<Emit>,
        global: &Global,
    ) -> Result<(Built, f64)> {
        let options = build.add_to(BuildOptions::new().relocatable(self.relocatable))?;
        let (source, mut archs) = (build.source()?, self.archs.clone());
        let is_for_cuda = !archs.is_empty() || matches!(emit, Some(Emit::Ptx | Emit::Cubin));
        ensure!(
            !is_for_cuda || source.has(Backend::Cuda),
            "{} is OpenCL, which is built on its device; --arch, PTX and cubins are for CUDA",
            build.file.display()
        );
        let is_cuda = build.is_cuda.unwrap_or(!source.has(Backend::OpenCl));
        let lacks_gpu = || global.device.is_none() && Backend::Cuda.devices().is_err();
        if job.is_some() && archs.is_empty() && is_cuda && lacks_gpu() {
            archs.push(ARCH_FOR_JOBS.parse()?);
        }
        if archs.is_empty() {
            let named = global
                .device
                .as_deref()
                .or(job.and_then(|job| job.device.as_deref()));
            let device = kiln_tune::open_device(named, &source);
            let device = match source.has(Backend::Cuda) && global.device.is_none() {
                true => device.context("no GPU to build for; with --arch sm_90 none is needed")?,
                false => device?,
            };
            // Code that is only written out need not load: it may be waiting to be linked.
            match Arch::of(device.info()).filter(|_| emit.is_some() || self.relocatable) {
                Some(arch) => archs.push(arch),
                None => {
                    let start = Instant::now();
                    let module = device.build(&source, &options)?;
                    let seconds = start.elapsed().as_secs_f64();
                    let binary = match emit {
                        Some(Emit::Bundle) => device.compile(&source, &options)?,
                        _ => module.binary().clone(),
                    };
                    return Ok((
                        Built {
                            binaries: vec![binary],
                            module: Some(module),
                        },
                        seconds,
                    ));
                }
            }
        }

        let start = Instant::now();
        let binaries = match (&archs[..], emit) {
            (_, Some(Emit::Bundle)) => Bundle::compile(&source, &archs, &options)?
                .binaries()
                .to_vec(),
            (&[arch], _) => {
                let binary = source.compile(
                    if emit == Some(Emit::Ptx) {
                        arch.ptx()
                    } else {
                        arch
                    },
                    &options,
                )?;
                let is_fallback = binary
                    .diagnostics()
                    .iter()
                    .any(|found| found.message.contains("does not know"));
                ensure!(
                    !is_fallback || self.archs.is_empty(),
                    "this NVRTC does not know {arch}"
                );
                vec![binary]
            }
            _ => bail!("several architectures make a bundle; add -o NAME.kiln"),
        };
        Ok((
            Built {
                binaries,
                module: None,
            },
            start.elapsed().as_secs_f64(),
        ))
    }
}

impl Built {
    fn file(&self, emit: Emit) -> Result<Vec<u8>> {
        let (name, format) = (self.binaries[0].name(), self.binaries[0].format());
        match (emit, &self.module) {
            (Emit::Bundle, _) => Ok(Bundle::from_iter(self.binaries.iter().cloned()).to_bytes()),
            (Emit::Ptx, _) if format != Format::Ptx => bail!("{name} gives {format} here, not PTX"),
            (Emit::Cubin, _) if format != Format::Cubin => {
                bail!("{name} gives {format} here, not a cubin")
            }
            (_, Some(module)) => Ok(module.image()?),
            (_, None) => Ok(self.binaries[0].image().to_vec()),
        }
    }

    fn needs(&self, name: &str) -> Result<Needs> {
        let binary = &self.binaries[0];
        if let Some((usage, arch)) = binary.usage(name).zip(binary.arch()) {
            // Of equals, `max_by` keeps the last.
            let blocks = [32, 1024, 768, 64, 384, 192, 512, 128, 256].into_iter();
            let occupancies =
                blocks.filter_map(|block| Some((arch.occupancy(&usage, block)?, block as usize)));
            return Ok(Needs {
                registers: Some(usage.registers),
                spill_bytes: Some((usage.spill_store_bytes, usage.spill_load_bytes)),
                stack_bytes: Some(usage.stack_bytes as usize),
                shared_bytes: Some(usage.shared_bytes as usize),
                occupancy: occupancies.max_by(|a, b| a.0.total_cmp(&b.0)),
            });
        }
        let Some(module) = &self.module else {
            return Ok(Needs::default());
        };
        let kernel = module.kernel(name)?;
        let resources = kernel.resources();
        let block = resources.best_block_threads;
        Ok(Needs {
            registers: resources.registers,
            spill_bytes: None,
            stack_bytes: Some(resources.private_bytes),
            shared_bytes: Some(resources.shared_bytes),
            occupancy: kernel.occupancy(block, 0)?.map(|share| (share, block)),
        })
    }
}

impl Needs {
    fn text(&self) -> Option<String> {
        let size = |bytes: usize| print::bytes(bytes as u64);
        let parts = [
            self.registers.map(|count| format!("{count} registers")),
            self.spill_bytes.map(|spills| match spills {
                (0, 0) => "no spills".to_owned(),
                (stores, loads) => format!("spills {stores} B and reloads {loads} B"),
            }),
            self.stack_bytes
                .map(|bytes| format!("{} stack", size(bytes))),
            self.shared_bytes
                .map(|bytes| format!("{} shared", size(bytes))),
            self.occupancy.map(|(share, block)| {
                format!("{:.0}% occupancy in blocks of {block}", share * 100.0)
            }),
        ];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|text| !text.is_empty())
    }
}

fn kernel_json(kernel: &Signature, needs: &Needs) -> Value {
    let param = |param: &Param| {
        json!({
            "name": param.name(),
            "type": param.type_name(),
            "pointer": matches!(param.kind(), ParamKind::Pointer { .. } | ParamKind::Local(_)),
            "const": matches!(param.kind(), ParamKind::Pointer { is_const: true, .. }),
            "size": param.size(),
        })
    };
    json!({
        "name": kernel.name(),
        "params": Vec::from_iter(kernel.params().iter().map(param)),
        "typed": kernel.is_typed(),
        "registers": needs.registers,
        "spill_store_bytes": needs.spill_bytes.map(|(stores, _)| stores),
        "spill_load_bytes": needs.spill_bytes.map(|(_, loads)| loads),
        "stack_bytes": needs.stack_bytes,
        "shared_bytes": needs.shared_bytes,
        "occupancy": needs.occupancy.map(|(share, _)| share),
        "block_threads": needs.occupancy.map(|(_, block)| block),
    })
}

fn diagnostic_json(diagnostic: &Diagnostic) -> Value {
    json!({
        "severity": diagnostic.severity.to_string(),
        "file": diagnostic.file,
        "line": diagnostic.line,
        "column": diagnostic.column,
        "message": diagnostic.message,
    })
}
