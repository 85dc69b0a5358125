//! Every instruction form in `forms.txt`, as a kernel of its own.

use std::fmt::Write;

use kiln::Device;
use kiln_emulator::Checks;
use kiln_testkit::Outcome;

use crate::oracle::{Agreement, Case, Suite};
use crate::support::{Arg, Job, Random, Result};
use crate::values::{Float, operand, width};

kiln_testkit::tests! {
    host: each_form_gives_the_recorded_results;
    cuda: each_form_gives_the_gpus_results
}

fn each_form_gives_the_recorded_results() -> Outcome {
    suite()?.agrees_with_record(include_str!("recorded/forms.txt"), Checks::All)
}

fn each_form_gives_the_gpus_results(device: &Device) -> Outcome {
    if device.info().compute_capability != Some((9, 0)) {
        return kiln_testkit::skip(
            "hopper",
            "tensor cores round differently in each generation",
        );
    }
    suite()?.agrees_with(device)
}

const THREADS: usize = 1024;

pub const HEADER: &str = ".version 8.1\n.target sm_90\n.address_size 64\n";

const PROLOGUE: &str = "
    .shared .align 128 .b8 tiles[32768];
    .local .align 16 .b8 stack[32];
    .reg .b32 lane, thread, word;
    .reg .b64 in, out, at, global, shared, local, tile;
    ld.param.u64 in, [inputs];
    ld.param.u64 out, [outputs];
    ld.param.u64 global, [scratch];
    mov.u32 lane, %laneid;
    mov.u32 thread, %tid.x;
    mov.u64 local, stack;
    mov.u64 tile, tiles;
    shr.u32 word, thread, 5;
    mad.wide.u32 tile, word, 4096, tile;
    mad.wide.u32 shared, lane, 32, tile;
    mov.u32 word, %ctaid.x;
    mad.lo.u32 thread, word, 256, thread;
    mad.wide.u32 global, thread, 32, global;
";

const FILL: &str = "st.shared.v4.b32 [shared], {a0..a3}; st.shared.v4.b32 [shared+16], {a4..a7};
    st.shared.v4.b32 [shared+1024], {a8..a11}; st.shared.v4.b32 [shared+1040], {a12..a15};
    st.shared.v4.b32 [shared+2048], {a16..a19}; st.shared.v4.b32 [shared+2064], {a20..a23}; bar.sync 0;";
const DRAIN: &str = "bar.sync 0; ld.shared.v4.b32 {x0..x3}, [shared+2048]; ld.shared.v4.b32 {x4..x7}, [shared+2064];";

/// One line for each combination of the choices in a line's name.
fn expand(line: &str, group: usize, lines: &mut Vec<String>) {
    let name = line.split(" : ").next().unwrap_or_default();
    let Some((open, close)) = name.find('(').zip(name.find(')')) else {
        return lines.push(line.into());
    };
    for choice in line[open + 1..close].split('|') {
        expand(
            &format!(
                "{}{choice}{}",
                &line[..open],
                line[close + 1..].replace(&format!("${group}"), choice)
            ),
            group + 1,
            lines,
        );
    }
}

/// Spells out each `a0..a3`.
fn list_ranges(ptx: &str) -> Result<String> {
    let Some((before, after)) = ptx.split_once("..") else {
        return Ok(ptx.into());
    };
    let is_digit = |letter: char| letter.is_ascii_digit();
    let (rest, first) = (
        after[1..].trim_start_matches(is_digit),
        before[before.trim_end_matches(is_digit).len()..].parse::<u32>()?,
    );
    let others = (first + 1..=after[1..after.len() - rest.len()].parse()?)
        .map(|index| format!(", {}{index}", &after[..1]));
    Ok(format!(
        "{before}{}{}",
        String::from_iter(others),
        list_ranges(rest)?
    ))
}

fn types(list: &str) -> Vec<&str> {
    let repeated = |ty| {
        str::split_once(ty, '*').map_or(vec![ty], |(ty, count)| vec![ty; count.parse().unwrap()])
    };
    list.split(' ').flat_map(repeated).collect()
}

/// Declares registers, and moves them from or to arrays that lie one after another.
fn transfer(prefix: char, types: &[&str], ptx: &mut String) -> Result<String> {
    let (mut moves, mut offset) = (String::new(), 0);
    for (index, &ty) in types.iter().enumerate() {
        let (name, bits) = (format!("{prefix}{index}"), width(ty));
        writeln!(
            ptx,
            ".reg .{} {name};",
            if ty == "pred" {
                ty.into()
            } else {
                format!("b{bits}")
            }
        )?;
        write!(
            moves,
            "mad.wide.u32 at, thread, {}, {}; ",
            bits / 8,
            if prefix == 'a' { "in" } else { "out" }
        )?;
        match (prefix, ty) {
            ('a', "pred") => writeln!(
                moves,
                "ld.global.b32 word, [at+{offset}]; setp.ne.u32 {name}, word, 0;"
            ),
            ('a', _) => writeln!(moves, "ld.global.b{bits} {name}, [at+{offset}];"),
            (_, "pred") => writeln!(
                moves,
                "selp.u32 word, 1, 0, {name}; st.global.b32 [at+{offset}], word;"
            ),
            _ => writeln!(moves, "st.global.b{bits} [at+{offset}], {name};"),
        }?;
        offset += THREADS * bits as usize / 8;
    }
    Ok(moves)
}

/// Adds a form's kernel to `ptx`, and gives the part of it that the form is about.
pub fn kernel(line: &str, kernel: &str, ptx: &mut String) -> Result<String> {
    let fields: Vec<_> = line.split(" : ").collect();
    let (name, results, operands) = (fields[0], types(fields[1]), types(fields[2]));
    let body = list_ranges(
        &match fields.get(3).filter(|field| !field.starts_with("within ")) {
            Some(body) => body.replace("FILL", FILL).replace("DRAIN", DRAIN),
            None => format!("{name} x0, a0..a{};", operands.len() - 1),
        },
    )?;
    writeln!(
        ptx,
        ".visible .entry {kernel}(.param .u64 inputs, .param .u64 outputs, .param .u64 scratch) {{{PROLOGUE}"
    )?;
    let (loads, stores) = (
        transfer('a', &operands, ptx)?,
        transfer('x', &results, ptx)?,
    );
    writeln!(ptx, "{loads}{body}\n{stores}ret;\n}}")?;
    Ok(body)
}

fn case(line: &str, name: &str, ptx: &mut String) -> Result<Case> {
    kernel(line, name, ptx)?;
    let fields: Vec<_> = line.split(" : ").collect();
    let (results, operands) = (types(fields[1]), types(fields[2]));
    let bounds = fields
        .get(3)
        .and_then(|field| field.strip_prefix("within ")?.split_once(' '));
    let size = results
        .iter()
        .map(|ty| THREADS * width(ty) as usize / 8)
        .sum();
    let (mut random, mut inputs) = (Random(1), Vec::new());
    for (position, ty) in operands.iter().enumerate() {
        let bytes = width(ty) as usize / 8;
        (0..THREADS).for_each(|thread| {
            inputs.extend(&operand(ty, position, thread, &mut random).to_le_bytes()[..bytes])
        });
    }
    let agreement = match (bounds, Float::of(results[0])) {
        (Some((relative, absolute)), Some(format)) => Agreement::Within {
            format,
            relative: relative.parse::<f64>()?.exp2(),
            absolute: absolute.parse::<f64>()?.exp2(),
        },
        _ if results[0] == "f64" => Agreement::ExactDoubles,
        _ => Agreement::Exact,
    };
    let job = Job::new(
        name,
        4,
        256,
        [
            Arg::Input(inputs),
            Arg::Output(size),
            Arg::Fresh(32 * THREADS),
        ],
    );
    Ok(Case {
        name: fields[0].into(),
        job,
        agreement,
    })
}

pub fn lines() -> Vec<String> {
    let mut lines = Vec::new();
    include_str!("forms.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .for_each(|line| expand(line, 1, &mut lines));
    lines
}

fn suite() -> Result<Suite> {
    let mut ptx = HEADER.to_owned();
    let cases = lines()
        .iter()
        .enumerate()
        .map(|(index, line)| case(line, &format!("form{index}"), &mut ptx))
        .collect::<Result<_>>()?;
    Ok(Suite {
        name: "forms",
        source: None,
        modules: vec![(ptx, cases)],
    })
}
