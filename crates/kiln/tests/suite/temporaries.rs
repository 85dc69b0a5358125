//! The memory of buffers that a recorder allocates.

use kiln::prelude::*;
use kiln_testkit::Outcome;

use crate::allocator::with_cache;
use crate::support::{build_both, edges, mix, mixer, reasons};

kiln_testkit::tests! {
    every_device:
        a_long_chain_holds_what_a_stream_does,
        independent_chains_stay_independent,
        graphs_can_share_their_temporaries,
        a_child_keeps_its_temporaries_from_a_parent_that_shares_them,
        a_loops_body_reuses_memory_but_keeps_what_is_carried,
        what_outlives_its_branch_is_kept,
        what_a_stream_wrote_is_kept,
        parts_of_a_temporary_move_with_it,
}

const LEN: usize = 1024;
const BYTES: u64 = 4 * LEN as u64;

fn held(device: &Device) -> u64 {
    let stats = device.memory_stats();
    stats.in_use_bytes + stats.cached_bytes
}

/// Adds `links` to `x`, with a new buffer for each link.
fn chain(
    queue: &impl Enqueue,
    mixer: &Kernel,
    x: &Buffer<u32>,
    links: u32,
) -> kiln::Result<Buffer<u32>> {
    let link = |x: &Buffer<u32>| {
        let mut y = queue.zeros(x.len())?;
        mix(queue, mixer, 1, x, &mut y).map(|()| y)
    };
    (1..links).try_fold(link(x)?, |x, _| link(&x))
}

fn first(stream: &Stream, buffer: &Buffer<u32>) -> u32 {
    let all = stream.download(buffer).unwrap();
    assert!(all.iter().all(|&value| value == all[0]));
    all[0]
}

fn a_long_chain_holds_what_a_stream_does(device: &Device) -> Outcome {
    with_cache(|| {
        let (stream, mixer) = (device.stream()?, mixer(device)?);
        let (x, mut out) = (stream.filled(LEN, 5u32)?, stream.zeros(LEN)?);
        let mut record = |rec: &Recorder| rec.copy(&mut out, &chain(rec, &mixer, &x, 200)?);
        let mut graph = stream.record(&mut record)?;
        assert_eq!(held(device), 4 * BYTES);
        assert_eq!(
            device.memory_stats().driver_allocations,
            4,
            "it took more on the way"
        );
        let builds = graph.instantiations();
        (0..3).try_for_each(|_| stream.record_into(&mut graph, &mut record))?;
        assert_eq!(
            (device.memory_stats().in_use_bytes, graph.instantiations()),
            (4 * BYTES, builds)
        );
        (0..2).try_for_each(|_| stream.replay(&mut graph))?;
        assert_eq!(first(&stream, &out), 205);
        assert!(reasons(&graph).contains(&"#3 reuses the memory of #0".into()));
        Ok(())
    })
}

fn independent_chains_stay_independent(device: &Device) -> Outcome {
    with_cache(|| {
        const LINKS: usize = 8;
        let (stream, mixer) = (device.stream()?, mixer(device)?);
        let (x, rec) = (stream.filled(LEN, 5u32)?, stream.recorder());
        let ends: Vec<_> = (0..16)
            .map(|_| chain(&rec, &mixer, &x, LINKS as u32).unwrap())
            .collect();
        let mut graph = rec.finish()?;
        for edge in edges(&graph).split(' ') {
            let chains = edge
                .split('>')
                .map(|node| node.parse::<usize>().unwrap() / (2 * LINKS));
            assert!(chains.clone().min() == chains.max(), "{edge}");
        }
        assert_eq!(device.memory_stats().in_use_bytes, (1 + 16 * 3) * BYTES);
        stream.replay(&mut graph)?;
        assert!(ends.iter().all(|end| first(&stream, end) == 13));
        Ok(())
    })
}

fn graphs_can_share_their_temporaries(device: &Device) -> Outcome {
    with_cache(|| {
        let (stream, other, mixer) = (device.stream()?, device.stream()?, mixer(device)?);
        let (x, mut a) = (stream.filled(LEN, 5u32)?, stream.zeros(LEN)?);
        let (y, mut b) = (stream.filled(LEN / 4, 50u32)?, stream.zeros(LEN / 4)?);
        let mut large = stream.record(|rec| rec.copy(&mut a, &chain(rec, &mixer, &x, 6)?))?;
        let before = device.memory_stats().in_use_bytes;
        let mut small = stream.record(|rec| {
            rec.share_temporaries(&large)?;
            rec.copy(&mut b, &chain(rec, &mixer, &y, 4)?)
        })?;
        assert_eq!(device.memory_stats().in_use_bytes, before);
        for _ in 0..10 {
            stream.replay(&mut large)?;
            other.replay(&mut small)?;
        }
        drop(large);
        other.replay(&mut small)?;
        assert_eq!([first(&stream, &a), first(&stream, &b)], [11, 54]);
        drop(small);
        assert_eq!(device.memory_stats().in_use_bytes, before - 2 * BYTES);
        Ok(())
    })
}

fn a_child_keeps_its_temporaries_from_a_parent_that_shares_them(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let (x, mut a, mut b) = (
        stream.filled(LEN, 5u32)?,
        stream.zeros(LEN)?,
        stream.zeros(LEN)?,
    );
    let child = stream.record(|rec| rec.copy(&mut a, &chain(rec, &mixer, &x, 3)?))?;
    let mut parent = stream.record(|rec| {
        rec.share_temporaries(&child)?;
        let across = rec.filled(LEN, 70u32)?;
        rec.replay(&child)?;
        rec.copy(&mut b, &across)
    })?;
    stream.replay(&mut parent)?;
    assert_eq!([first(&stream, &a), first(&stream, &b)], [8, 70]);
    Ok(())
}

fn a_loops_body_reuses_memory_but_keeps_what_is_carried(device: &Device) -> Outcome {
    with_cache(|| {
        let text = "KERNEL count_down(GLOBAL unsigned* left) { --*left; }";
        let count_down = build_both(device, text)?.kernel("count_down")?;
        let (stream, mixer) = (device.stream()?, mixer(device)?);
        let mut out = stream.zeros(LEN)?;
        let mut graph = stream.record(|rec| {
            let (mut carried, mut left) = (rec.filled(LEN, 100u32)?, rec.filled(1, 3u32)?);
            rec.repeat_while(&mut left, |rec, left| {
                let sum = chain(rec, &mixer, &carried, 10)?;
                rec.copy(&mut carried, &sum)?;
                // It is dropped here, but the next round reads it.
                drop(carried);
                rec.copy(&mut out, &chain(rec, &mixer, &sum, 10)?)?;
                // SAFETY: one thread touches one element.
                unsafe { rec.launch(&count_down, Dims::global(1), (left,)) }
            })
        })?;
        assert!(device.memory_stats().in_use_bytes <= 6 * BYTES);
        (0..2).try_for_each(|_| stream.replay(&mut graph))?;
        assert_eq!(first(&stream, &out), 140);
        Ok(())
    })
}

fn what_outlives_its_branch_is_kept(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let (x, mut out) = (stream.filled(LEN, 5u32)?, stream.filled(LEN, 1u32)?);
    let mut graph = stream.record(|rec| {
        rec.copy(&mut out, &chain(rec, &mixer, &x, 4)?)?;
        let mut unset = None;
        rec.when(&rec.zeros::<u32>(1)?, |rec| {
            rec.filled(LEN, 3u32).map(|made| unset = Some(made))
        })?;
        rec.copy(&mut out, &unset.unwrap())
    })?;
    stream.replay(&mut graph)?;
    assert_eq!(first(&stream, &out), 0, "another temporary's data shows");
    Ok(())
}

fn what_a_stream_wrote_is_kept(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let mut out = stream.zeros(LEN)?;
    let mut graph = stream.record(|rec| {
        // SAFETY: the stream writes it next.
        let mut input = unsafe { rec.uninit::<u32>(LEN)? };
        stream.write(&mut input, &[40; LEN])?;
        let next = chain(rec, &mixer, &input, 1)?;
        drop(input);
        rec.copy(&mut out, &chain(rec, &mixer, &next, 4)?)
    })?;
    (0..2).try_for_each(|_| stream.replay(&mut graph))?;
    assert_eq!(first(&stream, &out), 45);
    Ok(())
}

fn parts_of_a_temporary_move_with_it(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let (x, mut out) = (stream.filled(LEN, 5u32)?, stream.zeros(2 * LEN)?);
    let mut graph = stream.record(|rec| {
        for round in 0..4 {
            let mut front = rec.filled(2 * LEN, round)?;
            let mut back = front.split_off(LEN)?;
            mix(rec, &mixer, 0, &x, &mut back)?;
            drop(chain(rec, &mixer, &out, 2)?);
            mix(rec, &mixer, 0, &back, &mut front)?;
            rec.copy(out.view_mut(..LEN)?, &front)?;
            drop(front);
            drop(chain(rec, &mixer, &out, 2)?);
            rec.copy(out.view_mut(LEN..)?, &back)?;
        }
        Ok(())
    })?;
    stream.replay(&mut graph)?;
    assert!(stream.download(&out)? == [[93 + 98; LEN], [98; LEN]].concat());
    Ok(())
}
