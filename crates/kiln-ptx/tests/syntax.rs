//! The parser, printer and control-flow graph, on a file with every construct and on damaged copies of it.

use kiln_ptx::{Cfg, Function, Module, Operand, Space};

const SAMPLE: &str = include_str!("sample.ptx");

fn kernel(body: &str) -> Result<Function, kiln_ptx::Error> {
    let module = Module::parse(&format!(
        ".version 8.0\n.target sm_80\n.entry k() {{\n{body}\n}}"
    ))?;
    Ok(module.functions().next().unwrap().clone())
}

#[test]
fn declarations_keep_their_sizes_and_bounds() {
    for module in [
        Module::parse(SAMPLE).unwrap(),
        Module::outline(SAMPLE).unwrap(),
    ] {
        assert_eq!(
            (module.version, &module.target[..]),
            ((8, 0), &["sm_80".to_owned(), "debug".to_owned()][..])
        );
        assert_eq!(
            module
                .variables()
                .map(|variable| variable.size())
                .collect::<Vec<_>>(),
            [16, 16, 2, 16, 8, 0]
        );
        assert_eq!(
            module
                .functions()
                .map(|function| function.body.is_some())
                .collect::<Vec<_>>(),
            [false, false, true, true]
        );
        let sample = module.functions().last().unwrap();
        assert_eq!(sample.max_threads(), Some(256));
        assert_eq!(
            sample
                .parameters
                .iter()
                .map(|own| (own.size(), own.alignment()))
                .collect::<Vec<_>>(),
            [(8, 8), (24, 8)]
        );
        assert_eq!(
            sample.parameters[0].pointer,
            Some((Some(Space::Global), Some(16)))
        );
    }
}

#[test]
fn printing_loses_nothing() {
    let printed = Module::parse(SAMPLE).unwrap().to_string();
    assert_eq!(Module::parse(&printed).unwrap().to_string(), printed);
    for line in [
        ".visible .global .attribute(.managed) .align 8 .u64 pointers[] = {generic(table)+4, twice};",
        ".global .u8 packed[2] = {0xFF(generic(table)), 0xFF00(generic(table))};",
        ".const .f32 grid[2][2] = {{0d3FF8000000000000, 0dBFD0000000000000}, {0f3F800000}};",
        "shl.b32 %r1, %r0, 1;",
        ".loc 2 80 3, function_name $L__info_string0+4, inlined_at 1 4 2",
        "ld.global.L1::evict_last.v2.u32 {%r1, _}, [%rd1+-8];",
        "shfl.sync.bfly.b32 %r2|%p1, %r1, 1, 31, -1;",
        "prototype: .callprototype (.param .b32 _) _ (.param .b32 _);",
        "call (retval0), %rd2, (param0), prototype;",
        "tex.2d.v4.s32.f32 {%r3, %r4, %r5, %r6}, [%rd1, {0f3F800000, 0fC0000000}];",
        ".b8 95,90,0",
    ] {
        assert!(
            printed.lines().any(|printed| printed.trim() == line),
            "{line} is not in {printed}"
        );
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let declarations = SAMPLE.split(".section").next().unwrap();
    let clean = Module::parse(declarations).unwrap();
    for saved in [
        declarations.replace('\n', "\r\n"),
        declarations.replace('\n', "\r"),
        format!("\u{feff}{declarations}\0"),
    ] {
        assert_eq!(Module::parse(&saved).unwrap(), clean);
    }
}

#[test]
fn integer_expressions_fold_as_in_c() {
    let cases = [
        ("1 + 2 * 3", 7),
        ("10 - 3 - 2", 5),
        ("~0xF0 & 0377", 15),
        ("-(0b11 << 2) >> 1", -6),
        ("3 > 2 == 1", 1),
    ];
    for (text, value) in cases {
        let function = kernel(&format!("mov.b32 a, {text};")).unwrap();
        assert_eq!(
            function.instructions().next().unwrap().operands[1],
            Operand::Int(value),
            "{text}"
        );
    }
}

#[test]
fn damage_is_an_error_with_its_line() {
    let deep = format!("ret;\nmov.b32 a, {};", "(".repeat(100_000));
    let scopes = format!("ret;\n{}", "{".repeat(100_000));
    for (body, message) in [
        (
            "ret;\nadd.s32 a, b c;",
            "expected `,` or `;`, but found `c`",
        ),
        ("/*\n*/ .reg .b33 a;", "expected a type, but found `.b33`"),
        ("ret;\nmov.b32 a, 1 / 0;", "a constant is divided by zero"),
        (
            "ret;\n.local .align 3 .b8 a;",
            "an alignment must be a power of two",
        ),
        (
            "ret;\n/* ret;",
            "expected an instruction, but found a comment or string that does not end",
        ),
        (&deep, "an operand nests more than 64 deep"),
        (&scopes, "scopes nest more than 64 deep"),
    ] {
        assert_eq!(
            kernel(body).unwrap_err().to_string(),
            format!("line 5 of the PTX: {message}")
        );
    }
}

#[test]
fn inner_scopes_get_names_of_their_own() {
    let mut sample = Module::parse(SAMPLE)
        .unwrap()
        .functions()
        .last()
        .unwrap()
        .clone();
    assert!(
        Cfg::new(&sample)
            .unwrap_err()
            .message
            .contains("two labels `AGAIN`")
    );
    sample.make_names_unique();
    let printed = sample.to_string();
    for line in [
        "setp.eq.and.u32 %p$s0_1, %r1$s0_, %tid.x, !%p2;",
        "@!%p$s0_1 bra AGAIN$s0_;",
        "@%p1 bra AGAIN$s1_;",
    ] {
        assert!(printed.contains(line), "{line} is not in {printed}");
    }
    Cfg::new(&sample).unwrap();

    let mut clash = kernel(".reg .b32 a$s0_; { .reg .b32 a; mov.b32 a, a$s0_; }").unwrap();
    clash.make_names_unique();
    assert!(clash.to_string().contains("mov.b32 a$s1_, a$s0_;"));
}

#[test]
fn a_loop_around_a_diamond_has_the_right_edges_and_dominators() {
    let function = kernel("TOP: @p bra ELSE; mov.b32 a, 1; bra JOIN; ELSE: mov.b32 a, 2; JOIN: @q bra TOP; ret; exit;").unwrap();
    let cfg = Cfg::new(&function).unwrap();
    let successors: Vec<_> = cfg
        .blocks()
        .iter()
        .map(|block| &block.successors[..])
        .collect();
    assert_eq!(
        successors,
        [&[1][..], &[2, 3], &[4], &[4], &[1, 5], &[], &[]]
    );
    assert_eq!(cfg.blocks()[1].predecessors, [0, 4]);
    assert_eq!(cfg.reverse_postorder(), [0, 1, 2, 3, 4, 5]);
    let dominators: Vec<_> = (0..7).map(|block| cfg.immediate_dominator(block)).collect();
    assert_eq!(
        dominators,
        [None, Some(0), Some(1), Some(1), Some(1), Some(4), None]
    );
    assert!(cfg.dominates(1, 5) && !cfg.dominates(2, 4));
    assert_eq!(
        Cfg::new(&kernel("ret;\nbra NOWHERE;").unwrap())
            .unwrap_err()
            .line,
        5
    );
}

/// `KILN_FUZZ_CASES` sets the number of cases.
#[test]
fn mutated_files_never_panic_and_print_back() {
    let cases = std::env::var("KILN_FUZZ_CASES").map_or(2000, |cases| cases.parse().unwrap());
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let sample: Vec<char> = SAMPLE.chars().collect();
    let odd: Vec<char> = "{}[]()<>,;:.@!|+-=\"\\/*%\n\0é0e_".chars().collect();
    let mut parsed = 0;
    for _ in 0..cases {
        let mut text = sample.clone();
        for _ in 0..=below(3) {
            let (at, from, len) = (below(text.len() - 16), below(sample.len() - 16), below(16));
            match below(3) {
                0 => _ = text.drain(at..at + len),
                1 => _ = text.splice(at..at, sample[from..from + len].iter().copied()),
                _ => text[at] = odd[below(odd.len())],
            }
        }
        let text: String = text.into_iter().collect();
        let outline = Module::outline(&text);
        let Ok(mut module) = Module::parse(&text) else {
            continue;
        };
        parsed += 1;
        assert!(outline.is_ok(), "{text}");
        let printed = module.to_string();
        assert_eq!(
            Module::parse(&printed)
                .map(|again| again.to_string())
                .as_ref(),
            Ok(&printed),
            "{text}"
        );
        for function in module.functions_mut() {
            function.make_names_unique();
            _ = Cfg::new(function);
        }
    }
    assert!(parsed > cases / 20, "only {parsed} cases parsed");
}
