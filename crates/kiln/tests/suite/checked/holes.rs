//! Ways past the checks that a review found.

use kiln::ErrorKind::{Argument, Check};
use kiln::build::{Binary, JitOptions};
use kiln::prelude::*;
use kiln_ptx::bounds::{Checks, Parameter};
use kiln_testkit::{Outcome, skip};

use super::{fails, one, ptx, ptx_text, safe};
use crate::support::{Gate, build_both, refused};

kiln_testkit::tests! {
    cuda:
        a_threads_own_memory_and_carry_start_as_zero,
        each_variable_of_a_range_has_its_own_memory,
        variables_whose_sizes_would_wrap_are_refused,
        a_matrix_is_loaded_only_from_shared_memory,
        a_matrix_needs_its_whole_warp_at_one_instruction,
        turing_checks_the_matrix_address_of_every_lane,
        forms_for_global_memory_reach_no_other,
        a_variables_address_is_good_only_in_its_own_space,
        a_pointer_parameter_has_eight_bytes,
        a_constant_offset_is_proved_only_within_its_variable,
        the_limits_of_many_accesses_fit_in_the_parameters,
        a_variable_that_only_the_host_writes_is_shared,
        no_replay_that_failed_is_taken_for_good,
}

const TILE: &str = ".shared .align 16 .b8 tile[128];";
const LOAD_MATRIX: &str = "ldmatrix.sync.aligned.m8n8.x1";

/// For what only a GPU's assembler would get wrong, or only a newer GPU can run.
fn rewrite(body: &str) -> Result<(String, Checks), String> {
    let module = kiln_ptx::Module::parse(&ptx_text(TILE, body)).unwrap();
    let parameters = [Parameter::Pointer, Parameter::Value];
    match module.check_bounds("k", &parameters, &|_| Ok(None)) {
        Ok((module, checks)) => Ok((module.to_string(), checks)),
        Err(refusal) => Err(refusal.to_string()),
    }
}

fn load(device: &Device, text: String) -> kiln::Result<Module> {
    device.load(&Binary::new("k.ptx", text)?, &JitOptions::new())
}

/// The assembler tested one undefined register, and took the address from another.
fn a_threads_own_memory_and_carry_start_as_zero(device: &Device) -> Outcome {
    let stream = device.stream()?;
    for bytes in [4, 260, 1000] {
        let body = format!(
            ".local .align 4 .b8 own[{bytes}]; ld.local.u32 %i, [own+{}]; addc.u32 %i, %i, 1;
            mad.wide.u32 %a, %i, 4, %x; st.global.u32 [%a], %n;",
            bytes - 4
        );
        let (k, mut x) = (
            ptx(device, "", &body)?.safe_kernel("k")?,
            stream.zeros::<i32>(2)?,
        );
        stream.launch_safe(&k, one(), (&mut x, 7))?;
        assert_eq!(stream.download(&x)?, [0, 7]);
        assert!(rewrite(&body)?.0.contains("add.cc"));
    }
    Ok(())
}

fn each_variable_of_a_range_has_its_own_memory(_: &Device) -> Outcome {
    let body = ".shared .b32 own<2>; st.shared.u32 [own0], 1; st.shared.u32 [own1], 2;";
    assert_eq!(rewrite(body)?.0.matches(".shared .b32").count(), 2);
    Ok(())
}

/// The assembler gave such a local array 16 bytes.
fn variables_whose_sizes_would_wrap_are_refused(_: &Device) -> Outcome {
    for declaration in [
        ".local .b8 own[4294967312];",
        ".local .b8 own[65536][65536];",
        ".shared .b8 own[4294967312];",
        ".shared .align 4294967296 .b8 own[1];",
    ] {
        let refusal = rewrite(&format!("{declaration} mov.u64 %a, own;")).unwrap_err();
        assert!(refusal.contains("with `own`"), "{refusal}");
    }
    Ok(())
}

/// The hardware would take the low half of a global address for a shared one.
fn a_matrix_is_loaded_only_from_shared_memory(device: &Device) -> Outcome {
    if device.info().compute_capability < Some((8, 0)) {
        return skip("ampere", "it needs compute capability 8.0");
    }
    let (stream, warp) = (device.stream()?, Dims::grid(1).block(32));
    let body = format!(
        "cvta.shared.u64 %a, tile; setp.eq.u32 %p, %n, 0; selp.b64 %b, %a, %x, %p; {LOAD_MATRIX}.b16 {{%i}}, [%b];"
    );
    let (k, x) = (
        ptx(device, TILE, &body)?.safe_kernel("k")?,
        stream.zeros::<u32>(2048)?,
    );
    stream.launch_safe(&k, warp, (&x, 0))?;
    stream.synchronize()?;
    stream.launch_safe(&k, warp, (x.view(1024..)?, 1))?;
    fails(&stream, &["read 16 bytes"]);
    Ok(())
}

fn a_matrix_needs_its_whole_warp_at_one_instruction(device: &Device) -> Outcome {
    if !device.info().is_emulated() {
        return skip("emulator", "a GPU's assembler may join the two halves");
    }
    let body = format!(
        "mov.u32 %i, %laneid; setp.lt.u32 %p, %i, 16; @%p bra other;
        {LOAD_MATRIX}.shared.b16 {{%v0}}, [tile]; ret; other: {LOAD_MATRIX}.shared.b16 {{%v1}}, [tile+16];"
    );
    let (stream, k) = (
        device.stream()?,
        ptx(device, TILE, &body)?.safe_kernel("k")?,
    );
    stream.launch_safe(&k, Dims::grid(1).block(32), (Null, 0))?;
    fails(&stream, &["a part of its warp"]);
    Ok(())
}

fn turing_checks_the_matrix_address_of_every_lane(device: &Device) -> Outcome {
    let body = format!(
        "mov.u32 %i, %laneid; mov.u32 %v1, tile; mad.lo.u32 %v2, %i, %n, %v1; {LOAD_MATRIX}.shared.b16 {{%v0}}, [%v2];"
    );
    let text = ptx_text(TILE, &body).replace("sm_80", "sm_75");
    let (stream, k) = (device.stream()?, load(device, text)?.safe_kernel("k")?);
    stream.launch_safe(&k, Dims::grid(1).block(32), (Null, 0))?;
    stream.synchronize()?;
    stream.launch_safe(&k, Dims::grid(1).block(32), (Null, 16))?;
    fails(&stream, &["`tile`"]);
    Ok(())
}

/// An address that is not held to `tile` is sought in global memory.
fn forms_for_global_memory_reach_no_other(_: &Device) -> Outcome {
    for (access, only_global) in [
        ("red.add.f32 [%a], %n;", false),
        ("st.v2.u64 [%a], {%x, %x};", false),
        ("red.add.v2.f32 [%a], {%n, %n};", true),
        ("st.v4.u64 [%a], {%x, %x, %x, %x};", true),
    ] {
        let (_, checks) = rewrite(&format!("cvta.shared.u64 %a, tile; {access}"))?;
        assert_eq!(checks.searches(), only_global, "{access}");
    }
    Ok(())
}

/// The fuzzer seldom tries this.
fn a_variables_address_is_good_only_in_its_own_space(device: &Device) -> Outcome {
    let (stream, body) = (device.stream()?, "mov.u64 %a, tile; st.u32 [%a], %n;");
    let k = ptx(device, TILE, body)?.safe_kernel("k")?;
    stream.launch_safe(&k, one(), (Null, 0))?;
    fails(&stream, &["wrote 4 bytes"]);
    Ok(())
}

/// Its second half would be the next argument, and have the buffer's length.
fn a_pointer_parameter_has_eight_bytes(device: &Device) -> Outcome {
    let text = ".version 7.0\n.target sm_52\n.address_size 64
    .visible .entry _Z1kPim(.param .align 8 .b8 wide[16], .param .u64 forged) {
        .reg .b64 %a; ld.param.u64 %a, [wide+8]; st.global.u32 [%a], 7; }";
    let (stream, k) = (
        device.stream()?,
        load(device, text.into())?.safe_kernel("k")?,
    );
    let (mut x, secret) = (stream.zeros::<i32>(1)?, stream.zeros::<i32>(1)?);
    let launched = stream.launch_safe(&k, one(), (&mut x, secret.view(..)?.address()?));
    refused(launched, Argument, &["a value of 16 bytes"]);
    Ok(())
}

fn the_limits_of_many_accesses_fit_in_the_parameters(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut x = stream.zeros::<i32>(600)?;
    for address in ["add.s64 %a{}, %x, -4;", "mad.wide.s32 %a{}, %n, 4, %x;"] {
        let store = |at: usize| {
            let address = address.replace("{}", &at.to_string());
            format!("next{at}: {address} st.global.u32 [%a{at}+{}], %n;", 4 * at)
        };
        let body = String::from_iter((1..=600).map(store));
        let body = format!(".reg .b64 %a<601>; {body}");
        let text = kiln_ptx::Module::parse(&rewrite(&body)?.0)?;
        let parameters = &text.functions().next().unwrap().parameters;
        assert!(parameters.iter().map(|own| own.size()).sum::<u64>() <= 4096);
        let typed = ptx_text("", &body).replace(" k(", " _Z1kPii(");
        let k = load(device, typed)?.safe_kernel("k")?;
        stream.launch_safe(&k, one(), (&mut x, -1))?;
        assert_eq!(stream.download(&x)?, [-1; 600]);
        stream.launch_safe(&k, one(), (x.view_mut(1..)?, -1))?;
        fails(&stream, &["at byte 2396"]);
    }
    Ok(())
}

fn a_variable_that_only_the_host_writes_is_shared(device: &Device) -> Outcome {
    let text = "template <class T> __device__ T scale = 1;
    KERNEL k(int* y) { *y = scale<int>; }";
    let (stream, module) = (device.stream()?, build_both(device, text)?);
    let (k, mut y) = (module.safe_kernel("k")?, stream.zeros::<i32>(1)?);
    stream.write(&mut module.variable("scale<int>")?, &[5i32])?;
    stream.launch_safe(&k, one(), (&mut y,))?;
    assert_eq!(stream.download(&y)?, [5]);
    Ok(())
}

fn no_replay_that_failed_is_taken_for_good(device: &Device) -> Outcome {
    let (stream, k) = (
        device.stream()?,
        safe(device, "KERNEL k(int* x, int i) { x[i] = 7; }")?,
    );
    let mut x = stream.zeros::<i32>(1)?;
    let mut graph = stream.record(|rec| rec.launch_safe(&k, one(), (&mut x, 1)))?;
    let (gate, mut events) = (Gate::shut(&stream)?, Vec::new());
    for _ in 0..2 {
        stream.replay(&mut graph)?;
        events.push(stream.event()?);
    }
    let (done, ended) = std::sync::mpsc::channel();
    stream.callback(move || _ = done.send(()))?;
    drop(gate);
    ended.recv()?;
    refused(events[0].synchronize(), Check, &["x[1]"]);
    events[0].synchronize()?;
    refused(events[1].synchronize(), Check, &["may have failed"]);
    graph.update_safe(0, one(), (&mut x, 0))?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&x)?, [7]);
    Ok(())
}

fn a_constant_offset_is_proved_only_within_its_variable(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let x = stream.zeros::<u32>(1)?;
    for offset in [-1, 0, 15, 16] {
        let body = format!("mov.u64 %a, tile; st.shared.u8 [%a+{offset}], %n;");
        let k = ptx(device, ".shared .align 4 .b8 tile[16];", &body)?.safe_kernel("k")?;
        stream.launch_safe(&k, one(), (&x, 0))?;
        match offset {
            0..16 => stream.synchronize()?,
            _ => fails(&stream, &[&format!("at byte {offset} of `tile`")]),
        }
    }
    Ok(())
}
