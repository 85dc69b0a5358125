//! Each option reaches its compiler.

use kiln::ErrorKind::{Build, InvalidInput, Unsupported};
use kiln::build::{Arch, BuildInfo, Format, Severity, Standard};
use kiln::prelude::*;
use kiln::sys::opencl::ProgramBuildInfo;
use kiln_testkit::Outcome;

use super::{Folder, HUNGRY, answer, answering, either, for_sm_90, has, uncached};
use crate::support::refused;

kiln_testkit::tests! {
    nvrtc:
        each_option_changes_what_nvrtc_makes,
        the_register_cap_shows_as_spills, the_nvrtc_that_was_named_is_used, the_loss_of_type_checks_is_a_warning,
        an_unknown_gpu_gets_ptx_and_an_old_one_an_error,
        unused_defines_do_not_change_the_hash;
    every_device: defines_and_raw_flags_reach_the_compiler;
    opencl: each_option_reaches_the_opencl_compiler, the_register_cap_is_applied_or_reported;
    cuda: usage_and_occupancy_agree_with_the_driver, the_architecture_can_be_chosen;
    host: architectures_and_standards_are_read_as_people_type_them
}

fn each_option_changes_what_nvrtc_makes() -> Outcome {
    let text = "__device__ float helper(float x) { return sinf(x) * __cplusplus + __CUDA_ARCH__; }
        __global__ void k(float* y, long* n) { *y = helper(*y); n[0] = __cplusplus; n[1] = __CUDA_ARCH__; }";
    let source = Source::cuda("test.cu", text);
    let plain = source.compile("compute_90".parse()?, &uncached())?;
    let cases = [
        ("compute_80", uncached(), ", 800;"),
        (
            "compute_90",
            uncached().flag(Backend::Cuda, "-arch=sm_86"),
            ", 860;",
        ),
        ("compute_90a", uncached(), ".target sm_90a"),
        ("compute_90", uncached().standard(Standard::Cpp11), "201103"),
        ("compute_90", uncached().standard(Standard::Cpp20), "202002"),
        ("compute_90", uncached().fast_math(true), "sin.approx"),
        ("compute_90", uncached().debug(true), ".debug_info"),
        ("compute_90", uncached().line_info(true), "test.cu\""),
        ("compute_90", uncached().relocatable(true), ".visible .func"),
        (
            "compute_90",
            uncached().flag(Backend::Cuda, "--ftz=true -std c++14"),
            "201402",
        ),
        (
            "compute_90",
            uncached()
                .standard(Standard::Cpp20)
                .flag(Backend::Cuda, "-std=c++14"),
            "201402",
        ),
    ];
    for (arch, options, sign) in cases {
        if super::nvrtc_version().0 < 12 && [".target sm_90a", "202002"].contains(&sign) {
            continue;
        }
        let binary = source.compile(arch.parse()?, &options)?;
        assert!(
            has(binary.image(), sign) && !has(plain.image(), sign),
            "{sign}"
        );
        assert!(
            binary.signature("k")?.is_typed() && binary.diagnostics().is_empty(),
            "{sign}"
        );
    }
    let for_lto = for_sm_90(text, &uncached().lto(true).relocatable(true));
    if super::nvrtc_version().0 < 12 {
        refused(for_lto, Unsupported, &["CUDA 12.0"]);
    } else {
        assert_eq!(for_lto?.format(), Format::LtoIr);
    }
    refused(
        for_sm_90(text, &uncached().flag(Backend::Cuda, "--nonsense")),
        Build,
        &["--nonsense"],
    );
    for_sm_90(text, &uncached().flag(Backend::OpenCl, "--nonsense"))?;
    Ok(())
}

/// `./dev test` runs these tests once for each release, and says which.
fn the_nvrtc_that_was_named_is_used() -> Outcome {
    let (major, minor) = super::nvrtc_version();
    if let Ok(wanted) = std::env::var("KILN_TEST_NVRTC") {
        assert_eq!(format!("{major}.{minor}"), wanted);
    }
    let text = format!(
        "static_assert(__CUDACC_VER_MAJOR__ == {major} && __CUDACC_VER_MINOR__ == {minor});"
    );
    for_sm_90(&text, &uncached())?;
    Ok(())
}

fn the_loss_of_type_checks_is_a_warning() -> Outcome {
    let text = "extern \"C\" __global__ void k(float* y) {}";
    let binary = for_sm_90(text, &uncached().flag(Backend::Cuda, "-std=c++03"))?;
    assert!(!binary.signature("k")?.is_typed());
    let warning = &binary.diagnostics().last().ok_or("no warning")?.message;
    assert!(
        warning.contains("`k`") && warning.contains("only their sizes"),
        "{warning}"
    );
    Ok(())
}

fn the_register_cap_shows_as_spills() -> Outcome {
    let usage = |options| for_sm_90(HUNGRY, &options).map(|binary| binary.usage("hungry"));
    let free = usage(uncached())?.ok_or("no usage")?;
    let capped = usage(uncached().max_registers(32))?.ok_or("no usage")?;
    assert!(free.registers > 64 && free.shared_bytes == 1024, "{free:?}");
    // The ptxas of CUDA 12.1 runs out of all 255 registers.
    assert!(
        free.spill_store_bytes == 0 || super::nvrtc_version() == (12, 1),
        "{free:?}"
    );
    assert!(
        capped.registers == 32 && capped.spill_store_bytes > 0 && capped.stack_bytes > 0,
        "{capped:?}"
    );
    let arch: Arch = "sm_90".parse()?;
    assert_eq!(arch.occupancy(&capped, 256), Some(1.0));
    assert!(arch.occupancy(&free, 256) < Some(0.5));
    Ok(())
}

fn an_unknown_gpu_gets_ptx_and_an_old_one_an_error() -> Outcome {
    let source = Source::cuda("test.cu", "__global__ void k(int n) {}");
    let binary = source.compile("sm_990".parse()?, &uncached())?;
    assert_eq!(binary.format(), Format::Ptx);
    assert!(
        binary.diagnostics()[0]
            .message
            .contains("does not know sm_990")
    );
    refused(
        source.compile("sm_20".parse()?, &uncached()),
        Unsupported,
        &["not sm_20", "older"],
    );
    Ok(())
}

fn unused_defines_do_not_change_the_hash() -> Outcome {
    let text =
        "static __device__ int offset = 1;\n__global__ void k(int* y) { *y = USED + offset; }";
    let hash = |used, unused| {
        for_sm_90(
            text,
            &uncached().define("USED", used).define("UNUSED", unused),
        )
        .map(|binary| binary.hash())
    };
    assert_eq!(hash(1, 1)?, hash(1, 2)?);
    assert_ne!(hash(1, 1)?, hash(2, 1)?);
    Ok(())
}

fn defines_and_raw_flags_reach_the_compiler(device: &Device) -> Outcome {
    let folder = Folder::new();
    let first = format!(
        "-include {}",
        folder.write("first.h", "#define FIRST 4000\n").display()
    );
    let source = either(&answering(
        device,
        "SUM + TWICE(10) + RAW + FIRST + sizeof(TEXT) + __LINE__",
    ));
    let options = uncached()
        .define("SUM", 9)
        .define("SUM", "1 + 1")
        .define("TWICE(x)", "2 * x")
        .define("TEXT", "\"a b\"");
    let options = options
        .flag(device.backend(), "-D RAW=300")
        .flag(device.backend(), first);
    assert_eq!(answer(&device.build(&source, &options)?)?, 4327);
    refused(
        device.build(&source, &uncached().define("a b", 1)),
        InvalidInput,
        &["`a b`"],
    );
    refused(
        device.build(&source, &uncached().define("A", "1\n2")),
        InvalidInput,
        &["one line"],
    );
    Ok(())
}

fn each_option_reaches_the_opencl_compiler(device: &Device) -> Outcome {
    if crate::support::is_simulator(device) {
        return kiln_testkit::skip("optimiser", "Oclgrind drops the options that steer one");
    }
    let text = "#ifndef __FAST_RELAXED_MATH__\n#define __FAST_RELAXED_MATH__ 0\n#endif\n"
        .to_owned()
        + &answering(
            device,
            "__OPENCL_C_VERSION__ + 1000 * __FAST_RELAXED_MATH__ + 10000 * (sizeof(1.0) == 4)",
        );
    let build = |options: BuildOptions| device.build(&either(&text), &options);
    assert_eq!(
        answer(&build(
            uncached()
                .standard(Standard::Cl1_2)
                .standard(Standard::Cpp20)
        )?)?,
        120
    );
    assert_eq!(
        answer(&build(
            uncached().standard(Standard::Cl1_1).fast_math(true)
        )?)? % 10000,
        1110
    );
    let single = uncached()
        .standard(Standard::Cl1_2)
        .flag(Backend::OpenCl, "-cl-single-precision-constant");
    assert_eq!(answer(&build(single)?)?, 10120);

    // PoCL reports `-g` as what it makes of it.
    let lines = if device.info().vendor.contains("NVIDIA") {
        "-nv-line-info"
    } else {
        "-debug-info-kind=limited"
    };
    for (options, flag) in [
        (uncached().debug(true), "-cl-opt-disable"),
        (uncached().line_info(true), lines),
    ] {
        let module = build(options)?;
        let given = module.report().query(ProgramBuildInfo::BuildOptions);
        assert!(
            matches!(given, Some(BuildInfo::Options(text)) if text.contains(flag) || text.ends_with(" -g")),
            "{given:?}"
        );
    }
    Ok(())
}

fn the_register_cap_is_applied_or_reported(device: &Device) -> Outcome {
    let options = uncached().max_registers(24);
    let module = device.build(&either(&answering(device, "1")), &options)?;
    if device.info().vendor.contains("NVIDIA") {
        let given = module.report().query(ProgramBuildInfo::BuildOptions);
        assert!(
            matches!(given, Some(BuildInfo::Options(text)) if text.contains("maxrregcount=24")),
            "{given:?}"
        );
    } else {
        let warning = &module.diagnostics()[0];
        assert!(
            warning.severity == Severity::Warning
                && warning.message.contains("cannot cap registers")
        );
    }
    Ok(())
}

fn usage_and_occupancy_agree_with_the_driver(device: &Device) -> Outcome {
    let arch = Arch::of(device.info()).ok_or("no architecture")?;
    let text = HUNGRY.replace("[256]", "[SHARED]");
    for (registers, shared) in [(255, 256), (40, 256), (56, 5000), (32, 12000)] {
        let module = device.build(
            &Source::cuda("test.cu", &text),
            &uncached().max_registers(registers).define("SHARED", shared),
        )?;
        let (kernel, usage) = (
            module.kernel("hungry")?,
            module.binary().usage("hungry").ok_or("no usage")?,
        );
        assert_eq!(kernel.resources().registers, Some(usage.registers));
        assert_eq!(kernel.resources().shared_bytes, usage.shared_bytes as usize);
        for threads in [32, 96, 256, 384, 1024] {
            assert_eq!(
                arch.occupancy(&usage, threads),
                kernel.occupancy(threads as usize, 0)?,
                "{usage:?} {threads}"
            );
        }
    }
    Ok(())
}

fn the_architecture_can_be_chosen(device: &Device) -> Outcome {
    let source = either(&answering(device, "__CUDA_ARCH__"));
    let own = device.build(&source, &uncached())?;
    let expected = match device.info().is_emulated() {
        true => (Format::Ptx, Arch::of(device.info()).map(Arch::ptx)),
        false => (Format::Cubin, Arch::of(device.info())),
    };
    assert_eq!((own.binary().format(), own.binary().arch()), expected);
    assert_eq!(
        answer(&device.build(&source, &uncached().arch("compute_75".parse()?))?)?,
        750
    );
    refused(
        device.build(&source, &uncached().arch("sm_990".parse()?)),
        Unsupported,
        &["sm_990 cannot run on"],
    );
    Ok(())
}

fn architectures_and_standards_are_read_as_people_type_them() -> Outcome {
    let cases = [
        ("SM_90", "sm_90"),
        ("9.0a", "sm_90a"),
        (" 120", "sm_120"),
        ("sm86", "sm_86"),
        ("compute_100f", "compute_100f"),
    ];
    for (typed, meant) in cases {
        assert_eq!(typed.parse::<Arch>()?.to_string(), meant);
    }
    for typed in ["", "hopper", "9", "sm_"] {
        refused(typed.parse::<Arch>(), InvalidInput, &["such as sm_90"]);
    }
    assert_eq!(
        ("C++20".parse()?, "cl3.0".parse()?),
        (Standard::Cpp20, Standard::Cl3_0)
    );
    refused("c++98".parse::<Standard>(), InvalidInput, &["c++11"]);
    Ok(())
}
