//! Loads, stores, atomics, fences and asynchronous copies.

use kiln_ptx::Operand;

use super::operand::{exactly, wrong_count};
use super::real::Finish;
use super::types::Ty;
use super::{Decoded, Decoder, Local, Problem};
use crate::float::{self, Rounding};
use crate::module::Symbol;
use crate::program::outcome::LESS;
use crate::program::*;

/// A decoded address.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub base: Reg,
    pub offset: u64,
    pub window: u64,
}

impl Place {
    pub fn access(self, size: u32, rows: Vec<u32>, strong: bool) -> Box<Access> {
        Box::new(Access {
            offset: self.offset,
            window: self.window,
            size,
            rows,
            strong,
        })
    }
}

/// The fields of an `mbarrier` object: the threads that have yet to arrive, those of a whole phase, and the phase.
const PENDING: u64 = (1 << 20) - 1;
const EXPECTED_SHIFT: u32 = 20;
const PHASE_SHIFT: u32 = 63;

fn arrive(state: u64, count: u64, leaves: bool) -> u64 {
    let expected = (state >> EXPECTED_SHIFT).wrapping_sub(if leaves { count } else { 0 }) & PENDING;
    let pending = state.wrapping_sub(count) & PENDING;
    let phase = state >> PHASE_SHIFT ^ u64::from(pending == 0);
    phase << PHASE_SHIFT
        | expected << EXPECTED_SHIFT
        | if pending == 0 { expected } else { pending }
}

impl Decoder<'_> {
    /// Takes the state space, and gives its window. `None` is the generic space.
    pub(super) fn take_space(&mut self) -> Option<u64> {
        let spaces = [
            "global",
            "const",
            "shared",
            "shared::cta",
            "local",
            "param",
            "param::entry",
            "param::func",
        ];
        self.take_any(&spaces).map(|space| match space {
            "global" | "const" => 0,
            "shared" | "shared::cta" => SHARED_WINDOW,
            "param" | "param::entry" if self.scope.is_kernel => PARAMETER_WINDOW,
            _ => LOCAL_WINDOW,
        })
    }

    pub(super) fn place(&mut self, operand: &Operand, space: Option<u64>) -> Decoded<Place> {
        let Operand::Address(name, offset) = operand else {
            return Err(Problem::Invalid(format!(
                "expected an address, but found `{operand}`"
            )));
        };
        let Some(name) = name else {
            return Ok(Place {
                base: Reg::ZERO,
                offset: *offset as u64,
                window: space.unwrap_or(0),
            });
        };
        let window = match (self.local(name)?, self.image.symbol(self.scope.unit, name)) {
            (Some(Local::Frame(..)), _) => LOCAL_WINDOW,
            (Some(Local::KernelParameter(_)), _) => PARAMETER_WINDOW,
            (Some(Local::Shared(_)), _) | (None, Some(Symbol::Shared(_))) => SHARED_WINDOW,
            _ => space.unwrap_or(0),
        };
        let (base, own) = self.named(name)?;
        Ok(Place {
            base,
            offset: own.wrapping_add_signed(*offset),
            window,
        })
    }

    /// Takes the hints for caches, and gives the operands without a cache policy.
    fn take_hints<'o>(&mut self, operands: &'o [Operand]) -> &'o [Operand] {
        let has_policy = self.take("L2::cache_hint");
        let is_hint = |own: &str| {
            own.starts_with("L1::")
                || own.starts_with("L2::")
                || ["nc", "ca", "cg", "cs", "lu", "wb", "wt", "weak"].contains(&own)
        };
        self.modifiers.retain(|own| !is_hint(own));
        &operands[..operands.len().saturating_sub(has_policy.into())]
    }

    /// Takes the memory order and scope, and says whether the access is strong. A release is a fence before it.
    fn take_order(&mut self, default: Option<&'static str>) -> bool {
        let order = self
            .take_any(&["volatile", "cv", "relaxed", "acquire", "release", "acq_rel"])
            .or(default);
        let beyond_block = self.take_any(&["cta", "gpu", "sys"]) != Some("cta");
        if matches!(order, Some("release" | "acq_rel")) {
            self.emit(Action::Fence { beyond_block }, Reg::SINK, &[]);
        }
        order.is_some()
    }

    /// Takes the type and vector size, and gives the type and the bytes of the whole access.
    fn take_shape(&mut self, found: usize) -> Decoded<(Ty, u32)> {
        let count = self
            .take_any(&["v2", "v4", "v8"])
            .map_or(1, |vector| u32::from(vector.as_bytes()[1] - b'0'));
        let ty = self.take_type()?;
        if found != count as usize {
            return Err(wrong_count(count as usize, found));
        }
        if ty.width() < 8 || ty.width() * count > 256 {
            Err(Problem::Form)
        } else {
            Ok((ty, ty.width() * count / 8))
        }
    }

    pub(super) fn load(&mut self, operands: &[Operand]) -> Decoded {
        let [to, address] = exactly(self.take_hints(operands))?;
        let (space, targets) = (self.take_space(), self.all_targets(to)?);
        let ((ty, size), place) = (self.take_shape(targets.len())?, self.place(address, space)?);
        let strong = self.take_order(None);

        let in_arguments = match address {
            Operand::Address(Some(name), offset) => {
                matches!(self.local(name)?, Some(Local::KernelParameter(own))
                if usize::try_from(*offset).is_ok_and(|offset| offset + size as usize <= own.size) && place.offset % u64::from(size) == 0)
            }
            _ => false,
        };
        let words = 0..size.div_ceil(4) as usize;
        let (rows, at): (Vec<_>, _) = if in_arguments {
            (
                words
                    .map(|word| {
                        self.special(Special::Argument(place.offset as usize / 4 + word))
                            .low
                    })
                    .collect(),
                place.offset as u32 % 4 * 8,
            )
        } else {
            let rows: Vec<_> = match ty.width() {
                64 => targets
                    .iter()
                    .flat_map(|target| [target.low, target.high])
                    .collect(),
                32 => targets.iter().map(|target| target.low).collect(),
                _ => words.map(|_| self.temporary().low).collect(),
            };
            self.emit(
                Action::Load(place.access(size, rows.clone(), strong)),
                Reg::SINK,
                &[place.base],
            );
            (rows, 0)
        };
        self.unpack(&targets, &rows, at, ty.width(), ty.is_signed());
        Ok(())
    }

    pub(super) fn store(&mut self, operands: &[Operand]) -> Decoded {
        let [address, from] = exactly(self.take_hints(operands))?;
        let (space, (ty, size)) = (
            self.take_space(),
            self.take_shape(super::operand::elements(from).len())?,
        );
        let (place, values) = (self.place(address, space)?, self.all_sources(from, ty)?);
        let (rows, strong) = (self.pack(&values, ty.width()), self.take_order(None));
        self.emit(
            Action::Store(place.access(size, rows, strong)),
            Reg::SINK,
            &[place.base],
        );
        Ok(())
    }

    pub(super) fn atomic(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        let operands = self.take_hints(operands);
        let operation = self
            .take_any(&[
                "add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas",
            ])
            .ok_or(Problem::Form)?;
        let (space, ty, first) = (
            self.take_space(),
            self.take_type()?,
            usize::from(name == "atom"),
        );
        let count = first + if operation == "cas" { 3 } else { 2 };
        if operands.len() != count {
            return Err(wrong_count(count, operands.len()));
        }
        let target = if name == "atom" {
            self.target(&operands[0])?
        } else {
            Reg::SINK
        };
        let place = self.place(&operands[first], space)?;
        let mut sources = vec![place.base];
        for operand in &operands[first + 1..] {
            sources.push(self.source(operand, ty)?);
        }
        self.take_order(Some("relaxed"));
        let value = move |raw| ty.integer(raw);
        let function: LaneFn = match (operation, ty.format()) {
            _ if ty.width() < 16 => return Err(Problem::Form),
            ("add", Some(format)) => {
                // Only additions of f32 in global memory flush subnormal numbers.
                self.take("noftz");
                Box::new(move |sources @ [.., in_global]| {
                    let finish = Finish {
                        flush: format == float::F32 && in_global != 0,
                        ..Finish::NONE
                    };
                    let value = |bits| format.value(finish.operand(format, bits));
                    ty.each(sources, |[old, b, ..]| {
                        finish.result(
                            format,
                            format.fma(value(old), 1.0, value(b), Rounding::NearestEven),
                        )
                    })
                })
            }
            (_, Some(_)) => return Err(Problem::Form),
            ("add", _) => Box::new(|[old, b, ..]| old.wrapping_add(b)),
            ("min", _) => Box::new(move |[old, b, ..]| value(old).min(value(b)) as u64),
            ("max", _) => Box::new(move |[old, b, ..]| value(old).max(value(b)) as u64),
            ("inc", _) => Box::new(move |[old, b, ..]| {
                if value(old) >= value(b) {
                    0
                } else {
                    old.wrapping_add(1)
                }
            }),
            ("dec", _) => Box::new(move |[old, b, ..]| {
                if old == 0 || value(old) > value(b) {
                    b
                } else {
                    old - 1
                }
            }),
            ("and", _) => Box::new(|[old, b, ..]| old & b),
            ("or", _) => Box::new(|[old, b, ..]| old | b),
            ("xor", _) => Box::new(|[old, b, ..]| old ^ b),
            ("exch", _) => Box::new(|[_, b, ..]| b),
            _ => Box::new(move |[old, b, c, _]| if value(old) == value(b) { c } else { old }),
        };
        self.emit(
            Action::Atomic {
                access: place.access(ty.width() / 8, Vec::new(), true),
                function,
                compares: operation == "cas",
            },
            target,
            &sources,
        );
        Ok(())
    }

    pub(super) fn address_space(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        let is_const = self.modifiers.iter().any(|own| own == "const");
        let window = self.take_space().ok_or(Problem::Form)?;
        let (target, sources) = self.operands(operands, &[Ty::U64])?;
        if name == "isspacep" {
            if is_const {
                return Err(Problem::Form);
            }
            let function = move |[address, ..]: [u64; 4]| (window_of(address) == window).into();
            self.lane(target, &sources, Box::new(function));
            return Ok(());
        }
        self.require("u64")?;
        let (vector, window) = (
            if self.take("to") {
                Vector::Sub64
            } else {
                Vector::Add64
            },
            self.constant(window),
        );
        self.emit(Action::Vector(vector), target, &[sources[0], window])
            .flow = Flow::Bits;
        Ok(())
    }

    pub(super) fn fence(&mut self) -> Decoded {
        self.take_any(&["sc", "acq_rel", "acquire", "release"]);
        let beyond_block = self
            .take_any(&["cta", "gl", "gpu", "sys"])
            .ok_or(Problem::Form)?
            != "cta";
        self.emit(Action::Fence { beyond_block }, Reg::SINK, &[]);
        Ok(())
    }

    pub(super) fn copy_async(&mut self, operands: &[Operand]) -> Decoded {
        self.require("async")?;
        let step = self.take_any(&["commit_group", "wait_group", "wait_all", "mbarrier"]);
        match (step, operands) {
            (Some("commit_group"), []) => _ = self.emit(Action::CommitCopies, Reg::SINK, &[]),
            (Some("wait_group"), &[Operand::Int(left)]) => {
                _ = self.emit(Action::AwaitCopies(left as u32), Reg::SINK, &[])
            }
            (Some("wait_all"), []) => self.await_all_copies(),
            (Some("mbarrier"), [address]) => {
                self.require("arrive").and(self.require("b64"))?;
                self.await_all_copies();
                let (space, count) = (self.take_space(), u64::from(self.take("noinc")));
                let (place, count) = (self.place(address, space)?, self.constant(count));
                self.arrive(Reg::SINK, place, count, false);
            }
            (None, _) => return self.start_copy(operands),
            _ => return Err(Problem::Form),
        }
        Ok(())
    }

    fn await_all_copies(&mut self) {
        self.emit(Action::CommitCopies, Reg::SINK, &[]);
        self.emit(Action::AwaitCopies(0), Reg::SINK, &[]);
    }

    fn start_copy(&mut self, operands: &[Operand]) -> Decoded {
        let [to, from, Operand::Int(size @ (4 | 8 | 16)), limit @ ..] = self.take_hints(operands)
        else {
            return Err(Problem::Form);
        };
        if (self.take_space(), self.take_space()) != (Some(SHARED_WINDOW), Some(0))
            || limit.len() > 1
        {
            return Err(Problem::Form);
        }
        let (size, to, from) = (
            *size as u32,
            self.place(to, Some(SHARED_WINDOW))?,
            self.place(from, Some(0))?,
        );
        let rows: Vec<_> = (0..size / 4).map(|_| self.temporary().low).collect();
        let whole = Action::Load(from.access(size, rows.clone(), false));
        match limit {
            [limit] if *limit != Operand::Int(size.into()) => {
                self.load_prefix(whole, from, &rows, limit)?
            }
            _ => _ = self.emit(whole, Reg::SINK, &[from.base]),
        }
        self.emit(
            Action::StartCopy(to.access(size, rows, false)),
            Reg::SINK,
            &[to.base],
        );
        Ok(())
    }

    /// Loads the first `limit` bytes of a copy, and zeros after them. A predicate as the limit says to load nothing.
    fn load_prefix(
        &mut self,
        whole: Action,
        from: Place,
        rows: &[u32],
        limit: &Operand,
    ) -> Decoded {
        let (size, (guard, guard_is)) = (4 * rows.len() as u64, self.guard);
        let is_predicate = matches!(limit, Operand::Not(_))
            || matches!(limit, Operand::Name(name) if self.register_type(name) == Some(kiln_ptx::Type::Pred));
        let (sources, bytes) = (
            [self.source(limit, Ty::U32)?, Reg::source(guard)],
            self.temporary(),
        );
        rows.iter().for_each(|&row| self.copy_row(row, ZERO));

        // The loads have guards of their own, into which the instruction's guard is folded.
        self.guard = (ZERO, false);
        let count = move |[limit, guard, ..]: [u64; 4]| match limit as u32 {
            _ if (guard != 0) != guard_is => 0,
            ignore if is_predicate => size * u64::from(ignore == 0),
            limit => size.min(limit.into()),
        };
        // The low word counts the bytes of a partial copy, and the high word says that the copy is whole.
        self.lane(
            bytes,
            &sources,
            Box::new(move |sources| {
                if count(sources) == size {
                    1 << 32
                } else {
                    count(sources)
                }
            }),
        );
        self.guard = (bytes.high, true);
        self.emit(whole, Reg::SINK, &[from.base]);
        let (byte, wanted) = (self.temporary().low, self.temporary().low);
        for at in (0..size - 1).filter(|_| !is_predicate) {
            self.guard = (ZERO, false);
            let sources = [self.constant(at), Reg::source(bytes.low)];
            self.vector(Vector::CompareU(LESS), Reg::target(wanted), &sources);
            self.guard = (wanted, true);
            let place = Place {
                offset: from.offset.wrapping_add(at),
                ..from
            };
            self.emit(
                Action::Load(place.access(1, vec![byte], false)),
                Reg::SINK,
                &[from.base],
            );
            let word = rows[at as usize / 4];
            let sources = [
                Reg::source(word),
                Reg::source(byte),
                self.constant(at % 4 * 8),
            ];
            self.vector(Vector::Pack, Reg::target(word), &sources);
        }
        self.guard = (guard, guard_is);
        Ok(())
    }

    fn arrive(&mut self, target: Reg, place: Place, count: Reg, leaves: bool) {
        self.emit(
            Action::Fence {
                beyond_block: false,
            },
            Reg::SINK,
            &[],
        );
        let function =
            Box::new(move |[state, count, ..]: [u64; 4]| arrive(state, count & PENDING, leaves));
        self.emit(
            Action::Atomic {
                access: place.access(8, Vec::new(), true),
                function,
                compares: false,
            },
            target,
            &[place.base, count],
        );
    }

    pub(super) fn memory_barrier(&mut self, operands: &[Operand]) -> Decoded {
        let step = self
            .take_any(&[
                "init",
                "inval",
                "arrive",
                "arrive_drop",
                "test_wait",
                "pending_count",
            ])
            .ok_or(Problem::Form)?;
        let space = self.take_space();
        self.require("b64")?;
        self.modifiers
            .retain(|own| !["release", "acquire", "cta", "noComplete"].contains(&&**own));
        match (step, operands) {
            ("inval", [_]) => {}
            ("init", [address, count]) => {
                let (place, count, state) = (
                    self.place(address, space)?,
                    self.source(count, Ty::U32)?,
                    self.temporary(),
                );
                self.lane(
                    state,
                    &[count],
                    Box::new(|[count, ..]| (count & PENDING) << EXPECTED_SHIFT | count & PENDING),
                );
                self.emit(
                    Action::Store(place.access(8, vec![state.low, state.high], false)),
                    Reg::SINK,
                    &[place.base],
                );
            }
            ("arrive" | "arrive_drop", [state, address, count @ ..]) => {
                let count = self.source(count.first().unwrap_or(&Operand::Int(1)), Ty::U32)?;
                let (target, place) = (self.target(state)?, self.place(address, space)?);
                self.arrive(target, place, count, step == "arrive_drop");
            }
            ("test_wait", [done, address, phase]) => {
                let shift = if self.take("parity") { 0 } else { PHASE_SHIFT };
                let (target, place, state) = (
                    self.target(done)?,
                    self.place(address, space)?,
                    self.temporary(),
                );
                let sources = [state, self.source(phase, Ty::U64)?];
                self.emit(
                    Action::Load(place.access(8, vec![state.low, state.high], true)),
                    Reg::SINK,
                    &[place.base],
                );
                self.lane(
                    target,
                    &sources,
                    Box::new(move |[now, then, ..]| (now >> PHASE_SHIFT ^ then >> shift) & 1),
                );
            }
            ("pending_count", _) => {
                let (target, sources) = self.operands(operands, &[Ty::U64])?;
                self.lane(target, &sources, Box::new(|[state, ..]| state & PENDING));
            }
            _ => return Err(Problem::Form),
        }
        Ok(())
    }
}
