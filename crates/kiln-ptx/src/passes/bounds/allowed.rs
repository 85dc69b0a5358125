//! The instructions, modifiers and special registers that a checked kernel may have.

use crate::{Instruction, Type};

/// These touch nothing but registers, and no value makes them fault.
const ARITHMETIC: &str = "abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt div dp2a dp4a ex2 fma fns \
    lg2 lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf shl shr sin \
    slct sqrt sub subc szext tanh testp xor";

const ARITHMETIC_MODIFIERS: &str = "lo hi wide cc sat satfinite relu ftz approx full rn rna rz rm rp rni rzi rmi rpi \
    eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan NaN and or xor xorsign abs oob l r wrap clamp shiftamt pack \
    f4e b4e rc8 ecl ecr rc16 finite infinite number notanumber normal subnormal \
    s16x2 u16x2 f32x2 tf32 e4m3x2 e5m2x2 e2m1x2 e2m3x2 e3m2x2 ue8m0x2 u4 s4 u2 s2";

/// Arithmetic too. Only their operands can name a part of a register.
const VIDEO: &str = "vadd vsub vabsdiff vmin vmax vshl vshr vmad vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 \
    vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4";

const MEMORY_MODIFIERS: &str = "global shared shared::cta local const param param::entry param::func v2 v4 v8 \
    weak volatile relaxed acquire release acq_rel cta gpu sys ca cg cs lu cv wb wt nc \
    L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate \
    L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B";

const ATOMIC_MODIFIERS: &str = "global shared shared::cta v2 v4 v8 relaxed acquire release acq_rel cta gpu sys \
    add min max inc dec and or xor exch cas noftz";

const MATRIX_MODIFIERS: &str = "sync aligned row col satfinite rn rz rm rp and xor popc tf32 e4m3 e5m2 u4 s4 b1 \
    m8n8k4 m8n8k16 m8n8k32 m8n8k128 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 m16n8k128 m16n8k256";

const FRAGMENT_MODIFIERS: &str = "load store mma a b c d sync aligned row col global shared shared::cta satfinite \
    rn rz rm rp tf32 m16n16k16 m32n8k16 m8n32k16 m16n16k8 m8n8k4";

/// Those of clusters, and `%envreg`, which holds the driver's own pointers, are left out.
const SPECIAL_REGISTERS: &str = "%tid.x %tid.y %tid.z %ntid.x %ntid.y %ntid.z %ctaid.x %ctaid.y %ctaid.z \
    %nctaid.x %nctaid.y %nctaid.z %laneid %warpid %nwarpid %smid %nsmid %gridid \
    %lanemask_eq %lanemask_lt %lanemask_le %lanemask_gt %lanemask_ge %clock %clock_hi %clock64 \
    %globaltimer %globaltimer_lo %globaltimer_hi %dynamic_smem_size %total_smem_size";

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|own| own == word)
}

/// What it may have beside types.
fn modifiers_of(name: &str) -> Option<&'static str> {
    Some(match name {
        "ld" | "st" => MEMORY_MODIFIERS,
        "atom" | "red" => ATOMIC_MODIFIERS,
        "cp" => {
            "async ca cg shared shared::cta global commit_group wait_group wait_all L2::64B L2::128B L2::256B"
        }
        "ldmatrix" | "stmatrix" | "movmatrix" => {
            "sync aligned m8n8 x1 x2 x4 trans shared shared::cta"
        }
        "mma" => MATRIX_MODIFIERS,
        "wmma" => FRAGMENT_MODIFIERS,
        "tex" | "tld4" => "1d 2d 3d v2 v4 level grad base r g b a",
        "cvta" | "isspacep" => "to global shared shared::cta local const param",
        "bar" | "barrier" => "cta sync aligned red popc and or warp",
        "shfl" | "vote" | "match" | "redux" => {
            "sync up down bfly idx ballot all any uni add min max and or xor"
        }
        "membar" | "fence" => "cta gl gpu sys sc acq_rel acquire release",
        "bra" | "brx" | "call" | "ret" => "uni idx",
        "exit" | "trap" | "brkpt" | "activemask" | "nanosleep" => "uni",
        _ if lists(ARITHMETIC, name) => ARITHMETIC_MODIFIERS,
        _ if is_video(name) => "sat add min max wrap clamp po shr7 shr15 eq ne lt le gt ge",
        _ => return None,
    })
}

pub(super) fn is_allowed(instruction: &Instruction) -> bool {
    let is_type = |word| Type::named(word).is_some_and(holds_data) || word == "pred";
    modifiers_of(instruction.name()).is_some_and(|list| {
        instruction
            .modifiers()
            .all(|word| is_type(word) || lists(list, word))
    })
}

/// Whether a kernel means the same without it. A checked kernel never starts ahead of its input.
pub(super) fn is_hint(instruction: &Instruction) -> bool {
    matches!(
        instruction.name(),
        "prefetch" | "prefetchu" | "griddepcontrol" | "pmevent"
    )
}

pub(super) fn is_video(name: &str) -> bool {
    lists(VIDEO, name)
}

pub(super) fn is_special(name: &str) -> bool {
    lists(SPECIAL_REGISTERS, name)
}

pub(super) fn holds_data(ty: Type) -> bool {
    !matches!(
        ty,
        Type::Pred | Type::TexRef | Type::SamplerRef | Type::SurfRef
    )
}
