//! Devices, errors, builds and the cache.

use kiln::build::{
    Arch, Binary, BuildInfo, BuildStatus, Bundle, Diagnostic, Format, HostVariable, JitOptions,
    Severity, Standard, Usage,
};
use kiln::cache::{Cache, CacheUsage};
use kiln::prelude::*;
use kiln::sys::cuda::CUjit_option_enum;
use kiln::sys::opencl::ProgramBuildInfo;
use kiln::{DeviceInfo, Error, ErrorKind};
use kiln_testkit::Outcome;

use crate::saxpy_source;

kiln_testkit::tests! {
    every_device:
        a_device_is_listed_and_opens_by_its_id,
        a_build_is_cached_and_its_binary_loads,
        a_failed_build_has_diagnostics;
    nvrtc: cuda_compiles_into_a_bundle_with_no_device;
    cuda: variables_are_shared_with_the_host,
}

fn a_device_is_listed_and_opens_by_its_id(device: &Device) -> Outcome {
    let id: String = device.info().id();
    let is_it = |info: &DeviceInfo| info.id() == id;
    assert!(Device::list().iter().any(is_it) && device.backend().devices()?.iter().any(is_it));
    assert_eq!(Device::open(&id)?, *device);

    let error: Error = Device::open("abacus").unwrap_err();
    assert_eq!(
        (error.kind(), error.call(), error.code()),
        (ErrorKind::InvalidInput, None, None)
    );
    assert!(!error.is_fatal());
    Ok(())
}

fn a_build_is_cached_and_its_binary_loads(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let cache: Cache = Cache::at(folder.path()).with_limit(1 << 26);
    let options: BuildOptions = BuildOptions::new()
        .define("UNUSED", 1)
        .include_dir(folder.path())
        .standard(Standard::Cpp17)
        .standard("CL1.2".parse()?)
        .flag(Backend::Cuda, "--fmad=false")
        .cache(Some(cache.clone()));
    let binary: Binary = device.compile(&saxpy_source(), &options)?;
    assert!(!binary.was_cached() && binary.backend() == device.backend());
    assert!(device.build(&saxpy_source(), &options)?.was_cached());

    let module: Module = device.load(&binary, &JitOptions::new())?;
    assert_eq!(module.signatures(), [binary.signature("saxpy")?.clone()]);
    assert!(module.device() == device && !module.image()?.is_empty());
    assert_eq!(
        module.kernel("saxby").unwrap_err().kind(),
        ErrorKind::NotFound
    );

    let usage: CacheUsage = cache.usage()?;
    assert!(usage.entries > 0 && usage.bytes <= cache.limit());
    cache.clear()?;
    assert_eq!(cache.usage()?.entries, 0);
    Ok(())
}

fn a_failed_build_has_diagnostics(device: &Device) -> Outcome {
    let text = "\nint f() { return missing; }";
    let source =
        Source::cuda("bad", text.replace("int", "__device__ int")).or(Source::opencl("bad", text));
    let error: Error = device.build(&source, &BuildOptions::new()).unwrap_err();
    let first: &Diagnostic = &error.diagnostics()[0];
    assert_eq!(
        (error.kind(), first.severity, first.line),
        (ErrorKind::Build, Severity::Error, Some(2))
    );

    let report = error.report().ok_or("there is no report")?;
    let failed = BuildInfo::Status(BuildStatus::Error);
    let expected = (device.backend() == Backend::OpenCl).then_some(&failed);
    assert_eq!(report.query(ProgramBuildInfo::BuildStatus), expected);
    Ok(())
}

fn cuda_compiles_into_a_bundle_with_no_device() -> Outcome {
    let arch: Arch = "sm_90".parse()?;
    let options = BuildOptions::new()
        .fast_math(true)
        .max_registers(32)
        .line_info(true)
        .cache(None);
    let binary: Binary = saxpy_source().compile(arch, &options)?;
    let templates: Vec<&str> = binary.templates();
    assert!(templates.is_empty() && binary.default_kernel() == binary.signatures().first());
    let usage: Usage = binary.usage("saxpy").ok_or("there is no usage")?;
    assert_eq!(
        (binary.format(), binary.arch()),
        (Format::Cubin, Some(arch))
    );
    assert_eq!(arch.occupancy(&usage, 256), Some(1.0));
    assert_eq!(
        Binary::new("copy", binary.image())?.signatures()[0].name(),
        "saxpy"
    );

    let bundle =
        Bundle::from_bytes(&Bundle::compile(&saxpy_source(), &[arch], &options)?.to_bytes())?;
    assert!(
        bundle
            .binaries()
            .iter()
            .any(|binary| binary.arch() == Some(arch.ptx()))
    );
    assert!(!Source::from(bundle).has(Backend::OpenCl));
    assert!(
        JitOptions::new()
            .set(CUjit_option_enum::CU_JIT_NUM_OPTIONS, 0)
            .is_err()
    );
    Ok(())
}

fn variables_are_shared_with_the_host(device: &Device) -> Outcome {
    let text = "__device__ int own[2] = {1, 2}; __global__ void bump() { own[0]++; }";
    let module = device.build(&Source::cuda("own.cu", text), &BuildOptions::new())?;
    let own: Buffer<i32> = module.variable::<i32>("own")?;
    assert_eq!(device.stream()?.download(&own)?, [1, 2]);

    let shared: HostVariable<u32> = HostVariable::new(device, &[1])?;
    shared.write(&[2])?;
    assert_eq!(shared.read(), [2]);
    Ok(())
}
