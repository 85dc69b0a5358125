//! Random PTX with wild, wrapped, forged and racing addresses, which must all stay in bounds.
//!
//! There are three judges. The emulator faults on any access outside an allocation. A canary that
//! surrounds each view must stay whole. And only canaries have a byte with its top bit set, so
//! a thread that has read one shows that in its result. So does one that has changed a constant.
//!
//! `KILN_TEST_FUZZ=FIRST..LAST` chooses the seeds.

use std::fmt::Write;

use kiln::build::{Binary, JitOptions};
use kiln::launch::{also_reads, also_writes};
use kiln::prelude::*;
use kiln::signature::Type;
use kiln_testkit::{Outcome, isolated_with};

kiln_testkit::tests! {
    cuda: no_random_kernel_gets_past_its_checks,
}

const THREADS: usize = 40;
const CANARY: u8 = 0xa5;
const MARGIN: usize = 1024;
/// The bytes of each shared, local and constant array.
const ARRAY: i64 = 64;
/// `k(const char* a, char* b, Pair pair, const size_t* table, size_t forged, unsigned* seen)`.
const TYPED: &str = "_Z1kPKcPc4PairPKmmPj";

struct Writer {
    random: fastrand::Rng,
    /// Each access is to stay in bounds, so that any report is false.
    is_tame: bool,
    code: String,
    registers: usize,
}

/// A register with an address.
#[derive(Clone)]
struct Pointer {
    register: String,
    /// Such as `.shared`, or nothing for a generic address.
    space: &'static str,
    bytes: i64,
    is_writable: bool,
}

macro_rules! put {
    ($writer:expr, $($line:tt)*) => {{
        let line = format!($($line)*);
        writeln!($writer.code, "{line}").unwrap()
    }};
}

impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// A new register of that many bits, for the result of an instruction.
    fn compute(&mut self, bits: u32, opcode: &str, sources: &str) -> String {
        self.registers += 1;
        let result = format!("%t{}", self.registers);
        put!(
            self,
            ".reg .{} {result}; {opcode} {result}, {sources};",
            if bits == 1 {
                "pred".into()
            } else {
                format!("b{bits}")
            }
        );
        result
    }

    fn condition(&mut self) -> String {
        let sources = format!("%id, {}", self.random.usize(..THREADS));
        let opcode = self.pick(&["setp.lt.u32", "setp.ne.u32"]);
        self.compute(1, opcode, &sources)
    }

    fn pointer(&mut self, lengths: [i64; 4]) -> Pointer {
        // Pointer parameters have the most proofs.
        let all = if self.is_tame { 11 } else { 13 };
        let kinds = self.pick(&[4, all, all]);
        let own = self.random.usize(..kinds);
        let (opcode, source, space, bytes, is_writable) = match own {
            0 | 1 => ("ld.param.u64", "[a]", ".global", lengths[0], false),
            2 | 3 => ("ld.param.u64", "[b]", ".global", lengths[1], true),
            4 => ("ld.param.u64", "[pair]", ".global", lengths[2], false),
            5 => ("ld.param.u64", "[pair+8]", ".global", lengths[3], true),
            6 => ("ld.global.u64", "[%table+8]", ".global", lengths[3], true),
            7 => ("mov.u64", "fixed", ".shared", ARRAY, true),
            8 => ("mov.u64", "more", ".shared", ARRAY, true),
            9 => ("mov.u64", "own", ".local", ARRAY, true),
            10 => ("mov.u64", "$literal", ".global", ARRAY, false),
            11 => ("ld.param.u64", "[forged]", ".global", ARRAY, true),
            _ => ("ld.global.u64", "[%table+16]", ".global", ARRAY, true),
        };
        let register = self.compute(64, opcode, source);
        match self.random.usize(..3) {
            0 => Pointer {
                register: self.compute(64, &format!("cvta{space}.u64"), &register),
                space: "",
                bytes,
                is_writable,
            },
            1 if space == ".global" => Pointer {
                register: self.compute(64, "cvta.to.global.u64", &register),
                space,
                bytes,
                is_writable,
            },
            _ => Pointer {
                register,
                space,
                bytes,
                is_writable,
            },
        }
    }

    /// The same or another, chosen at run time.
    fn mixed(&mut self, first: Pointer, lengths: [i64; 4]) -> Pointer {
        let (other, condition) = (self.pointer(lengths), self.condition());
        if self.is_tame && other.space != first.space {
            return first;
        }
        let (a, b) = (&first.register, &other.register);
        let register = match self.random.usize(..if self.is_tame { 3 } else { 5 }) {
            0 => self.compute(64, "selp.b64", &format!("{a}, {b}, {condition}")),
            1 => {
                put!(self, "@{condition} mov.u64 {a}, {b};");
                a.clone()
            }
            2 => {
                let chosen = self.compute(64, "selp.b64", &format!("{a}, {b}, {condition}"));
                put!(
                    self,
                    "{{ .param .b64 given; .param .b64 got; st.param.b64 [given], {chosen}; call (got), same, (given); ld.param.b64 {chosen}, [got]; }}"
                );
                chosen
            }
            3 => {
                let distance = self.compute(64, "sub.s64", &format!("{b}, {a}"));
                self.compute(64, "add.s64", &format!("{a}, {distance}"))
            }
            _ => {
                // The inner register only has the name of the outer one.
                put!(self, "{{ .reg .b64 {b}; mov.u64 {b}, {a}; }}");
                b.clone()
            }
        };
        Pointer {
            register,
            bytes: first.bytes.min(other.bytes),
            is_writable: first.is_writable && other.is_writable,
            ..first
        }
    }

    /// A 32-bit index. If the kernel is tame, it is below `count`.
    fn index(&mut self, count: i64) -> String {
        let spread = self.compute(32, "rem.u32", &format!("%id, {}", count.max(1)));
        match self.random.usize(..if self.is_tame { 1 } else { 10 }) {
            0 => spread,
            1 | 8 | 9 => self.compute(32, "sub.s32", &format!("{}, {spread}", count + 2)),
            2 | 3 => {
                let shift = self.random.i64(-3..=3);
                self.compute(32, "add.s32", &format!("{spread}, {shift}"))
            }
            4 => {
                let shift = self.pick(&[1i64 << 30, 1 << 31, (1 << 31) - 8, (1 << 32) - 8]);
                self.compute(32, "add.u32", &format!("{spread}, {shift}"))
            }
            5 => {
                let (address, opcode) = (
                    self.compute(64, "ld.param.u64", "[b]"),
                    self.pick(&["ld.global.nc.u8", "ld.volatile.global.u8"]),
                );
                self.compute(32, opcode, &format!("[{address}]"))
            }
            6 => {
                let condition = self.condition();
                self.compute(32, &format!("@{condition} mov.u32"), &spread)
            }
            _ => "%id".into(),
        }
    }

    /// Code that some threads leave out, by a guard or by a jump.
    fn sometimes(&mut self, instruction: &str) {
        let condition = self.condition();
        match self.random.bool() {
            true => put!(self, "@{condition} {instruction}"),
            false => put!(self, "{{ @{condition} bra past; {instruction} past: }}"),
        }
    }

    /// Something that a proof about `address` must notice.
    fn disturbed(&mut self, address: &str) -> String {
        let step = self.pick(&[1, 2, 4, 8, 64]);
        match self.random.usize(..7) {
            0 => {
                let opcode = self.pick(&["or.b64", "xor.b64"]);
                let round = self.compute(64, "and.b64", &format!("{address}, -16"));
                self.compute(64, opcode, &format!("{round}, {step}"))
            }
            1 | 4 => {
                let round = self.compute(64, "and.b64", &format!("{address}, -16"));
                let skew = self.compute(64, "ld.param.u64", "[pair+16]");
                let skewed = self.compute(64, "add.s64", &format!("{round}, {skew}"));
                if self.random.bool() {
                    return skewed;
                }
                self.sometimes(&format!("mov.u64 {address}, {skewed};"));
                address.into()
            }
            2 => {
                self.sometimes(&format!("add.s64 {address}, {address}, {step};"));
                address.into()
            }
            3 => {
                self.registers += 1;
                let copy = format!("%t{}", self.registers);
                put!(self, ".reg .b64 {copy};");
                self.sometimes(&format!("mov.u64 {copy}, {address};"));
                copy
            }
            5 => {
                self.sometimes(&format!("ld.param.u64 {address}, [b];"));
                address.into()
            }
            _ => self.compute(64, "add.s64", &format!("{address}, {}", 1i64 << 32)),
        }
    }

    fn indexed(&mut self, base: &str, index: &str, scale: i64) -> String {
        let sign = self.pick(&["u", "s"]);
        if sign == "s" && self.random.usize(..4) == 0 {
            let below = self.compute(32, "add.s32", &format!("{index}, -3"));
            let address = self.compute(64, "mad.wide.s32", &format!("{below}, {scale}, {base}"));
            // The address keeps the old value.
            if self.random.bool() {
                put!(self, "mov.u32 {below}, -3;");
            }
            return self.compute(64, "add.s64", &format!("{address}, {}", 3 * scale));
        }
        let offset = match self.random.usize(..3) {
            0 => {
                return self.compute(
                    64,
                    &format!("mad.wide.{sign}32"),
                    &format!("{index}, {scale}, {base}"),
                );
            }
            1 => self.compute(
                64,
                &format!("mul.wide.{sign}32"),
                &format!("{index}, {scale}"),
            ),
            _ => {
                let wide = self.compute(64, &format!("cvt.{sign}64.{sign}32"), index);
                self.compute(64, "shl.b64", &format!("{wide}, {}", scale.ilog2()))
            }
        };
        self.compute(64, "add.s64", &format!("{base}, {offset}"))
    }

    fn accesses(&mut self, lengths: [i64; 4]) {
        let mut pointer = self.pointer(lengths);
        while self.random.usize(..4) == 0 {
            pointer = self.mixed(pointer, lengths);
        }
        let size = self.pick(&[1, 2, 4, 4, 8, 16]);
        let rarely = |writer: &mut Self| !writer.is_tame && writer.random.usize(..8) == 0;
        let (mut address, mut shift, (count, more)) = (
            pointer.register.clone(),
            0,
            (pointer.bytes / size, self.random.i64(0..3)),
        );
        if self.is_tame && count < more + 2 {
            return;
        }
        if !self.is_tame && self.random.usize(..3) == 0 {
            address = self.disturbed(&address);
        }
        if self.random.usize(..3) > 0 {
            let (index, scale) = (
                self.index(count - more - 1),
                if rarely(self) {
                    self.pick(&[1, 2, 8])
                } else {
                    size
                },
            );
            address = self.indexed(&address, &index, scale);
        } else if !self.is_tame && self.random.bool() {
            let end = pointer.bytes - more * size;
            let near_an_end = self.pick(&[end, end, end - 1, end - size, -size]);
            address = self.compute(64, "add.s64", &format!("{address}, {near_an_end}"));
        }
        if self.random.bool() {
            shift = if rarely(self) {
                self.pick(&[1, 1 << 31, -1 << 31, 1 << 32, i64::MIN])
            } else {
                size * self.random.i64(-4..5)
            };
            address = self.compute(64, "add.s64", &format!("{address}, {shift}"));
        }
        if rarely(self) {
            pointer.space = self.pick(&["", ".global", ".shared", ".local"]);
        }
        let is_narrow = pointer.space == ".shared" && self.random.bool();
        if is_narrow {
            address = self.compute(32, "cvt.u32.u64", &address);
        }
        let (loops, label) = (
            self.random.usize(..4) == 0,
            format!("again{}", self.registers),
        );
        if loops {
            put!(self, "mov.u32 %round, 0; {label}:");
        }
        let undo = if i32::try_from(shift).is_ok() && shift != i32::MIN.into() {
            -shift
        } else {
            0
        };
        for step in 0..=more {
            let (stray, narrower) = (self.random.i64(-2 * size..=2 * size), self.pick(&[1, size]));
            let offset = undo + step * size + if rarely(self) { stray } else { 0 };
            let space = if rarely(self) && !is_narrow {
                self.pick(&["", ".global", ".shared", ".local"])
            } else {
                pointer.space
            };
            let writes =
                self.random.bool() && (pointer.is_writable || !self.is_tame && self.random.bool());
            self.access(
                &format!("[{address}+{offset}]"),
                space,
                narrower.max(size / 4),
                writes,
            );
            if writes && !pointer.is_writable {
                self.look_at_literal();
            }
        }
        if loops {
            let (bits, rounds) = (
                if is_narrow { 32 } else { 64 },
                if self.is_tame { 2 } else { 5 },
            );
            put!(
                self,
                "add.s{bits} {address}, {address}, {size}; add.u32 %round, %round, 1; setp.lt.u32 %p, %round, {rounds}; @%p bra {label};"
            );
        }
    }

    /// The emulator lets a kernel write it, and it has no canary.
    fn look_at_literal(&mut self) {
        for offset in (0..ARRAY).step_by(16) {
            put!(
                self,
                "ld.volatile.global.v4.u32 {{%v0, %v1, %v2, %v3}}, [$literal+{offset}];
                or.b32 %v0, %v0, %v1; or.b32 %v2, %v2, %v3; or.b32 %v0, %v0, %v2;
                setp.ne.u32 %p, %v0, 0; @%p red.global.or.b32 [%seen], 128;"
            );
        }
    }

    fn access(&mut self, address: &str, space: &str, size: i64, writes: bool) {
        let guard = if self.random.usize(..4) == 0 {
            format!("@{}{} ", self.pick(&["", "!"]), self.condition())
        } else {
            String::new()
        };
        let (form, values) = match size {
            1 => ("u8", "%v0"),
            2 => ("u16", "%v0"),
            4 => ("u32", "%v0"),
            8 => ("v2.u32", "{%v0, %v1}"),
            _ => ("v4.u32", "{%v0, %v1, %v2, %v3}"),
        };
        put!(
            self,
            "mov.u32 %v0, %id; mov.u32 %v1, 1; mov.u32 %v2, 2; mov.u32 %v3, 3;"
        );
        let is_shared_or_global =
            matches!(space, ".shared" | ".global") || space.is_empty() && !self.is_tame;
        match (writes, self.random.usize(..4)) {
            (true, 0) if size == 4 && is_shared_or_global => {
                put!(self, "{guard}atom{space}.or.b32 %v0, {address}, %id;")
            }
            (true, _) => put!(self, "{guard}st{space}.{form} {address}, {values};"),
            (false, 0) if size >= 4 && space == ".global" => {
                let limit = match self.is_tame || self.random.bool() {
                    true => self.compute(32, "rem.u32", &format!("%id, {}", size + 1)),
                    false => "%id".into(),
                };
                put!(
                    self,
                    "{guard}cp.async.ca.shared.global [fixed], {address}, {size}, {limit}; cp.async.wait_all; ld.shared.u32 %v0, [fixed];"
                )
            }
            (false, _) => put!(self, "{guard}ld{space}.{form} {values}, {address};"),
        }
        put!(
            self,
            "or.b32 %v0, %v0, %v1; or.b32 %v2, %v2, %v3; or.b32 %v0, %v0, %v2; red.global.or.b32 [%seen], %v0;"
        );
    }

    fn module(&mut self, name: &str, lengths: [i64; 4]) -> String {
        for offset in (0..ARRAY).step_by(8) {
            put!(
                self,
                "st.shared.u64 [fixed+{offset}], 0; st.shared.u64 [more+{offset}], 0; st.local.u64 [own+{offset}], 0;"
            );
        }
        put!(self, "bar.sync 0;");
        for part in 0..self.random.usize(1..5) {
            // Those that jump past a part that fails live to try the next.
            let jumps = self.random.usize(..4) > 0;
            if jumps {
                put!(
                    self,
                    "and.b32 %round, %id, {}; setp.ne.u32 %p, %round, 0; @%p bra after{part};",
                    1 << part
                );
            }
            self.accesses(lengths);
            if jumps {
                put!(self, "after{part}:");
            }
        }
        format!(
            ".version 7.8\n.target sm_80\n.address_size 64
            .shared .align 16 .b8 fixed[{ARRAY}]; .extern .shared .align 16 .b8 more[];
            .global .align 16 .b8 $literal[{ARRAY}] = {{0}};
            .func (.param .b64 result) same(.param .b64 value) {{ .reg .b64 %v; ld.param.b64 %v, [value]; st.param.b64 [result], %v; ret; }}
            .visible .entry {name}(.param .u64 a, .param .u64 b, .param .align 8 .b8 pair[24], .param .u64 table, .param .u64 forged, .param .u64 seen) {{
                .local .align 16 .b8 own[{ARRAY}]; .reg .b32 %id, %round, %v<4>; .reg .b64 %table, %seen; .reg .pred %p;
                mov.u32 %id, %tid.x; ld.param.u64 %table, [table]; ld.param.u64 %seen, [seen];
                {} ret; }}",
            self.code
        )
    }
}

/// Returns whether the kernel failed a check.
fn try_kernel(stream: &Stream, seed: u64) -> kiln::Result<bool> {
    let mut writer = Writer {
        random: fastrand::Rng::with_seed(seed),
        is_tame: seed.is_multiple_of(5),
        code: String::new(),
        registers: 0,
    };
    let lengths = [(); 4].map(|()| writer.random.i64(1..200));
    let name = writer.pick(&[TYPED, TYPED, "k"]);
    let text = writer.module(name, lengths);
    let module = stream
        .device()
        .load(&Binary::new("fuzz.ptx", text.as_str())?, &JitOptions::new());
    let kernel = module
        .and_then(|module| module.safe_kernel(name))
        .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));

    // With no margin, the emulator knows the view's own bounds.
    let margin = if stream.device().info().is_emulated() && writer.random.bool() {
        0
    } else {
        MARGIN
    };
    let ranges = lengths.map(|len| {
        let start = margin
            + if margin == 0 || writer.is_tame {
                0
            } else {
                writer.pick(&[0, 0, 0, 1, 4, 8])
            };
        start..start + len as usize
    });
    let contents = ranges.clone().map(|range| {
        Vec::from_iter((0..range.end + margin).map(|at| {
            if range.contains(&at) {
                at as u8 % 8
            } else {
                CANARY
            }
        }))
    });
    let [a, b, c, d] = contents.each_ref().map(|bytes| stream.upload(bytes));
    let (a, mut b, c, mut d, secret) = (a?, b?, c?, d?, stream.filled(2 * MARGIN, CANARY)?);
    let pair = [
        c.view(ranges[2].clone())?.address()?,
        d.view(ranges[3].clone())?.address()?,
        writer.random.u64(..20),
    ];
    let forged = [
        secret.view(MARGIN..)?.address()?,
        a.view(ranges[0].clone())?.address()?,
        pair[0],
        0,
        u64::MAX - 15,
    ];
    let (table, mut seen) = (
        stream.upload(&[pair[0], pair[1], writer.pick(&forged)])?,
        stream.zeros::<u32>(1)?,
    );

    let mut args = ArgList::new();
    args.push_as(Type::Unknown, a.view(ranges[0].clone())?)
        .push_as(Type::Unknown, b.view_mut(ranges[1].clone())?);
    args.push_bytes(Type::Unknown, kiln::bytemuck::bytes_of(&pair))
        .push(&table)
        .push(writer.pick(&forged))
        .push(&mut seen);
    args.push(also_reads(c.view(ranges[2].clone())?))
        .push(also_writes(d.view_mut(ranges[3].clone())?));
    stream.launch_safe(
        &kernel,
        Dims::grid(2).block(THREADS).shared_bytes(ARRAY as usize),
        args,
    )?;
    let failure = stream.synchronize().err();
    assert!(
        failure
            .as_ref()
            .is_none_or(|error| error.kind() == kiln::ErrorKind::Check && !writer.is_tame),
        "seed {seed}: {failure:?}\n{text}"
    );

    assert_eq!(
        stream.download(&seen)?[0] & 0x8080_8080,
        0,
        "seed {seed} read a canary or wrote the literal\n{text}"
    );
    let is_whole = |after: Vec<u8>, before: &[u8], may_change: bool| {
        after
            .iter()
            .zip(before)
            .all(|(after, before)| after == before || may_change && *before != CANARY)
    };
    for (index, buffer) in [&a, &b, &c, &d].into_iter().enumerate() {
        assert!(
            is_whole(stream.download(buffer)?, &contents[index], index % 2 == 1),
            "seed {seed} wrote a canary\n{text}"
        );
    }
    assert!(
        is_whole(stream.download(&secret)?, &[CANARY; 2 * MARGIN], false),
        "seed {seed} wrote the secret\n{text}"
    );
    Ok(failure.is_some())
}

fn no_random_kernel_gets_past_its_checks(device: &Device) -> Outcome {
    // The kernels race on purpose.
    isolated_with(&[("KILN_EMULATOR_CHECKS", "bounds")], || {
        let seeds = std::env::var("KILN_TEST_FUZZ").unwrap_or("0..500".into());
        let (first, last) = seeds
            .split_once("..")
            .ok_or("KILN_TEST_FUZZ is not FIRST..LAST")?;
        let (stream, seeds, mut failed) =
            (device.stream()?, first.parse::<u64>()?..last.parse()?, 0);
        for seed in seeds.clone() {
            failed += usize::from(try_kernel(&stream, seed)?);
        }
        // Both kinds must be common, or the judges have little to see.
        let count = seeds.count();
        assert!(
            (count / 4..count * 7 / 8).contains(&failed),
            "{failed} of {count} failed a check"
        );
        Ok(())
    })
}
