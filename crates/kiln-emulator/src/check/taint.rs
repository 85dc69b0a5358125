//! Follows uninitialised values through registers.
//!
//! Reading uninitialised memory is no bug in itself: programs copy padding, and compilers load values that they then
//! discard. So a value is only marked, and is reported when it decides a branch or an address, or when a result that was
//! computed from it is stored to global memory.

use crate::program::{Flow, Op, Program, Row, ZERO};
use crate::run::lanes_where;

/// What is known of one row.
#[derive(Clone, Copy, Default)]
pub(crate) struct Taint {
    /// The lanes whose value is uninitialised.
    pub lanes: u32,
    /// Those among them whose value went through arithmetic.
    pub computed: u32,
    /// The op that read such a value.
    pub origin: u32,
    is_constant: bool,
}

impl Taint {
    pub fn read_at(origin: u32, lanes: u32) -> Self {
        Self {
            lanes,
            origin,
            ..Self::default()
        }
    }

    pub fn within(self, mask: u32) -> Self {
        Self {
            lanes: self.lanes & mask,
            computed: self.computed & mask,
            ..self
        }
    }

    pub fn or(self, other: Self) -> Self {
        let origin = if other.lanes == 0 {
            self.origin
        } else {
            other.origin
        };
        Self {
            lanes: self.lanes | other.lanes,
            computed: self.computed | other.computed,
            origin,
            is_constant: false,
        }
    }

    pub fn computed(self) -> Self {
        Self {
            computed: self.lanes,
            ..self
        }
    }
}

/// The marks of a warp's rows. It is empty, and costs nothing, until the warp reads something uninitialised.
#[derive(Default)]
pub(crate) struct Taints(Vec<Taint>);

impl Taints {
    #[inline(always)]
    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn of(&self, row: u32) -> Taint {
        self.0.get(row as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, program: &Program, row: u32, mask: u32, taint: Taint) {
        if !self.any() && taint.lanes & mask != 0 {
            self.start(program);
        }
        if let Some(own) = self.0.get_mut(row as usize) {
            *own = own.within(!mask).or(taint.within(mask));
        }
    }

    #[cold]
    fn start(&mut self, program: &Program) {
        self.0.resize(program.rows as usize, Taint::default());
        for row in program.constants.iter().map(|(row, _)| *row).chain([ZERO]) {
            self.0[row as usize].is_constant = true;
        }
    }

    /// The mark of an arithmetic op's result.
    pub fn result(&self, op: &Op, rows: &[Row]) -> Taint {
        let marks = op.sources.map(|source| self.of(source.low));
        let (any, [a, b, c, _]) = (marks.into_iter().fold(Taint::default(), Taint::or), marks);
        let is_true =
            |index: usize| lanes_where(&rows[op.sources[index].low as usize], |value| value != 0);
        let result = match op.flow {
            _ if any.lanes == 0 => any,
            Flow::Compute => any.computed(),
            Flow::Bits => any.within(
                marks
                    .iter()
                    .filter(|mark| !mark.is_constant)
                    .fold(u32::MAX, |all, mark| all & mark.lanes),
            ),
            Flow::Select => a
                .within(is_true(2))
                .or(b.within(!is_true(2)))
                .or(c.computed()),
            Flow::DecidedBy(value) => {
                let decides = |index, mark: Taint| {
                    !mark.lanes
                        & if value {
                            is_true(index)
                        } else {
                            !is_true(index)
                        }
                };
                any.within(!(decides(0, a) | decides(1, b)))
            }
        };
        result.or(self.of(op.guard).computed())
    }
}
