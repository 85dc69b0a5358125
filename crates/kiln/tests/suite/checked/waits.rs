//! Which wait gets a failure, on streams and in graphs.

use std::error::Error;

use kiln::ErrorKind::Check;
use kiln::Event;
use kiln::launch::{RawPointer, also_reads, varying};
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated, isolated_with};

use super::{fails, one, safe};
use crate::support::{Gate, build_both, edges, iota, refused};

kiln_testkit::tests! {
    cuda:
        every_kind_of_wait_gives_the_failure_once,
        a_stream_hears_only_of_work_that_it_is_behind,
        a_wait_hears_nothing_of_later_launches,
        no_wait_between_two_failures_succeeds,
        a_failure_without_a_record_outlives_its_stream,
        a_failure_outlives_its_kernel_graph_and_stream,
        many_streams_fail_side_by_side,
        replays_and_updates_are_checked,
        temporaries_keep_their_bounds_when_they_move,
        specialised_and_optimised_kernels_are_checked,
        a_variable_that_is_also_an_argument_is_not_assumed_read_only,
        the_setting_checks_an_unchanged_program,
}

const SET: &str = "KERNEL k(int* x, int i) { x[i] = 7; }";

fn every_kind_of_wait_gives_the_failure_once(device: &Device) -> Outcome {
    let (stream, k) = (device.stream()?, safe(device, SET)?);
    let mut x = stream.zeros::<i32>(1)?;
    type Wait<'a> = &'a dyn Fn(&Buffer<i32>) -> kiln::Result<()>;
    let waits: [Wait<'_>; 6] = [
        &|x| stream.download(x).map(drop),
        &|_| stream.upload(&[1]).map(drop),
        &|_| stream.event()?.synchronize(),
        &|x| stream.read_async(x, device.pinned(1)?)?.wait().map(drop),
        &|x| device.stream()?.download(x).map(drop),
        &|_| {
            let event = stream.event()?;
            while !event.is_complete()? {}
            Ok(())
        },
    ];
    for wait in waits {
        stream.launch_safe(&k, one(), (&mut x, 1))?;
        let error = wait(&x).unwrap_err();
        assert!(error.kind() == Check && !error.is_fatal(), "{error}");
        wait(&x)?;
    }
    Ok(())
}

fn a_stream_hears_only_of_work_that_it_is_behind(device: &Device) -> Outcome {
    let (bad, good, k) = (device.stream()?, device.stream()?, safe(device, SET)?);
    let (mut x, mut y) = (bad.zeros::<i32>(1)?, good.zeros::<i32>(1)?);
    good.wait(&bad.event()?)?;
    bad.launch_safe(&k, one(), (&mut x, 1))?;
    bad.launch_safe(&k, one(), (&mut x, 0))?;
    let (done, ended) = std::sync::mpsc::channel();
    bad.callback(move || _ = done.send(()))?;
    ended.recv()?;
    good.launch_safe(&k, one(), (&mut y, 0))?;
    assert_eq!(good.download(&y)?, [7]);
    good.wait(&bad.event()?)?;
    fails(&good, &["x[1]"]);
    assert_eq!(bad.download(&x)?, [7], "later work ran");
    Ok(())
}

/// Sets these indices of one element, and gives an event after each. All have ended, unread.
fn ended_launches(stream: &Stream, indices: &[i32]) -> Result<Vec<Event>, Box<dyn Error>> {
    let (k, mut x) = (safe(stream.device(), SET)?, stream.zeros::<i32>(1)?);
    let (gate, mut events) = (Gate::shut(stream)?, Vec::new());
    for &index in indices {
        stream.launch_safe(&k, one(), (&mut x, index))?;
        events.push(stream.event()?);
    }
    let (done, ended) = std::sync::mpsc::channel();
    stream.callback(move || _ = done.send(()))?;
    drop(gate);
    ended.recv()?;
    Ok(events)
}

fn a_wait_hears_nothing_of_later_launches(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let events = ended_launches(&stream, &[0, 1, 2])?;
    events[0].synchronize()?;
    refused(events[1].synchronize(), Check, &["x[1]"]);
    refused(events[2].synchronize(), Check, &["no room"]);
    Ok(stream.synchronize()?)
}

fn no_wait_between_two_failures_succeeds(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let events = ended_launches(&stream, &[1, 2, 3, 0])?;
    refused(events[0].synchronize(), Check, &["x[1]"]);
    refused(events[1].synchronize(), Check, &["may have failed"]);
    refused(events[2].synchronize(), Check, &["launch failed"]);
    events[3].synchronize()?;

    // One failure alone casts no doubt, and a later one none on launches that had room.
    let events = ended_launches(&stream, &[4, 0])?;
    refused(events[0].synchronize(), Check, &["x[4]"]);
    events[1].synchronize()?;
    let events = ended_launches(&stream, &[0, 5])?;
    events[0].synchronize()?;
    refused(events[1].synchronize(), Check, &["x[5]"]);
    Ok(())
}

/// Alone in its process, a new stream takes the mailbox that was freed last.
fn a_failure_without_a_record_outlives_its_stream(device: &Device) -> Outcome {
    isolated(|| {
        let events = ended_launches(&device.stream()?, &[1, 2])?;
        refused(events[0].synchronize(), Check, &["x[1]"]);
        for _ in 0..3 {
            let stream = device.stream()?;
            ended_launches(&stream, &[0])?;
            stream.synchronize()?;
        }
        refused(events[1].synchronize(), Check, &["no room"]);
        Ok(())
    })
}

/// A wait for the whole device would take other tests' failures.
fn a_failure_outlives_its_kernel_graph_and_stream(device: &Device) -> Outcome {
    isolated(|| {
        let stream = device.stream()?;
        let mut x = stream.zeros::<i32>(1)?;
        stream.replay(
            &mut stream.record(|rec| rec.launch_safe(&safe(device, SET)?, one(), (&mut x, 2)))?,
        )?;
        fails(&stream, &["x[2]"]);
        stream.launch_safe(&safe(device, SET)?, one(), (&mut x, 3))?;
        drop((stream, x));
        refused(device.synchronize(), Check, &["x[3]"]);
        Ok(device.synchronize()?)
    })
}

fn many_streams_fail_side_by_side(device: &Device) -> Outcome {
    let k = safe(device, SET)?;
    let launch = |index: i32| {
        let stream = device.stream()?;
        stream.launch_safe(
            &k,
            Dims::grid(2).block(64),
            (&mut stream.zeros::<i32>(1)?, index),
        )?;
        Ok((index, stream))
    };
    // There are more of them than mailboxes in one slab.
    for (index, stream) in (1..300).map(launch).collect::<kiln::Result<Vec<_>>>()? {
        fails(&stream, &[&format!("x[{index}]")]);
    }
    Ok(())
}

fn replays_and_updates_are_checked(device: &Device) -> Outcome {
    let (stream, other, k) = (device.stream()?, device.stream()?, safe(device, SET)?);
    let (mut x, mut y) = (stream.zeros::<i32>(3)?, stream.zeros::<i32>(1)?);
    let mut graph = stream.record(|rec| {
        rec.launch_safe(&k, one(), (&mut x, 2))?;
        rec.launch_safe(&k, one(), (&mut y, 0))
    })?;
    assert_eq!(edges(&graph), "");
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&x)?, [0, 0, 7]);
    graph.update_safe(0, one(), (x.view_mut(..2)?, 2))?;
    for queue in [&stream, &other] {
        queue.replay(&mut graph)?;
        fails(queue, &["`x` has 2 elements"]);
    }
    stream.replay(&mut stream.record(|rec| rec.replay(&graph))?)?;
    fails(&stream, &["`x` has 2 elements"]);
    graph.update_safe(0, one(), (x.view_mut(..2)?, 1))?;
    stream.replay(&mut graph)?;
    assert_eq!(
        (stream.download(&x)?, graph.instantiations()),
        (vec![0, 7, 7], 1)
    );
    stream.record_into(&mut graph, |rec| {
        rec.launch_safe(&k, one(), (&mut x, 0))?;
        rec.launch_safe(&k, one(), (&mut y, -5))
    })?;
    stream.replay(&mut graph)?;
    fails(&stream, &["x[-5]"]);
    Ok(())
}

fn temporaries_keep_their_bounds_when_they_move(device: &Device) -> Outcome {
    isolated_with(&[("KILN_EXACT_ALLOC", "0")], || {
        let k = safe(
            device,
            "KERNEL k(const unsigned* x, unsigned* y, size_t shift) { y[INDEX] = x[INDEX + shift] + 1; }",
        )?;
        let stream = device.stream()?;
        let (x, mut y, dims) = (
            stream.upload(&iota(64))?,
            stream.zeros::<u32>(64)?,
            Dims::global(64),
        );
        for shift in [0usize, 1] {
            stream.replay(&mut stream.record(|rec| {
                let mut last = rec.zeros::<u32>(64)?;
                rec.copy(&mut last, &x)?;
                for _ in 0..9 {
                    let mut next = rec.zeros(64)?;
                    rec.launch_safe(&k, dims, (&last, &mut next, 0usize))?;
                    last = next;
                }
                rec.launch_safe(&k, dims, (&last, &mut y, shift))
            })?)?;
            match shift {
                0 => assert_eq!(stream.download(&y)?, iota(74)[10..]),
                _ => fails(&stream, &["read x[64]"]),
            }
        }
        Ok(())
    })
}

fn specialised_and_optimised_kernels_are_checked(device: &Device) -> Outcome {
    isolated_with(&[("KILN_OPTIMIZE", "always")], || {
        let text = "__device__ unsigned calls;
        KERNEL k(const int* strides, const unsigned* x, unsigned* y, int shift) {
            y[INDEX] = x[INDEX * strides[1] + shift]; atomicAdd(&calls, 1);
        }";
        let (stream, module, dims) = (device.stream()?, build_both(device, text)?, Dims::global(4));
        let (k, strides) = (module.safe_kernel("k")?, stream.constant(&[0, 2])?);
        let (x, mut y) = (stream.upload(&iota(8))?, stream.zeros::<u32>(4)?);
        let fast = k.specialize(dims, (&strides, &x, &mut y, 1))?;
        assert!(fast.runs_specialized(dims, (&strides, x.view(..7)?, &mut y, 1))?);
        stream.launch_safe(&fast, dims, (&strides, &x, &mut y, 1))?;
        assert_eq!(stream.download(&y)?, [1, 3, 5, 7]);
        assert_eq!(stream.download(&module.variable::<u32>("calls")?)?, [4]);
        for (len, shift) in [(7, 1), (8, 2)] {
            stream.launch_safe(&fast, dims, (&strides, x.view(..len)?, &mut y, shift))?;
            fails(&stream, &[&format!("read x[{len}]"), "test.cu:6"]);
        }

        let mut graph =
            stream.record(|rec| rec.launch_safe(&k, dims, (&strides, &x, &mut y, varying(0))))?;
        let report = stream.optimize(&mut graph)?;
        assert!(report.kernels()[0].why_plain().is_none(), "{report}");
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&y)?, [0, 2, 4, 6]);
        graph.update_safe(0, dims, (&strides, &x, &mut y, varying(2)))?;
        stream.replay(&mut graph)?;
        fails(&stream, &["read x[8]"]);
        Ok(())
    })
}

fn a_variable_that_is_also_an_argument_is_not_assumed_read_only(device: &Device) -> Outcome {
    let text = "__device__ int v = 4;
    KERNEL k(const int* in, int* out) { v = *in + 1; *out = *in; }";
    let (stream, module) = (device.stream()?, build_both(device, text)?);
    let (k, v) = (module.safe_kernel("k")?, module.variable::<i32>("v")?);
    let (other, mut out) = (stream.zeros::<i32>(1)?, stream.zeros::<i32>(1)?);
    for (like, expected) in [(&v, 5), (&other, 6)] {
        let fast = k.specialize(one(), (like, &mut out))?;
        stream.launch_safe(&fast, one(), (&v, &mut out))?;
        assert_eq!(stream.download(&out)?, [expected]);
    }
    Ok(())
}

fn the_setting_checks_an_unchanged_program(device: &Device) -> Outcome {
    isolated_with(&[("KILN_CHECK", "Bounds")], || {
        let text = "KERNEL k(int* x, int i) { x[i] = 7; }
        KERNEL follow(const int* const* table, int* y) { *y = **table; }
        KERNEL named(int* x) { asm volatile(\"bar.sync 1, 32;\"); *x = 5; }";
        let (stream, module) = (device.stream()?, build_both(device, text)?);
        let (k, follow) = (module.kernel("k")?, module.kernel("follow")?);
        let (mut x, mut y) = (stream.zeros::<i32>(2)?, stream.zeros::<i32>(1)?);
        let address = x.view(..)?.address()?;
        let table = stream.upload(&[address])?;
        // SAFETY: the launches that go astray are checked, and the others stay in `x` and `y`.
        unsafe {
            stream.launch(&k, one(), (x.view_mut(..1)?, 1))?;
            fails(&stream, &["wrote x[1]"]);
            stream.launch(&k, one(), (RawPointer::new(address), 0))?;
            stream.launch(&follow, one(), (&table, &mut y))?;
            assert_eq!(stream.download(&y)?, [7]);
            stream.launch(&follow, one(), (&table, &mut y, also_reads(x.view(1..)?)))?;
            fails(&stream, &["`follow` read"]);
            stream.launch(&module.kernel("named")?, Dims::grid(1).block(32), (&mut y,))?;

            let mut graph = stream.record(|rec| rec.launch(&k, one(), (&mut y, 1)))?;
            stream.replay(&mut graph)?;
            fails(&stream, &["wrote x[1]"]);
            graph.update(0, one(), (RawPointer::new(address), 1))?;
            stream.replay(&mut graph)?;
        }
        assert_eq!(
            (stream.download(&x)?, stream.download(&y)?),
            (vec![7, 7], vec![5])
        );
        Ok(())
    })
}
