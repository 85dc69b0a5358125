//! The feature `cudarc`. Each library works between two pieces of kiln's work on other streams.

use std::fmt::Debug;

use cudarc::cublas::{self, CudaBlas, Gemm, GemmConfig};
use cudarc::driver::CudaContext;
use cudarc::{cudnn, cufft, nccl};
use kiln::interop::{ForeignError, Loan};
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use crate::support::{Gate, build_both, is_stuck};

kiln_testkit::tests! {
    cuda:
        cublas_multiplies_between_launches,
        blas_serves_a_stream_and_a_recorder,
        a_library_on_another_stream_is_not_recorded_silently,
        cudnn_works_between_launches,
        cufft_works_between_launches,
        nccl_reduces_between_launches,
        a_library_on_another_stream_still_gets_the_right_order,
        kiln_works_on_cudarcs_streams_and_slices,
        cudarc_orders_its_slices_across_kilns_streams,
        cudarcs_stream_outlives_kilns,
}

/// cudarc reaches the emulator only under `kiln emulate`.
macro_rules! needs_libcuda {
    ($device:expr) => {
        if kiln_testkit::is_on_built_in_emulator() {
            let unsupported = kiln::ErrorKind::Unsupported;
            crate::support::refused($device.stream()?.cudarc(), unsupported, &["kiln emulate"]);
            return skip("libcuda", "it runs under `kiln emulate`");
        }
    };
}

const N: usize = 64 * 64;

fn text(error: impl Debug) -> String {
    format!("{error:?}")
}

/// A launch sets `x` to 2, `call` makes `y` of it, and a launch adds 1 to `y`.
fn between_launches(
    lent: &Stream,
    call: impl for<'a> Fn(&Loan<'a>, &'a Buffer<f32>, &'a mut Buffer<f32>) -> Result<(), ForeignError>,
) -> kiln::Result<Vec<f32>> {
    let text = "KERNEL add(float a, float* y) { y[INDEX] += a; }";
    let add = build_both(lent.device(), text)?.kernel("add")?;
    let (before, after) = (lent.device().stream()?, lent.device().stream()?);
    let (mut x, mut y) = (before.zeros::<f32>(N)?, after.zeros::<f32>(N)?);
    // The libraries load their kernels in the first call, which waits for the device.
    lent.lend(|loan| call(loan, &x, &mut y))?;
    let gate = Gate::shut(&before)?;
    // SAFETY: there is a thread for each element.
    unsafe {
        before.launch(&add, Dims::global(N), (2f32, &mut x))?;
        lent.lend(|loan| call(loan, &x, &mut y))?;
        after.launch(&add, Dims::global(N), (1f32, &mut y))?;
    }
    assert!(is_stuck(&after)?);
    drop(gate);
    after.download(&y)
}

macro_rules! needs {
    ($library:ident) => {
        // SAFETY: NVIDIA's libraries are safe to load.
        if !unsafe { $library::sys::is_culib_present() } {
            return skip(stringify!($library), "it is not on the loader's path");
        }
    };
}

fn square_product() -> GemmConfig<f32> {
    let plain = cublas::sys::cublasOperation_t::CUBLAS_OP_N;
    GemmConfig {
        transa: plain,
        transb: plain,
        m: 64,
        n: 64,
        k: 64,
        alpha: 1f32,
        lda: 64,
        ldb: 64,
        beta: 0.0,
        ldc: 64,
    }
}

fn cublas_multiplies_between_launches(device: &Device) -> Outcome {
    needs!(cublas);
    let stream = device.stream()?;
    let (blas, config) = (CudaBlas::new(stream.cudarc()?)?, square_product());
    let y = between_launches(&stream, |loan, x, y| {
        let (x, mut y) = (loan.slice(x)?, loan.slice_mut(y)?);
        // SAFETY: all three are 64×64.
        Ok(unsafe { blas.gemm(config, &x, &x, &mut y) }?)
    })?;
    assert_eq!(y, [257.0; N]);
    Ok(())
}

#[cfg(feature = "cublas")]
fn blas_serves_a_stream_and_a_recorder(device: &Device) -> Outcome {
    use kiln::interop::cudarc::Blas;

    /// Sets both outputs to the square of a matrix of `value`s.
    fn squares(
        queue: &impl Enqueue,
        blas: &mut Blas,
        value: f32,
        outs: &mut [Buffer<f32>; 2],
    ) -> kiln::Result<()> {
        let x = queue.filled(N, value)?;
        // SAFETY: all three are 64×64.
        outs.iter_mut().try_for_each(|out| unsafe {
            blas.lend(queue, |blas, loan| {
                let x = loan.slice(&x)?;
                Ok(blas.gemm(square_product(), &x, &x, &mut loan.slice_mut(out)?)?)
            })
        })
    }
    needs!(cublas);
    let stream = device.stream()?;
    let (mut blas, mut outs) = (Blas::new(&stream)?, [stream.zeros(N)?, stream.zeros(N)?]);
    let mut graph = stream.record(|rec| squares(rec, &mut blas, 1.0, &mut outs))?;
    assert_eq!(crate::support::edges(&graph), "0>1 0>2");
    for value in [2.0, 3.0, 4.0] {
        stream.record_into(&mut graph, |rec| squares(rec, &mut blas, value, &mut outs))?;
        squares(&stream, &mut blas, -1.0, &mut outs)?;
        assert_eq!(stream.download(&outs[1])?, [64.0; N]);
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&outs[1])?, [64.0 * value * value; N]);
    }
    assert_eq!(
        (graph.instantiations(), graph.why_step_by_step()),
        (1, None)
    );
    Ok(())
}

#[cfg(not(feature = "cublas"))]
fn blas_serves_a_stream_and_a_recorder(_: &Device) -> Outcome {
    skip("cublas", "kiln's feature `cublas` is off")
}

fn a_library_on_another_stream_is_not_recorded_silently(device: &Device) -> Outcome {
    needs_libcuda!(device);
    let stream = device.stream()?;
    let (theirs, mut x) = (stream.cudarc()?, stream.zeros::<u32>(4)?);
    // SAFETY: the call runs at once, in order on the buffer's own stream.
    let recorded = stream.record(|rec| unsafe {
        rec.lend(|loan| Ok(theirs.memset_zeros(&mut loan.slice_mut(&mut x)?)?))
    });
    crate::support::refused(
        recorded,
        kiln::ErrorKind::Capture,
        &["another stream", "loan.cudarc()"],
    );
    Ok(())
}

fn cudnn_works_between_launches(device: &Device) -> Outcome {
    needs!(cudnn);
    let stream = device.stream()?;
    let library = cudnn::Cudnn::new(stream.cudarc()?)?;
    let mode = cudnn::sys::cudnnSoftmaxMode_t::CUDNN_SOFTMAX_MODE_INSTANCE;
    let layout = &library.create_nd_tensor::<f32>(&[N as i32 / 4, 4, 1, 1], &[4, 1, 1, 1])?;
    let softmax = cudnn::SoftmaxForward {
        softmax: &library.create_softmax::<f32>(mode)?,
        x: layout,
        y: layout,
    };
    let accurate = cudnn::sys::cudnnSoftmaxAlgorithm_t::CUDNN_SOFTMAX_ACCURATE;
    let y = between_launches(&stream, |loan, x, y| {
        let (x, mut y) = (loan.slice(x)?, loan.slice_mut(y)?);
        // SAFETY: both have that layout.
        Ok(unsafe { softmax.launch((1.0, 0.0), accurate, &x, &mut y) }?)
    })?;
    assert_eq!(y, [1.25; N]);
    Ok(())
}

fn cufft_works_between_launches(device: &Device) -> Outcome {
    needs!(cufft);
    let stream = device.stream()?;
    let kind = cufft::sys::cufftType::CUFFT_R2C;
    let plan = cufft::CudaFft::plan_1d(8, kind, 1, stream.cudarc()?).map_err(text)?;
    let y = between_launches(&stream, |loan, x, y| {
        // SAFETY: a `float2` is two floats.
        let mut y = unsafe {
            loan.slice_mut(ViewMut::from(y).cast::<[f32; 2]>()?)?
                .transmute()
        };
        Ok(plan.exec_r2c(&loan.slice(x)?, &mut y).map_err(text)?)
    })?;
    assert_eq!(y[..4], [17.0, 1.0, 1.0, 1.0]);
    Ok(())
}

fn nccl_reduces_between_launches(device: &Device) -> Outcome {
    needs!(nccl);
    let (stream, id) = (device.stream()?, nccl::Id::new().map_err(text)?);
    let comm = nccl::Comm::from_rank(stream.cudarc()?, 0, 1, id).map_err(text)?;
    let y = between_launches(&stream, |loan, x, y| {
        let reduced = comm.all_reduce(
            &loan.slice(x)?,
            &mut loan.slice_mut(y)?,
            &nccl::ReduceOp::Sum,
        );
        Ok(reduced.map(drop).map_err(text)?)
    })?;
    assert_eq!(y, [3.0; N]);
    Ok(())
}

fn a_library_on_another_stream_still_gets_the_right_order(device: &Device) -> Outcome {
    needs_libcuda!(device);
    let stream = device.stream()?;
    let other = stream.cudarc()?.fork()?;
    let (mut x, mut y) = (stream.zeros::<u32>(4)?, stream.zeros::<u32>(4)?);
    stream.callback(|| std::thread::sleep(std::time::Duration::from_millis(100)))?;
    stream.fill(&mut x, 4)?;
    stream.lend(|loan| Ok(other.memcpy_dtod(&loan.slice(&x)?, &mut loan.slice_mut(&mut y)?)?))?;
    assert_eq!(stream.download(&y)?, [4; 4]);
    Ok(())
}

fn kiln_works_on_cudarcs_streams_and_slices(device: &Device) -> Outcome {
    needs_libcuda!(device);
    let context = CudaContext::new(device.info().index)?;
    for theirs in [context.default_stream(), context.new_stream()?] {
        let stream = Stream::from_cudarc(&theirs)?;
        assert!(stream.device() == device && stream.cudarc()? == theirs);
        let mut x = device
            .stream()?
            .adopt_slice(theirs.clone_htod(&[1u32, 2, 3])?)?;
        stream.fill(x.view_mut(..1)?, 7)?;
        assert_eq!(
            stream.lend(|loan| Ok(theirs.clone_dtoh(&loan.slice(&x)?)?))?,
            [7, 2, 3]
        );
    }
    Ok(())
}

fn cudarc_orders_its_slices_across_kilns_streams(device: &Device) -> Outcome {
    needs_libcuda!(device);
    let (first, second) = (device.stream()?, device.stream()?);
    let mut slice = first.cudarc()?.clone_htod(&[5u32; 4])?;
    let gate = Gate::shut(&second)?;
    second.cudarc()?.memset_zeros(&mut slice)?;
    let x = first.adopt_slice(slice)?;
    assert!(is_stuck(&first)?);
    drop(gate);
    assert_eq!(first.download(&x)?, [0; 4]);
    Ok(())
}

fn cudarcs_stream_outlives_kilns(device: &Device) -> Outcome {
    needs_libcuda!(device);
    let theirs = device.stream()?.cudarc()?;
    device.trim()?;
    assert_eq!(theirs.clone_dtoh(&theirs.clone_htod(&[5u8])?)?, [5]);
    Ok(())
}
