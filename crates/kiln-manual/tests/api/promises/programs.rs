//! What whole programs need: pointers, constants, temporaries and libraries on any queue.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use cudarc::cublas::CudaBlas;
use cudarc::driver::CudaStream;
use kiln::bytemuck::Pod;
use kiln::interop::cudarc::Blas;
use kiln::interop::{ForeignError, Loan};
use kiln::launch::{self, Also, Arg, Optional, Readable, Writable};
use kiln::prelude::*;
use kiln::{Constant, Error, Result};

functions! {
    launch::also_reads['a](memory: impl Readable<'a>) -> Also<'a>;
    launch::also_writes['a](memory: impl Writable<'a>) -> Also<'a>;
    launch::optional[A: Arg](memory: Option<A>) -> Optional<A>;
    Q::constant[Q: Enqueue, T: Pod](this: &Q, values: &[T]) -> Result<Constant<T>>;
    Q::label_next[Q: Enqueue](this: &Q, label: &str);
    Buffer::split_off[T: Pod](this: &mut Buffer<T>, mid: usize) -> Result<Buffer<T>>;
    ViewMut::reborrow['a, T: Pod](this: &'a mut ViewMut<'_, T>) -> ViewMut<'a, T>;
    Device::synchronize(this: &Device) -> Result<()>;
    Recorder::share_temporaries(this: &Recorder<'_>, other: &Graph) -> Result<()>;
    Graph::labelled(this: &Graph, label: &str) -> Result<Vec<usize>>;
    Graph::why_step_by_step(this: &Graph) -> Option<&str>;
    Loan::cudarc(this: &Loan<'_>) -> Result<Arc<CudaStream>>;
    Blas::new(stream: &Stream) -> Result<Blas>;
    Blas::device(this: &Blas) -> &Device;
}

unsafe_functions! {
    Q::uninit[Q: Enqueue, T: Pod](this: &Q, len: usize) -> Result<Buffer<T>>;
    Q::lend['env, Q: Enqueue, R](this: &'env Q, calls: impl FnOnce(&Loan<'env>)
        -> Result<R, ForeignError>) -> Result<R>;
    Blas::lend['env, R](this: &'env mut Blas, queue: &'env impl Enqueue,
        calls: impl FnOnce(&CudaBlas, &Loan<'env>) -> Result<R, ForeignError>) -> Result<R>;
}

traits! {
    Also<'static>: Arg + Send + Sync + Debug,
    Optional<&'static Buffer<f32>>: Arg + Clone + Copy + Debug,
    Constant<f32>: Deref<Target = Buffer<f32>> + Send + Sync + Debug,
    &'static Constant<f32>: Arg + Into<View<'static, f32>> + Readable<'static>,
    &'static Buffer<f32>: Readable<'static>,
    &'static [Buffer<f32>]: Readable<'static>,
    &'static [&'static Buffer<f32>; 2]: Readable<'static>,
    &'static Vec<View<'static, f32>>: Readable<'static>,
    View<'static, f32>: Readable<'static>,
    &'static mut Buffer<f32>: Writable<'static>,
    &'static mut [Buffer<f32>]: Writable<'static>,
    &'static mut [&'static mut Buffer<f32>; 2]: Writable<'static>,
    &'static mut Vec<ViewMut<'static, f32>>: Writable<'static>,
    ViewMut<'static, f32>: Writable<'static>,
    Blas: Send + Sync + Debug,
    Error: From<std::io::Error> + From<ForeignError> + From<cudarc::driver::DriverError>
        + From<cudarc::nvrtc::CompileError> + From<cudarc::cublas::result::CublasError>,
}
