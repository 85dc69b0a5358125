//! A Llama-style decoder with a paged cache. One function serves a stream and a recorder.

#[path = "mode.rs"]
mod mode;

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::{Gemm, GemmConfig};
use half::bf16;
use kiln::Constant;
use kiln::interop::cudarc::Blas;
use kiln::launch::{also_reads, also_writes};
use kiln::prelude::*;
use kiln::{Error, Result};
use mode::Code;
pub use mode::Mode;

pub const SOURCE: &str = include_str!("kernels.cu");
pub const BLOCK: usize = 256;
/// The tokens in a page of the cache.
pub const PAGE: usize = 32;

pub type Tensor = Buffer<bf16>;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layers: usize,
    pub width: usize,
    pub head: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub hidden: usize,
    pub vocabulary: usize,
    pub theta: f32,
    pub epsilon: f32,
}

impl Shape {
    /// The proportions of Llama 3.2 1B, which has 16 layers of width 2048.
    pub fn llama(layers: usize, width: usize, vocabulary: usize) -> Self {
        Self {
            layers,
            width,
            head: 64,
            heads: width / 64,
            kv_heads: (width / 256).max(1),
            hidden: 4 * width,
            vocabulary,
            theta: 500_000.0,
            epsilon: 1e-5,
        }
    }

    pub fn options(&self) -> BuildOptions {
        BuildOptions::new()
            .define("HEAD", self.head)
            .define("PAGE", PAGE)
            .define("BLOCK", BLOCK)
    }

    /// The kernels rely on all of this.
    fn check(&self) -> Result<()> {
        let largest = self.vocabulary.max(self.hidden).saturating_mul(self.width);
        let fits = [32, 64, 128, 256].contains(&self.head)
            && [self.width, self.hidden]
                .iter()
                .all(|&n| n > 0 && n.is_multiple_of(8))
            && self.heads > 0
            && self.heads.is_multiple_of(self.kv_heads)
            && (1..1 << 24).contains(&self.vocabulary)
            && largest <= i32::MAX as usize;
        fits.then_some(()).ok_or_else(|| {
            Error::other(format!(
                "the kernels need heads of 32 to 256 in whole groups, widths in multiples of 8 \
                 and tensors below 2³¹ elements, not {self:?}"
            ))
        })
    }
}

/// Each matrix has a row for each output.
pub struct Layer {
    pub norms: [Tensor; 2],
    pub qkv: [Tensor; 3],
    pub out: Tensor,
    pub gate_up: [Tensor; 2],
    pub down: Tensor,
}

pub struct Model {
    pub shape: Shape,
    pub embedding: Tensor,
    pub layers: Vec<Layer>,
    pub norm: Tensor,
    /// The embedding serves if there is none.
    pub unembedding: Option<Tensor>,
    pub frequencies: Constant<f32>,
    mode: Mode,
    kernels: [Code; 10],
}

impl Model {
    /// `tensor` gives a weight by its name in a Llama checkpoint, its rows and its columns.
    pub fn new(
        stream: &Stream,
        shape: Shape,
        mode: Mode,
        is_tied: bool,
        mut tensor: impl FnMut(&Module, &str, [usize; 2]) -> Result<Tensor>,
    ) -> Result<Self> {
        shape.check()?;
        let Shape {
            width,
            head,
            hidden,
            vocabulary,
            ..
        } = shape;
        let module = stream
            .device()
            .build(&Source::cuda("kernels.cu", SOURCE), &shape.options())?;
        let mut get = |name: &str, size| tensor(&module, &format!("{name}.weight"), size);
        let (q, kv) = (shape.heads * head, shape.kv_heads * head);
        let layer = |index| {
            let mut get = |name: &str, size| get(&format!("model.layers.{index}.{name}"), size);
            Ok(Layer {
                norms: [
                    get("input_layernorm", [1, width])?,
                    get("post_attention_layernorm", [1, width])?,
                ],
                qkv: [
                    get("self_attn.q_proj", [q, width])?,
                    get("self_attn.k_proj", [kv, width])?,
                    get("self_attn.v_proj", [kv, width])?,
                ],
                out: get("self_attn.o_proj", [width, q])?,
                gate_up: [
                    get("mlp.gate_proj", [hidden, width])?,
                    get("mlp.up_proj", [hidden, width])?,
                ],
                down: get("mlp.down_proj", [width, hidden])?,
            })
        };
        let layers = (0..shape.layers).map(layer).collect::<Result<_>>()?;
        let frequency = |pair| shape.theta.powf(-2.0 * pair as f32 / head as f32);
        let kernel = |name| mode.kernel(&module, name);
        Ok(Self {
            shape,
            mode,
            layers,
            embedding: get("model.embed_tokens", [vocabulary, width])?,
            norm: get("model.norm", [1, width])?,
            unembedding: (!is_tied)
                .then(|| get("lm_head", [vocabulary, width]))
                .transpose()?,
            frequencies: stream.constant(&(0..head / 2).map(frequency).collect::<Vec<_>>())?,
            kernels: [
                kernel("embed")?,
                kernel("rms_norm")?,
                kernel("matvec")?,
                kernel("rope")?,
                kernel("store")?,
                kernel("attend")?,
                kernel("add")?,
                kernel("swiglu")?,
                kernel("sample")?,
                kernel("advance")?,
            ],
        })
    }

    /// Random weights, the same each time.
    pub fn seeded(stream: &Stream, shape: Shape, mode: Mode) -> Result<Self> {
        let mut seed = 0u32;
        Self::new(stream, shape, mode, true, |module, _, [rows, columns]| {
            let (len, spread) = (rows * columns, (3.0 / columns as f32).sqrt());
            let mean = if rows == 1 { 1f32 } else { 0.0 };
            seed += 1;
            let mut weight = mode.output(stream, len)?;
            let args = (&mut weight, seed, mean, spread, len as i32);
            mode.kernel(module, "randomize")?
                .launch(stream, Dims::covering(len), args)?;
            Ok(weight)
        })
    }
}

/// The kernels' `Rows`: the tokens of a sequence in one pass, and the pages of a sequence.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rows(pub i32, pub i32);

/// One layer's keys and values. The kernels find the pages through a table of their addresses.
pub struct Cache {
    pub table: Buffer<u64>,
    pages: Vec<Tensor>,
}

/// Sequences that are decoded together. All that changes from step to step is on the device.
pub struct Batch<'m> {
    pub model: &'m Model,
    pub sequences: usize,
    /// The most tokens in a sequence.
    pub capacity: usize,
    pub tokens: Buffer<u32>,
    /// The position of the first token that has not passed through the model.
    pub start: Buffer<i32>,
    pub caches: Vec<Cache>,
    /// Of each sequence's next token.
    pub logits: Tensor,
    pub temperature: f32,
    /// Without it, several rows go through the kernel for one row too.
    pub blas: Option<Blas>,
}

impl<'m> Batch<'m> {
    /// The prompts have one length, and tokens of the vocabulary.
    pub fn new(
        stream: &Stream,
        model: &'m Model,
        prompts: &[Vec<u32>],
        capacity: usize,
    ) -> Result<Self> {
        let (shape, sequences) = (model.shape, prompts.len());
        let cache = |_| {
            let page = |_| stream.zeros(PAGE * 2 * shape.kv_heads * shape.head);
            let pages = (0..sequences * capacity.div_ceil(PAGE))
                .map(page)
                .collect::<Result<Vec<Tensor>>>()?;
            let addresses = pages.iter().map(|page| page.view(..)?.address());
            let table = stream.upload(&addresses.collect::<Result<Vec<_>>>()?)?;
            Ok(Cache { table, pages })
        };
        let mut tokens = vec![0; sequences * capacity];
        for (sequence, prompt) in tokens.chunks_mut(capacity).zip(prompts) {
            sequence[..prompt.len()].copy_from_slice(prompt);
        }
        Ok(Self {
            model,
            sequences,
            capacity,
            tokens: stream.upload(&tokens)?,
            start: stream.zeros(1)?,
            caches: (0..shape.layers).map(cache).collect::<Result<_>>()?,
            logits: stream.zeros(sequences * shape.vocabulary)?,
            temperature: 1.0,
            blas: None,
        })
    }

    /// Passes the next `length` tokens of each sequence through the model, and samples one more.
    pub fn step(&mut self, queue: &impl Enqueue, length: usize) -> Result<()> {
        let (model, shape) = (self.model, self.model.shape);
        let [
            embed,
            rms_norm,
            matvec,
            rope,
            store,
            attend,
            add,
            swiglu,
            sample,
            advance,
        ] = &model.kernels;
        let (count, start) = (self.sequences * length, &self.start);
        let rows = Rows(length as i32, self.capacity.div_ceil(PAGE) as i32);
        let [width, kv_width, capacity] =
            [shape.width, shape.kv_heads * shape.head, self.capacity].map(|n| n as i32);
        let blocks = |count: usize| Dims::grid(count).block(BLOCK);

        let norm = |x: &Tensor, weight: &Tensor, stride: usize| {
            let mut out = model.mode.output(queue, x.len() / stride)?;
            let args = (x, weight, &mut out, width, stride as i32, shape.epsilon);
            rms_norm.launch(queue, blocks(count / stride), args)?;
            Result::<_>::Ok(out)
        };
        let mut project_into = |weight: &Tensor, x: &Tensor, out: &mut Tensor, count: usize| {
            let (inputs, outputs) = (x.len() / count, out.len() / count);
            let Some(blas) = self.blas.as_mut().filter(|_| count > 1) else {
                let dims = Dims::covering([outputs * 32, count]).block([BLOCK, 1]);
                return matvec.launch(queue, dims, (weight, x, out, inputs as i32, outputs as i32));
            };
            // SAFETY: the product stays in the three matrices that are lent.
            unsafe {
                blas.lend(queue, |blas, loan| {
                    let (weight, x) = (loan.slice(weight)?, loan.slice(x)?);
                    Ok(blas.gemm(
                        product(inputs, outputs, count),
                        &weight,
                        &x,
                        &mut loan.slice_mut(out)?,
                    )?)
                })
            }
        };
        let mut project = |weight: &Tensor, x: &Tensor| {
            let mut out = model
                .mode
                .output(queue, weight.len() / (x.len() / count) * count)?;
            project_into(weight, x, &mut out, count).map(|()| out)
        };
        let combine = |kernel: &Code, x: &mut Tensor, y: Tensor| {
            kernel.launch(
                queue,
                Dims::covering(y.len()).block(BLOCK),
                (x, &y, y.len() as i32),
            )
        };

        let mut x = model.mode.output(queue, count * shape.width)?;
        let args = (
            &model.embedding,
            &self.tokens,
            start,
            rows,
            capacity,
            &mut x,
            width,
        );
        embed.launch(queue, blocks(count), args)?;
        for (layer, Cache { table, pages }) in model.layers.iter().zip(&mut self.caches) {
            let normed = norm(&x, &layer.norms[0], 1)?;
            let [q, k, v] = layer.qkv.each_ref().map(|weight| project(weight, &normed));
            let (mut q, mut k, v) = (q?, k?, v?);
            for (x, heads) in [(&mut q, shape.heads), (&mut k, shape.kv_heads)] {
                let dims = Dims::grid([heads, count]).block(shape.head / 2);
                rope.launch(queue, dims, (x, &model.frequencies, start, rows))?;
            }
            let args = (
                &k,
                &v,
                &*table,
                start,
                rows,
                kv_width,
                also_writes(&mut *pages),
            );
            store.launch(queue, blocks(count), args)?;
            let (mut mixed, weights) = (
                model.mode.output(queue, q.len())?,
                Local::<f32>::new(self.capacity),
            );
            let args = (
                &q,
                &*table,
                start,
                rows,
                kv_width,
                &mut mixed,
                weights,
                also_reads(&*pages),
            );
            attend.launch(queue, Dims::grid([shape.heads, count]).block(BLOCK), args)?;
            combine(add, &mut x, project(&layer.out, &mixed)?)?;

            let normed = norm(&x, &layer.norms[1], 1)?;
            let mut gate = project(&layer.gate_up[0], &normed)?;
            combine(swiglu, &mut gate, project(&layer.gate_up[1], &normed)?)?;
            combine(add, &mut x, project(&layer.down, &gate)?)?;
        }

        let (last, logits) = (norm(&x, &model.norm, length)?, &mut self.logits);
        let unembedding = model.unembedding.as_ref().unwrap_or(&model.embedding);
        project_into(unembedding, &last, logits, self.sequences)?;
        let args = (
            &*logits,
            shape.vocabulary as i32,
            self.temperature,
            start,
            rows,
            &mut self.tokens,
            capacity,
        );
        sample.launch(queue, Dims::grid(self.sequences).block(1024), args)?;
        advance.launch(queue, Dims::global(1), (&mut self.start, rows))
    }
}

/// `count` rows times a matrix that has a row for each output. cuBLAS counts by columns.
pub fn product(inputs: usize, outputs: usize, count: usize) -> GemmConfig<bf16> {
    let (m, n, k) = (outputs as i32, count as i32, inputs as i32);
    GemmConfig {
        transa: CUBLAS_OP_T,
        transb: CUBLAS_OP_N,
        m,
        n,
        k,
        alpha: bf16::ONE,
        lda: k,
        ldb: k,
        beta: bf16::ZERO,
        ldc: m,
    }
}
