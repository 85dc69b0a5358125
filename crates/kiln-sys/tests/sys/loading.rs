//! Finding and loading libraries. A search depends on the environment, so it runs in a child.

use std::ffi::CString;
use std::path::Path;
use std::process::Command;
use std::{fs, ptr};

use kiln_sys::{cuda, nvjitlink, nvrtc, nvtx, opencl};

/// Makes this program call [`report`] and exit.
pub const REPORT: &str = "KILN_SYS_TEST_REPORT";

pub fn report(library: &str) {
    match library {
        "cuda" => println!("{:?}", cuda::api()),
        "cudart" => crate::runtime::report(),
        "opencl" => {
            let headers = std::env::var_os("KILN_TEST_HEADERS").unwrap();
            let toolkit = std::env::split_paths(&headers).last().unwrap();
            // SAFETY: the file is the CUDA toolkit's OpenCL loader, and the count outlives the call.
            unsafe {
                let api = opencl::Api::open(toolkit.with_file_name("lib/libOpenCL.so.1")).unwrap();
                api.clGetPlatformIDs(0, ptr::null_mut(), &mut 0).unwrap();
            }
            print!("{}", std::env::var("OCL_ICD_FILENAMES").unwrap());
        }
        "nvrtc" => println!("{:?} {:?}", nvrtc::find(), nvrtc::include_dirs()),
        _ => {
            let tool = nvtx::api().expect("a tool listens");
            println!("{}", tool.nvtxRangePushA(c"step"));
            tool.nvtxMarkA(c"nobody listens to marks");
            println!("{}", tool.nvtxRangePop());
        }
    }
}

pub fn reported(library: &str, variables: &[(&str, &Path)]) -> String {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .env_clear()
        .env(REPORT, library)
        .envs(std::env::vars_os().filter(|(name, _)| name == "KILN_TEST_HEADERS"))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn a_missing_library_says_where_it_looked_and_what_to_do() {
    let text = reported("cuda", &[("KILN_CUDA_PATH", Path::new("/no/such folder"))]);
    if cuda::api().is_ok() {
        assert!(
            text.contains("/libcuda.so.1"),
            "the system's driver is still found: {text}"
        );
        return;
    }
    for part in [
        "the CUDA driver was not found",
        "libcuda.so.1",
        "/no/such folder",
        "install",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

pub fn libraries_are_found_in_each_kind_of_installation() {
    let wheels = "lib/python3.12/site-packages/nvidia";
    let (new_wheel, old_wheel) = (format!("{wheels}/cu13"), format!("{wheels}/cuda_"));
    for (variable, library, headers) in [
        ("KILN_CUDA_PATH", "lib64/libnvrtc.so.12", "include"),
        ("CUDA_HOME", "lib64/libnvrtc.so.11.2", "include"),
        ("LD_LIBRARY_PATH", "libnvrtc.so.13", "../include"),
        (
            "CONDA_PREFIX",
            "lib/libnvrtc.so.12",
            "targets/x86_64-linux/include",
        ),
        (
            "PYTHONPATH",
            "nvidia/cu13/lib/libnvrtc.so.13",
            "nvidia/cu13/include",
        ),
        (
            "PYTHONPATH",
            "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
            "nvidia/cuda_runtime/include",
        ),
        (
            "VIRTUAL_ENV",
            &format!("{new_wheel}/lib/libnvrtc.so.13"),
            &format!("{new_wheel}/include"),
        ),
        (
            "VIRTUAL_ENV",
            &format!("{old_wheel}nvrtc/lib/libnvrtc.so.12"),
            &format!("{old_wheel}runtime/include"),
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("my cuda");
        let (library, headers) = (root.join(library), root.join(headers));
        for file in [&library, &headers.join("cuda_fp16.h")] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let expected = format!("Ok({library:?}) [{:?}]\n", headers.canonicalize().unwrap());
        assert_eq!(
            reported("nvrtc", &[(variable, &root)]),
            expected,
            "{variable}"
        );
    }
}

pub fn the_list_of_opencl_drivers_stays_whole_for_child_processes() {
    let drivers = "libfirst.so:libsecond.so";
    assert_eq!(
        reported("opencl", &[("OCL_ICD_FILENAMES", Path::new(drivers))]),
        drivers
    );
}

pub fn nvtx_ranges_reach_a_listening_tool() {
    const TOOL: &str = r#"
        #include <string.h>
        #include <nvtx3/nvToolsExt.h>
        static int push(const char *name) { return strlen(name); }
        static int pop(void) { return 42; }
        int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
            const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
            const NvtxExportTableVersionInfo *info = get(NVTX_ETID_VERSIONINFO);
            NvtxFunctionTable table;
            unsigned size;
            if (info->struct_size != sizeof *info || info->version != NVTX_VERSION) return 0;
            callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
            *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
            *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
            return size == NVTX_CBID_CORE_SIZE;
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let tool = crate::compile_c(folder.path(), "tool.so", TOOL, &[]);
    assert_eq!(
        reported("nvtx", &[("NVTX_INJECTION64_PATH", &tool)]),
        "4\n42\n"
    );
}

pub fn nvrtc_compiles_and_nvjitlink_links() {
    let (compiler, linker) = (nvrtc::api().unwrap(), nvjitlink::api().unwrap());
    assert_eq!(compiler.path(), nvrtc::find().unwrap());
    if let Ok(wanted) = std::env::var("KILN_TEST_NVRTC_MAJOR") {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both outlive the call.
        unsafe { compiler.nvrtcVersion(&mut major, &mut minor) }.unwrap();
        assert_eq!(major.to_string(), wanted);
    }
    let source = c"#include <cuda_fp16.h>\n__global__ void twice(__half* x) { *x = *x + *x; }";
    let folders = nvrtc::include_dirs().into_iter();
    let options: Vec<_> = folders
        .flat_map(|f| CString::new(format!("-I{}", f.display())))
        // Before CUDA 12.2, the default architecture has no arithmetic on `__half`.
        .chain([c"-arch=compute_80".into()])
        .collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut link, mut size) = (ptr::null_mut(), ptr::null_mut(), 0);
    let (no_name, none) = (ptr::null(), ptr::null());
    // SAFETY: every pointer outlives its call, and the buffer has the size that was asked for.
    unsafe {
        compiler
            .nvrtcCreateProgram(&mut program, source.as_ptr(), no_name, 0, none, none)
            .unwrap();
        let status = compiler.nvrtcCompileProgram(program, options.len() as i32, options.as_ptr());
        assert_eq!(status, Ok(nvrtc::nvrtcResult::NVRTC_SUCCESS));
        compiler.nvrtcGetPTXSize(program, &mut size).unwrap();
        let mut ptx = vec![0; size];
        compiler.nvrtcGetPTX(program, ptx.as_mut_ptr()).unwrap();

        let kind = nvjitlink::nvJitLinkInputType::NVJITLINK_INPUT_PTX;
        linker
            .nvJitLinkCreate(&mut link, 1, &mut c"-arch=sm_80".as_ptr())
            .unwrap();
        linker
            .nvJitLinkAddData(link, kind, ptx.as_ptr().cast(), size, c"twice".as_ptr())
            .unwrap();
        assert_eq!(
            linker.nvJitLinkComplete(link),
            Ok(nvjitlink::nvJitLinkResult::NVJITLINK_SUCCESS)
        );
    }
}

pub fn opencl_has_old_and_new_entry_points() {
    let api = opencl::api().unwrap();
    assert!(api.has("clEnqueueTask") && api.has("clCreateCommandQueueWithProperties"));
    // SAFETY: the loader checks for a null queue.
    let status = unsafe { api.clFinish(ptr::null_mut()) };
    assert_eq!(status, Ok(opencl::CL_INVALID_COMMAND_QUEUE));
}
