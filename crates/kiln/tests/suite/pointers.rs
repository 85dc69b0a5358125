//! Memory that kernels reach through pointers. The rule looks at a whole device, so the tests of
//! its edges each have a process to themselves.

use kiln::CUstreamCaptureMode_enum::CU_STREAM_CAPTURE_MODE_RELAXED;
use kiln::ErrorKind::{Argument, WrongDevice};
use kiln::launch::{also_reads, also_writes};
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated};

use crate::support::{
    Gate, another, build_both, edges, is_stuck, mix_dims, mixer, needs_threads, reasons, refused,
};

kiln_testkit::tests! {
    every_device:
        declared_memory_fills_no_parameter_and_gets_edges,
        declared_memory_is_ordered_across_streams;
    cuda:
        a_graph_keeps_declared_pages_alive,
        an_undeclared_table_stays_in_order_however_the_address_was_taken,
        an_address_that_is_taken_after_the_recording_counts,
        an_address_in_a_value_or_a_variable_counts,
        launches_that_cannot_be_given_an_address_stay_side_by_side,
}

const KERNELS: &str = "
    KERNEL follow(const unsigned* const* table, unsigned* out) { *out = *table[0]; }
    struct Holder { int tag, padding; const unsigned* page; };
    KERNEL unwrap(Holder holder, unsigned* out) { *out = *holder.page; }
    KERNEL pick(const size_t* sizes, size_t index, unsigned* out) { *out = sizes[index]; }";

fn address(buffer: &Buffer<u32>) -> kiln::Result<u64> {
    buffer.view(..)?.address()
}

fn declared_memory_fills_no_parameter_and_gets_edges(device: &Device) -> Outcome {
    let (stream, mixer, dims) = (device.stream()?, mixer(device)?, mix_dims(64));
    let [from, mut a, mut b] = [(); 3].map(|()| stream.zeros::<u32>(64).unwrap());
    let mut pages = [(); 3].map(|()| stream.zeros::<u32>(64).unwrap());
    // SAFETY: there is a thread for each element.
    unsafe {
        let graph = stream.record(|rec| {
            rec.launch(
                &mixer,
                dims,
                (0u32, &from, &mut a, also_writes(&mut pages[..2])),
            )?;
            rec.launch(
                &mixer,
                dims,
                (also_reads(pages[1].view(..8)?), 0u32, &from, &mut b),
            )?;
            rec.fill(&mut pages[2], 1)?;
            rec.fill(pages[1].view_mut(8..)?, 1)?;
            rec.fill(pages[1].view_mut(..8)?, 1)
        })?;
        assert_eq!(edges(&graph), "0>1 0>3 1>4");
        refused(
            stream.launch(&mixer, dims, (0u32, &from, also_writes(&mut a))),
            Argument,
            &["3 arguments", "2 were"],
        );
        if let Some(other) = another(device) {
            let foreign = other.stream()?.zeros::<u32>(1)?;
            let args = (0u32, &from, &mut a, also_reads(&foreign));
            refused(
                stream.launch(&mixer, dims, args),
                WrongDevice,
                &["argument 3"],
            );
        }
    }
    Ok(())
}

fn declared_memory_is_ordered_across_streams(device: &Device) -> Outcome {
    needs_threads!(device);
    let (reader, writer, mixer) = (device.stream()?, device.stream()?, mixer(device)?);
    let (from, mut to) = (reader.zeros::<u32>(64)?, reader.zeros::<u32>(64)?);
    let pages = vec![writer.zeros::<u32>(64)?];
    // SAFETY: there is a thread for each element.
    let mut launch =
        |pages| unsafe { reader.launch(&mixer, mix_dims(64), (0u32, &from, &mut to, pages)) };
    // A driver may wait for the device when it first runs a kernel.
    launch(also_reads(&pages))?;
    let gate = Gate::shut(&reader)?;
    launch(also_reads(&pages))?;
    drop(pages);
    assert!(
        is_stuck(&writer)?,
        "the page could be reused under the launch"
    );
    drop(gate);
    Ok(writer.synchronize()?)
}

fn a_graph_keeps_declared_pages_alive(device: &Device) -> Outcome {
    let (stream, follow) = (
        device.stream()?,
        build_both(device, KERNELS)?.kernel("follow")?,
    );
    let mut out = stream.zeros::<u32>(1)?;
    let mut graph = stream.record(|rec| {
        let page = rec.filled(1, 7u32)?;
        let table = rec.constant(&[address(&page)?])?;
        // SAFETY: the kernel reads the page, and writes only out.
        unsafe {
            rec.launch(
                &follow,
                Dims::global(1),
                (&table, &mut out, also_reads(&page)),
            )?
        };
        drop(page);
        // It must not get the page's memory, whose address is in the table.
        let other = rec.filled(1, 100u32)?;
        rec.copy(&mut rec.zeros(1)?, &other)
    })?;
    let _would_take_its_memory = stream.filled(1, 9u32)?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&out)?, [7]);
    assert_eq!(edges(&graph), "0>1 2>4 3>4");
    Ok(())
}

/// A store to `page`, a launch that declares nothing, and another store.
fn between_stores(
    stream: &Stream,
    page: &mut Buffer<u32>,
    launch: impl FnOnce(&Recorder) -> kiln::Result<()>,
) -> kiln::Result<Graph> {
    stream.record(|rec| {
        rec.fill(&mut *page, 5)?;
        launch(rec)?;
        rec.fill(page, 6)
    })
}

const SIDE_BY_SIDE: &str = "0>2";
const IN_ORDER: &str = "0>1 1>2";

fn an_undeclared_table_stays_in_order_however_the_address_was_taken(device: &Device) -> Outcome {
    isolated(|| {
        let (stream, follow) = (
            device.stream()?,
            build_both(device, KERNELS)?.kernel("follow")?,
        );
        type Take<'a> = &'a dyn Fn(&mut Buffer<u32>) -> kiln::Result<u64>;
        let ways: &[Take<'_>] = &[
            &|page| address(page),
            &|page| stream.lend(|loan| Ok(loan.read(&*page)?.cuda()?)),
            &|page| {
                let mut taken = 0;
                let mode = CU_STREAM_CAPTURE_MODE_RELAXED;
                // SAFETY: nothing is captured.
                unsafe {
                    stream.capture(mode, |capture| {
                        Ok(capture.read(&*page).map(|at| taken = at)?)
                    })?
                };
                Ok(taken)
            },
            #[cfg(feature = "dlpack")]
            &|page| {
                let abi = kiln::interop::dlpack::Abi::Legacy;
                let tensor = stream.export_dlpack(page, &[1], abi)?;
                // SAFETY: the struct starts with the address. The import calls its deleter.
                unsafe {
                    let taken = *tensor.cast::<u64>();
                    stream.import_dlpack::<u32>(tensor, abi).map(|_| taken)
                }
            },
        ];
        for take in ways {
            let (mut page, mut out) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
            let table = stream.upload(&[take(&mut page)?])?;
            // SAFETY: the kernel reads the page, which the graph keeps.
            let launch = |rec: &Recorder| unsafe {
                rec.launch(&follow, Dims::global(1), (&table, &mut out))
            };
            let mut graph = between_stores(&stream, &mut page, launch)?;
            assert_eq!(edges(&graph), IN_ORDER);
            assert!(reasons(&graph)[0].contains("does not declare"));
            stream.replay(&mut graph)?;
            assert_eq!(stream.download(&out)?, [5]);
        }
        Ok(())
    })
}

fn an_address_that_is_taken_after_the_recording_counts(device: &Device) -> Outcome {
    isolated(|| {
        let (stream, follow) = (
            device.stream()?,
            build_both(device, KERNELS)?.kernel("follow")?,
        );
        let (mut page, mut out) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
        let mut table = stream.zeros::<u64>(1)?;
        // An address counts only while its buffer lives.
        address(&stream.zeros(1)?)?;
        // SAFETY: the table is filled before the replay.
        let launch =
            |rec: &Recorder| unsafe { rec.launch(&follow, Dims::global(1), (&table, &mut out)) };
        let mut graph = between_stores(&stream, &mut page, launch)?;
        assert_eq!(edges(&graph), SIDE_BY_SIDE);

        stream.write(&mut table, &[address(&page)?])?;
        assert_eq!(edges(&graph), IN_ORDER);
        (0..3).try_for_each(|_| stream.replay(&mut graph))?;
        assert_eq!((stream.download(&out)?[0], graph.instantiations()), (5, 2));
        Ok(())
    })
}

fn an_address_in_a_value_or_a_variable_counts(device: &Device) -> Outcome {
    let (stream, unwrap) = (
        device.stream()?,
        build_both(device, KERNELS)?.kernel("unwrap")?,
    );
    let text = "__constant__ const unsigned* kept; KERNEL recall(unsigned* out) { *out = *kept; }";
    let module = build_both(device, text)?;
    let (mut page, mut out) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
    let (taken, one) = (address(&page)?, Dims::global(1));
    stream.write(&mut module.variable::<u8>("kept")?, &taken.to_ne_bytes())?;
    // SAFETY: the kernels read the page, which the graphs keep.
    let graphs = unsafe {
        let mut updated = between_stores(&stream, &mut page, |rec| {
            rec.launch(&unwrap, one, ([0u64; 2], &mut out))
        })?;
        assert_eq!(edges(&updated), SIDE_BY_SIDE);
        updated.update(0, one, ([1, taken], &mut out))?;
        [
            updated,
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&unwrap, one, ([1, taken], &mut out))
            })?,
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&module.kernel("recall")?, one, (&mut out,))
            })?,
        ]
    };
    for mut graph in graphs {
        assert_eq!(edges(&graph), IN_ORDER);
        stream.fill(&mut out, 0)?;
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&out)?, [5]);
    }
    Ok(())
}

fn launches_that_cannot_be_given_an_address_stay_side_by_side(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let pick = build_both(device, KERNELS)?.kernel("pick")?;
    let [mut page, from, mut out] = [(); 3].map(|()| stream.zeros::<u32>(1).unwrap());
    let (sizes, one) = (stream.upload(&[3usize, 4])?, Dims::global(1));
    let constant = stream.constant(&[3usize, 1 << 40])?;
    let table = stream.constant(&[address(&page)?])?;
    let nothing: &[Buffer<u32>] = &[];
    // SAFETY: one thread touches one element of each.
    let graphs = unsafe {
        [
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&mixer, one, (0u32, &from, &mut out))
            })?,
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&pick, one, (&constant, 1usize, &mut out))
            })?,
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&pick, one, (&sizes, 1usize, &mut out, also_reads(nothing)))
            })?,
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&pick, one, (&sizes, 1usize, &mut out))
            })?,
            between_stores(&stream, &mut page, |rec| {
                rec.launch(&pick, one, (&table, 0usize, &mut out))
            })?,
        ]
    };
    assert_eq!(
        graphs.each_ref().map(edges),
        [SIDE_BY_SIDE, SIDE_BY_SIDE, SIDE_BY_SIDE, IN_ORDER, IN_ORDER]
    );
    Ok(())
}
