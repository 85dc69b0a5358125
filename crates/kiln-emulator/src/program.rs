//! A decoded kernel, with the functions that it calls.
//!
//! A warp's registers are *rows* of 32 words, one word for each lane. Constants, parameters and special registers get
//! rows too, so every operand is read in the same way. A 64-bit register is two rows, a predicate is 0 or 1, and the bits
//! above a narrow value are arbitrary. One instruction becomes one or more [`Op`]s.

use std::ops::Range;
use std::sync::Arc;

use crate::float::Format;
use crate::report::Location;

pub(crate) type Row = [u32; 32];
pub(crate) const ALL_LANES: u32 = u32::MAX;

/// The row that is always zero.
pub(crate) const ZERO: u32 = 0;
/// The row that takes results which nobody wants.
pub(crate) const SINK: u32 = 1;
/// Rows that an op may use while it runs.
pub(crate) const SCRATCH: [u32; 4] = [2, 3, 4, 5];
pub(crate) const FIXED_ROWS: u32 = 6;

/// Where the spaces that are not global lie among generic addresses. Each has 2^39 bytes on either side.
pub(crate) const SHARED_WINDOW: u64 = 1 << 56;
pub(crate) const LOCAL_WINDOW: u64 = SHARED_WINDOW + (1 << 40);
pub(crate) const PARAMETER_WINDOW: u64 = SHARED_WINDOW + (2 << 40);
/// A function's address is this plus its index in the module.
pub(crate) const FUNCTION_WINDOW: u64 = SHARED_WINDOW + (3 << 40);

/// The window that a generic address lies in or near, or 0 if it is global.
#[inline(always)]
pub(crate) fn window_of(address: u64) -> u64 {
    let nearest = address.wrapping_add(1 << 39) >> 40 << 40;
    if (SHARED_WINDOW..=PARAMETER_WINDOW).contains(&nearest) {
        nearest
    } else {
        0
    }
}

/// Each shared variable starts in the middle of a slot of its own, so that an overrun does not reach the next one.
pub(crate) const SHARED_SLOT_BITS: u32 = 19;

pub(crate) fn shared_address(slot: usize) -> u64 {
    (2 * slot as u64 + 1) << (SHARED_SLOT_BITS - 1)
}

/// The rows of a value. A narrow source's high row is [`ZERO`], and a narrow destination's is [`SINK`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reg {
    pub low: u32,
    pub high: u32,
}

impl Reg {
    pub const ZERO: Self = Self::source(ZERO);
    pub const SINK: Self = Self::target(SINK);

    pub const fn source(low: u32) -> Self {
        Self { low, high: ZERO }
    }

    pub const fn target(low: u32) -> Self {
        Self { low, high: SINK }
    }
}

pub(crate) struct Op {
    pub action: Action,
    pub target: Reg,
    pub sources: [Reg; 4],
    /// The op runs in the lanes where this row equals `guard_is`. With no guard, both are zero.
    pub guard: u32,
    pub guard_is: bool,
    /// Whether it is the first op of its instruction.
    pub counts: bool,
    pub flow: Flow,
}

/// How an op's result depends on sources that are uninitialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// It is computed from them all.
    Compute,
    /// It is made of their bits, so one initialised source may be all that matters.
    Bits,
    /// The third source chooses one of the first two.
    Select,
    /// A source with this value decides the result alone, as false does in `and.pred`.
    DecidedBy(bool),
}

pub(crate) type LaneFn = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

pub(crate) enum Action {
    /// Common arithmetic, on whole rows.
    Vector(Vector),
    /// All other arithmetic, a lane at a time.
    Lane(LaneFn),
    /// The first source is the address, here and in the next three.
    Load(Box<Access>),
    Store(Box<Access>),
    /// The function takes the old value, two sources and whether the memory is global, and gives the new value.
    Atomic {
        access: Box<Access>,
        function: LaneFn,
        compares: bool,
    },
    /// Starts a copy of the access's rows, which is finished by [`Action::AwaitCopies`].
    StartCopy(Box<Access>),
    CommitCopies,
    /// A thread of a checked kernel is about to end early, so the others may miss it and its values.
    GiveUp,
    /// Finishes all but this many groups of copies.
    AwaitCopies(u32),
    Fence {
        beyond_block: bool,
    },
    Branch(u32),
    BranchTable(Vec<u32>),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    /// The sources are the barrier's number, the count of threads or 0, and the predicate to reduce.
    Barrier(Barrier),
    /// The last source is the mask of the lanes that take part.
    Exchange(Exchange),
    /// Each half of each result is a half of some lane's rows.
    Gather(Box<Gather>),
    Mma(Box<Mma>),
    Image(Box<ImageAccess>),
    ActiveMask,
    Clock,
}

/// Bits for the outcomes of a comparison that make it true.
pub(crate) mod outcome {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vector {
    Move,
    Add,
    Sub,
    /// Like all products of integers here, it adds the third source.
    Mad,
    And,
    Or,
    Xor,
    Shl,
    ShrU,
    ShrS,
    MinU,
    MinS,
    MaxU,
    MaxS,
    DivU,
    RemU,
    Select,
    /// The low bits of the first source, and above them the second. The third says how many.
    Pack,
    /// The bits of the first source from the position in the second, as many as the third says.
    FieldU,
    FieldS,
    CompareU(u8),
    CompareS(u8),
    CompareF(u8),
    CompareU64(u8),
    CompareS64(u8),
    Add64,
    Sub64,
    Mad64,
    Shl64,
    WideU,
    WideS,
    AddF,
    SubF,
    MulF,
    DivF,
    FmaF,
    AddD,
    SubD,
    MulD,
    FmaD,
}

pub(crate) struct Access {
    /// Added to the address.
    pub offset: u64,
    /// The window of a space whose addresses have 32 bits, or 0 for generic and global addresses.
    pub window: u64,
    /// 1, 2, or a multiple of 4.
    pub size: u32,
    /// One for each word. A load of less than a word fills the rest with zeros.
    pub rows: Vec<u32>,
    /// Atomic, volatile, relaxed or stronger.
    pub strong: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Barrier {
    pub waits: bool,
    /// Whether all threads must use the same instruction.
    pub aligned: bool,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exchange {
    Sync,
    /// Waits until all 32 lanes are at this very op, as matrix instructions need.
    Converge,
    /// The result's high row says whether the source lane was in range.
    Shuffle(Shuffle),
    Ballot,
    VoteAll,
    VoteAny,
    VoteUniform,
    MatchAny,
    /// The result's high row says whether all matched.
    MatchAll,
    /// Folds with one of the integer operations.
    Reduce(Vector),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

pub(crate) struct Gather {
    pub sources: Vec<u32>,
    /// Each result's row, and where its values come from.
    pub results: Vec<(u32, Origins)>,
}

/// For each lane and half of a row, the lane and the half of a gather's sources that it takes.
type Origins = [[(u8, u8); 2]; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Float(Format),
    Integer { signed: bool },
}

/// A matrix that is spread over the registers of a warp.
pub(crate) struct Fragment {
    pub element: Element,
    pub bits: u32,
    pub rows: Vec<u32>,
    /// For each element of each lane, its index in the matrix. B is stored transposed.
    pub places: Vec<[u16; 32]>,
}

pub(crate) struct Mma {
    /// M, N and K.
    pub shape: [usize; 3],
    /// D, A, B and C.
    pub fragments: [Fragment; 4],
    /// How many products are added in one step.
    pub group: usize,
    pub saturate: bool,
    pub rounding: crate::float::Rounding,
}

/// A texture or surface instruction. The op's first source is the handle.
pub(crate) struct ImageAccess {
    pub kind: ImageKind,
    pub coordinates: Vec<u32>,
    pub layer: Option<u32>,
    pub rows: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) enum ImageKind {
    /// Whether the coordinates are floats.
    Sample(bool),
    Surface {
        store: bool,
        size: u32,
        edge: Edge,
    },
    /// The extent along this axis.
    Size(usize),
}

/// What an access outside a surface does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edge {
    Trap,
    Clamp,
    Zero,
}

/// Arguments and results are ranges of a frame in local memory. An indirect call's first source is the address.
pub(crate) struct Call {
    pub callee: Callee,
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// An index among the module's functions.
    Direct(usize),
    Indirect,
    Builtin(Builtin),
}

#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Printf,
    Assert,
    Malloc,
    Free,
    SetConditional,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "vprintf" => Self::Printf,
            "__assertfail" => Self::Assert,
            "malloc" => Self::Malloc,
            "free" => Self::Free,
            "cudaGraphSetConditional" => Self::SetConditional,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub(crate) struct Routine {
    pub ops: Range<u32>,
    /// The rows to save when it calls itself.
    pub rows: Range<u32>,
    /// The row that holds the local address of its frame.
    pub frame: u32,
    pub frame_size: usize,
    pub frame_align: usize,
    pub parameters: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

/// A row that is filled before a warp starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    Warp,
    Multiprocessor,
    DynamicShared,
    TotalShared,
    /// A half of the address of a cooperative launch's workspace.
    Workspace {
        high: bool,
    },
    /// The word of the arguments at this index.
    Argument(usize),
}

pub(crate) struct SharedVariable {
    pub name: String,
    /// `None` for dynamic shared memory.
    pub size: Option<u64>,
}

/// The source line of each op.
#[derive(Default)]
pub(crate) struct Lines {
    pub files: Vec<String>,
    /// An index into `files`, or none for a line of the PTX, and the line.
    pub of_op: Vec<(Option<u32>, u32)>,
}

impl Lines {
    pub fn of(&self, op: u32) -> Location {
        let (file, line) = self.of_op[op as usize];
        Location {
            file: file.map(|file| self.files[file as usize].clone()),
            line,
        }
    }
}

#[derive(Default)]
pub(crate) struct Program {
    /// The kernel's come first.
    pub ops: Vec<Op>,
    pub lines: Arc<Lines>,
    pub rows: u32,
    pub constants: Vec<(u32, Row)>,
    pub specials: Vec<(u32, Special)>,
    /// By slot.
    pub shared: Vec<SharedVariable>,
    pub shared_bytes: u32,
    pub kernel: Routine,
    /// By index among the module's functions.
    pub routines: std::collections::HashMap<usize, Routine>,
    pub has_barriers: bool,
}

impl Program {
    /// Whether control can pass from one op to another of the same function.
    pub fn reaches(&self, from: u32, to: u32) -> bool {
        let mut seen = vec![false; self.ops.len()];
        let mut pending = vec![from];
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut seen[at as usize], true) {
                continue;
            }
            let op = &self.ops[at as usize];
            match &op.action {
                Action::Branch(target) => pending.push(*target),
                Action::BranchTable(targets) => pending.extend(targets),
                Action::Return | Action::Exit | Action::Trap => {}
                _ => pending.push(at + 1),
            }
            pending.extend((op.guard != ZERO).then_some(at + 1));
        }
        seen[to as usize]
    }
}

/// The numbers of the bits that are set in `mask`, rising.
#[inline(always)]
pub(crate) fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
