//! The feature `dlpack`. The example `pytorch` tries it against a real producer and consumer.

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataTypeCode, DLDeviceType, DLManagedTensorVersioned as Raw};
use kiln::ErrorKind::{Argument, InvalidInput, WrongDevice};
use kiln::bytemuck::Pod;
use kiln::interop::dlpack::{Abi, Tensor};
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated};

use crate::support::{Gate, iota, is_stuck, needs_threads, refused};

kiln_testkit::tests! {
    every_device:
        a_tensor_shares_its_memory_and_keeps_it_until_deleted,
        the_consumers_stream_waits_for_kilns_work,
        a_tensor_that_does_not_fit_is_refused_and_deleted,
}

fn a_tensor_shares_its_memory_and_keeps_it_until_deleted(device: &Device) -> Outcome {
    releasing_all(device, |stream| {
        for abi in [Abi::Versioned, Abi::Legacy] {
            let mut x = stream.upload(&iota(8))?;
            let raw = stream.export_dlpack(x.view_mut(2..)?, &[2, 3], abi)?;
            // SAFETY: it was exported for this stream.
            let mut tensor = unsafe { stream.import_dlpack::<u32>(raw, abi)? };
            assert_eq!(tensor.shape(), [2, 3]);
            stream.fill(tensor.buffer_mut()?.view_mut(..1)?, 9)?;
            assert_eq!(stream.download(&x)?, [0, 1, 9, 3, 4, 5, 6, 7]);
            drop(x);
            drop(stream.zeros::<u32>(8)?);
            assert_eq!(stream.download(tensor.buffer())?, [9, 3, 4, 5, 6, 7]);
            stream.synchronize()?;
            assert!(device.memory_stats().in_use_bytes > 0);
        }
        Ok(())
    })
}

/// Checks that `test` leaves no memory in use. A deleter may run later, on another thread, so this
/// takes a process in which no other test's is pending.
fn releasing_all(device: &Device, test: impl FnOnce(&Stream) -> Outcome) -> Outcome {
    isolated(|| {
        let (stream, in_use) = (device.stream()?, || device.memory_stats().in_use_bytes);
        test(&stream)?;
        for _ in 0..2000 {
            if in_use() == 0 {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Err(format!("{} bytes were not released", in_use()).into())
    })
}

fn the_consumers_stream_waits_for_kilns_work(device: &Device) -> Outcome {
    needs_threads!(device);
    let (producer, consumer) = (device.stream()?, device.stream()?);
    let mut x = producer.zeros::<f32>(4)?;
    let gate = Gate::shut(&producer)?;
    producer.fill(&mut x, 2.0)?;
    let raw = consumer.export_dlpack(&mut x, &[4], Abi::Versioned)?;
    assert!(is_stuck(&consumer)?);
    drop(gate);
    // SAFETY: it was exported for this stream.
    let tensor = unsafe { consumer.import_dlpack::<f32>(raw, Abi::Versioned)? };
    assert_eq!(consumer.download(tensor.buffer())?, [2.0; 4]);
    Ok(())
}

/// Imports a 2×1×3 tensor of `f32` after `change`.
fn changed<T: Pod>(
    stream: &Stream,
    change: impl FnOnce(&mut Raw, &mut [i64]),
) -> kiln::Result<Tensor<T>> {
    let raw = stream.export_dlpack(&mut stream.zeros::<f32>(6)?, &[2, 1, 3], Abi::Versioned)?;
    // SAFETY: it was exported for this stream, with three strides.
    unsafe {
        let managed = &mut *raw.cast::<Raw>();
        let strides = std::slice::from_raw_parts_mut(managed.dl_tensor.strides, 3);
        change(managed, strides);
        stream.import_dlpack(raw, Abi::Versioned)
    }
}

fn a_tensor_that_does_not_fit_is_refused_and_deleted(device: &Device) -> Outcome {
    releasing_all(device, refuse_each_misfit)
}

fn refuse_each_misfit(stream: &Stream) -> Outcome {
    refused(
        changed::<i32>(stream, |_, _| ()),
        Argument,
        &["float32", "i32"],
    );
    let transposed = changed::<f32>(stream, |_, strides| strides.copy_from_slice(&[1, 1, 2]));
    refused(
        transposed,
        InvalidInput,
        &["[2, 1, 3]", "[1, 1, 2]", "contiguous"],
    );
    let on_host = changed::<f32>(stream, |raw, _| {
        raw.dl_tensor.device.device_type = DLDeviceType::CPU
    });
    refused(on_host, WrongDevice, &["host memory"]);
    refused(
        changed::<f32>(stream, |raw, _| raw.version.major = 2),
        InvalidInput,
        &["version"],
    );
    let mut read_only = changed::<f32>(stream, |raw, strides| {
        assert_eq!(strides, [3, 3, 1]);
        (raw.flags, strides[1]) = (DlpackFlags::READ_ONLY, 77);
    })?;
    refused(read_only.buffer_mut(), InvalidInput, &["read-only"]);
    let complex = changed::<[f32; 2]>(stream, |raw, strides| {
        let tensor = &mut raw.dl_tensor;
        (tensor.dtype.code, tensor.dtype.bits, tensor.ndim) = (DLDataTypeCode::COMPLEX, 64, 1);
        strides[0] = 1;
    })?;
    assert_eq!(stream.download(complex.buffer())?, [[0.0; 2]; 2]);
    let wrong_shape = stream.export_dlpack(&mut stream.zeros::<f32>(6)?, &[4, 2], Abi::Legacy);
    refused(wrong_shape, InvalidInput, &["[4, 2]", "6 elements"]);
    Ok(())
}
