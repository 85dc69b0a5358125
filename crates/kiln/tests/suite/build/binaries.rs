//! Linking, loading what is already compiled, and bundles.

use kiln::ErrorKind::{Argument, Build, InvalidInput, Unsupported};
use kiln::build::{Arch, Binary, Bundle, Format, JitOptions};
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated, skip};

use super::{Folder, answer, answering, case, declared, either, has, has_loaded_nvrtc, uncached};
use crate::support::refused;

kiln_testkit::tests! {
    every_device: a_kernel_calls_a_function_from_another_unit, a_compiled_binary_survives_a_bundle;
    cuda:
        a_kernel_calls_a_function_from_another_unit_with_lto,
        ptx_and_cubin_files_load_and_link,
        a_bundle_of_version_1_runs_without_nvrtc;
    opencl: a_drivers_own_binary_loads, spirv_loads_where_the_device_takes_it, each_unit_has_its_own_typedefs;
    nvrtc: units_link_without_a_device, a_build_script_writes_a_bundle_for_every_newer_gpu;
    host: a_bundle_of_version_1_still_opens, a_damaged_bundle_is_refused
}

/// `saxpy.cu` for sm_75, as a cubin and as PTX. This file never changes.
const VERSION_1: &[u8] = include_bytes!("saxpy-v1.kiln");

const CALLER: &str = "extern __device__ int triple(int);
    extern \"C\" __global__ void answer(int* y) { *y = triple(*y + 14); }";
const CALLEE: &str = "__device__ int triple(int x) { return 3 * x; }";

fn caller() -> Source {
    let opencl = "int triple(int); kernel void answer(global int* y) { *y = triple(*y + 14); }";
    Source::cuda("caller.cu", CALLER).or(Source::opencl("caller.cl", opencl))
}

fn callee() -> Source {
    Source::cuda("callee.cu", CALLEE).or(Source::opencl(
        "callee.cl",
        "int triple(int x) { return 3 * x; }",
    ))
}

fn a_kernel_calls_a_function_from_another_unit(device: &Device) -> Outcome {
    let folder = Folder::new();
    for is_cached in [false, true] {
        let module = device.build(&caller().link(callee()), &folder.caching())?;
        assert_eq!((answer(&module)?, module.was_cached()), (42, is_cached));
        assert_eq!(declared(module.binary(), "answer")?, "int* y");
    }
    let broken = device.build(&caller().link(either("\n#error broken")), &uncached());
    refused(broken, Build, &["did not compile", ":2:"]);
    // Oclgrind looks a function up only when it is called.
    if !crate::support::is_simulator(device) {
        refused(
            device.build(&caller().link(either("")), &uncached()),
            Build,
            &["did not link"],
        );
    }
    Ok(())
}

fn a_kernel_calls_a_function_from_another_unit_with_lto(device: &Device) -> Outcome {
    let module = device.build(&caller().link(callee()), &uncached().lto(true))?;
    assert_eq!(
        (answer(&module)?, has(module.binary().image(), "triple")),
        (42, false)
    );
    let alone = device.build(&either(&answering(device, "7")), &uncached().lto(true))?;
    assert_eq!(answer(&alone)?, 7);
    Ok(())
}

fn units_link_without_a_device() -> Outcome {
    if let Err(error) = kiln::sys::nvjitlink::api() {
        return skip("nvjitlink", error);
    }
    let arch = "sm_90".parse()?;
    for lto in [false, true] {
        let binary = caller()
            .link(callee())
            .compile(arch, &uncached().lto(lto))?;
        assert_eq!(
            (binary.format(), binary.arch(), binary.diagnostics()),
            (Format::Cubin, Some(arch), &[][..])
        );
        assert_eq!(declared(&binary, "answer")?, "int* y");
        assert_eq!(
            has(binary.image(), "triple"),
            !lto,
            "only LTO inlines across units"
        );
        // Older linkers do not log it.
        assert!(binary.usage("answer").is_some() || super::nvrtc_version() < (12, 6));
        let unresolved = caller()
            .link(either(""))
            .compile(arch, &uncached().lto(lto));
        refused(
            unresolved,
            Build,
            &[
                "caller.cu + test.cu did not link",
                if !lto && super::nvrtc_version() < (12, 6) {
                    "stderr"
                } else {
                    "triple"
                },
            ],
        );
    }
    Ok(())
}

fn ptx_and_cubin_files_load_and_link(device: &Device) -> Outcome {
    let (folder, own) = (
        Folder::new(),
        Arch::of(device.info()).ok_or("no architecture")?,
    );
    for (name, arch) in [("a.ptx", own.ptx()), ("a.cubin", own)] {
        let whole = either(&answering(device, "3")).compile(arch, &uncached())?;
        let module = device.build(&folder.source(name, whole.image())?, &uncached())?;
        assert_eq!(
            (answer(&module)?, module.signatures()[0].is_typed()),
            (3, false)
        );
        // SAFETY: the launch is refused.
        let narrow = unsafe {
            device
                .stream()?
                .launch(&module.kernel("answer")?, Dims::global(1), (1,))
        };
        refused(narrow, Argument, &["8 bytes"]);

        let unit = callee().compile(arch, &uncached().relocatable(true))?;
        let linked = caller().link(folder.source(name, unit.image())?);
        assert_eq!(answer(&device.build(&linked, &uncached())?)?, 42);
    }
    Ok(())
}

fn a_compiled_binary_survives_a_bundle(device: &Device) -> Outcome {
    let folder = Folder::new();
    let binary = device.compile(&either(&answering(device, "8")), &uncached())?;
    Bundle::from(binary.clone()).write(folder.path("a.kiln"))?;
    let source = Source::file(folder.path("a.kiln"))?;
    let module = device.build(&source, &uncached())?;
    assert_eq!(
        (answer(&module)?, module.signatures()),
        (8, binary.signatures())
    );
    let late = device.build(&source, &uncached().define("LATE", 1))?;
    assert!(late.diagnostics()[0].message.contains("already compiled"));
    Ok(())
}

fn a_drivers_own_binary_loads(device: &Device) -> Outcome {
    let kernels: String = (0..3)
        .map(|n| format!("kernel void k{n}() {{}}\n"))
        .collect();
    let image = device
        .build(&either(&(answering(device, "9") + &kernels)), &uncached())?
        .image()?;
    // SAFETY: the driver just wrote it.
    let module = device.load(
        &unsafe { Binary::from_opencl("raw", image) },
        &JitOptions::new(),
    )?;
    assert_eq!((answer(&module)?, module.signatures().len()), (9, 4));
    Ok(())
}

fn each_unit_has_its_own_typedefs(device: &Device) -> Outcome {
    let unit = |name: &str, real| {
        Source::opencl(
            name,
            format!("typedef {real} real; kernel void {name}(real x) {{}}"),
        )
    };
    let module = device.build(
        &unit("first", "float").link(unit("second", "short")),
        &uncached(),
    )?;
    assert_eq!(
        (
            declared(module.binary(), "first")?,
            declared(module.binary(), "second")?
        ),
        ("float x".into(), "short x".into())
    );
    Ok(())
}

/// `kernel void answer(global int* y) { *y = 42; }`
fn spirv() -> Vec<u8> {
    let name = [u32::from_le_bytes(*b"answ"), u32::from_le_bytes(*b"er\0\0")];
    let instructions: [(u32, &[u32]); 15] = [
        (17, &[4]),                      // OpCapability Addresses
        (17, &[6]),                      // OpCapability Kernel
        (14, &[2, 2]),                   // OpMemoryModel Physical64 OpenCL
        (15, &[6, 1, name[0], name[1]]), // OpEntryPoint Kernel %1
        (19, &[2]),                      // %2 = OpTypeVoid
        (21, &[3, 32, 0]),               // %3 = OpTypeInt
        (32, &[4, 5, 3]),                // %4 = OpTypePointer CrossWorkgroup %3
        (33, &[5, 2, 4]),                // %5 = OpTypeFunction
        (43, &[3, 6, 42]),               // %6 = OpConstant
        (54, &[2, 1, 0, 5]),             // %1 = OpFunction
        (55, &[4, 7]),                   // %7 = OpFunctionParameter
        (248, &[8]),                     // %8 = OpLabel
        (62, &[7, 6]),                   // OpStore
        (253, &[]),                      // OpReturn
        (56, &[]),                       // OpFunctionEnd
    ];
    let mut words = vec![0x0723_0203, 0x0001_0000, 0, 9, 0];
    for (code, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | code);
        words.extend(operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn spirv_loads_where_the_device_takes_it(device: &Device) -> Outcome {
    refused(
        Binary::new("cut.spv", &spirv()[..70]),
        InvalidInput,
        &["cut short"],
    );
    match device.build(&Folder::new().source("a.spv", spirv())?, &uncached()) {
        Ok(module) => assert_eq!(answer(&module)?, 42),
        result => {
            refused(result, Unsupported, &["does not take SPIR-V"]);
            return skip("spirv", "the device does not take it");
        }
    }
    Ok(())
}

fn a_build_script_writes_a_bundle_for_every_newer_gpu() -> Outcome {
    isolated(|| {
        let folder = Folder::new();
        // SAFETY: this process has no other thread that reads the environment.
        unsafe { std::env::set_var("OUT_DIR", folder.path("")) };
        let file = folder.write("src/saxpy.cu", case!("saxpy.cu"));
        let path = Bundle::build_script(&file, &["sm_90", "sm_80"], &uncached())?;
        assert_eq!(path, folder.path("saxpy.kiln"));
        let bytes = std::fs::read(path)?;
        let bundle = Bundle::from_bytes(&bytes)?;
        assert_eq!(bundle.binaries().len(), 4);
        let source = Source::from(bundle);
        for (gpu, taken) in [
            ("sm_86", "sm_80"),
            ("sm_90", "sm_90"),
            ("sm_120", "compute_90"),
        ] {
            assert_eq!(
                source.compile(gpu.parse()?, &uncached())?.arch(),
                Some(taken.parse()?)
            );
        }
        refused(
            source.compile("sm_75".parse()?, &uncached()),
            Unsupported,
            &["sm_80", "cannot run on sm_75"],
        );
        let again = Bundle::build_script(&file, &["sm_80", "sm_90"], &uncached())?;
        assert!(
            std::fs::read(again)? == bytes,
            "the same input gives the same file"
        );
        Ok(())
    })
}

fn a_bundle_of_version_1_still_opens() -> Outcome {
    let bundle = Bundle::from_bytes(VERSION_1)?;
    assert_eq!(
        Vec::from_iter(bundle.binaries().iter().map(Binary::format)),
        [Format::Cubin, Format::Ptx]
    );
    for binary in bundle.binaries() {
        assert_eq!(
            declared(binary, "saxpy")?,
            "float a, const float* x, float* y, int n"
        );
    }
    Ok(())
}

fn a_bundle_of_version_1_runs_without_nvrtc(device: &Device) -> Outcome {
    isolated(|| {
        let saxpy = device
            .build(&Bundle::from_bytes(VERSION_1)?.into(), &uncached())?
            .kernel("saxpy")?;
        let stream = device.stream()?;
        let (x, mut y) = (stream.upload(&[2.0f32])?, stream.upload(&[1.0f32])?);
        // SAFETY: the kernel touches one element.
        unsafe {
            refused(
                stream.launch(&saxpy, Dims::global(1), (3, &x, &mut y, 1)),
                Argument,
                &["float a"],
            );
            stream.launch(&saxpy, Dims::global(1), (3.0f32, &x, &mut y, 1))?;
        }
        assert_eq!(
            (stream.download(&y)?, has_loaded_nvrtc()?),
            (vec![7.0], false)
        );
        Ok(())
    })
}

fn a_damaged_bundle_is_refused() -> Outcome {
    let changed = |at: usize| {
        let mut bytes = VERSION_1.to_vec();
        bytes[at] ^= 2;
        Bundle::from_bytes(&bytes)
    };
    refused(changed(0), InvalidInput, &["not a kernel bundle"]);
    refused(changed(8), Unsupported, &["version 3", "update kiln"]);
    refused(changed(VERSION_1.len() / 2), InvalidInput, &["damaged"]);
    for length in [0, 10, 20, 100, VERSION_1.len() - 1] {
        refused(
            Bundle::from_bytes(&VERSION_1[..length]),
            InvalidInput,
            &["bundle"],
        );
    }
    Ok(())
}
