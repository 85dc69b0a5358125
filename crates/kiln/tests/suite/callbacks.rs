//! What a callback may wait for, and waiting for a whole device.

use std::sync::mpsc;

use kiln::ErrorKind::InvalidInput;
use kiln::prelude::*;
use kiln_testkit::Outcome;

use crate::support::{Gate, needs_threads, refused};

kiln_testkit::tests! {
    every_device:
        a_callback_that_would_wait_for_its_device_gets_an_error,
        a_device_waits_for_all_its_streams_and_dropped_ones,
}

fn a_callback_that_would_wait_for_its_device_gets_an_error(device: &Device) -> Outcome {
    needs_threads!(device);
    let (stream, other, (sender, received)) = (device.stream()?, device.stream()?, mpsc::channel());
    let (mut x, own) = (stream.zeros::<u32>(4)?, device.clone());
    stream.callback(move || {
        _ = sender.send([
            other.synchronize(),
            other.download(&x).map(drop),
            other.write(&mut x, &[1; 4]),
            own.synchronize(),
            own.trim(),
            own.pinned::<u8>(1).map(drop),
        ]);
    })?;
    stream.synchronize()?;
    for result in received.recv()? {
        refused(result, InvalidInput, &["would wait for", "callback"]);
    }
    Ok(())
}

fn a_device_waits_for_all_its_streams_and_dropped_ones(device: &Device) -> Outcome {
    needs_threads!(device);
    for is_dropped in [false, true] {
        let stream = device.stream()?;
        let gate = Gate::shut(&stream)?;
        let _kept = (!is_dropped).then_some(stream);
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| device.synchronize());
            std::thread::sleep(std::time::Duration::from_millis(60));
            assert!(!waiter.is_finished(), "dropped: {is_dropped}");
            drop(gate);
            waiter.join().unwrap()
        })?;
    }
    Ok(())
}
