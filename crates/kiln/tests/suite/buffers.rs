//! Buffers, views, fills and copies.

use bytemuck::Pod;
use kiln::ErrorKind::{InvalidInput, OutOfMemory, WrongDevice};
use kiln::memory::Window;
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use crate::support::{iota, needs_threads, refused};

kiln_testkit::tests! {
    every_device:
        disjoint_and_overlapping_views_reach_their_kernels,
        thousands_of_different_views_reach_their_kernels,
        data_comes_back_as_it_went,
        empty_buffers_work_everywhere,
        a_new_buffer_never_shows_an_old_ones_data,
        a_fill_takes_a_value_of_any_size_at_any_offset,
        views_copy_and_split_only_their_range,
        bad_lengths_and_ranges_give_the_numbers,
        an_impossible_allocation_leaves_the_device_usable,
        windows_copy_boxes_between_arrays,
        a_window_outside_its_array_is_refused,
        large_copies_are_staged_whole_at_any_size_and_offset,
        import_brings_data_from_every_device,
        a_buffer_of_another_device_is_refused,
}

fn data_comes_back_as_it_went(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut buffer = stream.upload(&iota(1000))?;
    assert_eq!(stream.download(&buffer)?, iota(1000));
    stream.write(&mut buffer, &[7; 1000])?;
    let mut back = [0; 1000];
    stream.read(&buffer, &mut back)?;
    assert_eq!(back, [7; 1000]);
    Ok(())
}

fn empty_buffers_work_everywhere(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let (from, mut to) = (stream.upload::<f32>(&[])?, stream.zeros::<f32>(0)?);
    stream.copy(&mut to, &from)?;
    stream.fill(&mut to, 1.0)?;
    stream.import(&mut to, &from)?;
    assert!(
        stream
            .read_async(&to, device.pinned(0)?)?
            .wait()?
            .is_empty()
    );
    assert!(stream.download(&to)?.is_empty());
    Ok(())
}

fn a_new_buffer_never_shows_an_old_ones_data(device: &Device) -> Outcome {
    let stream = device.stream()?;
    drop(stream.filled(4096, u32::MAX)?);
    assert_eq!(stream.download(&stream.zeros::<u32>(4096)?)?, [0; 4096]);
    Ok(())
}

fn a_fill_takes_a_value_of_any_size_at_any_offset(device: &Device) -> Outcome {
    fn check<T: Pod + PartialEq + std::fmt::Debug>(
        stream: &Stream,
        value: T,
        len: usize,
    ) -> Outcome {
        let mut expected = vec![T::zeroed(); len];
        expected[1..len - 1].fill(value);
        let (mut direct, mut replayed) = (stream.zeros::<T>(len)?, stream.zeros::<T>(len)?);
        stream.fill(direct.view_mut(1..len - 1)?, value)?;
        stream
            .replay(&mut stream.record(|rec| rec.fill(replayed.view_mut(1..len - 1)?, value))?)?;
        assert!(stream.download(&direct)? == expected, "{value:?}");
        assert!(
            stream.download(&replayed)? == expected,
            "{value:?} in a graph"
        );
        Ok(())
    }
    let stream = device.stream()?;
    check(&stream, 0xabu8, 37)?;
    check(&stream, -2i16, 37)?;
    check(&stream, 1.5f32, 37)?;
    check(&stream, 0.1f64, 100_003)?;
    check(&stream, [1u8, 2, 3], 37)?;
    check(&stream, [1u16, 2, 3], 37)?;
    check(&stream, [1.0f32, 2.0, 3.0], 1001)?;
    check(&stream, std::array::from_fn::<u32, 64, _>(|i| i as u32), 5)?;

    // A cast can put an element at an offset that its size does not divide.
    let mut bytes = stream.zeros::<u8>(9)?;
    stream.fill(bytes.view_mut(1..)?.cast::<[u8; 4]>()?, [1, 2, 3, 4])?;
    assert_eq!(stream.download(&bytes)?, [0, 1, 2, 3, 4, 1, 2, 3, 4]);
    Ok(())
}

fn views_copy_and_split_only_their_range(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut buffer = stream.upload(&iota(8))?;
    let (left, mut right) = buffer.split_at_mut(3)?;
    stream.copy(ViewMut::from(&mut right).view_mut(2..)?, &left)?;
    stream.write(left, &[9, 9, 9])?;
    assert_eq!(stream.download(&right)?, [3, 4, 0, 1, 2]);
    assert_eq!(stream.download(buffer.view(1..)?.view(..=2)?)?, [9, 9, 3]);
    Ok(())
}

fn bad_lengths_and_ranges_give_the_numbers(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let (mut ten, seven) = (stream.upload(&iota(10))?, stream.zeros::<u32>(7)?);
    refused(
        stream.copy(&mut ten, &seven),
        InvalidInput,
        &["has 10", "has 7"],
    );
    refused(
        stream.write(&mut ten, &[0; 11]),
        InvalidInput,
        &["has 10", "has 11"],
    );
    refused(
        stream.read(&ten, &mut [0; 9]),
        InvalidInput,
        &["has 9", "has 10"],
    );
    refused(ten.view(4..11), InvalidInput, &["4..11", "10 elements"]);
    refused(ten.view(..=usize::MAX), InvalidInput, &["10 elements"]);
    refused(ten.split_at_mut(11), InvalidInput, &["0..11"]);
    refused(
        seven.view(..)?.cast::<u64>(),
        InvalidInput,
        &["28 bytes", "u64"],
    );
    refused(
        ten.view(1..3)?.cast::<u64>(),
        InvalidInput,
        &["from byte 4"],
    );
    assert_eq!(stream.download(&ten)?, iota(10));
    Ok(())
}

fn an_impossible_allocation_leaves_the_device_usable(device: &Device) -> Outcome {
    let stream = device.stream()?;
    refused(
        stream.zeros::<f64>(usize::MAX / 4),
        OutOfMemory,
        &["overflow"],
    );
    refused(
        stream.zeros::<u8>(isize::MAX as usize),
        OutOfMemory,
        &["at most"],
    );
    let most = device.info().max_allocation_bytes;
    refused(
        stream.zeros::<u8>(1 << 50),
        OutOfMemory,
        &["1125899906842624", &most.to_string()],
    );
    refused(device.pinned::<u64>(usize::MAX), OutOfMemory, &["overflow"]);
    if device.backend() == Backend::Cuda {
        // This one passes kiln's own checks, and the driver refuses it. A context takes part of a
        // GPU's memory, and none of the emulator's.
        device.set_memory_limit(u64::MAX);
        let _part = stream.zeros::<u8>(2 << 20)?;
        refused(
            stream.zeros::<u8>(most as usize - (1 << 20)),
            OutOfMemory,
            &["cannot allocate"],
        );
        device.set_memory_limit(device.info().memory_bytes);
    }
    assert_eq!(stream.download(&stream.filled(3, 5u8)?)?, [5; 3]);
    Ok(())
}

fn windows_copy_boxes_between_arrays(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let (size, from_shape, from_at, to_shape, to_at) =
        ([3, 2, 2], [7, 5, 4], [2, 1, 1], [4, 6, 3], [1, 3, 0]);
    let index = |shape: [usize; 3], at: [usize; 3], [x, y, z]: [usize; 3]| {
        at[0] + x + shape[0] * (at[1] + y + shape[1] * (at[2] + z))
    };
    let mut expected = vec![0; 72];
    for i in 0..12 {
        let place = [i % 3, i / 3 % 2, i / 6];
        expected[index(to_shape, to_at, place)] = index(from_shape, from_at, place) as u32;
    }
    let window = Window::new(size)
        .source(from_shape, from_at)
        .destination(to_shape, to_at);
    let source = stream.upload(&iota(140))?;

    let mut read = vec![0; 72];
    stream.read_window(&source, &mut read, window)?;
    assert_eq!(read, expected);
    let [mut written, mut copied, mut replayed] =
        [(); 3].map(|()| stream.zeros::<u32>(72).unwrap());
    stream.write_window(&mut written, &iota(140), window)?;
    stream.copy_window(&mut copied, &source, window)?;
    stream.replay(&mut stream.record(|rec| rec.copy_window(&mut replayed, &source, window))?)?;
    for buffer in [written, copied, replayed] {
        assert_eq!(stream.download(&buffer)?, expected);
    }

    let mut column = [0; 3];
    stream.read_window(
        source.view(10..)?,
        &mut column,
        Window::new([1, 3]).source([10, 13], [9, 1]),
    )?;
    assert_eq!(column, [29, 39, 49]);
    Ok(())
}

fn a_window_outside_its_array_is_refused(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let source = stream.zeros::<u32>(100)?;
    let read = |window| stream.read_window(&source, &mut [0; 16], window);
    let tile = Window::new([4, 4]);
    refused(
        read(tile.source([10, 10], [7, 0])),
        InvalidInput,
        &["[4, 4, 1] at [7, 0, 0]"],
    );
    refused(
        read(tile.source([10, 11], [0, 0])),
        InvalidInput,
        &["source has 100"],
    );
    refused(
        read(tile.source([usize::MAX, 2], [0, 0])),
        InvalidInput,
        &["source has 100"],
    );
    refused(
        read(tile.source([10, 10], [usize::MAX, 0])),
        InvalidInput,
        &["does not fit"],
    );
    refused(
        read(Window::new([5, 4])),
        InvalidInput,
        &["destination has 16"],
    );
    Ok(read(Window::new([0, 4]))?)
}

fn large_copies_are_staged_whole_at_any_size_and_offset(device: &Device) -> Outcome {
    needs_threads!(device);
    kiln_testkit::isolated(|| {
        const LIMIT: usize = 6 << 20;
        device.set_staging(LIMIT, 3)?;
        assert_eq!(device.memory_stats().staging_bytes, 0);
        let stream = device.stream()?;
        let data = iota(10 << 20);
        let data: &[u8] = bytemuck::cast_slice(&data);
        for (offset, len) in [
            (0, 8 << 20),
            (3, (8 << 20) + 1),
            (4099, (37 << 20) + 12_345),
        ] {
            let mut buffer = stream.zeros::<u8>(offset + len + 1)?;
            stream.write(buffer.view_mut(offset..offset + len)?, &data[1..=len])?;
            let back = stream.download(&buffer)?;
            assert!(back[offset..offset + len] == data[1..=len]);
            assert!(
                back[..offset]
                    .iter()
                    .chain(back.last())
                    .all(|&byte| byte == 0)
            );

            let mut again = vec![0; len + 2];
            stream.read(buffer.view(offset..offset + len)?, &mut again[1..=len])?;
            assert!(again[1..=len] == data[1..=len] && again[0] == 0 && again[len + 1] == 0);
        }
        assert!((1..=LIMIT as u64).contains(&device.memory_stats().staging_bytes));
        device.trim()?;
        assert_eq!(device.memory_stats().staging_bytes, 0);
        Ok(())
    })
}

fn import_brings_data_from_every_device(device: &Device) -> Outcome {
    let stream = device.stream()?;
    for info in Device::list() {
        let elsewhere = Device::open(&info.id())?.stream()?;
        let (mut source, mut here) = (elsewhere.upload(&iota(5000))?, stream.zeros::<u32>(4000)?);
        stream.import(&mut here, source.view(1000..)?)?;
        elsewhere.fill(&mut source, 0)?;
        assert_eq!(stream.download(&here)?, iota(5000)[1000..], "from {info}");
    }
    Ok(())
}

fn a_buffer_of_another_device_is_refused(device: &Device) -> Outcome {
    let Some(other) = crate::support::another(device) else {
        return skip("two-devices", "there is only one");
    };
    let (stream, name) = (device.stream()?, other.to_string());
    let mut foreign = other.stream()?.zeros::<u32>(4)?.with_label("weights");
    refused(
        stream.download(&foreign),
        WrongDevice,
        &["`weights`", &name, "import"],
    );
    refused(stream.fill(&mut foreign, 1), WrongDevice, &[&name]);
    refused(
        stream.copy(&mut stream.zeros(4)?, &foreign),
        WrongDevice,
        &["source"],
    );
    refused(
        stream.wait(&other.stream()?.event()?),
        WrongDevice,
        &["event"],
    );
    let transfer = stream.read_async(&stream.zeros::<u32>(4)?, other.pinned(4)?);
    refused(transfer.map_err(Into::into), WrongDevice, &["pinned for"]);
    Ok(())
}

/// On OpenCL, that is more sub-buffers than a buffer keeps.
fn thousands_of_different_views_reach_their_kernels(device: &Device) -> Outcome {
    const VIEWS: usize = 2100;
    let set = crate::support::build_both(
        device,
        "KERNEL set(unsigned a, GLOBAL unsigned* y) { y[a] = a; }",
    )?
    .kernel("set")?;
    let stream = device.stream()?;
    let mut y = stream.zeros::<u32>(VIEWS + 1)?;
    let (rec, one) = (stream.recorder(), Dims::global(1));
    // SAFETY: the kernel writes the view's last element.
    unsafe {
        rec.launch(&set, one, (1u32, y.view_mut(..=1)?))?;
        for last in 2..VIEWS {
            stream.launch(&set, one, (last as u32, y.view_mut(..=last)?))?;
        }
    }
    let mut graph = rec.finish()?;
    stream.synchronize()?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(y.view(..VIEWS)?)?, iota(VIEWS));
    Ok(())
}

/// There are more views than a buffer keeps sub-buffers for.
fn disjoint_and_overlapping_views_reach_their_kernels(device: &Device) -> Outcome {
    const PARTS: usize = 300;
    let (stream, mixer) = (device.stream()?, crate::support::mixer(device)?);
    let part = (device.info().alignment / 4).max(64);
    let mut model = iota(PARTS * part);
    let mut y = stream.upload(&model)?;
    for (len, step) in [(part, part), (2 * part, 7 * part), (3 * part, 11 * part)] {
        for at in (len..=model.len() - len).step_by(step) {
            let (head, tail) = y.split_at_mut(at)?;
            let (from, to) = (head.view_mut(at - len..)?, tail.view_mut(..len)?);
            crate::support::mix(&stream, &mixer, 1, &from, to)?;
            for i in at..at + len {
                let sum = model[i].wrapping_mul(31).wrapping_add(model[i - len]);
                model[i] = sum.wrapping_add(1);
            }
        }
    }
    assert!(stream.download(&y)? == model);
    Ok(())
}
