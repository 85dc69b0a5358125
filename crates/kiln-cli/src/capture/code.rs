//! Keeps a launch's compiled code, and its source where that is known.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, bail};
use kiln::build::{Binary, Bundle, Format};
use kiln::{BuildOptions, Source};
use kiln_tune::Build;
use kiln_tune::capture::{Draft, Stored};

use super::server::{Program, Server, lock};
use super::wire::{Launch, flag, kind};

/// The variable that names the folder in which programs that use kiln describe their builds.
pub const SOURCES: &str = "KILN_CAPTURE_SOURCES";

struct Image {
    process: u32,
    number: u64,
    module: Option<u64>,
}

/// The code that the CUDA driver has loaded. It waits in files, since there can be gigabytes.
pub struct Images {
    folder: PathBuf,
    all: Mutex<Vec<Image>>,
}

impl Images {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            all: Mutex::default(),
        }
    }

    fn file(&self, process: u32, number: u64) -> PathBuf {
        self.folder.join(format!("image-{process}-{number}"))
    }

    pub fn add(&self, process: u32, number: u64, bytes: &[u8]) {
        if fs::write(self.file(process, number), bytes).is_ok() {
            lock(&self.all).push(Image {
                process,
                number,
                module: None,
            });
        }
    }

    pub fn assign(&self, process: u32, module: u64, numbers: &[u64]) {
        let is_meant =
            |image: &&mut Image| image.process == process && numbers.contains(&image.number);
        for image in lock(&self.all).iter_mut().filter(is_meant) {
            image.module = Some(module);
        }
    }

    /// The newest image that has the kernel: of its module, or else of none that is known.
    fn find(&self, process: u32, module: u64, symbol: &str) -> anyhow::Result<Binary> {
        let files = |owner| {
            let all = lock(&self.all);
            let own = all
                .iter()
                .rev()
                .filter(|image| (image.process, image.module) == (process, owner));
            Vec::from_iter(own.map(|image| self.file(process, image.number)))
        };
        let mut failure = anyhow::anyhow!("its code was not seen when the driver loaded it");
        for file in [files(Some(module)), files(None)].concat() {
            let bytes = fs::read(file)?;
            if memchr::memmem::find(&bytes, symbol.as_bytes()).is_some() {
                match Binary::new("its code", bytes) {
                    Ok(binary) if binary.signature(symbol).is_ok() => return Ok(binary),
                    Ok(_) => {}
                    Err(error) => failure = anyhow::anyhow!("{error}"),
                }
            }
        }
        Err(failure)
    }
}

/// A source as the program built it. The build's paths are the program's.
#[derive(Default)]
struct Original {
    text: Vec<u8>,
    /// Where its quoted includes are looked for first.
    folder: Option<PathBuf>,
    build: Build,
    instances: Vec<String>,
}

/// Puts the code into `folder` and `draft`. Gives the name and the symbol of each of its variables.
pub fn keep(
    server: &Server,
    program: &Program,
    launch: &Launch,
    folder: &Path,
    draft: &mut Draft,
) -> anyhow::Result<Vec<(String, String)>> {
    let (symbol, is_opencl) = (
        String::from_utf8_lossy(&launch.symbol),
        launch.flags & flag::OPENCL != 0,
    );
    let told = fs::read(
        server
            .scratch
            .join(format!("{}-{:x}", program.process, launch.module)),
    );
    let mut original = told
        .ok()
        .filter(|told| !told.is_empty())
        .map(|told| Original::from_kiln(&told));
    let (file, bytes, variables);
    draft.kernel = symbol.clone().into();
    if is_opencl {
        let image = program
            .ask(kind::BINARY, &[], &[])?
            .parts
            .pop()
            .unwrap_or_default();
        if original.is_none() {
            original = Original::from_opencl(program)?;
        }
        if image.is_empty() && original.is_none() {
            bail!("the driver gives neither its source nor its binary");
        }
        // SAFETY: these are all the bytes that the driver wrote.
        let binary = unsafe { Binary::from_opencl("code.kiln", image) };
        (file, bytes, variables) = ("code.kiln", Bundle::from(binary).to_bytes(), Vec::new());
    } else {
        let binary = server
            .images
            .find(program.process, launch.module, &symbol)?;
        let signature = binary.signature(&symbol)?;
        // Kernels of different files can share a name, and then only the symbol tells.
        if std::ptr::eq(binary.signature(signature.name())?, signature) {
            draft.kernel = signature.name().into();
        }
        file = if binary.format() == Format::Ptx {
            "code.ptx"
        } else {
            "code.cubin"
        };
        bytes = binary.image().to_vec();
        variables = Vec::from_iter(
            binary
                .variables()
                .map(|(name, symbol)| (name.into(), symbol.into())),
        );
    }
    draft.code = Stored::write(folder, file.into(), [anyhow::Ok(bytes)])?;
    if let Some(original) = original {
        match original.copy(folder, &draft.kernel, if is_opencl { "cl" } else { "cu" }) {
            Ok(build) => draft.source = Some(build),
            Err(error) => server.note(format!("the source is not kept: {error:#}")),
        }
    }
    Ok(variables)
}

/// The path without `.` and `..`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

impl Original {
    /// Reads what kiln's `build/captured.rs` wrote.
    fn from_kiln(told: &[u8]) -> Self {
        let mut original = Self::default();
        let (fields, build) = (
            Vec::from_iter(told.split(|&byte| byte == 0)),
            &mut original.build,
        );
        for &[key, value] in fields.as_chunks().0 {
            let (text, path) = (
                || String::from_utf8_lossy(value).into_owned(),
                || OsStr::from_bytes(value).into(),
            );
            match key {
                b"name" => build.file = path(),
                b"text" => original.text = value.to_vec(),
                b"folder" => original.folder = Some(path()),
                b"include_dir" => build.include_dirs.push(path()),
                b"define" => define(build, &text()),
                b"instance" => original.instances.push(text()),
                b"flag" => build.flags.push(text()),
                b"std" => build.standard = Some(text()),
                b"max_registers" => build.max_registers = text().parse().ok(),
                b"nvcc" => build.compiler = Some("nvcc".into()),
                b"fast_math" => build.fast_math = true,
                b"debug" => build.debug = true,
                b"line_info" => build.line_info = true,
                b"lto" => build.lto = true,
                _ => {}
            }
        }
        original
    }

    fn from_opencl(program: &Program) -> anyhow::Result<Option<Self>> {
        let Ok(answer) = program.ask(kind::SOURCE, &[], &[]) else {
            return Ok(None);
        };
        let working_folder =
            fs::read_link(format!("/proc/{}/cwd", program.process)).unwrap_or_default();
        let options = String::from_utf8_lossy(answer.part(1));
        let spaced = || options.split_whitespace().map(String::from).collect();
        let mut words = shlex::split(&options).unwrap_or_else(spaced).into_iter();
        let mut build = Build::default();
        while let Some(word) = words.next() {
            let mut operand = |switch| match word.strip_prefix(switch)? {
                "" => words.next(),
                rest => Some(rest.to_owned()),
            };
            if let Some(text) = operand("-D") {
                define(&mut build, &text);
            } else if let Some(folder) = operand("-I") {
                build.include_dirs.push(working_folder.join(folder));
            } else if word != "-cl-kernel-arg-info" {
                build.flags.push(word);
            }
        }
        Ok((!answer.part(0).is_empty()).then(|| Self {
            text: answer.part(0).to_vec(),
            folder: Some(working_folder),
            build,
            instances: Vec::new(),
        }))
    }

    /// Writes the source and its headers into `to`, and gives the build for those copies.
    fn copy(self, to: &Path, kernel: &str, extension: &str) -> anyhow::Result<Build> {
        let mut build = self.build;
        let stem = build
            .file
            .file_stem()
            .and_then(OsStr::to_str)
            .unwrap_or("kernel");
        let name = PathBuf::from(format!("{stem}.{extension}"));
        // Text from memory has no folder, and nothing is found in this one.
        let home = self.folder.unwrap_or_else(|| to.into());
        let search = build
            .include_dirs
            .iter()
            .fold(BuildOptions::new(), BuildOptions::include_dir);
        let headers = Source::file_with(&home.join(&name), &self.text)?.headers(&search)?;
        let headers = Vec::from_iter(headers.iter().map(|header| plain(header)));

        // The copies lie as the originals do, so that relative names lead to the same files.
        let mut folders = Vec::from_iter(
            [&home]
                .into_iter()
                .chain(&build.include_dirs)
                .map(|folder| plain(folder)),
        );
        let holds = |folder: &PathBuf, header: &PathBuf| header.starts_with(folder);
        // A header outside all of them was found by `..`, from any one.
        let has_stray =
            (headers.iter()).any(|header| !folders.iter().any(|own| holds(own, header)));
        folders.retain(|own| {
            *own != plain(to) && (has_stray || headers.iter().any(|header| holds(own, header)))
        });
        let all = || {
            folders
                .iter()
                .map(PathBuf::as_path)
                .chain(headers.iter().flat_map(|header| header.parent()))
        };
        let mut above = all().next().into_iter().flat_map(Path::ancestors);
        let root = above
            .find(|root| all().all(|path| path.starts_with(root)))
            .unwrap_or("".as_ref());
        let inside = |path: &Path| {
            let parts = path.strip_prefix(root).unwrap_or(path).components();
            Path::new("include")
                .join(PathBuf::from_iter(
                    parts.filter(|part| matches!(part, Component::Normal(_))),
                ))
                .components()
                .collect::<PathBuf>()
        };
        all().try_for_each(|folder| fs::create_dir_all(to.join(inside(folder))))?;
        for header in &headers {
            let copied =
                fs::read(header).and_then(|bytes| fs::write(to.join(inside(header)), bytes));
            copied.with_context(|| format!("cannot copy {}", header.display()))?;
        }
        fs::write(to.join(&name), &self.text)?;
        build.include_dirs = folders.iter().map(|folder| inside(folder)).collect();
        build.include_dirs.dedup();
        build.file = name;
        // The program's own spelling of a template's instance is sure to compile.
        let stem = |name: &str| name.split('<').next().unwrap_or_default().to_owned();
        let spellings = Vec::from_iter(
            self.instances
                .iter()
                .filter(|own| stem(own) == stem(kernel)),
        );
        build.kernel = Some(match spellings[..] {
            [only] => only.clone(),
            _ => kernel.into(),
        });
        Ok(build)
    }
}

fn define(build: &mut Build, text: &str) {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    build.defines.retain(|(other, _)| other != name);
    build.defines.push((name.into(), value.into()));
}
