//! Constants, owned slices and optional arguments: the small things that real programs pass.

use std::error::Error as _;

use kiln::ErrorKind::{InvalidInput, Io};
use kiln::launch::optional;
use kiln::prelude::*;
use kiln_testkit::Outcome;

use crate::support::{
    Gate, build_both, iota, is_stuck, mix, mix_dims, mixer, needs_threads, refused,
};

kiln_testkit::tests! {
    every_device:
        a_constant_is_copied_at_the_call_and_does_not_wait,
        a_recorded_constant_lives_as_long_as_its_graph,
        slices_of_one_buffer_can_be_owned,
        an_optional_buffer_is_null_when_absent;
    host: other_errors_convert_and_stay_the_source,
}

fn a_constant_is_copied_at_the_call_and_does_not_wait(device: &Device) -> Outcome {
    needs_threads!(device);
    let (stream, mut pinned) = (device.stream()?, device.pinned::<u32>(1 << 14)?);
    pinned.copy_from_slice(&iota(1 << 14));
    let gate = Gate::shut(&stream)?;
    let constants = [
        stream.constant(&pinned)?,
        stream.constant(&pinned[..3])?,
        stream.constant(&[])?,
    ];
    pinned.fill(0);
    assert!(is_stuck(&stream)?, "the call waited for the stream");
    drop(gate);
    for constant in &constants {
        assert!(device.stream()?.download(constant)? == iota(constant.len()));
    }
    refused(
        stream.constant(&[0u8; (64 << 10) + 1]),
        InvalidInput,
        &["65536", "upload"],
    );
    Ok(())
}

fn a_recorded_constant_lives_as_long_as_its_graph(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let mut x = stream.zeros::<u32>(64)?;
    // SAFETY: there is a thread for each element.
    let mut graph = stream.record(|rec| unsafe {
        rec.launch(
            &mixer,
            mix_dims(64),
            (0u32, &rec.constant(&[2u32; 64])?, &mut x),
        )
    })?;
    let _would_take_its_memory = stream.filled(64, 9u32)?;
    stream.replay(&mut graph)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&x)?, [64; 64]);
    Ok(())
}

fn slices_of_one_buffer_can_be_owned(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let part = device.info().alignment.max(256) / 4;
    let mut front = stream.upload(&[vec![1u32; part], vec![2; part], vec![3; part]].concat())?;
    refused(front.split_off(3 * part + 1), InvalidInput, &["not within"]);
    let mut middle = front.split_off(part)?;
    let mut back = middle.split_off(part)?;
    mix(&stream, &mixer, 0, &front, &mut middle)?;
    mix(&stream, &mixer, 0, &back, &mut front)?;
    drop(front.split_off(0)?);
    let _would_take_their_memory = stream.filled(3 * part, 9u32)?;
    assert!(front.is_empty() && stream.download(&middle)? == vec![63; part]);

    let mut view = back.view_mut(..2)?;
    stream.fill(view.reborrow().view_mut(1..)?, 8)?;
    assert_eq!(stream.download(&view)?, [3, 8]);
    Ok(())
}

fn an_optional_buffer_is_null_when_absent(device: &Device) -> Outcome {
    let text = "KERNEL add(GLOBAL const int* bias, GLOBAL int* x) { *x += bias ? *bias : 100; }";
    let (stream, add) = (device.stream()?, build_both(device, text)?.kernel("add")?);
    let mut x = stream.zeros::<i32>(1)?;
    for bias in [None, Some(stream.filled(1, 5)?)] {
        // SAFETY: one thread touches one element of each.
        unsafe { stream.launch(&add, Dims::global(1), (optional(bias.as_ref()), &mut x))? };
    }
    assert_eq!(stream.download(&x)?, [105]);
    Ok(())
}

fn other_errors_convert_and_stay_the_source() -> Outcome {
    let read = || -> kiln::Result<_> { Ok(std::fs::read("there is no such file")?) };
    let error = read().unwrap_err();
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<std::io::Error>());
    assert_eq!(
        (error.kind(), cause.map(std::io::Error::kind)),
        (Io, Some(std::io::ErrorKind::NotFound))
    );
    Ok(())
}
