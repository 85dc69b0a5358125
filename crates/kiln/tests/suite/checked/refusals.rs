//! What cannot be checked is refused, and the rest is accepted however it was built.

use kiln::ErrorKind::{Argument, Geometry, InvalidInput, Unsupported};
use kiln::build::Bundle;
use kiln::launch::RawPointer;
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use super::{fails, one, ptx, safe};
use crate::support::{build_both, refused};

kiln_testkit::tests! {
    cuda:
        code_that_cannot_be_checked_is_refused_by_name_and_line,
        a_launch_that_rests_on_a_promise_is_refused,
        bundles_and_debug_builds_are_checked,
        nearly_all_of_candles_kernels_are_accepted;
    opencl: opencl_is_refused_with_a_pointer_to_oclgrind,
}

const SET: &str = "extern \"C\" __global__ void k(int* x, int i) { x[i] = 7; }";

fn code_that_cannot_be_checked_is_refused_by_name_and_line(device: &Device) -> Outcome {
    for (outside, body, words) in [
        (
            "__device__ int f(int* x, int n) { return n ? f(x, n - 1) * f(x, *x) + 1 : 0; }",
            "*x = f(x, n);",
            ["recursive", "test.cu:4"],
        ),
        ("", "*(void**)x = malloc(n);", ["`malloc`", "test.cu:5"]),
        ("", "printf(\"%s\", (char*)x);", ["`%s`", "test.cu:5"]),
        ("", "printf((char*)x);", ["no literal", "test.cu:5"]),
        (
            "",
            "((void (*)(int))x)(n);",
            ["through a pointer", "test.cu:5"],
        ),
        (
            "",
            "*x = tex1Dfetch<int>(*(cudaTextureObject_t*)x, n);",
            ["straight from a parameter", "test.cu:5"],
        ),
        (
            "",
            "surf1Dwrite(n, (cudaSurfaceObject_t)x, n);",
            ["`sust.", "test.cu:5"],
        ),
        (
            "",
            "asm volatile(\"bar.sync 1, %0;\" :: \"r\"(n));",
            ["`bar.sync`", "test.cu:5"],
        ),
        (
            "#include <cooperative_groups.h>",
            "cooperative_groups::this_grid().sync();",
            ["its grid", "test.cu:5"],
        ),
    ] {
        let text = format!("{outside}\nKERNEL k(int* x, int n) {{ {body} }}");
        refused(
            safe(device, &text),
            Unsupported,
            &["cannot check `k`", words[0], words[1]],
        );
    }
    let discard = ptx(device, "", "discard.global.L2 [%x], 128;")?;
    refused(
        discard.safe_kernel("k"),
        Unsupported,
        &["`discard.global.L2`", "PTX line 7"],
    );
    Ok(())
}

fn a_launch_that_rests_on_a_promise_is_refused(device: &Device) -> Outcome {
    let (stream, module) = (device.stream()?, build_both(device, SET)?);
    let (k, mut x) = (module.safe_kernel("k")?, stream.zeros::<i32>(1)?);
    let pointer = RawPointer::new(x.view(..)?.address()?);
    refused(
        stream.launch_safe(&k, one(), (pointer, 0)),
        Argument,
        &["RawPointer"],
    );
    let mut list = ArgList::new();
    list.push(kiln::launch::optional(Some(pointer))).push(0);
    refused(
        stream.record(|rec| rec.launch_safe(&k, one(), &list)),
        Argument,
        &["RawPointer"],
    );
    refused(
        stream.launch_safe(&k, one().dependent(), (&mut x, 0)),
        Geometry,
        &["dependent"],
    );
    refused(
        stream.launch_safe(&k, one().cluster(1), (&mut x, 0)),
        Geometry,
        &["cluster"],
    );

    let mut graph = stream.record(|rec| {
        rec.launch_safe(&k, one(), (&mut x, 0))?;
        // SAFETY: `x` has one element.
        unsafe { rec.launch(&module.kernel("k")?, one(), (&mut x, 0)) }
    })?;
    refused(
        graph.update_safe(0, one(), (pointer, 0)),
        Argument,
        &["RawPointer"],
    );
    refused(
        graph.update_safe(1, one(), (&mut x, 9)),
        InvalidInput,
        &["not checked"],
    );
    Ok(())
}

fn bundles_and_debug_builds_are_checked(device: &Device) -> Outcome {
    let (stream, source, options) = (
        device.stream()?,
        Source::cuda("set.cu", SET),
        BuildOptions::new(),
    );
    let (major, minor) = device.info().compute_capability.unwrap();
    let arch = format!("sm_{major}{minor}").parse()?;
    let bundle = Bundle::compile(&source, &[arch], &options.clone().line_info(true))?;
    let mut x = stream.zeros::<i32>(1)?;
    for module in [
        device.build(&Bundle::from_bytes(&bundle.to_bytes())?.into(), &options)?,
        device.build(&source, &options.clone().debug(true))?,
        device.build(&source, &options.clone().overlap_launches(true))?,
    ] {
        stream.launch_safe(&module.safe_kernel("k")?, one(), (&mut x, 1))?;
        fails(&stream, &["wrote x[1]", "set.cu:1"]);
    }
    if !device.info().is_emulated() {
        let cubin = device.build(&source.compile(arch, &options)?.into(), &options)?;
        refused(cubin.safe_kernel("k"), Unsupported, &["only machine code"]);
    }
    Ok(())
}

/// With `KILN_TEST_SHARE=N`, every Nth kernel is tried.
fn nearly_all_of_candles_kernels_are_accepted(device: &Device) -> Outcome {
    let Some(folder) = std::env::var_os("KILN_TEST_CANDLE") else {
        return skip("candle", "KILN_TEST_CANDLE is not set");
    };
    let share = std::env::var("KILN_TEST_SHARE").map_or(Ok(0), |share| share.parse())?;
    let files = std::fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path());
    // These two take a minute to compile.
    let is_quick =
        |path: &std::path::Path| !path.ends_with("quantized.cu") && !path.ends_with("mmvq_gguf.cu");
    let (mut tried, mut refusals) = (0, Vec::new());
    for file in files.filter(|path| {
        path.extension().is_some_and(|own| own == "cu") && (share > 0 || is_quick(path))
    }) {
        let module = device.build(&Source::file(&file)?, &BuildOptions::new())?;
        for signature in module
            .signatures()
            .iter()
            .step_by(if share > 0 { share } else { 5 })
        {
            tried += 1;
            refusals.extend(module.safe_kernel(signature.name()).err());
        }
    }
    println!(
        "{} of {tried} kernels were refused: {refusals:#?}",
        refusals.len()
    );
    assert!(tried > 100 && 100 * refusals.len() <= tried);
    Ok(())
}

fn opencl_is_refused_with_a_pointer_to_oclgrind(device: &Device) -> Outcome {
    refused(
        safe(device, "KERNEL k(GLOBAL int* x) { *x = 1; }"),
        Unsupported,
        &["Oclgrind"],
    );
    Ok(())
}
