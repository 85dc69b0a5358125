//! Writes a capture's files and its job.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use kiln::signature::{Param, ParamKind, Signature, Type};

use super::{JOB_FILE, VERSION};
use crate::build::Build;
use crate::data::make::{self, Element};
use crate::data::number::show;
use crate::data::pack::Packer;
use crate::geometry::Extent;
use crate::job::arg::Arg;
use crate::job::short;

/// A file in a capture's folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    /// Its name.
    pub file: String,
    /// Its size.
    pub bytes: u64,
    hash: String,
}

impl Stored {
    /// Writes a file from its parts.
    pub fn write<E: From<io::Error>>(
        folder: &Path,
        file: String,
        parts: impl IntoIterator<Item = Result<Vec<u8>, E>>,
    ) -> Result<Self, E> {
        let (mut out, mut hasher) = (File::create(folder.join(&file))?, blake3::Hasher::new());
        for part in parts {
            let part = part?;
            out.write_all(&part)?;
            hasher.update(&part);
        }
        Ok(Self {
            file,
            bytes: hasher.count(),
            hash: short(hasher.finalize()),
        })
    }

    /// Whether the two hold the same bytes.
    pub fn is_like(&self, other: &Self) -> bool {
        self.hash == other.hash
    }

    fn to_toml(&self) -> String {
        format!(
            "{{ file = {}, hash = \"{}\" }}",
            quoted(&self.file),
            self.hash
        )
    }
}

/// A piece of the program's memory, or a variable of its module.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    /// What arguments or the kernel's code call it.
    pub name: String,
    /// Where a CUDA program had it.
    pub address: Option<u64>,
    /// What it held before the launch.
    pub before: Stored,
    /// What it held afterwards, if that differs.
    pub after: Option<Stored>,
    /// Whether replays leave it different each time.
    pub varies: bool,
}

/// One argument of the captured launch.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A value of any type.
    Bytes(Vec<u8>),
    /// A piece by its name, and an offset into it.
    Pointer(String, u64),
    /// The size that OpenCL was given with no value: local memory, or a null buffer.
    Size(u64),
}

/// A capture whose job is still to be written.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each field is the job key of that name")]
pub struct Draft {
    /// How to build the source, if there is one, with paths that are relative to the folder.
    pub source: Option<Build>,
    pub code: Stored,
    /// The kernel's name in the compiled code.
    pub kernel: String,
    /// Whether `size` counts threads and not blocks.
    pub is_global: bool,
    pub size: Vec<u64>,
    pub block: Vec<u64>,
    pub cluster: Vec<u64>,
    pub cooperative: bool,
    pub shared_bytes: u64,
    pub args: Vec<Argument>,
    pub device: String,
    pub seconds: Option<f64>,
    pub restore: bool,
    pub variables: Vec<Piece>,
    pub memory: Vec<Piece>,
    pub(super) signature: Option<Signature>,
    pub(super) launch: Option<String>,
}

/// JSON's strings are TOML's, but for one character.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\x7f', "\\u007f")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    let lines = items.into_iter().map(|item| format!("    {item},\n"));
    format!("[\n{}]", String::from_iter(lines))
}

impl Argument {
    /// A number is written as one where its type is known, and it reads back as the same bytes.
    fn to_text(&self, param: Option<&Param>, memory: &[Piece]) -> String {
        let kind = param.map(Param::kind);
        let bytes = match (self, kind) {
            (Self::Size(_), Some(ParamKind::Pointer { .. })) => return "null".into(),
            (Self::Size(bytes), _) => return format!("u8:local:{bytes}"),
            (Self::Pointer(name, offset), Some(ParamKind::Value(ty))) if ty != Type::Unknown => {
                let piece = memory.iter().find(|piece| piece.name == *name);
                let start = piece.and_then(|piece| piece.address).unwrap_or(0);
                return format!("bytes:{}", hex::encode((start + offset).to_le_bytes()));
            }
            (Self::Pointer(name, 0), _) => return format!("@{name}"),
            (Self::Pointer(name, offset), _) => return format!("@{name}[{offset}]"),
            (Self::Bytes(bytes), _) => bytes,
        };
        let reads_back = |text: &String, scalar| {
            let shape = (Element::Numbers(scalar, 1), 1);
            let arg = Arg::parse(text, Path::new(""));
            let value =
                arg.and_then(|arg| make::value(&arg, shape, Packer::without_addresses(false)));
            value.is_ok_and(|value| value == *bytes)
        };
        let readable = match kind {
            Some(ParamKind::Value(Type::Scalar(scalar))) if scalar.size() == bytes.len() => {
                Some(format!("{scalar}:{}", show(scalar, bytes)))
                    .filter(|text| reads_back(text, scalar))
            }
            Some(ParamKind::Pointer { .. }) if *bytes == [0; 8] => Some("null".into()),
            _ => None,
        };
        readable.unwrap_or_else(|| format!("bytes:{}", hex::encode(bytes)))
    }
}

impl Piece {
    fn to_toml(&self) -> String {
        let mut text = format!("{{ name = {}", quoted(&self.name));
        text.extend(
            self.address
                .map(|address| format!(", address = \"{address:#x}\"")),
        );
        text += &format!(", before = {}", self.before.to_toml());
        text.extend(
            self.after
                .iter()
                .map(|after| format!(", after = {}", after.to_toml())),
        );
        text.extend(self.varies.then_some(", varies = true"));
        text + " }"
    }
}

impl Draft {
    /// Writes the job into the folder that has the other files. It appears whole or not at all.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let partial = folder.join("job.partial");
        std::fs::write(&partial, self.to_toml())?;
        std::fs::rename(partial, folder.join(JOB_FILE))
    }

    fn to_toml(&self) -> String {
        let compiled = Build {
            file: self.code.file.clone().into(),
            kernel: Some(self.kernel.clone()),
            ..Build::default()
        };
        let build = self.source.as_ref().unwrap_or(&compiled);
        let mut text =
            "# A launch that `kiln capture` took. The folder can hold any data of its program's.\n"
                .to_owned();
        let mut key = |key: &str, value: &dyn Display| {
            let _ = match key.starts_with('[') {
                true => writeln!(text, "\n{key}"),
                false => writeln!(text, "{key} = {value}"),
            };
        };
        let path = |path: &Path| quoted(&path.to_string_lossy());
        key("file", &path(&build.file));
        let names = [
            ("kernel", &build.kernel),
            ("std", &build.standard),
            ("compiler", &build.compiler),
        ];
        for (name, value) in names {
            value.iter().for_each(|value| key(name, &quoted(value)));
        }
        if !build.include_dirs.is_empty() {
            key(
                "include_dirs",
                &list(build.include_dirs.iter().map(|folder| path(folder))),
            );
        }
        if !build.flags.is_empty() {
            key("flags", &list(build.flags.iter().map(|flag| quoted(flag))));
        }
        build
            .max_registers
            .iter()
            .for_each(|cap| key("max_registers", cap));
        let switches = [
            ("fast_math", build.fast_math),
            ("debug", build.debug),
            ("line_info", build.line_info),
            ("lto", build.lto),
            ("cooperative", self.cooperative),
        ];
        for (name, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
            key(name, &true);
        }
        let extent = if self.is_global {
            Extent::Global
        } else {
            Extent::Grid
        };
        for (name, sizes) in [
            (extent.key(), &self.size),
            ("block", &self.block),
            ("cluster", &self.cluster),
        ] {
            if !sizes.is_empty() {
                key(name, &format_args!("{sizes:?}"));
            }
        }
        if self.shared_bytes > 0 {
            key("shared_bytes", &self.shared_bytes);
        }
        let params = self.signature.as_ref().map_or(&[][..], Signature::params);
        let arg = |(index, arg): (usize, &Argument)| {
            quoted(&arg.to_text(params.get(index), &self.memory))
        };
        key("args", &list(self.args.iter().enumerate().map(arg)));
        if !build.defines.is_empty() {
            key("[defines]", &"");
        }
        for (name, value) in &build.defines {
            let is_bare = name.is_ascii() && crate::text::is_name(name);
            key(
                &if is_bare { name.clone() } else { quoted(name) },
                &quoted(value),
            );
        }

        key("[capture]", &"");
        key("version", &VERSION);
        key("device", &quoted(&self.device));
        self.seconds
            .iter()
            .for_each(|seconds| key("seconds", &format_args!("{seconds:e}")));
        if self.restore {
            key("restore", &true);
        }
        self.launch
            .iter()
            .for_each(|hash| key("launch", &quoted(hash)));
        key("code", &self.code.to_toml());
        if !self.variables.is_empty() {
            key(
                "variables",
                &list(self.variables.iter().map(Piece::to_toml)),
            );
        }
        // This key is last, so that a file that is cut short is never a valid capture.
        key("memory", &list(self.memory.iter().map(Piece::to_toml)));
        text
    }
}
