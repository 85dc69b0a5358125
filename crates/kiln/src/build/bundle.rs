//! Compiles a source for several architectures at once.

use std::path::{Path, PathBuf};

use super::{Arch, BuildOptions, Bundle, Source};
use crate::Result;
use crate::backend::compile;
use crate::error::bail;

impl Bundle {
    /// Compiles CUDA for each architecture. Unless one is PTX, it adds PTX of the oldest and the
    /// newest, so that the driver can compile it for any other GPU from the oldest on.
    pub fn compile(source: &Source, archs: &[Arch], options: &BuildOptions) -> Result<Self> {
        if archs.is_empty() {
            bail!(
                InvalidInput,
                "a bundle needs an architecture, such as sm_90"
            );
        }
        let mut archs = archs.to_vec();
        if !archs.iter().any(|arch| arch.is_ptx) && !compile::needs_link(source, options)? {
            let portable = || {
                archs
                    .iter()
                    .filter(|arch| arch.suffix.is_none())
                    .map(|arch| arch.ptx())
            };
            let ends = [portable().min(), portable().max()];
            archs.extend(ends.into_iter().flatten());
        }
        archs.sort_unstable();
        archs.dedup();
        let compile = |&arch| {
            let binary = source.compile(arch, options)?;
            if binary.arch().is_some_and(|made| made.number != arch.number) {
                bail!(
                    Unsupported,
                    "{} cannot be compiled for {arch} by this NVRTC",
                    binary.name()
                );
            }
            Ok(binary)
        };
        archs.iter().map(compile).collect()
    }

    /// For `build.rs`: compiles `NAME.cu` to `NAME.kiln` in `OUT_DIR`, passes warnings on to Cargo,
    /// and has Cargo run it again when the file or a header changes. Returns the bundle's path.
    pub fn build_script(
        file: impl AsRef<Path>,
        archs: &[&str],
        options: &BuildOptions,
    ) -> Result<PathBuf> {
        let file = file.as_ref();
        let (Some(folder), Some(name)) = (std::env::var_os("OUT_DIR"), file.file_name()) else {
            bail!(
                InvalidInput,
                "`Bundle::build_script` needs a file's name, and Cargo's OUT_DIR"
            );
        };
        let archs: Vec<Arch> = archs
            .iter()
            .map(|arch| arch.parse())
            .collect::<Result<_>>()?;
        let bundle = Self::compile(&Source::file(file)?, &archs, options)?;
        let mut lines = vec![format!("rerun-if-changed={}", file.display())];
        lines.push("rerun-if-env-changed=KILN_CUDA_PATH".to_owned());
        for binary in bundle.binaries() {
            lines.extend(
                binary
                    .headers()
                    .iter()
                    .map(|path| format!("rerun-if-changed={}", path.display())),
            );
            lines.extend(
                binary
                    .diagnostics()
                    .iter()
                    .map(|diagnostic| format!("warning={diagnostic}")),
            );
        }
        lines.sort_unstable();
        lines.dedup();
        lines
            .iter()
            .for_each(|line| println!("cargo::{}", line.replace('\n', " ")));
        let path = Path::new(&folder).join(name).with_extension("kiln");
        bundle.write(&path).map(|()| path)
    }
}
