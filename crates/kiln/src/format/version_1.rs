//! A stored bundle with every tag and field of version 1, whichever compilers are here.

use kiln_source::render::Copies;

use super::binary::CompiledKernel;
use super::signature::{Param, ParamKind, Scalar, Signature, Type};
use super::{Binary, Bundle, Contents, Diagnostic, Format, Severity, Usage, Variable};
use crate::cache::wire::Wire;

const STORED: &[u8] = include_bytes!("every-tag-v1.kiln");

fn signature() -> Signature {
    use Scalar::*;
    let scalars = [
        Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, F32, F64,
    ];
    let values = scalars.map(|scalar| ParamKind::Value(Type::Scalar(scalar)));
    let others = [
        ParamKind::Value(Type::Vector(F32, 4)),
        ParamKind::Pointer {
            target: Type::Struct(300),
            is_const: true,
        },
        ParamKind::Local(Type::Unknown),
        ParamKind::Image {
            dimensions: Some(3),
            writable: false,
        },
        ParamKind::Sampler,
    ];
    let param = |kind| Param {
        name: Some("name".into()),
        type_name: "type".into(),
        size: 16,
        align: 8,
        kind,
    };
    Signature {
        name: "kernel".into(),
        params: values.into_iter().chain(others).map(param).collect(),
        typed: true,
    }
}

fn described() -> Contents {
    let usage = Usage {
        registers: 1,
        stack_bytes: 2,
        spill_store_bytes: 3,
        spill_load_bytes: 4,
        shared_bytes: 5,
        max_block_threads: Some(6),
    };
    let diagnostic = |severity| Diagnostic {
        severity,
        file: Some("file".into()),
        line: Some(7),
        column: Some(8),
        message: "message".into(),
        source_line: Some("line".into()),
    };
    let copies = Copies {
        main: "main".into(),
        headers: vec![("header".into(), "text".into())],
    };
    Contents {
        name: "source".into(),
        format: Format::OpenClSource,
        image: vec![copies].encode(),
        arch: "sm_90a".parse().ok(),
        is_relocatable: false,
        device: Some("device".into()),
        flags: "flags".into(),
        is_described: true,
        signatures: vec![signature()],
        kernels: vec![CompiledKernel {
            symbol: "symbol".into(),
            usage: Some(usage),
        }],
        templates: vec!["template".into()],
        variables: vec![Variable {
            name: "variable".into(),
            symbol: "mangled".into(),
            element: Type::Unknown,
            is_mutable: true,
        }],
        diagnostics: [Severity::Error, Severity::Warning, Severity::Note]
            .map(diagnostic)
            .into(),
        ..Contents::default()
    }
}

#[test]
fn every_tag_and_field_keeps_its_bytes() {
    use Format::*;
    let bare = [Cubin, Ptx, Fatbin, LtoIr, OpenCl, SpirV].map(|format| Contents {
        format,
        ..Contents::default()
    });
    let bundle = Bundle::from_iter(bare.into_iter().chain([described()]).map(Binary::from));
    assert!(bundle.to_bytes() == STORED);
    assert!(Bundle::from_bytes(STORED).unwrap().to_bytes() == STORED);
}
