//! The jobs, and their arguments as bytes. Both contenders get the same ones.
//!
//! kiln-tune keeps a job's arguments inside its worker, so this reads the few forms that these use.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use kiln::signature::{Param, ParamKind, Scalar, Type};
use serde::Deserialize;

macro_rules! suite {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../../kiln-emulator/tests/machine/launches/", $name, ".toml")))),*]
    };
}

const SUITE: [(&str, &str); 17] = suite!(
    "argmax" "avg-pool2d" "badd-broadcast" "conv2d" "fast-sum" "im2col" "im2col1d" "index-select"
    "layernorm" "max-pool2d" "rmsnorm" "rope" "rope-i" "silu-contiguous" "softmax"
    "ucopy-transposed" "upsample2d"
);

/// The sets of jobs, each with a mean of its own.
pub const SETS: [&str; 3] = ["suite", "tuned", "others"];

/// The largest array whose contents kiln compiles into a kernel.
const CONSTANT_BYTES: usize = 512;

/// A kernel file, and how it is built.
#[derive(Deserialize, PartialEq)]
pub struct Unit {
    pub file: String,
    #[serde(default)]
    pub defines: BTreeMap<String, i64>,
    pub cut: Option<String>,
    #[serde(default)]
    pub then: String,
}

#[derive(Deserialize)]
pub struct Job {
    #[serde(skip)]
    pub set: &'static str,
    #[serde(skip)]
    pub name: String,
    #[serde(flatten)]
    pub unit: Unit,
    pub kernel: String,
    /// The size to use comes first.
    #[serde(default)]
    n: [usize; 2],
    grid: Option<String>,
    cover: Option<String>,
    block: String,
    shared_bytes: Option<String>,
    args: Vec<String>,
}

pub enum Arg {
    Value(Scalar, Vec<u8>),
    Null,
    Array(Array),
}

pub struct Array {
    pub scalar: Scalar,
    pub bytes: Vec<u8>,
    pub is_output: bool,
}

/// With `quick`, each at its small size, or else with only its first blocks.
pub fn all(quick: bool) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for (name, text) in SUITE {
        jobs.push((SETS[0], name.to_owned(), toml::from_str::<Job>(text)?));
    }
    let mut sets: BTreeMap<String, BTreeMap<String, Job>> =
        toml::from_str(include_str!("others.toml"))?;
    for set in SETS {
        let named = sets.remove(set).into_iter().flatten();
        jobs.extend(named.map(|(name, job)| (set, name, job)));
    }
    let finish = |(set, name, mut job): (_, _, Job)| {
        job.n.rotate_left(quick.into());
        if quick && set == SETS[0] {
            job.grid = Some("2".into());
        }
        Job { set, name, ..job }
    };
    Ok(jobs.into_iter().map(finish).collect())
}

impl Job {
    /// The value of a sum of products.
    fn number(&self, text: &str) -> Result<usize> {
        let factor = |word: &str| match word.trim() {
            "n" => Ok(self.n[0]),
            word => (word.parse()).with_context(|| format!("`{word}` is not a number")),
        };
        let product = |term: &str| term.split('*').map(factor).product::<Result<usize>>();
        text.split('+').map(product).sum()
    }

    fn numbers(&self, list: &str) -> Result<Vec<usize>> {
        list.split(',').map(|text| self.number(text)).collect()
    }

    /// The grid, the block, and the bytes of dynamic shared memory.
    pub fn geometry(&self) -> Result<([usize; 2], [usize; 2], usize)> {
        let axes = |text| {
            let sizes = self.numbers(text)?;
            anyhow::Ok([sizes[0], sizes.get(1).copied().unwrap_or(1)])
        };
        let block = axes(&self.block)?;
        let grid = match (&self.grid, &self.cover) {
            (Some(grid), _) => axes(grid)?,
            (None, Some(threads)) => [self.number(threads)?.div_ceil(block[0]), 1],
            (None, None) => bail!("it has no size"),
        };
        let shared = self.number(self.shared_bytes.as_deref().unwrap_or("0"))?;
        Ok((grid, block, shared))
    }

    pub fn arguments(&self, params: &[Param]) -> Result<Vec<Arg>> {
        ensure!(params.len() == self.args.len(), "a wrong number of args");
        let one = |(seed, (text, param)): (u64, (&String, &Param))| {
            let arg = self.argument(text, param.kind(), seed);
            arg.with_context(|| format!("`{text}` as `{param}`"))
        };
        (0..).zip(self.args.iter().zip(params)).map(one).collect()
    }

    fn argument(&self, text: &str, kind: ParamKind, seed: u64) -> Result<Arg> {
        let (target, is_const) = match kind {
            ParamKind::Value(Type::Scalar(scalar)) => {
                let value = (text.parse()).or_else(|_| self.number(text).map(|n| n as f64))?;
                return Ok(Arg::Value(scalar, encode(scalar, [value].into_iter())?));
            }
            _ if text == "null" => return Ok(Arg::Null),
            ParamKind::Pointer {
                target, is_const, ..
            } => (target, is_const),
            _ => bail!("only numbers and pointers can be passed"),
        };
        let (scalar, text) = match (text.strip_prefix("f16:"), target) {
            (Some(rest), _) => (Scalar::F16, rest),
            (None, Type::Scalar(scalar)) => (scalar, text),
            _ => bail!("its type is not known"),
        };
        let bytes = match text.split(':').collect::<Vec<_>>()[..] {
            ["zeros", len] => vec![0; self.number(len)? * scalar.size()],
            ["rand", len] => {
                let mut random = fastrand::Rng::with_seed(seed);
                encode(scalar, (0..self.number(len)?).map(|_| random.f64()))?
            }
            ["each", len, rule] => {
                let values = self.each(self.number(len)?, rule)?;
                encode(scalar, values.into_iter().map(|value| value as f64))?
            }
            _ => bail!("an unknown form"),
        };
        Ok(Arg::Array(Array {
            scalar,
            bytes,
            is_output: !is_const,
        }))
    }

    /// The values of `[A, B, ...][i]` or of `i * A % B`.
    fn each(&self, len: usize, rule: &str) -> Result<Vec<usize>> {
        if let Some(list) = (rule.strip_prefix('[')).and_then(|rest| rest.strip_suffix("][i]")) {
            let values = self.numbers(list)?;
            ensure!(values.len() == len, "the list has another length");
            return Ok(values);
        }
        let parts = (rule.strip_prefix("i *")).and_then(|rest| rest.split_once('%'));
        let (step, end) = parts.context("an unknown rule")?;
        let (step, end) = (self.number(step)?, self.number(end)?);
        Ok((0..len).map(|i| i * step % end).collect())
    }
}

fn encode(scalar: Scalar, values: impl Iterator<Item = f64>) -> Result<Vec<u8>> {
    Ok(match scalar {
        Scalar::F64 => values.flat_map(f64::to_le_bytes).collect(),
        Scalar::F32 => values.flat_map(|v| (v as f32).to_le_bytes()).collect(),
        Scalar::F16 => (values.flat_map(|v| f16::from_f64(v).to_le_bytes())).collect(),
        Scalar::Bf16 => (values.flat_map(|v| bf16::from_f64(v).to_le_bytes())).collect(),
        Scalar::U64 | Scalar::I64 => values.flat_map(|v| (v as u64).to_le_bytes()).collect(),
        Scalar::U32 | Scalar::I32 => values.flat_map(|v| (v as u32).to_le_bytes()).collect(),
        Scalar::U8 => values.map(|v| v as u8).collect(),
        _ => bail!("no job has {scalar}"),
    })
}

impl Array {
    /// Whether it is a small array of `size_t` that the kernel only reads, such as a tensor's strides.
    pub fn suits_a_constant(&self) -> bool {
        !self.is_output && self.scalar == Scalar::U64 && self.bytes.len() <= CONSTANT_BYTES
    }

    /// Fails unless this output's `got` is nvcc's `expected`, but for the rounding of floats.
    pub fn check(&self, got: &[u8], expected: &[u8]) -> Result<()> {
        ensure!(*expected != self.bytes, "nvcc's kernel wrote nothing");
        let (read, tolerance): (fn(&[u8]) -> f64, f64) = match self.scalar {
            Scalar::F32 => (
                |b| f32::from_le_bytes([b[0], b[1], b[2], b[3]]).into(),
                1e-4,
            ),
            Scalar::Bf16 => (|b| bf16::from_le_bytes([b[0], b[1]]).into(), 1e-2),
            _ => {
                ensure!(got == expected, "the output differs from nvcc's");
                return Ok(());
            }
        };
        let [got, expected] = [got, expected].map(|all| all.chunks(self.scalar.size()).map(read));
        // Where terms cancel, the error is a share of a typical value and not of the result.
        let typical = expected.clone().map(f64::abs).sum::<f64>() / expected.len() as f64;
        ensure!(typical.is_finite(), "nvcc's output is not finite");
        for (index, (got, expected)) in got.zip(expected).enumerate() {
            let is_near = (got - expected).abs() <= tolerance * (expected.abs() + typical);
            ensure!(is_near, "element {index} is {got}, and nvcc's {expected}");
        }
        Ok(())
    }
}
