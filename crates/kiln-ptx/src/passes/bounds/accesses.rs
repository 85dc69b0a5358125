//! Says what each instruction touches, and which values would make it fault.

use super::flat::{Access, Flat, Reach, Refusable, Role, last_type, register, register_in};
use crate::Operand::{Address, Indexed, Int, Name};
use crate::{Guard, Instruction, Operand, Space, Statement, Type};

/// The assembler multiplies a matrix's stride in 32 bits.
const MAX_STRIDE: i64 = 1 << 22;

/// The spaces that an opcode names, in order.
pub(super) fn spaces(instruction: &Instruction) -> Vec<Space> {
    let space = |word: &str| Space::named(word.split("::").next()?);
    instruction.modifiers().filter_map(space).collect()
}

/// The size of a load, a store or an atomic.
pub(super) fn bytes_of(instruction: &Instruction) -> Option<u64> {
    let lanes =
        (instruction.modifiers()).filter_map(|word| word.strip_prefix('v')?.parse::<u64>().ok());
    let types = instruction.modifiers().filter_map(Type::named);
    match (
        &types.collect::<Vec<_>>()[..],
        &lanes.collect::<Vec<_>>()[..],
    ) {
        ([ty], lanes @ ([] | [_])) => Some(ty.size() * lanes.first().unwrap_or(&1)),
        _ => None,
    }
    .filter(|bytes| bytes.is_power_of_two())
}

fn has_address(operand: &Operand) -> bool {
    matches!(operand, Address(..) | Indexed(_))
}

fn when(predicate: String) -> Option<Guard> {
    Some(Guard {
        predicate,
        negated: false,
    })
}

impl Flat {
    /// Adds an instruction that `allowed` lists, behind its checks. Only its outermost operands can be addresses.
    pub fn add_checked(&mut self, mut instruction: Instruction) -> Refusable<()> {
        let is_simple = match (instruction.name(), &instruction.operands[..]) {
            ("cp", [_, _, _, _]) | ("ldmatrix" | "stmatrix" | "wmma" | "brx", _) => false,
            _ => member_mask(&instruction).is_none(),
        };
        // The code that goes ahead of the others has guards of its own, so a jump stands in for theirs.
        let skip = instruction.guard.take_if(|_| !is_simple).map(|guard| {
            let (label, negated) = (self.new_label(), !guard.negated);
            self.add(
                Some(Guard { negated, ..guard }),
                "bra",
                [Name(label.clone())],
                Role::Plain,
            );
            label
        });
        self.name_shared_space(&mut instruction);
        if self.check(&instruction)
            != Some(
                instruction
                    .operands
                    .iter()
                    .filter(|own| has_address(own))
                    .count(),
            )
        {
            return self.refuse(format!(
                "this form of `{}` cannot be checked",
                instruction.opcode
            ));
        }
        self.push(Statement::Instruction(instruction), Role::Plain);
        skip.into_iter()
            .for_each(|label| self.push(Statement::Label(label), Role::Plain));
        Ok(())
    }

    /// `ldmatrix` and `stmatrix` take any generic address for one of shared memory.
    fn name_shared_space(&mut self, instruction: &mut Instruction) {
        if matches!(instruction.name(), "ldmatrix" | "stmatrix") && spaces(instruction).is_empty() {
            instruction.opcode += ".shared";
            for operand in &mut instruction.operands {
                if let Address(Some(base), _) = operand {
                    *base = self.compute(Type::B64, "cvta.to.shared.u64", &[Name(base.clone())]);
                }
            }
        }
    }

    /// Returns how many addresses it has seen to.
    fn check(&mut self, instruction: &Instruction) -> Option<usize> {
        let (name, spaces, guard) = (instruction.name(), spaces(instruction), &instruction.guard);
        let access = |writes, bytes, align| {
            let is_plain = matches!(name, "ld" | "st");
            // These take any generic address for one of global memory.
            let is_vector = ["v2", "v4", "v8"].iter().any(|word| instruction.has(word));
            let only_global = (is_vector && (!is_plain || bytes > 16)).then_some(Space::Global);
            let space = spaces.first().copied().or(only_global);
            (spaces.len() < 2).then_some(Access {
                reach: Reach {
                    space,
                    writes,
                    is_plain,
                },
                bytes,
                align,
                region: None,
            })
        };
        if let Some(mask) = member_mask(instruction) {
            self.check_membership(mask);
        }
        match (name, &instruction.operands[..]) {
            ("ld" | "atom", [_, address, ..]) | ("st" | "red", [address, ..]) => {
                let bytes = bytes_of(instruction)?;
                self.check_access(
                    guard.clone(),
                    address,
                    None,
                    access(name != "ld", bytes, bytes)?,
                )?;
                Some(1)
            }
            ("cp", [] | [Int(_)]) => Some(0),
            ("cp", [to, from, Int(bytes @ (4 | 8 | 16)), limit @ ..])
                if spaces == [Space::Shared, Space::Global] =>
            {
                self.check_copy(guard, [to, from], *bytes as u64, limit)
                    .map(|()| 2)
            }
            ("ldmatrix", [_, address]) | ("stmatrix", [address, _]) => {
                // Each matrix has eight rows of 16 bytes, and one lane gives each row's address.
                // Turing needs a valid one from the other lanes too.
                let counts = instruction
                    .modifiers()
                    .filter_map(|word| word.strip_prefix('x')?.parse::<i64>().ok());
                let lanes = if self.is_for_turing {
                    32
                } else {
                    8 * counts.max()?
                };
                let lane = self.compute(Type::B32, "mov.u32", &[Name("%laneid".into())]);
                let gives = self.compute(Type::Pred, "setp.lt.u32", &[Name(lane), Int(lanes)]);
                self.check_access(
                    when(gives),
                    address,
                    None,
                    access(name == "stmatrix", 16, 16)?,
                )?;
                self.check_whole_warp();
                Some(1)
            }
            ("wmma", _) if instruction.has("mma") => Some(0),
            ("wmma", [first, second, stride @ ..]) if stride.len() < 2 => {
                let writes = instruction.has("store");
                let address = if writes { first } else { second };
                self.check_fragment(instruction, address, stride.first(), access(writes, 0, 16)?)
                    .map(|()| 1)
            }
            // `emit` proves that the handle is a parameter.
            ("tex" | "tld4", [_, Indexed(parts), ..]) => (parts.len() == 2).then_some(1),
            // A count of threads that does not suit the block is a fault.
            ("bar" | "barrier", [Int(0..16)]) if !instruction.has("red") => Some(0),
            ("bar" | "barrier", [_, Int(0..16), _]) if instruction.has("red") => Some(0),
            ("bar", [_]) if instruction.has("warp") => Some(0),
            (
                "ld" | "st" | "atom" | "red" | "cp" | "ldmatrix" | "stmatrix" | "wmma" | "tex"
                | "tld4" | "bar" | "barrier",
                _,
            ) => None,
            _ => Some(0),
        }
    }

    fn check_access(
        &mut self,
        guard: Option<Guard>,
        address: &Operand,
        extra: Option<String>,
        access: Access,
    ) -> Option<()> {
        let Address(Some(base), offset) = address else {
            return None;
        };
        let is_small_space = matches!(
            access.reach.space,
            Some(Space::Shared | Space::Local | Space::Param)
        );
        let size = self.size_of(register_in(base)?);
        ((size == 8 || size == 4 && is_small_space) && i32::try_from(*offset).is_ok())
            .then_some(())?;
        let operands = Vec::from_iter([address.clone()].into_iter().chain(extra.map(Name)));
        self.add(guard, "check", operands, Role::Check(access));
        Some(())
    }

    pub fn fail_if(&mut self, opcode: &str, sources: &[Operand], deed: &str) {
        let fails = self.compute(Type::Pred, opcode, sources);
        self.add(when(fails), "trap", [], Role::Fail(deed.into()));
    }

    fn check_membership(&mut self, mask: &Operand) {
        let own = self.compute(Type::B32, "mov.u32", &[Name("%lanemask_eq".into())]);
        let both = self.compute(Type::B32, "and.b32", &[Name(own), mask.clone()]);
        self.fail_if(
            "setp.eq.b32",
            &[Name(both), Int(0)],
            "joined a warp operation whose mask leaves it out",
        );
    }

    /// The hardware takes addresses from all lanes, and one that has ended may have left a wild one.
    fn check_whole_warp(&mut self) {
        // A vote would also count the lanes that wait at another one.
        self.add(None, "bar.warp.sync", [Int(-1)], Role::Plain);
        let lanes = self.compute(Type::B32, "activemask.b32", &[]);
        self.fail_if(
            "setp.ne.b32",
            &[Name(lanes), Int(-1)],
            "moved a matrix with only a part of its warp",
        );
    }

    /// A `cp.async` with a `limit` reads only that many bytes, or none if the limit is a true predicate.
    fn check_copy(
        &mut self,
        guard: &Option<Guard>,
        [to, from]: [&Operand; 2],
        bytes: u64,
        limit: &[Operand],
    ) -> Option<()> {
        let access = |space, bytes_touched| Access {
            reach: Reach {
                space: Some(space),
                writes: space == Space::Shared,
                is_plain: false,
            },
            bytes: bytes_touched,
            align: bytes,
            region: None,
        };
        self.check_access(guard.clone(), to, None, access(Space::Shared, bytes))?;
        let (guard, extra, least) = match limit {
            [] => (guard.clone(), None, bytes),
            &[Int(0)] => return Some(()),
            &[Int(size)] if (1..=bytes as i64).contains(&size) => (None, None, size as u64),
            [size @ Name(name)] => match self.size_of(register(size)?) {
                0 => (
                    Some(Guard {
                        predicate: name.clone(),
                        negated: true,
                    }),
                    None,
                    bytes,
                ),
                4 => {
                    let reads = self.compute(Type::Pred, "setp.ne.u32", &[size.clone(), Int(0)]);
                    self.fail_if(
                        "setp.gt.u32",
                        &[size.clone(), Int(bytes as i64)],
                        "gave `cp.async` too large a size",
                    );
                    let wide = self.compute(Type::B64, "cvt.u64.u32", limit);
                    (
                        when(reads),
                        Some(self.compute(Type::B64, "sub.u64", &[Name(wide), Int(1)])),
                        1,
                    )
                }
                _ => return None,
            },
            _ => return None,
        };
        self.check_access(guard, from, extra, access(Space::Global, least))
    }

    /// Each lane finds its own elements of a `wmma` matrix, so each checks all from the first to the last.
    fn check_fragment(
        &mut self,
        instruction: &Instruction,
        address: &Operand,
        stride: Option<&Operand>,
        access: Access,
    ) -> Option<()> {
        let only = |words: &[&str]| {
            let mut found = instruction.modifiers().filter(|word| words.contains(word));
            found.next().filter(|_| found.next().is_none())
        };
        only(&["load", "store"])?;
        let shape = only(&["m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4"])?;
        let sizes = shape
            .split(['m', 'n', 'k'])
            .filter_map(|size| size.parse().ok());
        let [m, n, k]: [i64; 3] = sizes.collect::<Vec<_>>().try_into().ok()?;
        let (rows, columns) = match only(&["a", "b", "c", "d"])? {
            "a" => (m, k),
            "b" => (k, n),
            _ => (m, n),
        };
        let (lines, length) = if only(&["row", "col"])? == "row" {
            (rows, columns)
        } else {
            (columns, rows)
        };
        let element = match only(&["u8", "s8", "f16", "bf16", "tf32", "f32", "s32", "f64"])? {
            "tf32" => 4,
            _ => last_type(instruction)?.size() as i64,
        };
        let stride = Name(self.compute(
            Type::B32,
            "mov.b32",
            &[stride.cloned().unwrap_or(Int(length))],
        ));
        // Lines start at multiples of 16 bytes, or of their own size if that is less.
        let allowed = (MAX_STRIDE - 1) & -(16 / element).min(length);
        let rest = self.compute(Type::B32, "and.b32", &[stride.clone(), Int(!allowed)]);
        self.fail_if(
            "setp.ne.b32",
            &[Name(rest), Int(0)],
            "gave a matrix a stride that is too large or no multiple of 16 bytes",
        );
        let extra = self.compute(
            Type::B64,
            "mul.wide.u32",
            &[stride, Int((lines - 1) * element)],
        );
        self.check_access(
            None,
            address,
            Some(extra),
            Access {
                bytes: (length * element) as u64,
                ..access
            },
        )?;
        self.check_whole_warp();
        Some(())
    }
}

/// The lanes of a warp operation, unless they are all. A lane that is not among them faults.
pub(super) fn member_mask(instruction: &Instruction) -> Option<&Operand> {
    let has_mask = match instruction.name() {
        "bar" | "barrier" => instruction.has("warp"),
        name => matches!(name, "shfl" | "vote" | "match" | "redux") && instruction.has("sync"),
    };
    (instruction.operands.last()).filter(|mask| has_mask && !matches!(mask, Int(-1 | 0xffff_ffff)))
}
