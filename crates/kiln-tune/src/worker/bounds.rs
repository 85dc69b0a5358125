//! Gives a checked launch the memory that its pointers lead into.
//!
//! A checked kernel takes no bare address, and follows a pointer only into memory that is declared.
//! The buffers themselves are already borrowed as arguments, so each such use gets an *alias*: a
//! second buffer over the same memory.

use std::collections::BTreeMap;

use kiln::interop::RawMemory;
use kiln::prelude::*;

use super::arguments::{Arguments, Slot};
use super::launch::BufferArg;
use crate::error::Result;

/// By the index of the argument. One for an address reaches from there to the end of its buffer.
pub type Aliases = BTreeMap<usize, Buffer<u8>>;

pub fn aliases(stream: &Stream, arguments: &Arguments, buffers: &[BufferArg]) -> Result<Aliases> {
    let mut aliases = Aliases::new();
    for buffer in buffers {
        if !arguments.pointed_at.contains(&buffer.index) {
            continue;
        }
        let guarded = buffer.memory.borrow();
        let start = guarded.memory.view(guarded.data.clone())?.address()?;
        let end = start + guarded.data.len() as u64;
        for (index, slot) in arguments.slots[..arguments.passed].iter().enumerate() {
            let from = match *slot {
                Slot::Buffer(_) if index == buffer.index => start,
                // The end of one buffer may be the start of the next, which then wins.
                Slot::Address(address) if address == end && aliases.contains_key(&index) => {
                    continue;
                }
                Slot::Address(address) if (start..=end).contains(&address) => address,
                _ => continue,
            };
            // SAFETY: the launch keeps the buffer, and a worker does all its work on this stream.
            let alias =
                unsafe { stream.adopt_buffer(RawMemory::Cuda(from), (end - from) as usize, ())? };
            aliases.insert(index, alias);
        }
    }
    Ok(aliases)
}
