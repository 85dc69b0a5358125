//! The caching allocator. Each test has a process to itself, since the figures are a device's.

use kiln::ErrorKind::OutOfMemory;
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated_with, skip};

use crate::support::{needs_threads, refused};

kiln_testkit::tests! {
    every_device:
        dropped_memory_is_reused_and_trim_gives_it_back,
        at_the_limit_the_cache_is_released_before_an_allocation_fails,
        memory_that_moves_to_another_stream_does_not_pile_up,
        large_tensors_waste_at_most_a_hundredth,
        threads_do_not_fail_below_the_limit,
        short_lived_streams_leave_nothing_behind;
    cuda:
        when_the_device_is_full_the_cache_is_released,
}

const MIB: usize = 1 << 20;

pub fn with_cache(test: impl FnOnce() -> Outcome) -> Outcome {
    match std::env::var_os("KILN_EXACT_ALLOC").filter(|value| value != "0") {
        Some(_) => skip("allocator", "KILN_EXACT_ALLOC turns the cache off"),
        // On the emulator the cache is off unless it is asked for.
        None => isolated_with(&[("KILN_EXACT_ALLOC", "0")], test),
    }
}

fn figures(device: &Device) -> [usize; 3] {
    let stats = device.memory_stats();
    [
        stats.in_use_bytes,
        stats.cached_bytes,
        stats.driver_allocations,
    ]
    .map(|n| n as usize)
}

fn dropped_memory_is_reused_and_trim_gives_it_back(device: &Device) -> Outcome {
    with_cache(|| {
        let stream = device.stream()?;
        let first = stream.zeros::<u8>(MIB)?.with_label("old");
        assert_eq!(figures(device), [MIB, 0, 1]);
        drop(first);
        assert_eq!(figures(device), [0, MIB, 1]);
        let second = stream.zeros::<u32>(MIB / 4 - 100)?;
        assert_eq!(figures(device), [MIB, 0, 1]);
        assert!(!format!("{second:?}").contains("old"));
        drop(second);
        device.trim()?;
        assert_eq!(figures(device), [0, 0, 1]);
        Ok(())
    })
}

fn at_the_limit_the_cache_is_released_before_an_allocation_fails(device: &Device) -> Outcome {
    with_cache(|| {
        let (first, second) = (device.stream()?, device.stream()?);
        device.set_memory_limit(3 * MIB as u64);
        drop(first.zeros::<u8>(2 * MIB)?);
        // Its size class would not fit, but its own size does.
        let kept = second.filled(3 * MIB - 1000, 1u8)?;
        refused(
            second.zeros::<u8>(MIB),
            OutOfMemory,
            &["1048576 bytes", "limit of 3145728"],
        );
        assert_eq!(first.download(kept.view(..2)?)?, [1, 1]);
        drop(kept);
        assert_eq!(second.zeros::<u8>(MIB)?.len(), MIB);
        Ok(())
    })
}

fn memory_that_moves_to_another_stream_does_not_pile_up(device: &Device) -> Outcome {
    with_cache(|| {
        let (producer, consumer) = (device.stream()?, device.stream()?);
        for _ in 0..200 {
            // SAFETY: only the element that is filled is used.
            let mut buffer = unsafe { producer.uninit::<u8>(8 * MIB)? };
            consumer.fill(buffer.view_mut(..1)?, 1)?;
            assert!(figures(device)[1] <= 256 * MIB);
        }
        Ok(consumer.synchronize()?)
    })
}

fn large_tensors_waste_at_most_a_hundredth(device: &Device) -> Outcome {
    with_cache(|| {
        let stream = device.stream()?;
        for bytes in [MIB + 1, 5120 * 1024 * 2, 5120 * 5120 * 2, 33 * MIB + 7] {
            let before = figures(device)[0];
            // SAFETY: nothing reads it.
            let _tensor = unsafe { stream.uninit::<u8>(bytes)? };
            assert!(
                figures(device)[0] - before <= bytes + bytes / 100,
                "{bytes}"
            );
        }
        // A slightly smaller request still takes a cached block.
        let allocations = figures(device)[2];
        drop(stream.zeros::<u8>(10 * MIB - MIB / 2)?);
        assert_eq!(figures(device)[2], allocations);
        Ok(())
    })
}

fn threads_do_not_fail_below_the_limit(device: &Device) -> Outcome {
    needs_threads!(device);
    with_cache(|| {
        device.set_memory_limit(17 * MIB as u64);
        // Each holds at most 4 MiB, in sizes that leave its cache of little use.
        let work = |thread: usize| {
            let stream = device.stream()?;
            let size = |turn: usize| (4 * MIB) >> ((turn + thread) % 4);
            // SAFETY: nothing reads them.
            (0..1500).try_for_each(|turn| unsafe { stream.uninit::<u8>(size(turn)) }.map(drop))
        };
        std::thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || work(thread)));
            Ok(threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())?)
        })
    })
}

fn short_lived_streams_leave_nothing_behind(device: &Device) -> Outcome {
    with_cache(|| {
        let weights = device.stream()?.filled(128, 5u32)?;
        for _ in 0..300 {
            let stream = device.stream()?;
            let mut copy = stream.zeros(128)?;
            stream.copy(&mut copy, &weights)?;
            assert_eq!(stream.download(&copy)?, [5; 128]);
        }
        assert_eq!(figures(device)[..2], [512, 0]);
        Ok(())
    })
}

fn when_the_device_is_full_the_cache_is_released(device: &Device) -> Outcome {
    with_cache(|| {
        let (stream, memory) = (device.stream()?, device.info().memory_bytes as usize);
        // Only the driver's own refusal is left to stop the allocation.
        device.set_memory_limit(u64::MAX);
        // SAFETY: nothing reads them.
        let uninit = |bytes| unsafe { stream.uninit::<u8>(bytes) };
        drop(uninit(memory / 5)?);
        assert!(figures(device)[1] >= memory / 5);
        let _most = uninit(memory / 20 * 17)?;
        assert_eq!(figures(device)[1], 0);
        Ok(())
    })
}
