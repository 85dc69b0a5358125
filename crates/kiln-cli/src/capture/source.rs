//! The source that a program built its kernel from, and a copy of it that can be moved.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use kiln::{BuildOptions, Source};
use kiln_tune::Build;

use super::server::Program;
use super::wire::{self, Message, kind};

const AUDIT_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libkiln_audit.so"));

/// Has kiln and NVRTC describe the program's builds in `folder`.
pub fn watch(command: &mut Command, folder: &Path) -> io::Result<()> {
    command.env(wire::SOURCES, folder);
    if can_audit() {
        let library = folder.join("libkiln_audit.so");
        fs::write(&library, AUDIT_LIBRARY)?;
        let mut list = library.into_os_string();
        if let Some(others) = env::var_os("LD_AUDIT") {
            list.extend([":".as_ref(), &*others]);
        }
        command.env("LD_AUDIT", list);
    }
    Ok(())
}

/// Before glibc 2.35, an auditor slows every call between libraries.
fn can_audit() -> bool {
    #[cfg(all(target_env = "gnu", target_pointer_width = "64"))]
    {
        // SAFETY: it gives a static string.
        let version =
            unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
        version
            .split('.')
            .map(|number| number.parse().unwrap_or(0))
            .ge([2, 35])
    }
    #[cfg(not(all(target_env = "gnu", target_pointer_width = "64")))]
    false
}

/// A source as the program built it. The build's paths are the program's.
#[derive(Default)]
pub struct Original {
    text: Vec<u8>,
    /// Where its quoted includes are looked for first.
    folder: Option<PathBuf>,
    build: Build,
    instances: Vec<String>,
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
    pub fn from_kiln(told: &[u8]) -> Option<Self> {
        let fields = Vec::from_iter(told.split(|&byte| byte == 0));
        (!told.is_empty()).then(|| Self::from_fields(&fields))
    }

    /// Finds the compile that gave one of a module's images, among those that the audit library saw.
    pub fn from_nvrtc(folder: &Path, process: u32, images: &[Vec<u8>]) -> Option<Self> {
        let files = (0..).map(|number| folder.join(format!("nvrtc-{process}-{number}")));
        let (file, record) = files.take_while(|file| file.exists()).find_map(|file| {
            let record = Message::receive(BufReader::new(File::open(&file).ok()?)).ok()?;
            images
                .iter()
                .any(|image| image == record.part(0))
                .then_some((file, record))
        })?;
        let fields = Vec::from_iter(record.parts[1..].iter().map(Vec::as_slice));
        let values = |wanted: &'static [u8]| {
            let pairs = fields.as_chunks().0.iter();
            pairs
                .filter(move |[key, _]| *key == wanted)
                .map(|[_, value]| *value)
        };
        // cuDNN hands its source and options over in a form of its own, which is no text.
        if values(b"option").any(|option| str::from_utf8(option).is_err()) {
            return None;
        }
        let mut original = Self::from_fields(&fields);
        // Headers from memory become files, and are found ahead of any other.
        let headers = file.with_extension("headers");
        for (name, text) in values(b"header").zip(values(b"header_text")) {
            let path = plain(&headers.join(OsStr::from_bytes(name)));
            if path.starts_with(&headers) {
                fs::create_dir_all(path.parent()?)
                    .and_then(|()| fs::write(&path, text))
                    .ok()?;
            }
        }
        original.build.include_dirs.push(headers);
        let options = values(b"option").map(|option| String::from_utf8_lossy(option).into_owned());
        original.add_options(options, process);
        Some(original)
    }

    /// The fields are keys and values in turn.
    fn from_fields(fields: &[&[u8]]) -> Self {
        let mut original = Self::default();
        let build = &mut original.build;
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
                b"instance" => original
                    .instances
                    .push(text().trim_start_matches('&').into()),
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

    pub fn from_opencl(program: &Program) -> Option<Self> {
        let answer = program.ask(kind::SOURCE, &[], &[]).ok()?;
        let mut original = Self {
            text: Some(answer.part(0).to_vec()).filter(|text| !text.is_empty())?,
            folder: Some(working_folder(program.process)),
            ..Self::default()
        };
        let options = String::from_utf8_lossy(answer.part(1));
        let spaced = || options.split_whitespace().map(String::from).collect();
        let words = shlex::split(&options).unwrap_or_else(spaced);
        original.add_options(words.into_iter(), program.process);
        Some(original)
    }

    /// Sorts a compiler's options into defines, folders and flags.
    fn add_options(&mut self, mut words: impl Iterator<Item = String>, process: u32) {
        let build = &mut self.build;
        while let Some(word) = words.next() {
            let mut operand = |switches: [&str; 2]| match switches
                .iter()
                .find_map(|switch| word.strip_prefix(switch))?
            {
                "" => words.next(),
                rest => Some(rest.trim_start_matches(['=', ' ']).to_owned()),
            };
            if let Some(text) = operand(["-D", "--define-macro"]) {
                define(build, &text);
            } else if let Some(folder) = operand(["-I", "--include-path"]) {
                build
                    .include_dirs
                    .push(working_folder(process).join(folder));
            } else if let Some(arch) = operand(["-arch", "--gpu-architecture"]) {
                // The job builds for its own device, unless the code needs one's features, as with sm_90a.
                build
                    .flags
                    .extend(arch.ends_with(['a', 'f']).then(|| format!("-arch={arch}")));
            } else if word != "-cl-kernel-arg-info" {
                build.flags.push(word);
            }
        }
    }

    /// Writes the source and its headers into `to`, and gives the build for those copies.
    pub fn copy(self, to: &Path, kernel: &str, extension: &str) -> anyhow::Result<Build> {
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

fn working_folder(process: u32) -> PathBuf {
    fs::read_link(format!("/proc/{process}/cwd")).unwrap_or_default()
}

fn define(build: &mut Build, text: &str) {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    build.defines.retain(|(other, _)| other != name);
    build.defines.push((name.into(), value.into()));
}
