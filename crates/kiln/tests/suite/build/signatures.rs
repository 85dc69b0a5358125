//! The types and names of parameters.

use kiln::ErrorKind::{Argument, Build, NotFound};
use kiln::build::Binary;
use kiln::prelude::*;
use kiln::signature::Scalar::{Bf16, Bool, F16, F32, I8, I16, I32, U8, U32, U64};
use kiln::signature::Type::{Scalar, Struct, Unknown, Vector};
use kiln::signature::{ParamKind, Type};
use kiln_testkit::Outcome;

use super::{case, declared, for_sm_90, uncached};
use crate::support::refused;

kiln_testkit::tests! {
    nvrtc:
        written_for_nvcc_has_true_types,
        cuda_types_are_resolved_and_sized,
        cuda_names_come_through_macros_and_conditions,
        names_survive_a_large_header_that_is_included_often,
        kernels_that_the_scan_gets_wrong_still_get_true_types,
        overloads_and_templates_are_named_as_in_cpp,
        ptx_and_cubins_give_sizes_and_mangled_types;
    cuda: a_template_instance_runs, variables_are_typed_and_ordered_with_launches;
    opencl: opencl_types_are_resolved_and_sized, typedefs_are_checked_at_launch
}

/// How each parameter is passed, its data and its own size.
fn kinds(binary: &Binary, kernel: &str) -> kiln::Result<Vec<(&'static str, Type, usize)>> {
    let signature = binary.signature(kernel)?;
    assert!(signature.is_typed(), "{signature:?}");
    let kinds = signature.params().iter().map(|param| {
        let (how, data) = match param.kind() {
            ParamKind::Value(data) => ("value", data),
            ParamKind::Pointer {
                target, is_const, ..
            } => (if is_const { "const" } else { "pointer" }, target),
            ParamKind::Local(data) => ("local", data),
            ParamKind::Image { writable, .. } => {
                (if writable { "written image" } else { "image" }, Unknown)
            }
            _ => ("sampler", Unknown),
        };
        (how, data, param.size())
    });
    Ok(kinds.collect())
}

fn written_for_nvcc_has_true_types() -> Outcome {
    let binary = for_sm_90(
        case!("written_for_nvcc.cu"),
        &uncached().instantiate("ops::fill<float, 7>"),
    )?;
    assert_eq!(
        (binary.signatures().len(), binary.diagnostics()),
        (3, &[][..])
    );
    assert_eq!(
        declared(&binary, "clip_f16")?,
        "const __half* in, float* out, unsigned int n"
    );
    assert_eq!(
        declared(&binary, "clip_u8")?,
        "const unsigned char* in, float* out, unsigned int n"
    );
    assert_eq!(declared(&binary, "ops::fill<float,7>")?, "float* out");
    assert_eq!(kinds(&binary, "clip_f16")?[0], ("const", Scalar(F16), 8));
    Ok(())
}

fn cuda_types_are_resolved_and_sized() -> Outcome {
    let text = "#include <cuda_bf16.h>
        #define T oops
        typedef const float real; struct Opaque; enum class Mode : short { a }; enum Plain { b = -1 };
        template <class A, int N> struct alignas(16) Pack { A items[N]; };
        typedef cudaSurfaceObject_t canvas;
        extern \"C\" __global__ void k(real a, real* __restrict__ b, Pack<char, 20> c, volatile Pack<int, 5>* d,
            const Opaque* e, void* f, Mode g, const Plain* h, float3 i, const __nv_bfloat162* j, bool k, size_t l,
            const float (*m)[4], char n[], float* const* o, cudaTextureObject_t p, const canvas q,
            cudaTextureObject_t* r, unsigned char) {}";
    let binary = for_sm_90(text, &uncached())?;
    let expected = [
        ("value", Scalar(F32), 4),
        ("const", Scalar(F32), 8),
        ("value", Struct(32), 32),
        ("pointer", Struct(32), 8),
        ("const", Unknown, 8),
        ("pointer", Unknown, 8),
        ("value", Scalar(I16), 2),
        ("const", Scalar(I32), 8),
        ("value", Vector(F32, 3), 12),
        ("const", Vector(Bf16, 2), 8),
        ("value", Scalar(Bool), 1),
        ("value", Scalar(U64), 8),
        ("const", Scalar(F32), 8),
        ("pointer", Scalar(I8), 8),
        ("const", Scalar(U64), 8),
        ("image", Unknown, 8),
        ("written image", Unknown, 8),
        ("pointer", Scalar(U64), 8),
        ("value", Scalar(U8), 1),
    ];
    assert_eq!(kinds(&binary, "k")?, expected);
    let params = binary.signature("k")?.params();
    assert_eq!(
        params
            .iter()
            .map(|param| param.name().unwrap_or("_"))
            .collect::<String>(),
        "abcdefghijklmnopqr_"
    );
    assert_eq!(
        (params[2].type_name(), params[2].align()),
        ("Pack<char, 20>", 16)
    );
    Ok(())
}

fn cuda_names_come_through_macros_and_conditions() -> Outcome {
    let text = "#define JOIN(a, b) a##_##b
        #define KERNEL(name, ...) extern \"C\" __global__ void __launch_bounds__(64, 2) JOIN(name, f32)(int n, ##__VA_ARGS__)
        #if __CUDA_ARCH__ >= 900 && defined(WIDE) && WIDE * 2 == 6
        #define OUT wide
        #else
        #define OUT narrow
        #endif
        KERNEL(copy, const float* in,
               float* OUT) {}
        KERNEL(bare) {}
        namespace a::b { __global__ void declared(int first); __global__ void declared(int count) {} }
        namespace { __global__ void hidden(int x = 1) {} }
        static __global__ void internal(void) {}";
    let binary = for_sm_90(text, &uncached().define("WIDE", 3))?;
    assert_eq!(
        declared(&binary, "copy_f32")?,
        "int n, const float* in, float* wide"
    );
    assert_eq!(declared(&binary, "bare_f32")?, "int n");
    assert_eq!(declared(&binary, "a::b::declared")?, "int count");
    assert_eq!(declared(&binary, "hidden")?, "int x");
    assert_eq!(declared(&binary, "internal")?, "");
    assert_eq!(
        binary
            .usage("copy_f32")
            .and_then(|usage| usage.max_block_threads),
        Some(64)
    );
    Ok(())
}

fn names_survive_a_large_header_that_is_included_often() -> Outcome {
    let folder = super::Folder::new();
    let table = "1, ".repeat(20_000);
    folder.write(
        "table.h",
        format!("#ifndef TABLE\n#define TABLE\n__device__ char table[] = {{{table}}};\n#endif\n"),
    );
    folder.write(
        "twice.h",
        "#ifndef NAME\n#define NAME first\n#else\n#undef NAME\n#define NAME second\n#endif\n",
    );
    let includes = "#include <table.h>\n#include <twice.h>\n".repeat(300);
    let binary = for_sm_90(
        &(includes + "__global__ void k(int NAME) {}"),
        &uncached().include_dir(folder.path("")),
    )?;
    assert_eq!(declared(&binary, "k")?, "int second");
    Ok(())
}

fn kernels_that_the_scan_gets_wrong_still_get_true_types() -> Outcome {
    // Only the compiler knows what the toolkit's headers define.
    let text = "#include <math_constants.h>\nstruct Pair { int a, b; };
        #ifdef CUDART_PI_F
        extern \"C\" __global__ void real(const Pair* pairs) {}
        #else
        extern \"C\" __global__ void imagined() {}
        #endif";
    let binary = for_sm_90(text, &uncached())?;
    assert_eq!(
        (binary.signatures().len(), binary.diagnostics()),
        (1, &[][..])
    );
    assert_eq!(kinds(&binary, "real")?, [("const", Struct(8), 8)]);
    Ok(())
}

fn overloads_and_templates_are_named_as_in_cpp() -> Outcome {
    let text = "struct Pair { int a, b; }; enum Mode : unsigned { fast };
        __global__ void scale(float* y) {}
        __global__ void scale(Pair* y, Mode mode) {}
        namespace ops { template <class T, int N = 2> __global__ void fill(T* out, T value) {} }
        template __global__ void ops::fill<Pair, 1>(Pair*, Pair);";
    let binary = for_sm_90(
        text,
        &uncached()
            .instantiate("ops::fill<int>")
            .instantiate("scale"),
    )?;
    assert_eq!(
        kinds(&binary, "scale(Pair*, Mode)")?,
        [("pointer", Struct(8), 8), ("value", Scalar(U32), 4)]
    );
    assert_eq!(declared(&binary, "ops::fill<int>")?, "int* out, int value");
    assert_eq!(
        kinds(&binary, "ops::fill<Pair, 1>")?[0],
        ("pointer", Struct(8), 8)
    );
    refused(binary.signature("scale"), NotFound, &["`scale(float*)`"]);
    refused(
        binary.signature("ops::fill<char>"),
        NotFound,
        &["template", "instantiate", "`ops::fill<int>`"],
    );
    refused(
        for_sm_90(text, &uncached().instantiate("fill<int>")),
        NotFound,
        &["did you mean `ops::fill`?"],
    );
    refused(
        for_sm_90(text, &uncached().instantiate("ops::fill<nothing>")),
        Build,
        &["in `ops::fill<nothing>`"],
    );
    Ok(())
}

fn ptx_and_cubins_give_sizes_and_mangled_types() -> Outcome {
    let text = "struct Big { double a[3]; }; struct Huge { char a[HUGE_SIZE]; };
        extern \"C\" __global__ void plain(char a, Big b, float* c) {}
        extern \"C\" __global__ void huge(Huge a, short b) {}
        __global__ void mangled(const float* x, int n) {}";
    // Before CUDA 12.1 a kernel's parameters are limited to 4 KiB.
    let huge = if super::nvrtc_version() < (12, 1) {
        4000
    } else {
        5000
    };
    let options = uncached().define("HUGE_SIZE", huge);
    for arch in ["compute_80", "sm_80", "sm_90", "sm_100"] {
        let compiled = Source::cuda("test.cu", text).compile(arch.parse()?, &options)?;
        let binary = Binary::new("foreign", compiled.image())?;
        let sizes = |name| {
            binary
                .signature(name)
                .map(|found| Vec::from_iter(found.params().iter().map(|param| param.size())))
        };
        assert_eq!(
            (binary.arch(), binary.format()),
            (compiled.arch(), compiled.format())
        );
        assert_eq!(
            (sizes("plain")?, sizes("huge")?),
            (vec![1, 24, 8], vec![huge, 2]),
            "{arch}"
        );
        assert!(!binary.signature("plain")?.is_typed());
        assert_eq!(
            kinds(&binary, "mangled")?,
            [("const", Scalar(F32), 8), ("value", Scalar(I32), 4)]
        );
        if compiled.format() == kiln::build::Format::Cubin {
            // Older releases count a NUL after the cubin's end.
            let beyond = usize::from(super::nvrtc_version() < (12, 5));
            let cut = &compiled.image()[..compiled.image().len() - beyond - 1];
            refused(
                Binary::new("cut", cut),
                kiln::ErrorKind::InvalidInput,
                &["cut short"],
            );
        }
    }
    Ok(())
}

fn a_template_instance_runs(device: &Device) -> Outcome {
    let source = Source::cuda("written_for_nvcc.cu", case!("written_for_nvcc.cu"));
    let module = device.build(&source, &uncached().instantiate("ops::fill<float, 7>"))?;
    let stream = device.stream()?;
    let mut y = stream.zeros::<f32>(4)?;
    // SAFETY: each of four threads writes its element.
    unsafe {
        stream.launch(
            &module.kernel("ops::fill<float, 7>")?,
            Dims::grid(1).block(4),
            (&mut y,),
        )?
    };
    assert_eq!(stream.download(&y)?, [7.0; 4]);
    Ok(())
}

fn variables_are_typed_and_ordered_with_launches(device: &Device) -> Outcome {
    let text = "namespace filter { __constant__ float weights[2][2]; }
        static __device__ int total = 100, unused;
        extern \"C\" __global__ void add() { total += filter::weights[0][1] + filter::weights[1][1]; }";
    let module = device.build(&Source::cuda("test.cu", text), &uncached())?;
    let (stream, other) = (device.stream()?, device.stream()?);
    other.write(
        &mut module.variable::<f32>("filter::weights")?,
        &[1.0, 2.0, 3.0, 4.0],
    )?;
    // SAFETY: one thread writes one variable.
    unsafe { stream.launch(&module.kernel("add")?, Dims::global(1), ())? };
    assert_eq!(other.download(&module.variable::<i32>("total")?)?, [106]);
    assert_eq!(module.variable::<u8>("filter::weights")?.len(), 16);
    refused(
        module.variable::<f32>("total"),
        Argument,
        &["`total` holds i32", "f32"],
    );
    refused(
        module.variable::<f32>("weights"),
        NotFound,
        &["did you mean `filter::weights`?"],
    );
    Ok(())
}

fn opencl_types_are_resolved_and_sized(device: &Device) -> Outcome {
    let text = "typedef float real; typedef uchar4 pixel; typedef global const short* shorts;
        typedef struct { int a[3]; } Triple; struct Opaque; typedef enum { off = -1 } Mode;
        kernel void k(real a, global const real* b, Triple c, global Triple* d, global struct Opaque* e, Mode f,
            local pixel* g, constant unsigned int* h, float3 i, shorts j, global half* k, global void* l) {}
        kernel void images(read_only image2d_t a, write_only image2d_t b, sampler_t c) {}
        kernel void bare(void) {}";
    let module = device.build(&Source::opencl("test.cl", text), &uncached())?;
    let expected = [
        ("value", Scalar(F32), 4),
        ("const", Scalar(F32), 8),
        ("value", Struct(12), 12),
        ("pointer", Struct(12), 8),
        ("pointer", Unknown, 8),
        ("value", Scalar(I32), 4),
        ("local", Vector(U8, 4), 8),
        ("const", Scalar(U32), 8),
        ("value", Vector(F32, 4), 16),
        ("const", Scalar(I16), 8),
        ("pointer", Scalar(F16), 8),
        ("pointer", Unknown, 8),
    ];
    assert_eq!(kinds(module.binary(), "k")?, expected);
    assert!(
        declared(module.binary(), "k")?.starts_with("float a, const float* b, Triple c, Triple* d")
    );
    assert_eq!(kinds(module.binary(), "bare")?, []);
    let images = Vec::from_iter(kinds(module.binary(), "images")?.iter().map(|kind| kind.0));
    assert_eq!(
        (images, module.signatures().len()),
        (vec!["image", "written image", "sampler"], 3)
    );
    Ok(())
}

fn typedefs_are_checked_at_launch(device: &Device) -> Outcome {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Params(f32, i32);

    let apply = device
        .build(
            &Source::opencl("typedefs.cl", case!("typedefs.cl")),
            &uncached(),
        )?
        .kernel("apply")?;
    let stream = device.stream()?;
    let (mut y, one) = (stream.zeros::<f32>(1)?, Dims::global(1));
    // SAFETY: the kernel writes one element.
    unsafe {
        refused(
            stream.launch(&apply, one, (1.0f64, Params(2.0, 3), &mut y)),
            Argument,
            &["float bias", "f64"],
        );
        refused(
            stream.launch(&apply, one, (1.0f32, 2.0f32, &mut y)),
            Argument,
            &["Params p"],
        );
        stream.launch(&apply, one, (1.0f32, Params(2.0, 3), &mut y))?;
    }
    assert_eq!(stream.download(&y)?, [7.0]);
    Ok(())
}
