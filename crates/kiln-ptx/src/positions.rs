//! Follows `.loc` directives to the line that a report should name.

use std::collections::HashMap;

use crate::{Loc, Position};

/// The source of the instructions of one function, as they are read in order.
#[derive(Debug, Default)]
pub struct Positions {
    /// For the place of each inlined call, the line to name there, and the file of the outermost caller.
    callers: HashMap<Position, (Position, u32)>,
    current: Option<Position>,
}

impl Positions {
    /// Takes the innermost place in the function's own file, since a line of `atomicAdd` in a header helps nobody.
    pub fn see(&mut self, loc: &Loc) {
        let (caller, own_file) = match &loc.inlined {
            Some((_, call)) => self
                .callers
                .get(call)
                .copied()
                .unwrap_or((*call, call.file)),
            None => (loc.position, loc.position.file),
        };
        let named = if loc.position.file == own_file {
            loc.position
        } else {
            caller
        };
        self.callers.insert(loc.position, (named, own_file));
        if named.line != 0 {
            self.current = Some(named);
        }
    }

    /// The place of the next instruction.
    pub fn current(&self) -> Option<Position> {
        self.current
    }
}
