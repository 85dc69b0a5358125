//! How a source is to be built.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use kiln_source::{Text, includes, lex};

use super::{Arch, JitOptions};
use crate::cache::{self, Cache, Key};
use crate::error::bail;
use crate::{Backend, Error, Result};

/// Options for a build. Those that belong to one language leave the other's builds alone.
///
/// ```
/// # use kiln::prelude::*;
/// let options = BuildOptions::new()
///     .define("TILE", 32)
///     .include_dir("kernels/include")
///     .flag(Backend::Cuda, "--fmad=false");
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "options do nothing until they are given to a build"]
pub struct BuildOptions {
    pub(crate) compiler: CompilerOptions,
    pub(crate) arch: Option<Arch>,
    pub(crate) jit: JitOptions,
    pub(crate) overlap: bool,
    /// `None` leaves the choice to the environment.
    cache: Option<Option<Cache>>,
}

/// The options that reach a compiler. All of them are part of a cache entry's key.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CompilerOptions {
    pub compiler: Compiler,
    pub defines: Vec<(String, String)>,
    pub include_dirs: Vec<PathBuf>,
    /// Headers that a raw flag puts ahead of the source.
    pub pre_includes: Vec<String>,
    /// The architecture that a raw flag names.
    pub raw_arch: Option<Arch>,
    pub instances: Vec<String>,
    pub standards: Vec<Standard>,
    pub flags: Vec<(Backend, String)>,
    pub max_registers: Option<u32>,
    pub fast_math: bool,
    pub debug: bool,
    pub line_info: bool,
    pub relocatable: bool,
    pub lto: bool,
}

impl BuildOptions {
    /// The compilers' defaults, with the cache on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the compiler of CUDA C++. The default is NVRTC.
    pub fn compiler(mut self, compiler: Compiler) -> Self {
        self.compiler.compiler = compiler;
        self
    }

    /// Defines a macro. A later value replaces an earlier one.
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        let name = name.into().trim().to_owned();
        self.compiler.defines.retain(|(other, _)| *other != name);
        self.compiler.defines.push((name, value.to_string()));
        self
    }

    /// Looks for headers in this folder, after those added before.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.compiler.include_dirs.push(folder.into());
        self
    }

    /// Compiles an instance of a CUDA kernel template, such as `ops::fill<float, 7>`.
    ///
    /// Other kernels are always compiled, so a name without template arguments changes nothing.
    pub fn instantiate(mut self, kernel: impl Into<String>) -> Self {
        let kernel = kernel.into().trim().trim_start_matches("::").to_owned();
        if kernel.ends_with('>') && !self.compiler.instances.contains(&kernel) {
            self.compiler.instances.push(kernel);
        }
        self
    }

    /// Trades accuracy for speed: `--use_fast_math` or `-cl-fast-relaxed-math`.
    pub fn fast_math(mut self, on: bool) -> Self {
        self.compiler.fast_math = on;
        self
    }

    /// Caps each thread's registers. Of OpenCL's drivers only NVIDIA's can; others get a warning.
    pub fn max_registers(mut self, registers: u32) -> Self {
        self.compiler.max_registers = Some(registers);
        self
    }

    /// Compiles CUDA for this architecture, such as `sm_90a`, in place of the device's own.
    pub fn arch(mut self, arch: Arch) -> Self {
        self.arch = Some(arch);
        self
    }

    /// Sets the version of one language. Call it twice to set both.
    pub fn standard(mut self, standard: Standard) -> Self {
        self.compiler
            .standards
            .retain(|other| other.backend() != standard.backend());
        self.compiler.standards.push(standard);
        self
    }

    /// Turns optimisation off and keeps what a debugger needs.
    pub fn debug(mut self, on: bool) -> Self {
        self.compiler.debug = on;
        self
    }

    /// Lets each launch of the module's CUDA kernels start while the kernel ahead of it is ending,
    /// on streams and in graphs, with no edit to the kernels and the same results. It needs compute
    /// capability 9.0, and does nothing elsewhere. The driver assembles such a module from PTX.
    pub fn overlap_launches(mut self, on: bool) -> Self {
        self.overlap = on;
        self
    }

    /// Records source lines for profilers and sanitizers.
    pub fn line_info(mut self, on: bool) -> Self {
        self.compiler.line_info = on;
        self
    }

    /// Makes CUDA code that can be [linked](super::Source::link) later. Linking sets this itself.
    pub fn relocatable(mut self, on: bool) -> Self {
        self.compiler.relocatable = on;
        self
    }

    /// Optimises across CUDA units when they are linked. This needs nvJitLink.
    ///
    /// With [`relocatable`](Self::relocatable) too, one unit compiles to LTO IR and is not linked.
    pub fn lto(mut self, on: bool) -> Self {
        self.compiler.lto = on;
        self
    }

    /// Passes a flag to one backend's compiler. It replaces a typed option of the same name.
    ///
    /// Flags that name folders or headers, such as `-I`, are followed by kiln like the typed option.
    pub fn flag(mut self, backend: Backend, flag: impl Into<String>) -> Self {
        self.compiler.flags.push((backend, flag.into()));
        self
    }

    /// Uses this cache, or none, in place of [`Cache::from_env`].
    pub fn cache(mut self, cache: Option<Cache>) -> Self {
        self.cache = Some(cache);
        self
    }

    /// Sets options for the CUDA driver's own compiler and linker.
    ///
    /// If one of them steers code generation, CUDA C++ is compiled to PTX, so that it has effect.
    pub fn jit(mut self, options: JitOptions) -> Self {
        self.jit = options;
        self
    }

    pub(crate) fn chosen_cache(&self) -> Option<Cache> {
        let from_env = || Cache::from_env().inspect_err(cache::warn_once).ok();
        self.cache
            .clone()
            .unwrap_or_else(from_env)
            .filter(|cache| cache.limit() > 0)
    }
}

impl CompilerOptions {
    /// Checks the options, and keeps one backend's. Raw flags that kiln has to understand, such as
    /// `-I` and `-D`, become typed options.
    pub fn for_backend(&self, backend: Backend) -> Result<Self> {
        let mut options = Self {
            flags: Vec::new(),
            ..self.clone()
        };
        options
            .standards
            .retain(|standard| standard.backend() == backend);
        let own = self.flags.iter().filter(|(owner, _)| *owner == backend);
        let mut words = own.flat_map(|(_, flag)| split_flags(flag));
        while let Some(word) = words.next() {
            let mut value = |names: &[&str]| {
                let rest = names.iter().find_map(|name| word.strip_prefix(name))?;
                let value = if rest.is_empty() { words.next()? } else { rest };
                Some(value.trim_start_matches(['=', ' ']).to_owned())
            };
            let unquoted = |path: String| path.trim_matches('"').to_owned();
            if let Some(folder) = value(&["-I", "--include-path", "-isystem", "-iquote"]) {
                options.include_dirs.push(unquoted(folder).into());
            } else if let Some(header) = value(&["-include", "--pre-include"]) {
                options.pre_includes.push(unquoted(header));
            } else if let Some(arch) = value(&["-arch", "--gpu-architecture"]) {
                options.raw_arch = Some(arch.parse()?);
            } else if let Some(define) = value(&["-D", "--define-macro"]) {
                let (name, value) = define.split_once('=').unwrap_or((&define, "1"));
                options.defines.retain(|(other, _)| other != name);
                options.defines.push((name.to_owned(), value.to_owned()));
            } else if let Some(name) = value(&["-U", "--undefine-macro"]) {
                options.defines.retain(|(other, _)| *other != name);
                options.flags.push((backend, format!("-U{name}")));
            } else {
                options.flags.push((backend, word.to_owned()));
            }
        }
        options.check()?;
        Ok(options)
    }

    fn check(&self) -> Result<()> {
        for (name, value) in &self.defines {
            if !lex::is_identifier(name.split('(').next().unwrap_or_default()) {
                bail!(
                    InvalidInput,
                    "cannot define `{name}`: a macro's name is an identifier"
                );
            }
            if value.contains(['\n', '\r']) || value.trim_end().ends_with('\\') {
                bail!(
                    InvalidInput,
                    "the value of `{name}` must be one line, with no last backslash"
                );
            }
        }
        Ok(())
    }

    pub fn flags(&self) -> impl Iterator<Item = &str> {
        self.flags.iter().map(|(_, flag)| flag.as_str())
    }

    pub fn define_lines(&self) -> String {
        self.defines
            .iter()
            .map(|(name, value)| format!("#define {name} {value}\n"))
            .collect()
    }

    /// The source, after the headers that flags put ahead of it.
    pub fn with_pre_includes(&self, source: &Text) -> Text {
        if self.pre_includes.is_empty() {
            return source.clone();
        }
        let include = |header: &String| {
            let beside = includes::absolute(header.as_ref());
            let path = if beside.is_file() {
                beside
            } else {
                header.into()
            };
            format!("#include \"{}\"\n", path.display())
        };
        let lines: String = self.pre_includes.iter().map(include).collect();
        let content = lines + "#line 1\n" + &source.content;
        Text {
            content: content.into(),
            ..source.clone()
        }
    }

    /// Adds the options and a source to a key.
    pub fn key(&self, key: Key, source: &Text) -> Key {
        let folders: Vec<_> = self
            .include_dirs
            .iter()
            .map(|dir| includes::absolute(dir))
            .collect();
        key.with(&(self, folders, &source.name, &source.folder))
            .with_bytes(source.content.as_bytes())
    }
}

/// Splits `-a -b x` into `-a` and `-b x`, since people give several flags as one.
fn split_flags(text: &str) -> Vec<&str> {
    let takes_flags = ["-Xptxas", "--ptxas-options"]
        .iter()
        .any(|name| text.starts_with(name));
    let starts = text
        .match_indices(" -")
        .map(|(at, _)| at)
        .filter(|_| !takes_flags);
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    bounds
        .windows(2)
        .map(|pair| text[pair[0]..pair[1]].trim())
        .filter(|flag| !flag.is_empty())
        .collect()
}

/// A compiler of CUDA C++. It is read from the names `nvrtc` and `nvcc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compiler {
    /// A library, which is quick and needs nothing else.
    #[default]
    Nvrtc,
    /// The toolkit's program, for code that NVRTC cannot take. It needs the host's C++ compiler and
    /// every header that the source includes.
    Nvcc,
}

impl FromStr for Compiler {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match &*text.trim().to_ascii_lowercase() {
            "nvrtc" => Ok(Self::Nvrtc),
            "nvcc" => Ok(Self::Nvcc),
            _ => bail!(
                InvalidInput,
                "`{text}` is not a compiler; use nvrtc or nvcc"
            ),
        }
    }
}

/// A version of C++ for CUDA, or of OpenCL C. It is read from names such as `c++20` and `CL3.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the version that it names")]
pub enum Standard {
    Cpp11,
    Cpp14,
    Cpp17,
    Cpp20,
    Cpp23,
    Cl1_1,
    Cl1_2,
    Cl2_0,
    Cl3_0,
}

const STANDARDS: [(Standard, &str); 9] = [
    (Standard::Cpp11, "c++11"),
    (Standard::Cpp14, "c++14"),
    (Standard::Cpp17, "c++17"),
    (Standard::Cpp20, "c++20"),
    (Standard::Cpp23, "c++23"),
    (Standard::Cl1_1, "CL1.1"),
    (Standard::Cl1_2, "CL1.2"),
    (Standard::Cl2_0, "CL2.0"),
    (Standard::Cl3_0, "CL3.0"),
];

impl Standard {
    fn backend(self) -> Backend {
        if self as usize <= Self::Cpp23 as usize {
            Backend::Cuda
        } else {
            Backend::OpenCl
        }
    }
}

impl Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(STANDARDS[*self as usize].1)
    }
}

impl FromStr for Standard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match STANDARDS
            .iter()
            .find(|(_, name)| name.eq_ignore_ascii_case(text.trim()))
        {
            Some((standard, _)) => Ok(*standard),
            None => {
                let names = STANDARDS.map(|(_, name)| name).join(", ");
                bail!(
                    InvalidInput,
                    "`{text}` is not a language standard; use one of {names}"
                )
            }
        }
    }
}
