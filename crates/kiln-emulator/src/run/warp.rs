//! A warp's registers, and the paths that its lanes are on.
//!
//! Lanes that are at the same op form a path. The path with the lowest op runs, so that the two sides of a branch meet
//! again after it. A path that polls memory steps aside, or it would starve the lane that it waits for.

use super::Grid;
use super::call::Stack;
use super::copy::PendingCopy;
use crate::check::clock::WarpClock;
use crate::check::taint::Taints;
use crate::launch::limits;
use crate::program::{Reg, Row, Special};
use crate::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum State {
    Ready,
    Polling,
    /// It is at an exchange, and some of the other members are not.
    AtExchange,
    AtBarrier(usize),
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Path {
    pub pc: u32,
    pub mask: u32,
    /// How many calls it is inside.
    pub depth: u32,
    pub state: State,
}

#[derive(Default)]
pub(super) struct Warp {
    /// Its place in the block.
    pub index: usize,
    pub rows: Vec<Row>,
    /// The lanes that have not ended.
    pub live: u32,
    /// All paths but the one that is running.
    pub paths: Vec<Path>,
    pub stacks: [Stack; 32],
    pub copies: Vec<PendingCopy>,
    /// For each lane, the op of its last store to shared or global memory, plus one.
    pub last_stores: Row,
    pub clock: WarpClock,
    pub taints: Taints,
}

impl Warp {
    pub fn new(grid: &Grid<'_>) -> Result<Box<Self>, Report> {
        let (program, launch) = (grid.program, grid.launch);
        grid.budget
            .take(u64::from(program.rows) * 144 + 64 * program.kernel.frame_size as u64)?;
        let mut rows = vec![[0; 32]; program.rows as usize];
        program
            .constants
            .iter()
            .for_each(|&(row, values)| rows[row as usize] = values);
        for &(row, special) in &program.specials {
            rows[row as usize].fill(match special {
                Special::BlockSize(axis) => launch.block[axis],
                Special::GridSize(axis) => launch.grid[axis],
                Special::DynamicShared => launch.shared_bytes,
                Special::TotalShared => launch.shared_bytes + program.shared_bytes,
                Special::Workspace { high } => (grid.workspace >> if high { 32 } else { 0 }) as u32,
                Special::Argument(word) => launch.arguments[4 * word..]
                    .iter()
                    .take(4)
                    .rfold(0, |word, &byte| word << 8 | u32::from(byte)),
                Special::Thread(_)
                | Special::Block(_)
                | Special::Warp
                | Special::Multiprocessor => 0,
            });
        }
        Ok(Box::new(Self {
            rows,
            ..Self::default()
        }))
    }

    pub fn start(
        &mut self,
        grid: &Grid<'_>,
        block: &super::block::Common,
        index: usize,
        live: u32,
    ) {
        for &(row, special) in &grid.program.specials {
            let row = &mut self.rows[row as usize];
            match special {
                Special::Thread(axis) => *row = grid.thread_indices[index][axis],
                Special::Block(axis) => row.fill(block.position[axis]),
                Special::Warp => row.fill(index as u32),
                Special::Multiprocessor => row.fill(block.index as u32 % limits::MULTIPROCESSORS),
                _ => {}
            }
        }
        if grid.program.kernel.frame_size > 0 || !grid.program.routines.is_empty() {
            self.stacks
                .iter_mut()
                .for_each(|stack| stack.start(grid.program.kernel.frame_size));
        }
        (self.index, self.live, self.last_stores, self.clock) =
            (index, live, [0; 32], WarpClock::default());
        self.paths.push(Path {
            pc: 0,
            mask: live,
            depth: 0,
            state: State::Ready,
        });
        self.copies.clear();
        self.taints.clear();
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        u64::from(self.rows[reg.high as usize][lane]) << 32
            | u64::from(self.rows[reg.low as usize][lane])
    }

    #[inline(always)]
    pub fn put(&mut self, reg: Reg, lane: usize, value: u64) {
        self.rows[reg.high as usize][lane] = (value >> 32) as u32;
        self.rows[reg.low as usize][lane] = value as u32;
    }

    /// Adds a path, or adds its lanes to one that is at the same place.
    pub fn park(&mut self, path: Path) {
        match self
            .paths
            .iter_mut()
            .find(|own| (own.pc, own.depth, own.state) == (path.pc, path.depth, path.state))
        {
            Some(same) => same.mask |= path.mask,
            None if path.mask != 0 => self.paths.push(path),
            None => {}
        }
    }

    /// Takes the path that should run, and gives with it the op at which it would catch up with another.
    pub fn next_path(&mut self) -> Option<(Path, u32)> {
        let ready = self
            .paths
            .iter()
            .enumerate()
            .filter(|(_, path)| path.state == State::Ready);
        let (at, _) = ready.min_by_key(|(_, path)| (!path.depth, path.pc))?;
        let path = self.paths.swap_remove(at);
        let others = self
            .paths
            .iter()
            .filter(|other| other.state == State::Ready && other.depth == path.depth);
        Some((path, others.map(|other| other.pc).min().unwrap_or(u32::MAX)))
    }

    /// Makes the lanes of `mask` that are in `state` ready, `advance` ops further on. Says whether there were any.
    pub fn wake(&mut self, state: State, mask: u32, advance: u32) -> bool {
        let mut any = false;
        while let Some(at) = self
            .paths
            .iter()
            .position(|path| path.state == state && path.mask & mask != 0)
        {
            let path = self.paths.swap_remove(at);
            self.park(Path {
                mask: path.mask & !mask,
                ..path
            });
            self.park(Path {
                pc: path.pc + advance,
                mask: path.mask & mask,
                state: State::Ready,
                ..path
            });
            any = true;
        }
        any
    }
}
