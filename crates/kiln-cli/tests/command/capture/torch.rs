//! Launches of PyTorch, cuBLAS, cuDNN and Triton. The kernels' names are those on Hopper.

use kiln::Device;
use kiln::build::Arch;
use kiln_testkit::{Outcome, skip};

use super::{capture, identical};
use crate::support::Folder;

macro_rules! cases {
    ($($test:ident: $case:literal, $kernel:literal;)*) => {
        kiln_testkit::tests! { cuda: $($test),* }

        $(fn $test(device: &Device) -> Outcome {
            replays(device, $case, $kernel)
        })*
    };
}

cases! {
    an_elementwise_kernel_replays: "elementwise", "CUDAFunctor_add";
    layer_norm_replays: "layer_norm", "layer_norm";
    fused_adamw_replays: "adamw", "FusedAdam";
    cublas_replays_in_f32: "f32", "gemm";
    cublas_replays_in_bf16: "bf16", "nvjet";
    flash_attention_replays: "flash", "flash_fwd";
    cudnns_attention_replays: "cudnn", "sdpa";
    one_of_tritons_variants_replays: "variants", "scale";
    a_table_of_pointers_replays: "table", "pick";
    a_kernel_of_cupys_replays_from_its_source: "cupy", "shift";
    a_graphs_node_replays: "graph", "layer_norm";
}

fn replays(device: &Device, case: &str, kernel: &str) -> Outcome {
    let folder = Folder::new();
    let arch = Arch::of(device.info()).map(|arch| arch.to_string());
    if arch.as_deref() != Some("sm_90") {
        return skip("hopper", "libraries have other kernels on this device");
    }
    if !folder
        .has_python("importlib.util as u; assert u.find_spec('torch') and u.find_spec('triton') and u.find_spec('cupy')")
    {
        return skip("torch", "PyTorch, Triton or CuPy is not installed");
    }
    folder.write("program.py", include_str!("pytorch.py"));
    for is_expandable in ["False", "True"] {
        let mut command = capture(
            &folder,
            &format!("-k {kernel} --skip 4"),
            &format!("python3 program.py {case}"),
        );
        command.env(
            "PYTORCH_CUDA_ALLOC_CONF",
            format!("expandable_segments:{is_expandable}"),
        );
        command.env("CUPY_CACHE_IN_MEMORY", "1");
        let (said, summary) = identical(&mut command);
        let (tensors, kept) = (
            said.out.trim().parse::<f64>()?,
            summary["memory_bytes"].as_f64(),
        );
        assert_eq!(
            summary["file"] == "code.cubin",
            case != "cupy",
            "{}",
            said.err
        );
        assert!(
            !said.err.contains("compiled code") && !said.err.contains("were moved"),
            "{}",
            said.err
        );
        assert_eq!(summary["in_graph"], case == "graph");
        assert!(
            case == "graph" || kept <= Some(1.5 * tensors),
            "{tensors}: {summary}"
        );
        let [own, replayed] =
            ["program_seconds", "replay_seconds"].map(|key| summary[key].as_f64());
        let ratio = replayed
            .zip(own)
            .map(|(replayed, own)| replayed / own)
            .ok_or("a time is missing")?;
        assert_eq!(
            (ratio - 1.0).abs() > 0.1,
            said.err.contains("the program's launch took"),
            "{}",
            said.err
        );
        println!(
            "{case}, expandable {is_expandable}: {tensors} bytes of tensors\n{}",
            said.err
        );
    }
    folder.succeeds("run taken");
    Ok(())
}
