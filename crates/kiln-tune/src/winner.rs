//! Loads the best configuration from a results file. This needs only serde_json.

use std::collections::HashMap;
use std::path::Path;

use kiln::build::Arch;
use kiln::cudaFuncCache;
use kiln::prelude::*;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::build::Build;
use crate::error::{Error, Result, refuse};
use crate::geometry;

/// The version of the `kiln` section of a results file.
pub(crate) const FORMAT_VERSION: u64 = 1;

/// How close a [`Winner`] was tuned to what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fit {
    /// On a device of this name, at this size.
    Exact,
    /// On a device of this name, at the nearest size.
    NearestSize,
    /// On another CUDA device of this architecture, at the nearest size.
    SameArchitecture,
}

/// The fastest configuration that `kiln tune` found.
///
/// ```no_run
/// # use kiln::prelude::*;
/// # fn main() -> kiln_tune::Result<()> {
/// # let (device, n) = (Device::best()?, 2048);
/// let source = Source::file("matmul.cu")?;
/// let (kernel, tile) = match kiln_tune::Winner::load("matmul.results.json", "matmul", &device, &[n])? {
///     Some(winner) => (winner.build(&device, &source, BuildOptions::new())?, winner.int("TILE")),
///     None => (device.build(&source, &BuildOptions::new())?.kernel("matmul")?, None),
/// };
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Winner {
    fit: Fit,
    finalist: Json,
    /// The problem's sizes that were asked for.
    sizes: Vec<usize>,
}

impl Winner {
    /// Finds the winner for a device and a problem size.
    ///
    /// `kernel` is the job's kernel without template arguments, or its file's stem if it names
    /// none. `sizes` are the numbers of the job's `[problem]`, in order.
    ///
    /// Results from a device of the same name come first, then those from the same CUDA
    /// architecture. Among them the size with the nearest ratios wins. With neither there is
    /// `None`, and the program should use its own default.
    pub fn load(
        path: impl AsRef<Path>,
        kernel: &str,
        device: &Device,
        sizes: &[usize],
    ) -> Result<Option<Self>> {
        let path = path.as_ref();
        let text = crate::text::read(path, u64::MAX)?;
        Self::parse(&text, kernel, device, sizes).map_err(|error| error.at(path.display()))
    }

    /// As [`load`](Self::load), from a file's text, such as one built in with `include_str!`.
    pub fn parse(
        text: &str,
        kernel: &str,
        device: &Device,
        sizes: &[usize],
    ) -> Result<Option<Self>> {
        let info = device.info();
        let arch = Arch::of(info)
            .filter(|_| info.backend == Backend::Cuda)
            .map(|arch| arch.to_string());
        Self::choose(
            text,
            kernel,
            [&info.backend.to_string(), &info.name],
            arch.as_deref(),
            sizes,
        )
    }

    fn choose(
        text: &str,
        kernel: &str,
        [backend, name]: [&str; 2],
        arch: Option<&str>,
        sizes: &[usize],
    ) -> Result<Option<Self>> {
        let section = section(text)?;
        let tunings = || items(&section["tunings"]).filter(|tuning| tuning["kernel"] == kernel);
        if tunings().next().is_none() {
            let mut known: Vec<_> = items(&section["tunings"])
                .map(|t| t["kernel"].to_string())
                .collect();
            known.dedup();
            refuse!(
                "there are no results for `{kernel}`, only for {}",
                known.join(", ")
            );
        }
        let mut candidates = Vec::new();
        for tuning in tunings() {
            let (device, finalist) = (&tuning["device"], &tuning["finalists"][0]);
            let tuned: Vec<_> = items(&tuning["sizes"]).filter_map(Json::as_f64).collect();
            if tuned.len() != sizes.len() {
                let (problem, given) = (&tuning["problem"], sizes.len());
                refuse!("`{kernel}` was tuned for the sizes {problem}, but {given} were given");
            }
            let ratio =
                |(tuned, &size): (&f64, &usize)| (tuned.max(0.5) / (size as f64).max(0.5)).ln();
            let distance: f64 = tuned
                .iter()
                .zip(sizes)
                .map(|pair| ratio(pair).powi(2))
                .sum();
            let fit = match () {
                () if device["backend"] != backend || finalist.is_null() => continue,
                () if device["name"] == name && distance == 0.0 => Fit::Exact,
                () if device["name"] == name => Fit::NearestSize,
                () if arch.is_some_and(|arch| device["arch"] == arch) => Fit::SameArchitecture,
                () => continue,
            };
            let rank = [
                f64::from(fit as u8),
                distance,
                finalist["median"].as_f64().unwrap_or(f64::MAX),
            ];
            candidates.push((
                rank,
                Self {
                    fit,
                    finalist: finalist.clone(),
                    sizes: sizes.to_vec(),
                },
            ));
        }
        let best = candidates
            .into_iter()
            .reduce(|best, other| if other.0 < best.0 { other } else { best });
        Ok(best.map(|(_, winner)| winner))
    }

    /// How close it was tuned to what was asked.
    pub fn fit(&self) -> Fit {
        self.fit
    }

    /// An integer parameter. A truth value is 0 or 1.
    pub fn int(&self, parameter: &str) -> Option<i64> {
        let value = &self.finalist["configuration"][parameter];
        value.as_i64().or(value.as_bool().map(i64::from))
    }

    /// A parameter that is any number.
    pub fn float(&self, parameter: &str) -> Option<f64> {
        self.finalist["configuration"][parameter].as_f64()
    }

    /// A string parameter.
    pub fn text(&self, parameter: &str) -> Option<&str> {
        self.finalist["configuration"][parameter].as_str()
    }

    /// Whether it won as a specialised kernel. Then call [`Kernel::specialize`] on what
    /// [`build`](Self::build) gives, with small arrays of integers as [`Constant`](kiln::Constant)s.
    pub fn is_specialized(&self) -> bool {
        self.finalist["launch"]["specialize"] == true
    }

    /// The block's shape, if the job gives one.
    pub fn block(&self) -> Option<[usize; 3]> {
        let block = self.finalist["launch"]["block"].as_array()?;
        Some([0, 1, 2].map(|axis| block.get(axis).and_then(Json::as_u64).unwrap_or(1) as usize))
    }

    /// The job's `shared_bytes`, at the size that was tuned.
    pub fn shared_bytes(&self) -> usize {
        let bytes = self.finalist["launch"]["shared_bytes"].as_u64();
        bytes.unwrap_or(0) as usize
    }

    /// The launch's whole geometry, from the job's `grid`, `global` or `cover`, its `block` and its
    /// `shared_bytes`. They are evaluated for the sizes that were given to [`load`](Self::load).
    ///
    /// It fails if the expressions do at those sizes, or if the file is too old to have them.
    pub fn dims(&self) -> Result<Dims> {
        geometry::from_stored(&self.finalist["launch"]["geometry"], &self.sizes)
    }

    /// Builds the kernel with the winner's macros, template arguments, compiler options and cache
    /// preference, added to `options`.
    ///
    /// Include folders and macros that depend on the problem's size are left to `options`.
    pub fn build(&self, device: &Device, source: &Source, options: BuildOptions) -> Result<Kernel> {
        let launch = &self.finalist["launch"];
        let build = Build::from_stored(launch);
        let module = device.build(source, &build.add_to(options)?)?;
        let kernel = module.kernel(build.kernel.as_deref().unwrap_or_default())?;
        if let Some(preference) = launch["cache_config"].as_str() {
            kernel.set_cache_preference(cache_preference(preference))?;
        }
        Ok(kernel)
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// The `kiln` section of a results file, if its version can be read. The rest is only skipped.
pub(crate) fn section(text: &str) -> Result<Json> {
    let damaged = |error| Error::input(format!("it is not a results file of kiln: {error}"));
    let file: HashMap<String, &RawValue> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(damaged)?;
    let section = file.get("kiln").map_or("null", |section| section.get());
    let section: Json = serde_json::from_str(section).map_err(damaged)?;
    match section["version"].as_u64() {
        Some(FORMAT_VERSION) => Ok(section),
        Some(version) => refuse!("it has version {version} of the results format; update kiln"),
        None => refuse!("it is not a results file of kiln: it has no `kiln.version`"),
    }
}

pub(crate) fn cache_preference(name: &str) -> cudaFuncCache {
    match name {
        "shared" => cudaFuncCache::cudaFuncCachePreferShared,
        "l1" => cudaFuncCache::cudaFuncCachePreferL1,
        "equal" => cudaFuncCache::cudaFuncCachePreferEqual,
        _ => cudaFuncCache::cudaFuncCachePreferNone,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("results/version-1.json");

    fn choose(device: [&str; 2], arch: Option<&str>, n: usize) -> Option<(Fit, i64)> {
        let winner = Winner::choose(SAMPLE, "scale", device, arch, &[n]).unwrap()?;
        Some((winner.fit(), winner.int("WIDTH")?))
    }

    #[test]
    fn the_fallback_is_the_nearest_size_then_the_architecture_then_none() {
        let ours = ["CUDA", "Sample GPU"];
        assert_eq!(choose(ours, Some("sm_90"), 1000), Some((Fit::Exact, 1)));
        // By ratio, 40,000 is nearer to a million than to a thousand.
        assert_eq!(
            choose(ours, Some("sm_90"), 40_000),
            Some((Fit::NearestSize, 4))
        );
        let other = ["CUDA", "Another GPU"];
        assert_eq!(
            choose(other, Some("sm_90"), 900),
            Some((Fit::SameArchitecture, 1))
        );
        assert_eq!(choose(other, Some("sm_80"), 1000), None);
        assert_eq!(choose(["OpenCL", "Sample GPU"], None, 1000), None);
    }

    #[test]
    fn a_wrong_kernel_size_count_or_version_is_an_error() {
        let refusal = |text: &str, kernel, sizes: &[usize]| {
            Winner::choose(text, kernel, ["CUDA", ""], None, sizes)
                .unwrap_err()
                .to_string()
        };
        assert!(refusal(SAMPLE, "scael", &[1]).contains("only for \"scale\""));
        assert!(refusal(SAMPLE, "scale", &[1, 2]).contains("2 were given"));
        assert!(refusal(r#"{"kiln": {"version": 2}}"#, "scale", &[1]).contains("update kiln"));
    }

    #[test]
    fn an_error_passes_through_a_function_of_kiln_with_its_cause() {
        let load = || -> kiln::Result<_> { Ok(section("{}")?) };
        let error = load().unwrap_err();
        assert!(error.to_string().contains("not a results file"), "{error}");
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
        assert_eq!(cause.map(Error::kind), Some(crate::ErrorKind::Input));
        assert_eq!(Error::from(error).kind(), crate::ErrorKind::Input);
        let timeout = Error::new(crate::ErrorKind::Timeout, "too slow");
        assert_eq!(
            Error::from(kiln::Error::from(timeout)).kind(),
            crate::ErrorKind::Timeout
        );
    }
}
