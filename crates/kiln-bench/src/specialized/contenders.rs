//! One job as four graphs: nvcc's build captured by cudarc, and kiln's in three forms.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use cudarc::driver::{
    CudaFunction, CudaGraph, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg,
};
use kiln::launch::{ArgList, Null};
use kiln::prelude::*;
use kiln::signature::Type;
use kiln::{Constant, SafeKernel};

use super::job::{Arg, Array, Job};
use crate::compare::{Bench, Comparison, Phase};
use crate::peers::{self, Cudarc};

/// A graph holds enough launches for nvcc's to take this long. Twice as fast is still 200 µs.
const REPLAY_MICROS: f64 = 400.0;
/// The replays in a round, which share the cost of one wait.
const REPLAYS: usize = 5;
const ROUNDS: usize = 15;

pub struct Outcome {
    /// One launch of nvcc's kernel.
    pub micros: f64,
    /// The speed-ups of kiln's graph: as recorded, optimised, and optimised with constants.
    pub gains: [f64; 3],
    /// What the checks cost in registers, if there are any, and what each call of `optimize` reported.
    pub verdicts: Vec<String>,
}

pub struct Prepared {
    args: Vec<Arg>,
    ours: Ours,
    cubin: Vec<u8>,
    /// What the checks cost in registers and stack.
    resources: Option<String>,
    kernel_name: String,
    config: LaunchConfig,
}

struct Ours {
    stream: Stream,
    kernel: Kernel,
    /// The same kernel, if it is checked.
    safe: Option<SafeKernel>,
    dims: Dims,
    /// One for each array, and the same as a constant where it suits one.
    memory: Vec<(Buffer<u8>, Option<Constant<u64>>)>,
}

/// It has memory of its own, since kiln assumes less of a buffer whose address was taken.
struct Theirs {
    stream: Arc<CudaStream>,
    function: CudaFunction,
    config: LaunchConfig,
    /// One for each array.
    memory: Vec<CudaSlice<u8>>,
    /// One for each argument. The driver reads only as many bytes as the parameter has.
    words: Vec<u64>,
}

fn arrays(args: &[Arg]) -> impl Iterator<Item = &Array> {
    args.iter().filter_map(|arg| match arg {
        Arg::Array(array) => Some(array),
        _ => None,
    })
}

impl Prepared {
    pub fn new(
        device: &Device,
        job: &Job,
        (module, is_checked): (&Module, bool),
        cubin: &[u8],
    ) -> Result<Self> {
        let safe = (is_checked.then(|| module.safe_kernel(&job.kernel))).transpose()?;
        let kernel = match &safe {
            Some(safe) => Kernel::clone(safe),
            None => module.kernel(&job.kernel)?,
        };
        let (plain, checked) = (module.kernel(&job.kernel)?.resources(), kernel.resources());
        let resources = is_checked.then(|| {
            let [before, after] = [plain, checked].map(|own| own.registers.unwrap_or(0));
            let stack = format!("stack {} to {}", plain.private_bytes, checked.private_bytes);
            format!("registers {before} to {after}, {stack}")
        });
        let stream = device.stream()?;
        let args = job.arguments(kernel.signature().params())?;
        let (grid, block, shared) = job.geometry()?;
        let upload = |array: &Array| {
            let sizes = || {
                array
                    .bytes
                    .chunks(8)
                    .map(bytemuck::pod_read_unaligned::<u64>)
            };
            let constant =
                (array.suits_a_constant()).then(|| stream.constant(&Vec::from_iter(sizes())));
            anyhow::Ok((stream.upload(&array.bytes)?, constant.transpose()?))
        };
        let memory = arrays(&args).map(upload).collect::<Result<_>>()?;
        let dims = Dims::grid(grid).block(block).shared_bytes(shared);
        let mut ours = Ours {
            stream,
            kernel,
            safe,
            dims,
            memory,
        };
        for with_constants in [false, true] {
            // This only fills the cache while all cores are at work. `optimize` reports any refusal.
            _ = (ours.kernel).specialize(dims, list(&args, &mut ours.memory, with_constants));
        }
        let axes = |[x, y]: [usize; 2]| (x as u32, y as u32, 1);
        let config = LaunchConfig {
            grid_dim: axes(grid),
            block_dim: axes(block),
            shared_mem_bytes: shared as u32,
        };
        Ok(Self {
            args,
            ours,
            cubin: cubin.to_vec(),
            resources,
            kernel_name: job.kernel.clone(),
            config,
        })
    }

    pub fn time(mut self, bench: &Bench) -> Result<Outcome> {
        let theirs = Theirs::new(&bench.device, &self)?;
        let (launches, replays) = match bench.quick {
            true => (2, 1),
            false => (theirs.launches_to_fill_a_replay()?, REPLAYS),
        };
        let captured = theirs.capture(launches)?;
        theirs.replay(&captured, 1)?;
        let expected = theirs.outputs(&self.args)?;

        let (args, ours) = (&self.args, &mut self.ours);
        let mut forms = vec![("plain", false, false), ("optimized", true, false)];
        // With no such array, it would be the same graph again.
        if arrays(args).any(Array::suits_a_constant) {
            forms.push(("constants", true, true));
        }
        let (mut graphs, mut verdicts) = (Vec::new(), Vec::from_iter(self.resources));
        for (name, optimizes, with_constants) in forms {
            let mut graph = ours.record(args, launches, with_constants)?;
            if optimizes {
                verdicts.push(ours.stream.optimize(&mut graph).context(name)?.to_string());
            }
            ours.check(&mut graph, args, &expected).context(name)?;
            graphs.push((name, graph));
        }

        let mut comparison = Comparison::new(&self.kernel_name, launches * replays, ROUNDS);
        comparison.row("nvcc", |phase| match phase {
            Phase::Run => theirs.replay(&captured, replays),
            _ => Ok(()),
        });
        for (name, mut graph) in graphs {
            let stream = &ours.stream;
            comparison.row(name, move |phase| {
                if phase == Phase::Run {
                    (0..replays).try_for_each(|_| stream.replay(&mut graph))?;
                }
                Ok(stream.synchronize()?)
            });
        }
        let medians = bench.medians(comparison)?;
        let gains = [1, 2, medians.len() - 1].map(|row| 1.0 / medians[row].1);
        Ok(Outcome {
            micros: medians[0].0,
            gains,
            verdicts,
        })
    }
}

fn list<'a>(
    args: &[Arg],
    memory: &'a mut [(Buffer<u8>, Option<Constant<u64>>)],
    with_constants: bool,
) -> ArgList<'a> {
    let (mut list, mut memory) = (ArgList::new(), memory.iter_mut());
    for arg in args {
        match arg {
            Arg::Value(scalar, bytes) => list.push_bytes(Type::Scalar(*scalar), bytes),
            Arg::Null => list.push(Null),
            Arg::Array(array) => {
                let element = Type::Scalar(array.scalar);
                let (buffer, constant) = memory.next().expect("each array has its memory");
                match constant.as_ref().filter(|_| with_constants) {
                    Some(constant) => list.push_as(element, constant),
                    None if array.is_output => list.push_as(element, buffer),
                    None => list.push_as(element, &*buffer),
                }
            }
        };
    }
    list
}

impl Ours {
    fn record(&mut self, args: &[Arg], launches: usize, with_constants: bool) -> Result<Graph> {
        Ok(self.stream.record(|recorder| {
            let list = list(args, &mut self.memory, with_constants);
            (0..launches).try_for_each(|_| match &self.safe {
                Some(safe) => recorder.launch_safe(safe, self.dims, &list),
                // SAFETY: each job gives its kernel arrays of the sizes that it states.
                None => unsafe { recorder.launch(&self.kernel, self.dims, &list) },
            })
        })?)
    }

    /// Replays a graph on fresh outputs, and compares them with nvcc's.
    fn check(&mut self, graph: &mut Graph, args: &[Arg], expected: &[Vec<u8>]) -> Result<()> {
        let all = arrays(args).zip(&mut self.memory);
        let mut outputs = Vec::from_iter(all.filter(|(array, _)| array.is_output));
        anyhow::ensure!(!outputs.is_empty(), "the job has no output");
        for (array, (buffer, _)) in &mut outputs {
            self.stream.write(buffer, &array.bytes)?;
        }
        self.stream.replay(graph)?;
        for ((array, (buffer, _)), expected) in outputs.iter().zip(expected) {
            array.check(&self.stream.download(buffer)?, expected)?;
        }
        Ok(())
    }
}

impl Theirs {
    fn new(device: &Device, job: &Prepared) -> Result<Self> {
        let stream = Cudarc::Fastest.stream(device)?;
        let function = peers::function(&stream, &job.cubin, &job.kernel_name)?;
        let (mut memory, mut words) = (Vec::new(), Vec::new());
        for arg in &job.args {
            words.push(match arg {
                Arg::Value(_, bytes) => {
                    (bytes.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte))
                }
                Arg::Null => 0,
                Arg::Array(array) => {
                    let slice = stream.clone_htod(&array.bytes)?;
                    let address = slice.device_ptr(&stream).0;
                    memory.push(slice);
                    address
                }
            });
        }
        stream.synchronize()?;
        Ok(Self {
            stream,
            function,
            config: job.config,
            memory,
            words,
        })
    }

    fn capture(&self, launches: usize) -> Result<CudaGraph> {
        peers::capture(&self.stream, || {
            for _ in 0..launches {
                let mut builder = self.stream.launch_builder(&self.function);
                self.words.iter().for_each(|word| _ = builder.arg(word));
                // SAFETY: each job gives its kernel arrays of the sizes that it states.
                unsafe { builder.launch(self.config)? };
            }
            Ok(())
        })
    }

    fn replay(&self, graph: &CudaGraph, times: usize) -> Result<()> {
        (0..times).try_for_each(|_| graph.launch())?;
        Ok(self.stream.synchronize()?)
    }

    fn launches_to_fill_a_replay(&self) -> Result<usize> {
        let (launches, graph) = (4, self.capture(4)?);
        self.replay(&graph, REPLAYS)?;
        let start = Instant::now();
        self.replay(&graph, REPLAYS)?;
        let micros = start.elapsed().as_secs_f64() * 1e6 / (launches * REPLAYS) as f64;
        Ok(((REPLAY_MICROS / micros).ceil() as usize).max(2))
    }

    fn outputs(&self, args: &[Arg]) -> Result<Vec<Vec<u8>>> {
        let outputs = arrays(args)
            .zip(&self.memory)
            .filter(|(array, _)| array.is_output);
        let download = |(_, slice)| Ok(self.stream.clone_dtoh::<u8, CudaSlice<u8>>(slice)?);
        let outputs = outputs.map(download).collect();
        self.stream.synchronize()?;
        outputs
    }
}
