//! The one mapping to [`BuildOptions`]. The command's flags, a job's keys and a stored winner all
//! become a [`Build`] first, so a new build option is added here.

use std::path::PathBuf;

use kiln::{Backend, BuildOptions, Source};
use serde_json::{Value as Json, json};

/// Everything that decides a kernel's binary. Plans with equal builds share one compile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "tuner", derive(serde::Serialize, serde::Deserialize))]
#[allow(missing_docs, reason = "each field is the job key of that name")]
pub struct Build {
    #[cfg_attr(feature = "tuner", serde(with = "crate::any_path"))]
    pub file: PathBuf,
    /// The language, where a job states it.
    pub is_cuda: Option<bool>,
    pub kernel: Option<String>,
    pub defines: Vec<(String, String)>,
    #[cfg_attr(feature = "tuner", serde(with = "crate::any_path::list"))]
    pub include_dirs: Vec<PathBuf>,
    #[cfg_attr(feature = "tuner", serde(with = "crate::any_path::list"))]
    pub links: Vec<PathBuf>,
    pub flags: Vec<String>,
    pub standard: Option<String>,
    pub compiler: Option<String>,
    pub debug: bool,
    pub line_info: bool,
    pub lto: bool,
    pub no_cache: bool,
    pub fast_math: bool,
    pub max_registers: Option<u32>,
}

impl Build {
    /// The kernel file, linked with the others.
    pub fn source(&self) -> kiln::Result<Source> {
        let link = |source: Source, file| Ok(source.link(Source::file(file)?));
        self.links.iter().try_fold(Source::file(&self.file)?, link)
    }

    /// The kernel file, and then the others.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.file].into_iter().chain(&self.links)
    }

    /// As [`source`](Self::source), from the bytes of each of [`files`](Self::files).
    pub(crate) fn source_from(&self, bytes: Vec<&[u8]>) -> kiln::Result<Source> {
        let link = |source: Source, (file, bytes): (&PathBuf, &&[u8])| {
            Ok(source.link(Source::file_with(file, bytes)?))
        };
        let main = Source::file_with(&self.file, bytes[0])?;
        self.links.iter().zip(&bytes[1..]).try_fold(main, link)
    }

    /// Takes out the raw flags that define or undefine a macro, since those would win.
    pub(crate) fn drop_flags_for(&mut self, name: &str) {
        const SWITCHES: [&str; 4] = ["-D", "-U", "--define-macro", "--undefine-macro"];
        let is_about_it = |flag: &str| {
            let operand = SWITCHES
                .iter()
                .find_map(|switch| flag.trim().strip_prefix(switch));
            let operand = operand.unwrap_or_default().trim_start_matches(['=', ' ']);
            operand.split(['=', '(']).next() == Some(name)
        };
        let mut flags = std::mem::take(&mut self.flags).into_iter().peekable();
        while let Some(flag) = flags.next() {
            // The operand may be the next flag of the list, and one flag may hold several.
            if flags
                .next_if(|next| {
                    is_about_it(&format!("{flag} {next}")) && SWITCHES.contains(&&*flag)
                })
                .is_some()
            {
                continue;
            }
            let starts = flag.match_indices(" -").map(|(at, _)| at);
            let bounds = Vec::from_iter([0].into_iter().chain(starts).chain([flag.len()]));
            let parts = bounds.windows(2).map(|pair| &flag[pair[0]..pair[1]]);
            let kept: String = parts.filter(|part| !is_about_it(part)).collect();
            self.flags
                .extend((!kept.is_empty() || flag.is_empty()).then_some(kept));
        }
    }

    /// Adds these settings to `options`. A setting that is off leaves `options` as it is.
    pub fn add_to(&self, mut options: BuildOptions) -> kiln::Result<BuildOptions> {
        for (name, value) in &self.defines {
            options = options.define(name, value);
        }
        for folder in &self.include_dirs {
            options = options.include_dir(folder);
        }
        for flag in &self.flags {
            options = options
                .flag(Backend::Cuda, flag)
                .flag(Backend::OpenCl, flag);
        }
        if let Some(kernel) = &self.kernel {
            options = options.instantiate(kernel);
        }
        if let Some(standard) = &self.standard {
            options = options.standard(standard.parse()?);
        }
        if let Some(compiler) = &self.compiler {
            options = options.compiler(compiler.parse()?);
        }
        if let Some(cap) = self.max_registers {
            options = options.max_registers(cap);
        }
        if self.fast_math {
            options = options.fast_math(true);
        }
        if self.debug {
            options = options.debug(true);
        }
        if self.line_info {
            options = options.line_info(true);
        }
        if self.lto {
            options = options.lto(true);
        }
        if self.no_cache {
            options = options.cache(None);
        }
        Ok(options)
    }

    /// What a results file keeps: the settings that hold on any machine, so no paths.
    pub(crate) fn to_stored(&self) -> Json {
        json!({
            "kernel": self.kernel,
            "defines": self.defines,
            "flags": self.flags,
            "std": self.standard,
            "compiler": self.compiler,
            "fast_math": self.fast_math,
            "debug": self.debug,
            "line_info": self.line_info,
            "lto": self.lto,
            "max_registers": self.max_registers,
        })
    }

    /// Reads what [`to_stored`](Self::to_stored) wrote. Older files lack the newer keys.
    pub(crate) fn from_stored(stored: &Json) -> Self {
        let text = |json: &Json| json.as_str().map(String::from);
        let items = |key| stored[key].as_array().into_iter().flatten();
        Self {
            kernel: text(&stored["kernel"]),
            defines: items("defines")
                .filter_map(|define| text(&define[0]).zip(text(&define[1])))
                .collect(),
            flags: items("flags").filter_map(text).collect(),
            standard: text(&stored["std"]),
            compiler: text(&stored["compiler"]),
            fast_math: stored["fast_math"] == true,
            debug: stored["debug"] == true,
            line_info: stored["line_info"] == true,
            lto: stored["lto"] == true,
            max_registers: stored["max_registers"].as_u64().map(|cap| cap as u32),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macros_flags_are_dropped_in_every_spelling() {
        let flags = [
            "-DX=1",
            "-D",
            "X=2",
            "-D",
            "Y",
            "-w -D X=3 -DXY=4",
            "--define-macro=X",
            "-UX",
        ];
        let mut build = Build {
            flags: flags.map(String::from).into(),
            ..Build::default()
        };
        build.drop_flags_for("X");
        assert_eq!(build.flags, ["-D", "Y", "-w -DXY=4"]);
    }

    #[test]
    fn a_stored_build_loses_only_what_belongs_to_one_machine() {
        // No `..`, so that a new field has to be thought of here.
        let build = Build {
            file: PathBuf::new(),
            is_cuda: None,
            include_dirs: Vec::new(),
            links: Vec::new(),
            no_cache: false,
            kernel: Some("fill<float>".into()),
            defines: vec![("TILE".into(), "8".into())],
            flags: vec!["--fmad=false".into()],
            standard: Some("c++20".into()),
            compiler: Some("nvcc".into()),
            debug: true,
            line_info: true,
            lto: true,
            fast_math: true,
            max_registers: Some(40),
        };
        assert_eq!(Build::from_stored(&build.to_stored()), build);
    }
}
