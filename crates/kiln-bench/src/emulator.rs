//! The emulator's speed, and that beside Oclgrind's if Oclgrind is the device.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kiln::launch::ArgList;
use kiln::prelude::*;
use kiln_emulator::{Checks, Clock, Launch, Memory};

use crate::compare::{Bench, median};

const SAXPY: &str = r#"extern "C" __global__ void saxpy(float* c, const float* a, const float* b, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) c[i] = 2 * a[i] + b[i];
}"#;

const TILED: &str = r#"extern "C" __global__ void tiled(float* c, const float* a, const float* b, int n) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}"#;

const TUNED: &str = concat!(
    "#define BLOCK_X 16\n#define BLOCK_Y 8\n#define TILE_X 4\n#define TILE_Y 8\n",
    "#define DEPTH 16\n#define WIDTH 4\n#define PAD 4\n#define PREFETCH 1\n",
    include_str!("../../kiln-tune/benchmark/matmul.cu")
);

/// What turns these kernels into OpenCL C.
const OPENCL_WORDS: [(&str, &str); 13] = [
    // For a signed quotient and remainder its compiler emits an instruction that Oclgrind's checks lack.
    ("int at =", "uint at ="),
    ("extern \"C\" __global__", "kernel"),
    ("__launch_bounds__(THREADS)", ""),
    ("__align__(16)", "__attribute__((aligned(16)))"),
    ("__restrict__", "restrict"),
    ("const float*", "global const float *"),
    ("float*", "global float *"),
    ("__shared__", "local"),
    ("__syncthreads()", "barrier(CLK_LOCAL_MEM_FENCE)"),
    ("threadIdx.x", "(int)get_local_id(0)"),
    ("threadIdx.y", "(int)get_local_id(1)"),
    ("blockIdx.x", "(int)get_group_id(0)"),
    ("blockIdx.y", "(int)get_group_id(1)"),
];

struct Problem {
    name: &'static str,
    text: &'static str,
    block: [usize; 2],
    /// The elements along each axis that one block computes.
    tile: [usize; 2],
    /// For `--quick`, beside Oclgrind, and alone.
    sizes: [usize; 3],
}

const PROBLEMS: [Problem; 3] = [
    Problem {
        name: "saxpy",
        text: SAXPY,
        block: [256, 1],
        tile: [256, 1],
        sizes: [1 << 10, 1 << 17, 1 << 22],
    },
    Problem {
        name: "tiled",
        text: TILED,
        block: [16, 16],
        tile: [16, 16],
        sizes: [16, 64, 256],
    },
    Problem {
        name: "matmul",
        text: TUNED,
        block: [16, 8],
        tile: [64, 64],
        sizes: [64, 128, 512],
    },
];

/// Seconds of one run.
#[derive(Clone, Copy)]
struct Took {
    wall: f64,
    cpu: f64,
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Took) {
    let (wall, cpu) = (Instant::now(), cpu_seconds());
    (
        work(),
        Took {
            wall: wall.elapsed().as_secs_f64(),
            cpu: cpu_seconds() - cpu,
        },
    )
}

/// A problem at one size. Its inputs are small whole numbers, so that every order of a sum gives the same result.
struct Instance<'a> {
    problem: &'a Problem,
    n: usize,
    grid: [usize; 2],
    inputs: [Vec<f32>; 2],
    expected: Vec<f32>,
}

impl<'a> Instance<'a> {
    fn new(problem: &'a Problem, n: usize) -> Self {
        let rows = if problem.name == "saxpy" { 1 } else { n };
        let [a, b] =
            [7, 11].map(|period| Vec::from_iter((0..rows * n).map(|at| (at % period) as f32)));
        let element = |at: usize| match rows {
            1 => 2.0 * a[at] + b[at],
            _ => (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]).sum(),
        };
        let expected = (0..rows * n).map(element).collect();
        Self {
            problem,
            n,
            grid: [n / problem.tile[0], rows / problem.tile[1]],
            inputs: [a, b],
            expected,
        }
    }

    /// The instructions of all lanes, and the launch's time.
    fn emulate(&self, ptx: &str, checks: Checks, host_threads: usize) -> Result<(f64, Took)> {
        let (memory, bytes) = (Memory::new(1 << 30, checks), 4 * self.expected.len() as u64);
        let kernel = kiln_emulator::Module::load(ptx, &memory)?
            .kernel(self.problem.name)
            .context("no kernel")?;
        kernel.decode()?;
        let [c, a, b] = [
            memory.allocate(bytes)?,
            memory.allocate(bytes)?,
            memory.allocate(bytes)?,
        ];
        memory.write(a, bytemuck::cast_slice(&self.inputs[0]), None)?;
        memory.write(b, bytemuck::cast_slice(&self.inputs[1]), None)?;
        let (arguments, work) = ([c, a, b, self.n as u64], Clock::default().next(0, ""));
        let [grid, block] = [self.grid, self.problem.block].map(|[x, y]| [x as u32, y as u32, 1]);
        let mut launch = Launch::new(grid, block, bytemuck::cast_slice(&arguments));
        (launch.host_threads, launch.work) = (host_threads, Some(&work));
        let (statistics, took) = timed(|| kernel.launch(&launch, &mut Vec::new()));
        let (instructions, mut result) =
            (statistics?.instructions, vec![0f32; self.expected.len()]);
        memory.read(c, bytemuck::cast_slice_mut(&mut result), None)?;
        ensure!(result == self.expected, "the emulator gave a wrong result");
        Ok((instructions as f64, took))
    }

    fn run_on(&self, device: &Device) -> Result<Took> {
        let text = OPENCL_WORDS
            .iter()
            .fold(self.problem.text.to_owned(), |text, (from, to)| {
                text.replace(from, to)
            });
        let kernel = device
            .build(&Source::opencl("bench.cl", text), &BuildOptions::new())?
            .kernel(self.problem.name)?;
        let stream = device.stream()?;
        let (a, b, mut c) = (
            stream.upload(&self.inputs[0])?,
            stream.upload(&self.inputs[1])?,
            stream.zeros::<f32>(self.expected.len())?,
        );
        let mut arguments = ArgList::new();
        arguments.push(&mut c).push(&a).push(&b).push(self.n as i32);
        stream.synchronize()?;
        let dims = Dims::grid(self.grid).block(self.problem.block);
        let (ran, took) = timed(|| {
            // SAFETY: the grid covers exactly the elements of the three buffers.
            unsafe { stream.launch(&kernel, dims, arguments) }.and_then(|()| stream.synchronize())
        });
        ran?;
        ensure!(
            stream.download(&c)? == self.expected,
            "Oclgrind gave a wrong result"
        );
        Ok(took)
    }
}

/// The median of each figure over some rounds.
fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let all = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|figure| {
        median(all.iter().map(|round| round[figure]))
    }))
}

pub fn run(bench: &mut Bench) -> Result<()> {
    if kiln::sys::nvrtc::api().is_err() {
        eprintln!("emulator: skipped, since NVRTC was not found");
        return Ok(());
    }
    let (quick, device) = (bench.quick, bench.device.clone());
    for problem in &PROBLEMS {
        let binary = Source::cuda("bench.cu", problem.text)
            .compile("compute_80".parse()?, &BuildOptions::new().line_info(true))?;
        let (ptx, large) = (
            std::str::from_utf8(binary.image())?,
            Instance::new(problem, problem.sizes[if quick { 0 } else { 2 }]),
        );
        let rates = medians(if quick { 1 } else { 7 }, || {
            let (instructions, one) = large.emulate(ptx, Checks::Bounds, 1)?;
            let (two, checked) = (
                large.emulate(ptx, Checks::Bounds, 2)?.1,
                large.emulate(ptx, Checks::All, 1)?.1,
            );
            Ok([
                instructions / one.cpu / 1e6,
                instructions / checked.cpu / 1e6,
                one.wall / two.wall,
            ])
        })?;
        let names = [
            "bounds: million lane-instructions/CPU s",
            "all checks: million lane-instructions/CPU s",
            "bounds: two threads' speed over one's",
        ];
        bench.figures(
            &format!("The emulator: {}, n = {}", problem.name, large.n),
            &Vec::from_iter(names.map(String::from).into_iter().zip(rates)),
        );

        if device.info().name.contains("Oclgrind") {
            let has_checks = ["OCLGRIND_DATA_RACES", "OCLGRIND_UNINITIALIZED"]
                .iter()
                .all(|name| std::env::var(name).is_ok_and(|on| on == "1"));
            ensure!(
                has_checks,
                "set OCLGRIND_DATA_RACES=1 and OCLGRIND_UNINITIALIZED=1"
            );
            let small = Instance::new(problem, problem.sizes[usize::from(!quick)]);
            let times = medians(if quick { 1 } else { 3 }, || {
                let (theirs, ours) = (
                    small.run_on(&device)?.cpu,
                    small.emulate(ptx, Checks::All, 1)?.1.cpu,
                );
                Ok([ours * 1e3, theirs * 1e3, theirs / ours])
            })?;
            let names = ["the emulator: CPU ms", "Oclgrind: CPU ms", "ratio"].map(String::from);
            bench.figures(
                &format!("With all checks: {}, n = {}", problem.name, small.n),
                &Vec::from_iter(names.into_iter().zip(times)),
            );
        }
    }
    Ok(())
}
