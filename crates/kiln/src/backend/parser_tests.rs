//! No text or bytes make the parsers of logs, binaries and signatures panic or run away.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use kiln_source::includes::Tree;
use kiln_source::{Text, render};

use super::cuda::build::cxx;
use crate::cache::wire::Wire;
use crate::format::{Binary, Bundle, Contents, Severity, log, ptx, symbols};

fn config() -> Config {
    Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Text made of the `|`-separated `pieces`, with any character now and then.
fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let known = prop::sample::select(pieces.split('|').collect::<Vec<_>>()).prop_map(str::to_owned);
    let piece = prop_oneof![20 => known, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}

const LOG: &str = "\n|error|warning #177-D|note|: |:|(|)|12|0|4294967296|test|é| ^|     |ptxas |; |line |\"|\", line |\0|\
    Function properties for |Used | registers|,| <Spelling=|At end of source: |__kiln_include 0 |__kiln_copy_unavailable_|.";
const PTX: &str = ".entry |.param |.target sm_90|.global |.const |.align |.ptr |.b8 |.u64 |.maxntid |k|(|)|[|]|,|{|}|;|=|8|\
    18446744073709551615| |\n|_Z1kPKf";
const MANGLED: &str = "_Z|_Z11__kiln_tellI8__kiln_lIJ|8__kiln_pI|1k|I|J|E|EE|P|K|f|i|v|Li8E|S_|S0_|T_|N|A4_|F|6float4|2é";

fn with_tree<R>(source: &str, then: impl FnOnce(&mut Tree) -> R) -> R {
    then(&mut Tree::read(
        &Text::new("test", None, source),
        &[],
        &|_| false,
    ))
}

fn sample_cubin() -> Vec<u8> {
    let bundle = Bundle::from_bytes(include_bytes!("../../tests/suite/build/saxpy-v1.kiln"));
    bundle.expect("the sample").binaries()[0].image().to_vec()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_log_is_read(text in soup(LOG), bytes in any::<Vec<u8>>()) {
        let text = log::readable(&[text.as_bytes(), &bytes].concat());
        prop_assert!(!text.contains('\0'));
        log::usage(&text);
        let mut found = log::parse(&text);
        with_tree("é\n#include A\n", |tree| {
            log::attach_source(&mut found, tree);
            log::settle(tree, |_| Ok(((), std::mem::take(&mut found)))).map(drop)
        })?;
    }

    #[test]
    fn any_ptx_or_symbol_is_read(ptx in soup(PTX), symbol in soup(MANGLED)) {
        let ptx = format!(".version 8.0\n.target sm_90\n{ptx}");
        let kernels = ptx::read("test", &ptx).map_or(0, |symbols| symbols.kernels.len());
        prop_assert!(kernels <= ptx.matches("entry").count());
        let _ = Binary::new("test", ptx);
        cxx::read_probe(&symbol);
        cxx::Function::of(&symbol).and_then(|function| function.refine(&[symbols::sized_param(8, 8)]));
    }

    #[test]
    fn any_damage_to_a_binary_is_survived(changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..30)) {
        let cubin = sample_cubin();
        let stored = Binary::new("test", &*cubin)?.encode();
        let damaged = |mut bytes: Vec<u8>| {
            changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            bytes
        };
        let _ = Binary::new("test", damaged(cubin));
        Contents::decode(&damaged(stored));
    }
}

#[test]
fn the_logs_of_other_opencl_drivers_are_read() {
    let log = log::readable(
        b"C:\\k\\a.cl:4:12: error: use of \xff\0undeclared 'x'\n    y = x; // error: not one\n        ^\n\
          \"b.cl\", line 7: warning: variable \"v\" was set\n\
          ptxas application ptx input, line 23; error   : bad\nptxas fatal   : Ptx assembly aborted due to errors\n",
    );
    let found = Vec::from_iter(log::parse(&log).iter().map(ToString::to_string));
    let expected = [
        "C:\\k\\a.cl:4:12: error: use of \u{fffd}undeclared 'x'",
        "b.cl:7: warning: variable \"v\" was set",
        "error: bad (line 23 of the PTX)",
    ];
    assert_eq!(found, expected);
    assert_eq!(
        log::parse("warning: a.cl:1:2 <Spelling=b.cl:3:4>: c")[0].severity,
        Severity::Warning
    );
}

#[test]
fn a_log_that_ignores_line_markers_is_put_right() {
    let mut copies = with_tree("\nbad\n#line 40\nworse\n", |tree| {
        tree.render("#define A\n")
    });
    copies.headers.push((
        "__kiln_copy_1.h".into(),
        render::line_marker(1, "a\\\"b.h") + "bad",
    ));
    let log = "<kernel>:5:1: error: a\n<kernel>:7:1: error: b\n/tmp/__kiln_copy_1.h:2:3: error: c";
    let mut found = log::parse(log);
    found
        .iter_mut()
        .for_each(|diagnostic| log::relocate(diagnostic, &copies, "<kernel>"));
    let expected = [
        "test:2:1: error: a",
        "test:40:1: error: b",
        "a\\\"b.h:1:3: error: c",
    ];
    assert_eq!(
        Vec::from_iter(found.iter().map(ToString::to_string)),
        expected
    );
}

#[test]
fn a_misspelt_name_is_one_error() {
    let found = log::parse(
        "a.cl:4:12: error: use of undeclared identifier 'x'; did you mean 'isinf'?\n    y[i] = x;\n           ^\n           isinf\n\
         a.cl:4:10: error: assigning to 'float' from incompatible type\na.cl:5:1: error: another\n",
    );
    let expected = [
        "use of undeclared identifier 'x'; did you mean 'isinf'?",
        "another",
    ];
    assert_eq!(
        Vec::from_iter(found.iter().map(|diagnostic| &*diagnostic.message)),
        expected
    );
}
