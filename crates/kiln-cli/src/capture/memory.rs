//! Finds the memory that a launch can reach, and stores it.
//!
//! On CUDA that is each allocation that an aligned word of the arguments points into, and then each
//! that a word of those points into. A number that only looks like a pointer costs room, and no more.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::bail;
use kiln_tune::capture::{Argument, Piece, Stored};

use super::server::Program;
use super::wire::{Launch, flag, kind};
use crate::print;

const CHUNK: u64 = 16 << 20;
/// All addresses of GPUs, and of the emulator.
const ADDRESSES: Range<u64> = 1 << 32..1 << 58;
/// How much of a free block of PyTorch's is kept, should an argument point into it.
const MOST_FREE_BYTES: u64 = 32 << 20;
/// More would not fit into a job's file.
const MOST_PIECES: usize = 16_000;

/// A block's size, the bytes that its tensor asked for, and whether it is in use.
type Block = (u64, u64, bool);

/// PyTorch cuts tensors from large allocations. Each segment has its address, whether it is of a
/// graph's pool, and its blocks.
#[derive(Default)]
pub struct Torch(Vec<(u64, bool, Vec<Block>)>);

impl Torch {
    pub fn ask(program: &Program, scratch: &Path) -> anyhow::Result<Self> {
        let file = tempfile::NamedTempFile::new_in(scratch)?;
        let bytes = |bytes: &[u8]| format!("bytes({bytes:?})");
        let (code, path) = (include_bytes!("torch_blocks.py"), file.path().as_os_str());
        let statement = format!(
            "exec({}, dict(path={}))",
            bytes(code),
            bytes(path.as_encoded_bytes())
        );
        program.ask(kind::PYTHON, &[], &[statement.as_bytes()])?;
        Ok(Self(
            serde_json::from_slice(&fs::read(&file)?).unwrap_or_default(),
        ))
    }

    /// What to keep for an address, if it is PyTorch's. That is nothing for a stale pointer, such as
    /// the unused part of a struct may have.
    fn narrow(&self, address: u64, is_argument: bool, is_in_graph: bool) -> Option<Range<u64>> {
        let earlier = self.0.iter().filter(|segment| segment.0 <= address);
        let &(mut start, is_of_graph, ref blocks) = earlier.max_by_key(|segment| segment.0)?;
        // The tensors of a recorded graph count as free, and share their blocks over time.
        if is_of_graph && is_in_graph {
            let whole = start..start + blocks.iter().map(|block| block.0).sum::<u64>();
            return whole.contains(&address).then_some(whole);
        }
        for &(size, asked, is_used) in blocks {
            if address < start + size {
                return Some(match is_used {
                    true => start..start + asked,
                    false if is_argument => start..start + size.min(MOST_FREE_BYTES),
                    false => 0..0,
                });
            }
            start += size;
        }
        None
    }
}

pub struct Memory<'a> {
    program: &'a Program,
    folder: &'a Path,
    max_bytes: u64,
    bytes: u64,
    /// Each piece, after its address or its OpenCL buffer.
    pieces: Vec<(u64, Piece)>,
    /// By each address at which a piece starts, its end and its index.
    places: BTreeMap<u64, (u64, usize)>,
    /// Words of the memory that was read, which may be pointers.
    found: Vec<u64>,
    /// If known, all that the process has mapped. Other words need not be asked about.
    mapped: Option<Vec<Range<u64>>>,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let words = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
    words.filter(|word| ADDRESSES.contains(word))
}

/// The one of the rising `ranges` that holds an address.
fn holding(ranges: &[Range<u64>], address: u64) -> Option<&Range<u64>> {
    let next = ranges.partition_point(|range| range.end <= address);
    ranges.get(next).filter(|range| range.start <= address)
}

/// The driver holds each device address in the process's own address space too.
fn mapped(process: u32) -> Vec<Range<u64>> {
    let range = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(range)
        .collect()
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a Program, folder: &'a Path, max_bytes: u64) -> Self {
        Self {
            program,
            folder,
            max_bytes,
            bytes: 0,
            pieces: Vec::new(),
            places: BTreeMap::new(),
            found: Vec::new(),
            mapped: None,
        }
    }

    fn make_room(&mut self, bytes: u64) -> anyhow::Result<()> {
        self.bytes += bytes;
        if self.bytes > self.max_bytes {
            let [needed, limit] = [self.bytes, self.max_bytes].map(print::bytes);
            bail!(
                "it reaches at least {needed} of memory, and the limit is {limit}; `--max-memory` allows more"
            );
        }
        Ok(())
    }

    fn store(
        &mut self,
        file: String,
        (from, bytes): (u64, u64),
        is_scanned: bool,
    ) -> anyhow::Result<Stored> {
        let chunk = |offset: u64| {
            let request = [from, offset, CHUNK.min(bytes - offset)];
            let chunk = self
                .program
                .ask(kind::READ, &request, &[])?
                .parts
                .pop()
                .unwrap_or_default();
            if is_scanned {
                let is_mapped = |&word: &u64| {
                    self.mapped
                        .as_ref()
                        .is_none_or(|all| holding(all, word).is_some())
                };
                self.found.extend(words(&chunk).filter(is_mapped));
            }
            anyhow::Ok(chunk)
        };
        Stored::write(
            self.folder,
            file,
            (0..bytes).step_by(CHUNK as usize).map(chunk),
        )
    }

    fn add(&mut self, from: u64, bytes: u64, address: Option<u64>) -> anyhow::Result<()> {
        let name = format!("m{}", self.pieces.len());
        let piece = Piece {
            before: self.store(format!("{name}.before"), (from, bytes), address.is_some())?,
            name,
            address,
            ..Piece::default()
        };
        self.pieces.push((from, piece));
        Ok(())
    }

    /// Stores an OpenCL buffer, unless an earlier argument has it too, and gives its name.
    pub fn buffer(&mut self, buffer: u64, bytes: u64) -> anyhow::Result<String> {
        let known = self.pieces.iter().position(|(from, _)| *from == buffer);
        let index = known.unwrap_or(self.pieces.len());
        if known.is_none() {
            self.make_room(bytes)?;
            self.add(buffer, bytes, None)?;
        }
        Ok(self.pieces[index].1.name.clone())
    }

    /// Stores the module's variables, each given by its name and its symbol.
    pub fn read_variables(&mut self, variables: &[(String, String)]) -> anyhow::Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (name, symbol) in variables {
            // The driver does not show those that only the code itself can name.
            let Ok(place) = self.program.ask(kind::VARIABLE, &[], &[symbol.as_bytes()]) else {
                continue;
            };
            self.make_room(place.word(1))?;
            let file = format!("v{}.before", pieces.len());
            pieces.push(Piece {
                name: name.clone(),
                before: self.store(file, (place.word(0), place.word(1)), true)?,
                ..Piece::default()
            });
        }
        Ok(pieces)
    }

    /// Stores all that a CUDA launch's arguments and variables lead to.
    pub fn follow(&mut self, launch: &Launch, torch: &Torch) -> anyhow::Result<()> {
        let values = || launch.arguments.iter().map(|(_, bytes)| bytes);
        let whole = Vec::from_iter(
            values()
                .filter(|bytes| bytes.len() == 8)
                .flat_map(|bytes| words(bytes)),
        );
        // In the order of the arguments, which the pieces are then named in.
        let mut addresses = Vec::from_iter(values().flat_map(|bytes| words(bytes)));
        addresses.append(&mut self.found);
        while !addresses.is_empty() {
            let mut asked = addresses.clone();
            asked.sort_unstable();
            asked.dedup();
            let bounds = self.program.ask(kind::ALLOCATIONS, &asked, &[])?.words;
            let allocations =
                Vec::from_iter(bounds.as_chunks().0.iter().map(|&[start, end]| start..end));
            if self.pieces.is_empty() {
                let is_true = |all: &Vec<_>| {
                    allocations
                        .iter()
                        .all(|own| holding(all, own.start).is_some())
                };
                self.mapped = Some(mapped(self.program.process)).filter(is_true);
            }
            let mut new = Vec::new();
            for address in addresses {
                let known = self.places.range(..=address).next_back();
                let is_new = known.is_none_or(|(_, &(end, _))| end <= address);
                let Some(allocation) = holding(&allocations, address).filter(|_| is_new) else {
                    continue;
                };
                let narrowed = torch.narrow(
                    address,
                    whole.contains(&address),
                    launch.flags & flag::IN_GRAPH != 0,
                );
                let range = narrowed.unwrap_or(allocation.clone());
                let earlier = self.places.range(..range.end).next_back();
                if !range.is_empty() && earlier.is_none_or(|(_, &(end, _))| end <= range.start) {
                    self.places
                        .insert(range.start, (range.end, self.pieces.len() + new.len()));
                    new.push(range);
                }
            }
            if self.places.len() > MOST_PIECES {
                bail!("it reaches more than the {MOST_PIECES} allocations that a capture can hold");
            }
            self.make_room(new.iter().map(|range| range.end - range.start).sum())?;
            for range in new {
                self.add(range.start, range.end - range.start, Some(range.start))?;
            }
            addresses = std::mem::take(&mut self.found);
        }
        Ok(())
    }

    /// A word as a pointer, if it leads into a piece or to its end.
    pub fn pointer(&self, word: u64) -> Option<Argument> {
        let (start, &(end, index)) = self.places.range(..=word).next_back()?;
        (word <= end).then(|| Argument::Pointer(self.pieces[index].1.name.clone(), word - start))
    }

    /// Stores each piece that has changed since it was first read.
    pub fn read_again(mut self) -> anyhow::Result<Vec<Piece>> {
        let pieces = std::mem::take(&mut self.pieces);
        let again = |(from, mut piece): (u64, Piece)| {
            let after = self.store(
                format!("{}.after", piece.name),
                (from, piece.before.bytes),
                false,
            )?;
            match after.is_like(&piece.before) {
                true => fs::remove_file(self.folder.join(after.file))?,
                false => piece.after = Some(after),
            }
            Ok(piece)
        };
        pieces.into_iter().map(again).collect()
    }
}
