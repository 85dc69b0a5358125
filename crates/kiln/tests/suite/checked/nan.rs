//! `KILN_CHECK=nan`.

use kiln::ErrorKind;
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated_with};

use super::{fails, one};
use crate::support::{build_both, refused};

kiln_testkit::tests! {
    every_device:
        the_first_kernel_that_writes_a_nan_is_named,
        a_nan_in_a_graphs_temporary_is_found,
        each_kind_of_float_is_known_and_integers_are_left_alone,
        without_the_setting_a_nan_is_no_error;
    opencl: the_padding_of_a_vector_is_left_alone;
    cuda: bounds_and_nans_are_checked_together,
}

const KERNELS: &str =
    "KERNEL divide(GLOBAL const float* x, GLOBAL float* y, float by) { y[INDEX] = x[INDEX] / by; }
    KERNEL twice(GLOBAL const float* x, GLOBAL float* y) { y[INDEX] = 2 * x[INDEX]; }
    KERNEL put(GLOBAL void* to, unsigned bits) { ((GLOBAL unsigned*)to)[1] = bits; }";

fn with_setting(test: impl FnOnce() -> Outcome) -> Outcome {
    isolated_with(&[("KILN_CHECK", "nan")], test)
}

fn the_first_kernel_that_writes_a_nan_is_named(device: &Device) -> Outcome {
    with_setting(|| {
        let (stream, module) = (device.stream()?, build_both(device, KERNELS)?);
        let (divide, twice) = (module.kernel("divide")?, module.kernel("twice")?);
        let (x, dims) = (stream.upload(&[1f32, 2.0, 0.0])?, Dims::global(3));
        let (mut y, mut z) = (stream.filled(4, f32::NAN)?, stream.zeros::<f32>(3)?);
        // SAFETY: each kernel touches three elements of each buffer.
        unsafe {
            // The last NaN was there before.
            stream.launch(&divide, dims, (&x, &mut y, 2f32))?;
            stream.synchronize()?;
            stream.launch(&divide, dims, (&x, &mut y, 0f32))?;
            stream.launch(&twice, dims, (&y, &mut z))?;
            let error = stream.download(&z).unwrap_err();
            assert_eq!(error.to_string(), "`divide` wrote NaN to y[2]");
            assert_eq!(stream.download(&z)?[0], f32::INFINITY);

            stream.fill(&mut z, 0.0)?;
            stream.launch(&twice, dims, (&y, &mut z))?;
        }
        fails(
            &stream,
            &["`twice` wrote NaN to y[2]; its input x[2] is NaN"],
        );
        Ok(())
    })
}

fn a_nan_in_a_graphs_temporary_is_found(device: &Device) -> Outcome {
    with_setting(|| {
        let (stream, module) = (device.stream()?, build_both(device, KERNELS)?);
        let (divide, twice) = (module.kernel("divide")?, module.kernel("twice")?);
        let (mut x, mut z) = (stream.filled(3, 1f32)?, stream.zeros::<f32>(3)?);
        let mut graph = stream.record(|rec| {
            let (mut y, dims) = (rec.zeros::<f32>(3)?, Dims::global(3));
            // SAFETY: each kernel touches three elements of each buffer.
            unsafe {
                rec.launch(&divide, dims, (&x, &mut y, 0f32))?;
                rec.launch(&twice, dims, (&y, &mut z))
            }
        })?;
        stream.optimize(&mut graph)?;
        stream.replay(&mut graph)?;
        stream.synchronize()?;
        stream.fill(x.view_mut(1..)?, 0.0)?;
        stream.replay(&mut graph)?;
        fails(&stream, &["`divide` wrote NaN to y[1]"]);
        Ok(())
    })
}

fn each_kind_of_float_is_known_and_integers_are_left_alone(device: &Device) -> Outcome {
    with_setting(|| {
        let (stream, put) = (
            device.stream()?,
            build_both(device, KERNELS)?.kernel("put")?,
        );
        macro_rules! put {
            ($ty:ty, $bits:expr) => {{
                let (mut to, bits): (_, u32) = (stream.zeros::<$ty>(4)?, $bits);
                // SAFETY: it writes the second four bytes of at least eight.
                unsafe { stream.launch(&put, one(), (&mut to, bits))? };
                stream.synchronize()
            }};
        }
        let expect = |waited, words| refused(waited, ErrorKind::Check, &[words]);
        put!(u32, u32::MAX)?;
        put!(f32, 0xff80_0000)?;
        expect(put!(f32, 0xff80_0001), "f32 number 1 of `to`");
        put!(f64, 0x7ff0_0000)?;
        expect(put!(f64, 0x7ff0_0001), "f64 number 0 of `to`");
        #[cfg(feature = "half")]
        {
            put!(half::f16, 0xfc00_7c00)?;
            expect(put!(half::f16, 0x7c01_0000), "f16 number 3 of `to`");
            put!(half::bf16, 0x7f80_7c01)?;
            expect(put!(half::bf16, 0xff81), "bf16 number 2 of `to`");
        }
        Ok(())
    })
}

fn without_the_setting_a_nan_is_no_error(device: &Device) -> Outcome {
    isolated_with(&[("KILN_CHECK", "")], || {
        let (stream, put) = (
            device.stream()?,
            build_both(device, KERNELS)?.kernel("put")?,
        );
        let mut to = stream.zeros::<f32>(2)?;
        // SAFETY: it writes the second element.
        unsafe { stream.launch(&put, one(), (&mut to, u32::MAX))? };
        assert!(stream.download(&to)?[1].is_nan());
        Ok(())
    })
}

fn the_padding_of_a_vector_is_left_alone(device: &Device) -> Outcome {
    with_setting(|| {
        let text = "KERNEL k(global float3* v, int at) { ((global float*)v)[at] = NAN; }";
        let (stream, k) = (device.stream()?, build_both(device, text)?.kernel("k")?);
        let mut v = stream.zeros::<[f32; 4]>(2)?;
        for at in [3, 6] {
            // SAFETY: there are eight floats.
            unsafe { stream.launch(&k, one(), (&mut v, at))? };
        }
        fails(&stream, &["`k` wrote NaN to v[1].z"]);
        Ok(())
    })
}

fn bounds_and_nans_are_checked_together(device: &Device) -> Outcome {
    isolated_with(&[("KILN_CHECK", "bounds,nan")], || {
        let (stream, module) = (device.stream()?, build_both(device, KERNELS)?);
        let (x, mut y) = (stream.zeros::<f32>(2)?, stream.zeros::<f32>(2)?);
        for (threads, by, words) in [(3, 1f32, "read x[2]"), (2, 0.0, "wrote NaN to y[0]")] {
            // SAFETY: the launch is checked.
            unsafe {
                stream.launch(
                    &module.kernel("divide")?,
                    Dims::global(threads),
                    (&x, &mut y, by),
                )?
            };
            fails(&stream, &[words]);
        }
        Ok(())
    })
}
