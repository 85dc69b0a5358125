//! The decoder example, beside cudarc's capture of the same launches of nvcc's kernels.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::cublas::sys::{self, cublasComputeType_t, cublasGemmAlgo_t, cudaDataType_t};
use cudarc::cublas::{CudaBlas, result};
use cudarc::driver::{CudaGraph, CudaStream, LaunchConfig, PushKernelArg};
use kiln::bytemuck::Pod;
use kiln::interop::cudarc::Blas;
use kiln::prelude::*;

use crate::compare::{Bench, Comparison, Phase};
use crate::peers::{self, Cudarc};
use crate::raw;

#[path = "../../kiln/examples/decoder/model.rs"]
mod example;

use example::{BLOCK, Batch, Mode, Model, PAGE, Rows, Shape, Tensor};

const PROMPT: usize = 64;

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.device.backend() != Backend::Cuda {
        return Ok(());
    }
    let stream = bench.device.stream()?;
    let (shape, steps) = match bench.quick {
        true => (Shape::llama(2, 256, 1000), 4),
        false => (Shape::llama(16, 2048, 128_256), 128),
    };
    // SAFETY: each round fills the capacity, and the next starts over.
    let model = Model::seeded(&stream, shape, unsafe { Mode::unchecked() })?;
    let checked = Model::seeded(&stream, shape, Mode::CHECKED)?;
    [1, 8]
        .into_iter()
        .try_for_each(|sequences| compare(bench, &stream, [&model, &checked], sequences, steps))?;

    // The ceiling that the rates above are a share of.
    let len = if bench.quick { 1 << 20 } else { 1 << 30 };
    let (from, mut to) = (stream.filled(len, 1u8)?, stream.zeros::<u8>(len)?);
    let mut ceiling =
        Comparison::new("Copy on the device, counting both ends", 1, 11).moving(2 * len);
    ceiling.row("kiln", |phase| {
        match phase {
            Phase::Run => stream.copy(&mut to, &from)?,
            _ => ensure!(stream.download(to.view(len - 1..)?)? == [1], "a wrong copy"),
        }
        Ok(stream.synchronize()?)
    });
    bench.run(ceiling)
}

/// Every row decodes the same tokens in the same memory, from the end of one prompt on.
fn compare(
    bench: &mut Bench,
    stream: &Stream,
    [model, checked]: [&Model; 2],
    sequences: usize,
    steps: usize,
) -> Result<()> {
    let prompts = vec![(0..PROMPT as u32).collect(); sequences];
    let mut batch = Batch::new(stream, model, &prompts, PROMPT + steps + 1)?;
    batch.blas = Some(Blas::new(stream)?);
    let step = |queue: &Recorder, batch: &mut Batch<'_>| batch.step(queue, 1);
    batch.step(stream, PROMPT)?;
    let prefilled = stream.download(&batch.tokens)?;
    (0..steps).try_for_each(|_| batch.step(stream, 1))?;
    let expected = stream.download(&batch.tokens)?;

    let peer = Cudarc::Fastest.stream(stream.device())?;
    let captured = Captured::new(&peer, stream, model, &batch)?;
    let mut graph = stream.record(|rec| step(rec, &mut batch))?;
    let mut again = stream.record(|rec| step(rec, &mut batch))?;
    let mut serial = stream.record(|rec| {
        rec.set_serial(true);
        step(rec, &mut batch)
    })?;
    let mut optimized = stream.record(|rec| step(rec, &mut batch))?;
    batch.model = checked;
    let mut safe = stream.record(|rec| step(rec, &mut batch))?;
    batch.model = model;
    let batch = &RefCell::new(batch);
    let start_over = |batch: &mut Batch<'_>| {
        stream.write(&mut batch.tokens, &prefilled)?;
        stream.write(&mut batch.start, &[PROMPT as i32])
    };
    start_over(&mut batch.borrow_mut())?;

    bench.note(&stream.optimize(&mut optimized)?);

    // Other code may round differently, and then samples other tokens. So it is held to the logits
    // of one step, and to its own tokens of the first round.
    let logits_after = |once: &mut dyn FnMut() -> Result<()>| {
        once().and_then(|()| Ok(peer.synchronize()?))?;
        let logits = stream.download(&batch.borrow().logits)?;
        start_over(&mut batch.borrow_mut())?;
        anyhow::Ok(Vec::from_iter(logits.into_iter().map(f32::from)))
    };
    let plain = logits_after(&mut || Ok(stream.replay(&mut graph)?))?;
    for other in [
        logits_after(&mut || Ok(captured.graph.launch()?))?,
        logits_after(&mut || Ok(stream.replay(&mut optimized)?))?,
        logits_after(&mut || Ok(stream.replay(&mut safe)?))?,
    ] {
        let squares =
            |of: &dyn Fn(usize) -> f32| (0..plain.len()).map(|i| of(i).powi(2)).sum::<f32>();
        let error = (squares(&|i| other[i] - plain[i]) / squares(&|i| plain[i])).sqrt();
        ensure!(error < 0.03, "the logits differ by {error}");
    }

    type Once<'a> = Box<dyn FnMut(&mut Batch<'_>) -> Result<()> + 'a>;
    let rows: [(&str, Once<'_>); 7] = [
        (
            "cudarc, captured",
            Box::new(|_| Ok(captured.graph.launch()?)),
        ),
        (
            "kiln, optimised",
            Box::new(|_| Ok(stream.replay(&mut optimized)?)),
        ),
        (
            "kiln, a graph with its bounds checked",
            Box::new(|_| Ok(stream.replay(&mut safe)?)),
        ),
        (
            "kiln, a graph",
            Box::new(|_| Ok(stream.replay(&mut graph)?)),
        ),
        (
            "kiln, a serial graph",
            Box::new(|_| Ok(stream.replay(&mut serial)?)),
        ),
        (
            "kiln, recorded again at each step",
            Box::new(|batch| {
                stream.record_into(&mut again, |rec| step(rec, batch))?;
                ensure!(again.instantiations() == 1, "it was instantiated again");
                Ok(stream.replay(&mut again)?)
            }),
        ),
        (
            "kiln, on a stream",
            Box::new(|batch| Ok(batch.step(stream, 1)?)),
        ),
    ];
    let title = format!("A decoder's step at batch {sequences}; the rate is of its weights");
    let mut comparison = Comparison::new(title, steps, 5).moving(weight_bytes(model));
    for (index, (name, mut once)) in rows.into_iter().enumerate() {
        let (peer, mut expected) = (&peer, (index >= 3).then(|| expected.clone()));
        comparison.row(name, move |phase| {
            let batch = &mut *batch.borrow_mut();
            if phase == Phase::Run {
                (0..steps).try_for_each(|_| once(batch))?;
            } else if phase == Phase::Settle {
                let tokens = stream.download(&batch.tokens)?;
                ensure!(
                    *expected.get_or_insert_with(|| tokens.clone()) == tokens,
                    "other tokens"
                );
                start_over(batch)?;
            }
            peer.synchronize()?;
            Ok(stream.synchronize()?)
        });
    }
    bench.run(comparison)
}

fn weight_bytes(model: &Model) -> usize {
    let matrices = model.layers.iter().flat_map(|layer| {
        (layer.qkv.iter().chain(&layer.gate_up)).chain([&layer.out, &layer.down])
    });
    2 * matrices
        .chain([&model.embedding])
        .map(Tensor::len)
        .sum::<usize>()
}

/// One step of the decoder, as a user of cudarc would capture it.
struct Captured {
    graph: CudaGraph,
    _alive: (CudaBlas, Vec<Buffer<u8>>, Vec<cudarc::driver::CudaFunction>),
}

fn at<T: Pod>(buffer: &Buffer<T>) -> Result<u64> {
    Ok(buffer.view(..)?.address()?)
}

impl Captured {
    fn new(
        peer: &Arc<CudaStream>,
        stream: &Stream,
        model: &Model,
        batch: &Batch<'_>,
    ) -> Result<Self> {
        let (shape, count) = (model.shape, batch.sequences);
        let defines = [("HEAD", shape.head), ("PAGE", PAGE), ("BLOCK", BLOCK)];
        let cubin = raw::nvcc_cubin(stream.device(), example::SOURCE, &defines)?;
        let names = [
            "embed", "rms_norm", "matvec", "rope", "store", "attend", "add", "swiglu", "sample",
            "advance",
        ];
        let module = peer
            .context()
            .load_module(cudarc::nvrtc::Ptx::from_binary(cubin))?;
        let functions: Vec<_> = names
            .iter()
            .map(|name| module.load_function(name))
            .collect::<Result<_, _>>()?;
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
        ] = std::array::from_fn(|i| &functions[i]);

        let sizes = [32 << 20].into_iter().chain([2 * count * shape.hidden; 9]);
        let memory: Vec<_> = sizes
            .map(|bytes| stream.zeros::<u8>(bytes))
            .collect::<Result<_, _>>()?;
        let addresses: Vec<_> = memory.iter().map(at).collect::<Result<_>>()?;
        let [workspace, x, normed, q, k, v, mixed, delta, gate, up] =
            std::array::from_fn(|i| addresses[i]);
        stream.synchronize()?;
        let blas = CudaBlas::new(peer.clone())?;
        // SAFETY: the workspace has that size, and lives as long as the handle.
        unsafe { sys::cublasSetWorkspace_v2(*blas.handle(), workspace as _, 32 << 20).result()? };

        macro_rules! launch {
            ($function:ident, $grid:expr, $block:expr, $shared:expr; $($arg:expr),*) => {{
                let [x, y]: [usize; 2] = $grid;
                let config = LaunchConfig {
                    grid_dim: (x as u32, y as u32, 1),
                    block_dim: ($block as u32, 1, 1),
                    shared_mem_bytes: $shared as u32,
                };
                let mut builder = peer.launch_builder($function);
                let values = [$(word($arg)),*];
                values.iter().for_each(|value| _ = builder.arg(value));
                // SAFETY: these are the example's launches.
                unsafe { builder.launch(config)? };
            }};
        }
        let project = |weight: &Tensor, from: u64, to: u64, inputs: usize| {
            let (outputs, weight) = (weight.len() / inputs, at(weight)?);
            if count == 1 {
                launch!(matvec, [(outputs * 32).div_ceil(BLOCK), 1], BLOCK, 0; weight, from, to, inputs as i32, outputs as i32);
                return Ok(());
            }
            let (c, kind) = (
                example::product(inputs, outputs, count),
                cudaDataType_t::CUDA_R_16BF,
            );
            let (one, zero) = (
                std::ptr::from_ref(&1f32).cast(),
                std::ptr::from_ref(&0f32).cast(),
            );
            let (sums, choice) = (
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            );
            // SAFETY: this is the call that cudarc's `gemm` makes in the example.
            unsafe {
                result::gemm_ex(
                    *blas.handle(),
                    c.transa,
                    c.transb,
                    c.m,
                    c.n,
                    c.k,
                    one,
                    weight as _,
                    kind,
                    c.lda,
                    from as _,
                    kind,
                    c.ldb,
                    zero,
                    to as _,
                    kind,
                    c.ldc,
                    sums,
                    choice,
                )?
            };
            anyhow::Ok(())
        };

        let rows = Rows(1, batch.capacity.div_ceil(PAGE) as i32);
        let (tokens, start, logits) = (at(&batch.tokens)?, at(&batch.start)?, at(&batch.logits)?);
        let [width, kv_width, capacity] =
            [shape.width, shape.kv_heads * shape.head, batch.capacity].map(|n| n as i32);
        let (cells, hidden_cells) = (count * shape.width, count * shape.hidden);
        let graph = peers::capture(peer, || {
            launch!(embed, [count, 1], BLOCK, 0; at(&model.embedding)?, tokens, start, rows, capacity, x, width);
            for (layer, cache) in model.layers.iter().zip(&batch.caches) {
                let table = at(&cache.table)?;
                launch!(rms_norm, [count, 1], BLOCK, 0; x, at(&layer.norms[0])?, normed, width, 1, shape.epsilon);
                for (weight, to) in layer.qkv.iter().zip([q, k, v]) {
                    project(weight, normed, to, shape.width)?;
                }
                for (to, heads) in [(q, shape.heads), (k, shape.kv_heads)] {
                    launch!(rope, [heads, count], shape.head / 2, 0; to, at(&model.frequencies)?, start, rows);
                }
                launch!(store, [count, 1], BLOCK, 0; k, v, table, start, rows, kv_width);
                launch!(attend, [shape.heads, count], BLOCK, 4 * capacity; q, table, start, rows, kv_width, mixed);
                project(&layer.out, mixed, delta, shape.heads * shape.head)?;
                launch!(add, [cells.div_ceil(BLOCK), 1], BLOCK, 0; x, delta, cells as i32);
                launch!(rms_norm, [count, 1], BLOCK, 0; x, at(&layer.norms[1])?, normed, width, 1, shape.epsilon);
                project(&layer.gate_up[0], normed, gate, shape.width)?;
                project(&layer.gate_up[1], normed, up, shape.width)?;
                launch!(swiglu, [hidden_cells.div_ceil(BLOCK), 1], BLOCK, 0; gate, up, hidden_cells as i32);
                project(&layer.down, gate, delta, shape.hidden)?;
                launch!(add, [cells.div_ceil(BLOCK), 1], BLOCK, 0; x, delta, cells as i32);
            }
            launch!(rms_norm, [count, 1], BLOCK, 0; x, at(&model.norm)?, normed, width, 1, shape.epsilon);
            project(&model.embedding, normed, logits, shape.width)?;
            launch!(sample, [count, 1], 1024, 0; logits, shape.vocabulary as i32, batch.temperature, start, rows, tokens, capacity);
            launch!(advance, [1, 1], 1, 0; start, rows);
            Ok(())
        })?;
        Ok(Self {
            graph,
            _alive: (blas, memory, functions),
        })
    }
}

/// An argument of up to eight bytes. The driver reads only as many as the parameter has.
fn word(value: impl Pod) -> u64 {
    let (mut word, bytes) = ([0; 8], kiln::bytemuck::bytes_of(&value));
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}
