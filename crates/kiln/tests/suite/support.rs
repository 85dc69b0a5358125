//! What the tests share.

use std::sync::mpsc;
use std::time::Duration;

use kiln::ErrorKind;
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

/// Asserts that a call failed in this way, with a message that has all of `words`.
#[track_caller]
pub fn refused<T>(result: kiln::Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else {
        panic!("expected {kind:?} with {words:?}, but the call succeeded");
    };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "`{word}` is not in: {error}"
        );
    }
}

pub fn iota(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

/// The driver of this test's CUDA device.
pub fn cuda_api() -> Result<&'static kiln::sys::cuda::Api, kiln::sys::Error> {
    #[cfg(feature = "emulator")]
    if kiln_testkit::is_on_built_in_emulator() {
        return Ok(kiln_emulator::driver::api());
    }
    kiln::sys::cuda::api()
}

pub fn another(device: &Device) -> Option<Device> {
    let other = Device::list()
        .into_iter()
        .find(|other| other.id() != device.info().id())?;
    Device::open(&other.id()).ok()
}

/// Oclgrind runs a queue on the thread that flushes it, and is not thread-safe.
pub fn is_simulator(device: &Device) -> bool {
    device.info().name.contains("Oclgrind")
}

/// The skip for a test that needs threads, callbacks or a stream that stays shut.
pub fn without_threads(device: &Device) -> Option<Outcome> {
    is_simulator(device).then(|| skip("threads", "Oclgrind is not thread-safe"))
}

/// The skip for a test of something that compute-sanitizer prevents.
pub fn under_sanitizer(it_prevents: &str) -> Option<Outcome> {
    std::env::var_os("NV_SANITIZER_INJECTION_PORT_BASE")
        .map(|_| skip("concurrency", format!("compute-sanitizer {it_prevents}")))
}

/// Lets a simple kernel be written once. kiln itself never translates between the languages.
const CUDA_WORDS: &str = "#define KERNEL extern \"C\" __global__ void\n#define GLOBAL\n\
    #define INDEX (blockIdx.x * blockDim.x + threadIdx.x)\n";
const OPENCL_WORDS: &str =
    "#define KERNEL kernel void\n#define GLOBAL global\n#define INDEX get_global_id(0)\n";

pub fn build_either(device: &Device, cuda: &str, opencl: &str) -> kiln::Result<Module> {
    let source = Source::cuda("test.cu", format!("{CUDA_WORDS}{cuda}"))
        .or(Source::opencl("test.cl", format!("{OPENCL_WORDS}{opencl}")));
    device.build(&source, &BuildOptions::new())
}

pub fn build_both(device: &Device, text: &str) -> kiln::Result<Module> {
    build_either(device, text, text)
}

/// `mix(salt, from, to)` sets `to[i] = to[i] * 31 + from[i] + salt`, so order shows in the result.
pub fn mixer(device: &Device) -> kiln::Result<Kernel> {
    let text = "KERNEL mix_in(unsigned salt, GLOBAL const unsigned* from, GLOBAL unsigned* to) {
        to[INDEX] = to[INDEX] * 31 + from[INDEX] + salt;
    }";
    build_both(device, text)?.kernel("mix_in")
}

/// Few block sizes, since PoCL compiles a kernel again for each.
pub fn mix_dims(len: usize) -> Dims {
    Dims::global(len).block(if len.is_multiple_of(64) { 64 } else { 1 })
}

pub fn mix<'a>(
    queue: &impl Enqueue,
    mixer: &Kernel,
    salt: u32,
    from: impl Into<View<'a, u32>>,
    to: impl Into<ViewMut<'a, u32>>,
) -> kiln::Result<()> {
    let (from, to) = (from.into(), to.into());
    assert_eq!(from.len(), to.len());
    // SAFETY: there is one thread for each element of both.
    unsafe { queue.launch(mixer, mix_dims(to.len()), (salt, from, to)) }
}

/// The graph's edges, as `0>1 0>2`.
pub fn edges(graph: &Graph) -> String {
    let dot = graph.to_dot().replace([' ', '-', 'n', ';'], "");
    dot.lines()
        .filter(|line| line.contains('>'))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The label of each of the graph's edges.
pub fn reasons(graph: &Graph) -> Vec<String> {
    let label = |line: &str| {
        Some(
            line.strip_prefix("  edge [label=\"")?
                .strip_suffix("\"];")?
                .into(),
        )
    };
    graph.to_dot().lines().filter_map(label).collect()
}

/// Holds a stream shut until it is dropped, so that a race is certain and not a matter of luck.
pub struct Gate(#[expect(dead_code, reason = "held for its drop")] mpsc::Sender<()>);

impl Gate {
    pub fn shut(stream: &Stream) -> kiln::Result<Self> {
        let (key, lock) = mpsc::channel();
        // A call that blocks by mistake then fails its test, and does not hang the run.
        stream.callback(move || _ = lock.recv_timeout(Duration::from_secs(20)))?;
        Ok(Self(key))
    }
}

/// Whether the stream's work so far is still waiting, after it had time to run.
pub fn is_stuck(stream: &Stream) -> kiln::Result<bool> {
    let end = stream.event()?;
    std::thread::sleep(Duration::from_millis(60));
    Ok(!end.is_complete()?)
}

/// Returns the skip from a test that needs threads, callbacks or a stream that stays shut.
macro_rules! needs_threads {
    ($device:expr) => {
        if let Some(skipped) = $crate::support::without_threads($device) {
            return skipped;
        }
    };
}
pub(crate) use needs_threads;

/// Returns the skip from a test that waits for an event, while its stream is shut, without blocking.
macro_rules! needs_notices {
    ($device:expr) => {
        $crate::support::needs_threads!($device);
        if let Some(skipped) =
            $crate::support::under_sanitizer("blocks where a stream callback is added")
        {
            return skipped;
        }
    };
}
pub(crate) use needs_notices;
