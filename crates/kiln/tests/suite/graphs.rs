//! Recording, replaying and changing graphs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use kiln::ErrorKind::{Argument, Geometry, InvalidInput, NotFound};
use kiln::launch::RawPointer;
use kiln::prelude::*;
use kiln_testkit::Outcome;

use crate::support::{
    Gate, build_both, edges, iota, is_stuck, mix, mix_dims, mixer, needs_threads, reasons, refused,
};

kiln_testkit::tests! {
    every_device:
        nothing_runs_until_a_replay,
        edges_follow_what_is_read_and_written,
        barriers_and_serial_mode_order_everything,
        a_graph_keeps_its_buffers_and_modules_alive,
        temporaries_are_filled_on_each_replay,
        an_error_or_a_panic_while_recording_leaves_the_stream_usable,
        a_child_graph_is_copied_in,
        an_update_changes_scalars_buffers_and_geometry,
        a_mismatched_update_changes_nothing,
        recording_again_applies_only_the_differences,
        pinned_memory_is_lent_only_after_the_replay,
        callbacks_run_on_each_replay,
        loops_and_branches_follow_flags_on_the_device,
        no_work_gets_between_the_steps_of_a_replay,
        bad_loops_are_refused,
        a_labelled_launch_is_found_for_an_update,
        a_graph_says_why_it_runs_step_by_step,
        a_wide_fill_is_one_step_that_can_change,
        a_wide_fill_is_never_torn_by_a_replay,
        each_edge_has_its_reason_in_dot,
        labels_stay_text_in_dot;
    cuda:
        hidden_state_keeps_launches_in_order,
        a_loop_runs_without_the_host,
}

const LEN: usize = 64;

fn buffers<const N: usize>(stream: &Stream) -> [Buffer<u32>; N] {
    std::array::from_fn(|index| stream.filled(LEN, index as u32).unwrap())
}

fn first(stream: &Stream, buffer: &Buffer<u32>) -> u32 {
    stream.download(buffer).unwrap()[0]
}

fn expect_builds(graph: &Graph, on_cuda: usize) {
    let expected = if graph.device().backend() == Backend::Cuda {
        on_cuda
    } else {
        0
    };
    assert_eq!(graph.instantiations(), expected);
}

fn nothing_runs_until_a_replay(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let [mut a, mut b] = buffers(&stream);
    let mut graph = stream.record(|rec| {
        rec.fill(&mut a, 5)?;
        assert_eq!(first(&stream, &a), 0);
        rec.copy(&mut b, &a)
    })?;
    assert_eq!(first(&stream, &b), 1);
    stream.replay(&mut graph)?;
    assert_eq!(first(&stream, &b), 5);
    Ok(stream.replay(&mut stream.record(|_| Ok(()))?)?)
}

fn edges_follow_what_is_read_and_written(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let [mut a, mut b, mut c] = buffers(&stream);
    let diamond = stream.record(|rec| {
        rec.fill(&mut a, 1)?;
        mix(rec, &mixer, 0, &a, &mut b)?;
        mix(rec, &mixer, 0, &a, &mut c)?;
        mix(rec, &mixer, 0, &b, &mut a)
    })?;
    assert_eq!(edges(&diamond), "0>1 0>2 1>3 2>3");
    let halves = stream.record(|rec| {
        let (left, right) = a.split_at_mut(LEN / 2)?;
        rec.fill(left, 1)?;
        rec.fill(right, 2)?;
        rec.copy(b.view_mut(..4)?, a.view(..4)?)?;
        rec.copy(&mut c, &a)
    })?;
    assert_eq!(edges(&halves), "0>2 0>3 1>3");
    Ok(())
}

fn barriers_and_serial_mode_order_everything(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut all: [_; 4] = buffers(&stream);
    let mut fenced = stream.record(|rec| {
        all[..2]
            .iter_mut()
            .try_for_each(|buffer| rec.fill(buffer, 7))?;
        rec.barrier();
        all[2..]
            .iter_mut()
            .try_for_each(|buffer| rec.fill(buffer, 7))
    })?;
    assert_eq!(edges(&fenced), "0>2 1>2 2>3 2>4");
    let serial = stream.record(|rec| {
        rec.set_serial(true);
        all.iter_mut().try_for_each(|buffer| rec.fill(buffer, 8))
    })?;
    assert_eq!(edges(&serial), "0>1 1>2 2>3");
    stream.replay(&mut fenced)?;
    assert_eq!(all.map(|buffer| first(&stream, &buffer)), [7; 4]);
    Ok(())
}

fn a_graph_keeps_its_buffers_and_modules_alive(device: &Device) -> Outcome {
    let recorder = device.stream()?;
    let rec = recorder.recorder();
    let result = rec.adopt(device.pinned::<u32>(LEN)?)?;
    let [mut a, b] = buffers(&recorder);
    mix(&rec, &mixer(device)?, 2, &b, &mut a)?;
    rec.read(&a, result)?;
    let mut graph = rec.finish()?;
    drop((a, b));
    let _overwrites_freed_memory: [_; 8] = buffers(&recorder);
    drop(recorder);
    device.trim()?;

    device.stream()?.replay(&mut graph)?;
    assert_eq!(graph.host(result)?, [3; LEN]);
    Ok(())
}

fn temporaries_are_filled_on_each_replay(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let [mut out, one] = buffers(&stream);
    drop(stream.filled(LEN, 99u32)?);
    let mut graph = stream.record(|rec| {
        let mut temporary = rec.filled(LEN, 2u32)?;
        assert_eq!(
            first(&stream, &temporary),
            0,
            "old memory shows before the first replay"
        );
        mix(rec, &mixer, 0, &one, &mut temporary)?;
        rec.copy(&mut out, &temporary)
    })?;
    stream.replay(&mut graph)?;
    stream.replay(&mut graph)?;
    assert_eq!(first(&stream, &out), 63);
    Ok(())
}

fn an_error_or_a_panic_while_recording_leaves_the_stream_usable(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let [mut a, b] = buffers(&stream);
    let failed = stream.record(|rec| rec.fill(&mut a, 1).and(rec.copy(a.view_mut(1..)?, &b)));
    refused(failed, InvalidInput, &["has 63"]);
    let record = || {
        stream.record(|rec| {
            rec.fill(&mut a, 2)
                .map(|()| std::panic::resume_unwind(Box::new(())))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(record)).is_err());
    assert_eq!(first(&stream, &a), 0);
    Ok(())
}

fn a_child_graph_is_copied_in(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let [mut a, one, mut apart] = buffers(&stream);
    let child = stream.record(|rec| mix(rec, &mixer, 0, &one, &mut a))?;
    let mut parent = stream.record(|rec| {
        rec.replay(&child)?;
        rec.fill(&mut apart, 0)?;
        rec.replay(&child)
    })?;
    drop(child);
    assert_eq!(edges(&parent), "0>2");
    stream.replay(&mut parent)?;
    assert_eq!(first(&stream, &a), 32);

    let owner = stream.record(|rec| rec.adopt(device.pinned::<u8>(1)?).map(drop))?;
    refused(
        stream.record(|rec| rec.replay(&owner)),
        InvalidInput,
        &["owns pinned memory"],
    );
    Ok(())
}

fn an_update_changes_scalars_buffers_and_geometry(device: &Device) -> Outcome {
    let (stream, mixer, dims) = (device.stream()?, mixer(device)?, mix_dims(LEN));
    let [mut a, one, two] = buffers(&stream);
    let mut b = stream.zeros::<u32>(LEN)?;
    let mut graph = stream.record(|rec| {
        mix(rec, &mixer, 0, &one, &mut a)?;
        mix(rec, &mixer, 0, &one, &mut b)
    })?;
    stream.replay(&mut graph)?;

    // SAFETY: no launch has more threads than its buffers have elements.
    unsafe { graph.update(0, mix_dims(1), (10u32, &two, &mut a))? };
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(a.view(..2)?)?, [31 + 12, 1]);
    expect_builds(&graph, 1);

    // SAFETY: as above.
    unsafe { graph.update(1, dims, (0u32, &a, &mut b))? };
    assert_eq!(edges(&graph), "0>1");
    stream.fill(&mut b, 0)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(b.view(..2)?)?, [43 * 31 + 12, 1]);
    expect_builds(&graph, 2);
    Ok(())
}

fn a_mismatched_update_changes_nothing(device: &Device) -> Outcome {
    let (stream, mixer, dims) = (device.stream()?, mixer(device)?, mix_dims(LEN));
    let [mut a, one] = buffers(&stream);
    let mut graph = stream.record(|rec| mix(rec, &mixer, 0, &one, &mut a))?;
    // SAFETY: each is refused.
    unsafe {
        refused(
            graph.update(0, dims, (1.5f32, &one, &mut a)),
            Argument,
            &["salt", "f32"],
        );
        refused(
            graph.update(0, dims.block(1 << 20), (1u32, &one, &mut a)),
            Geometry,
            &["allows"],
        );
        refused(
            graph.update(1, dims, (1u32, &one, &mut a)),
            InvalidInput,
            &["no launch 1", "has 1"],
        );
    }
    refused(
        stream.record_into(&mut graph, |rec| rec.copy(a.view_mut(1..)?, &one)),
        InvalidInput,
        &[],
    );
    stream.replay(&mut graph)?;
    assert_eq!(first(&stream, &a), 1);
    Ok(())
}

fn recording_again_applies_only_the_differences(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let [mut out, one, two] = buffers(&stream);
    let work = |rec: &Recorder, out: &mut Buffer<u32>, from, value, salts: &[u32]| {
        let mut temporary = rec.filled(LEN, value)?;
        salts
            .iter()
            .try_for_each(|&salt| mix(rec, &mixer, salt, from, &mut temporary))?;
        rec.copy(out, &temporary)
    };
    let mut graph = stream.record(|rec| work(rec, &mut out, &one, 0, &[0]))?;
    for (from, value, salts, expected, builds) in [
        (&one, 0, &[5][..], 6, 1),
        (&two, 1, &[5], 38, 1),
        (&two, 0, &[0, 1], 65, 2),
    ] {
        stream.record_into(&mut graph, |rec| work(rec, &mut out, from, value, salts))?;
        stream.replay(&mut graph)?;
        assert_eq!(first(&stream, &out), expected);
        expect_builds(&graph, builds);
    }
    Ok(())
}

fn pinned_memory_is_lent_only_after_the_replay(device: &Device) -> Outcome {
    needs_threads!(device);
    let stream = device.stream()?;
    let [mut a] = buffers(&stream);
    let rec = stream.recorder();
    let (input, output) = (
        rec.adopt(device.pinned(LEN)?)?,
        rec.adopt(device.pinned(LEN)?)?,
    );
    refused(
        rec.write(a.view_mut(1..)?, input),
        InvalidInput,
        &["has 63", "has 64"],
    );
    rec.write(&mut a, input)?;
    rec.read(&a, output)?;
    rec.process(output, |values| values.reverse())?;
    let mut graph = rec.finish()?;

    graph.host(input)?.copy_from_slice(&iota(LEN));
    let gate = Gate::shut(&stream)?;
    stream.replay(&mut graph)?;
    std::thread::scope(|scope| {
        let lent = scope.spawn(|| graph.host(output).map(|values| values[0]));
        assert!(is_stuck(&stream).unwrap() && !lent.is_finished());
        drop(gate);
        assert_eq!(lent.join().unwrap().unwrap(), LEN as u32 - 1);
    });

    refused(
        stream.record(|_| Ok(()))?.host(input),
        InvalidInput,
        &["does not own"],
    );
    stream.record_into(&mut graph, |rec| rec.read(&a, output))?;
    stream.replay(&mut graph)?;
    assert_eq!(graph.host(output)?, iota(LEN));
    refused(graph.host(input), InvalidInput, &["does not own"]);
    Ok(())
}

fn callbacks_run_on_each_replay(device: &Device) -> Outcome {
    needs_threads!(device);
    let (stream, (sender, received)) = (device.stream()?, mpsc::channel());
    let [never, mut always] = buffers(&stream);
    let say = |word: &'static str| {
        let sender = sender.clone();
        move || sender.send(word).unwrap()
    };
    let mut graph = stream.record(|rec| rec.callback(say("a")).and(rec.callback(say("b"))))?;
    let gate = Gate::shut(&stream)?;
    stream.replay(&mut graph)?;
    // The replay in flight must keep the old callbacks.
    stream.record_into(&mut graph, |rec| {
        rec.callback(say("c")).and(rec.callback(say("d")))
    })?;
    drop(gate);
    stream.replay(&mut graph)?;
    drop(graph);
    stream.replay(&mut stream.record(|rec| {
        rec.when(&never, |rec| rec.callback(say("never")))?;
        rec.repeat_while(&mut always, |rec, flag| {
            rec.callback(say("e")).and(rec.fill(flag, 0))
        })
    })?)?;
    stream.synchronize()?;
    assert_eq!(received.try_iter().collect::<String>(), "abcde");
    Ok(())
}

const COUNTING: &str = "KERNEL add(GLOBAL unsigned* x, int amount) { *x += amount; }";

fn add<'a>(
    rec: &Recorder,
    kernel: &Kernel,
    x: impl Into<ViewMut<'a, u32>>,
    amount: i32,
) -> kiln::Result<()> {
    // SAFETY: one thread touches one element.
    unsafe { rec.launch(kernel, Dims::global(1), (x.into(), amount)) }
}

fn loops_and_branches_follow_flags_on_the_device(device: &Device) -> Outcome {
    let (stream, kernel) = (
        device.stream()?,
        build_both(device, COUNTING)?.kernel("add")?,
    );
    let [mut total, mut rows, mut columns, mut bonus] = buffers(&stream);
    let mut record = |rec: &Recorder, step| {
        rec.fill(&mut total, 0)?;
        rec.repeat_while(&mut rows, |rec, rows| {
            rec.fill(&mut columns, 3)?;
            rec.repeat_while(&mut columns, |rec, columns| {
                add(rec, &kernel, &mut total, step)?;
                add(rec, &kernel, columns, -1)
            })?;
            rec.when(&bonus, |rec| add(rec, &kernel, &mut total, 100))?;
            rec.when(&bonus, |_| Ok(()))?;
            add(rec, &kernel, rows, -1)
        })?;
        add(rec, &kernel, &mut total, 1000)
    };
    let mut graph = stream.record(|rec| record(rec, 7))?;
    stream.record_into(&mut graph, |rec| record(rec, 1))?;
    for (times, with_bonus, expected) in [(4, 0, 1012), (0, 1, 1000), (2, 9, 1206)] {
        stream.fill(&mut rows, times)?;
        stream.fill(&mut bonus, with_bonus)?;
        stream.replay(&mut graph)?;
        assert_eq!(first(&stream, &total), expected);
    }
    assert!(graph.to_dot().contains("subgraph cluster_"));
    Ok(())
}

fn no_work_gets_between_the_steps_of_a_replay(device: &Device) -> Outcome {
    needs_threads!(device);
    let (stream, other) = (device.stream()?, device.stream()?);
    let ([mut a, flag, mut b], (reached, has_reached)) = (buffers(&stream), mpsc::channel());
    // A callback in a body makes the host decide the branches, on CUDA too.
    let mut graph = stream.record(|rec| {
        rec.fill(&mut a, 5)?;
        rec.when(&flag, |rec| {
            rec.callback(move || {
                _ = reached.send(());
                std::thread::sleep(std::time::Duration::from_millis(100));
            })
        })?;
        rec.when(&flag, |rec| rec.copy(&mut b, &a))
    })?;
    std::thread::scope(|scope| {
        let replay = scope.spawn(|| stream.replay(&mut graph));
        has_reached.recv()?;
        other.fill(&mut a, 6)?;
        Outcome::Ok(replay.join().unwrap()?)
    })?;
    assert_eq!((first(&stream, &a), first(&stream, &b)), (6, 5));
    Ok(())
}

fn bad_loops_are_refused(device: &Device) -> Outcome {
    fn nest(rec: &Recorder, flag: &Buffer<u32>) -> kiln::Result<()> {
        rec.when(flag, |rec| nest(rec, flag))
    }
    let stream = device.stream()?;
    let [mut a, mut flag] = buffers(&stream);
    let mut graph = stream.record(|rec| {
        refused(
            rec.repeat_while(&mut flag, |rec, _| rec.fill(&mut a, 9)),
            InvalidInput,
            &["never end"],
        );
        refused(
            rec.when(flag.view(..0)?, |_| Ok(())),
            InvalidInput,
            &["no element"],
        );
        refused(nest(rec, &flag), InvalidInput, &["32 deep"]);
        rec.fill(&mut flag, 5)
    })?;
    stream.replay(&mut graph)?;
    assert_eq!([first(&stream, &a), first(&stream, &flag)], [0, 5]);
    Ok(())
}

fn a_labelled_launch_is_found_for_an_update(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let [mut a, one, mut b] = buffers(&stream);
    let mut graph = stream.record(|rec| {
        mix(rec, &mixer, 0, &one, &mut b)?;
        rec.label_next("salted");
        rec.fill(&mut a, 0)?;
        mix(rec, &mixer, 0, &one, &mut a)?;
        mix(rec, &mixer, 0, &one, &mut b)
    })?;
    assert_eq!(graph.labelled("salted")?, [1]);
    refused(graph.labelled("sweet"), NotFound, &["sweet", "salted"]);
    // SAFETY: there is a thread for each element.
    unsafe { graph.update(1, mix_dims(LEN), (7u32, &b, &mut a))? };
    stream.replay(&mut graph)?;
    assert_eq!(first(&stream, &a), 63 + 7);
    assert!(graph.labelled("salted")? == [1] && graph.to_dot().contains("salted: mix_in"));
    Ok(())
}

fn a_graph_says_why_it_runs_step_by_step(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let [mut a, one] = buffers(&stream);
    let plain = stream.record(|rec| mix(rec, &mixer, 0, &one, &mut a))?;
    let branching = stream.record(|rec| rec.when(&one, |rec| rec.callback(|| {})))?;
    let expected = match device.backend() {
        Backend::Cuda => [None, Some("a loop or a branch holds a callback")],
        _ => [Some("the device's driver has no graphs"); 2],
    };
    assert_eq!([&plain, &branching].map(Graph::why_step_by_step), expected);
    Ok(())
}

fn a_wide_fill_is_one_step_that_can_change(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut x = stream.zeros::<[u32; 3]>(100)?;
    let mut graph = stream.record(|_| Ok(()))?;
    for (value, builds) in [([1, 2, 3], 1), ([4, 5, 6], 1), ([7, 7, 7], 2)] {
        stream.record_into(&mut graph, |rec| rec.fill(x.view_mut(1..99)?, value))?;
        stream.replay(&mut graph)?;
        let got = stream.download(&x)?;
        assert!(got[1..99] == [value; 98] && [got[0], got[99]] == [[0; 3]; 2]);
        assert_eq!(graph.to_dot().matches("label=").count(), 1);
        expect_builds(&graph, builds);
    }
    Ok(())
}

fn a_wide_fill_is_never_torn_by_a_replay(device: &Device) -> Outcome {
    needs_threads!(device);
    let (stream, other) = (device.stream()?, device.stream()?);
    let values = [[0.1f64, 0.2, 0.3], [1.1, 1.2, 1.3]];
    let (mut x, mut seen) = (stream.filled(500, values[0])?, stream.zeros(500)?);
    let mut graph = stream.record(|rec| rec.copy(&mut seen, &x))?;
    std::thread::scope(|scope| {
        let filler =
            scope.spawn(|| (0..400).try_for_each(|turn| other.fill(&mut x, values[turn % 2])));
        for _ in 0..200 {
            stream.replay(&mut graph)?;
            let got = stream.download(&seen)?;
            assert!(values.iter().any(|&value| got == [value; 500]));
        }
        Ok(filler.join().unwrap()?)
    })
}

fn each_edge_has_its_reason_in_dot(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let [mut a, mut b] = ["a", "b"].map(|name| stream.zeros::<u32>(LEN).unwrap().with_label(name));
    let graph = stream.record(|rec| {
        rec.fill(&mut a, 1)?;
        rec.copy(&mut b, &a)?;
        rec.fill(&mut a, 2)?;
        rec.fill(&mut a, 3)?;
        rec.barrier();
        Ok(())
    })?;
    assert_eq!(edges(&graph), "0>1 1>2 2>3 3>4");
    assert_eq!(
        reasons(&graph),
        ["reads a", "overwrites a", "writes a again", "barrier"]
    );
    Ok(())
}

fn labels_stay_text_in_dot(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let from = stream
        .zeros::<u32>(LEN)?
        .with_label("a\"]; x -> y [\\N\n&lt;");
    let graph = stream.record(|rec| mix(rec, &mixer, 0, &from, &mut stream.zeros(LEN)?))?;
    let label = r#"mix_in [1 blocks of 64]\nreads a\"]; x -> y [\\N &amp;lt;\nwrites #0"#;
    assert_eq!(
        graph.to_dot(),
        format!("digraph kiln {{\n  node [shape=box];\n  n0 [label=\"{label}\"];\n}}\n")
    );
    Ok(())
}

fn hidden_state_keeps_launches_in_order(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut all: [_; 3] = buffers(&stream);
    for (variable, body, expected) in [
        ("__device__ unsigned ticket;", "*x = ticket++;", "0>1 1>2"),
        ("__constant__ unsigned ticket;", "*x = ticket;", ""),
        (
            "const unsigned tickets[] = {1, 2};",
            "*x = tickets[*x];",
            "",
        ),
        (
            "#include <cooperative_groups.h>\nconstexpr unsigned ONE = 1;\n",
            "*x = ONE;",
            "",
        ),
    ] {
        let take = build_both(
            device,
            &format!("{variable} KERNEL take(unsigned* x) {{ {body} }}"),
        )?
        .kernel("take")?;
        let graph = stream.record(|rec| {
            all.iter_mut()
                // SAFETY: one thread touches one element.
                .try_for_each(|x| unsafe { rec.launch(&take, Dims::global(1), (x,)) })
        })?;
        assert_eq!(edges(&graph), expected);
    }

    let ([a, b, c], mixer) = (&mut all, mixer(device)?);
    let pointer = RawPointer::new(a.view(..)?.address()?);
    let graph = stream.record(|rec| {
        rec.fill(&mut *a, 1)?;
        // SAFETY: the graph holds `a`, and is never replayed.
        unsafe { rec.launch(&mixer, mix_dims(LEN), (0u32, pointer, b))? };
        rec.fill(c, 1)
    })?;
    assert_eq!(edges(&graph), "0>1 1>2");
    Ok(())
}

fn a_loop_runs_without_the_host(device: &Device) -> Outcome {
    let (stream, kernel) = (
        device.stream()?,
        build_both(device, COUNTING)?.kernel("add")?,
    );
    let (mut left, mut done) = (stream.filled(1, 500u32)?, stream.zeros::<u32>(1)?);
    let mut graph = stream.record(|rec| {
        rec.repeat_while(&mut left, |rec, left| {
            add(rec, &kernel, left, -1).and(add(rec, &kernel, &mut done, 1))
        })
    })?;
    if graph.instantiations() == 0 {
        return kiln_testkit::skip("conditional-nodes", "the driver is older than CUDA 12.4");
    }
    let gate = Gate::shut(&stream)?;
    stream.replay(&mut graph)?;
    assert!(is_stuck(&stream)?, "the replay waited for the device");
    drop(gate);
    assert_eq!(first(&stream, &done), 500);
    Ok(())
}
