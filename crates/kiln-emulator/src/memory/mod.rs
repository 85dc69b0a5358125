//! Device memory, as an address space of its own.
//!
//! Each allocation sits in the middle of a 64 GiB slot that is not used again, above every address of the host. So an
//! address names its allocation even when it is far out of bounds, or freed long ago. Memory that the host shares has
//! the host's address, as it has on a GPU.

pub(crate) mod history;
pub(crate) mod storage;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use self::history::{Actor, Footprint, History, Run};
use self::storage::{Words, Written};
use crate::order::Work;
use crate::report::{Report, ReportKind};
use crate::texture::Texture;

pub(crate) const SLOT_BITS: u32 = 36;
const FIRST_SLOT: u64 = 1 << (57 - SLOT_BITS);
const LARGEST_ALLOCATION: u64 = 1 << (SLOT_BITS - 2);
/// Copies and fills pass through a buffer of this size.
const CHUNK: usize = 1 << 16;

/// Which checks run. Bounds, alignment, use after free, barriers and deadlock are always checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Checks {
    /// Races and uninitialised memory too.
    #[default]
    All,
    /// Only those that cost next to nothing.
    Bounds,
}

/// Where an allocation came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegionKind {
    /// [`Memory::allocate`].
    Device,
    /// [`Memory::allocate_host`] or [`Memory::map_host`].
    Host,
    /// A module's `__device__` variable.
    Variable,
    /// A module's `__constant__` variable, which kernels cannot write.
    Constant,
}

/// A live allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// Its first address.
    pub address: u64,
    /// Its size in bytes.
    pub len: u64,
    /// Where it came from.
    pub kind: RegionKind,
}

pub(crate) struct Allocation {
    pub region: Region,
    /// What a report calls it, if it is a variable.
    pub name: Option<String>,
    /// Starts at the region's address, rounded down to a word.
    pub words: Words,
    /// Absent where all bytes count as written.
    pub written: Option<Written>,
    pub history: Mutex<History>,
    /// Tells a running kernel that still holds it.
    pub freed: AtomicBool,
}

impl Allocation {
    /// Zeroed memory. If it is `tracked`, its bytes count as uninitialised.
    pub fn new(region: Region, name: Option<String>, tracked: bool) -> Result<Self, Report> {
        let full = || {
            Report::new(
                ReportKind::OutOfMemory,
                format!("cannot allocate {} bytes: the host has no room", region.len),
            )
        };
        let len = usize::try_from(region.len).map_err(|_| full())?;
        let words = Words::zeroed(
            len,
            if region.kind == RegionKind::Host {
                4096
            } else {
                4
            },
        )
        .ok_or_else(full)?;
        let written = tracked
            .then(|| Written::none(len).ok_or_else(full))
            .transpose()?;
        Ok(Self {
            region,
            name,
            words,
            written,
            history: Mutex::default(),
            freed: AtomicBool::new(false),
        })
    }

    /// The position of `address` in `words`, in bytes.
    #[inline(always)]
    pub fn offset(&self, address: u64) -> usize {
        address.wrapping_sub(self.region.address & !3) as usize
    }

    #[inline(always)]
    pub fn holds(&self, address: u64, len: u64) -> bool {
        len <= self.region.len && address.wrapping_sub(self.region.address) <= self.region.len - len
    }

    pub fn describe(&self) -> String {
        match &self.name {
            Some(name) => name.clone(),
            None => format!("the allocation at {:#x}", self.region.address),
        }
    }
}

/// Why an address has no allocation.
pub(crate) enum Missing {
    Freed,
    Wild,
}

#[derive(Default)]
struct Table {
    live: BTreeMap<u64, Arc<Allocation>>,
    slots: u64,
    used: u64,
    textures: HashMap<u64, Texture>,
    last_texture: u64,
}

struct Shared {
    table: RwLock<Table>,
    capacity: u64,
    checks: Checks,
    /// Counts writes from outside a kernel and ends of launches, either of which may end a kernel's wait.
    activity: AtomicU64,
    /// The sizes of the allocations that kernels made with `malloc`, by address, and their sum.
    heap: Mutex<(HashMap<u64, u64>, u64)>,
}

/// An address space. Clones are handles to the same one.
///
/// Reads, writes, fills and copies take the [`Work`] that they belong to, so that a race with other work is reported.
/// With `None` they are neither checked for races nor remembered.
#[derive(Clone)]
pub struct Memory(Arc<Shared>);

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("used", &self.used())
            .field("checks", &self.0.checks)
            .finish_non_exhaustive()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    /// An empty address space whose allocations may total `capacity` bytes.
    pub fn new(capacity: u64, checks: Checks) -> Self {
        Self(Arc::new(Shared {
            table: RwLock::default(),
            capacity,
            checks,
            activity: AtomicU64::new(0),
            heap: Mutex::default(),
        }))
    }

    /// The checks that its kernels and copies get.
    pub fn checks(&self) -> Checks {
        self.0.checks
    }

    /// The bytes of all live allocations.
    pub fn used(&self) -> u64 {
        self.table().used
    }

    fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.0.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn table_mut(&self) -> RwLockWriteGuard<'_, Table> {
        self.0.table.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn activity(&self) -> &AtomicU64 {
        &self.0.activity
    }

    /// Allocates uninitialised device memory, and gives its address.
    pub fn allocate(&self, len: u64) -> Result<u64, Report> {
        self.add(len, RegionKind::Device, None)
    }

    /// Allocates zeroed memory that the host shares, for pinned or managed memory. Its address is also a host pointer
    /// with exposed provenance, which is valid until it is freed.
    pub fn allocate_host(&self, len: u64) -> Result<u64, Report> {
        self.add(len, RegionKind::Host, None)
    }

    pub(crate) fn add(
        &self,
        len: u64,
        kind: RegionKind,
        name: Option<String>,
    ) -> Result<u64, Report> {
        let mut table = self.table_mut();
        let free = self
            .0
            .capacity
            .saturating_sub(table.used)
            .min(LARGEST_ALLOCATION);
        let refusal = |reason: &str| {
            Report::new(
                ReportKind::OutOfMemory,
                format!("cannot allocate {len} bytes: {reason}"),
            )
        };
        if len > free {
            return Err(refusal(&format!("the emulator has room for {free}")));
        }
        let tracked = kind == RegionKind::Device && self.0.checks == Checks::All;
        let mut allocation = Allocation::new(
            Region {
                address: 0,
                len,
                kind,
            },
            name,
            tracked,
        )?;
        let address = if kind == RegionKind::Host {
            allocation.words.all().as_ptr().expose_provenance() as u64
        } else {
            let slot = FIRST_SLOT + table.slots;
            if slot >> (64 - SLOT_BITS) != 0 {
                return Err(refusal("the emulator has run out of addresses"));
            }
            table.slots += 1;
            slot << SLOT_BITS | 1 << (SLOT_BITS - 1)
        };
        allocation.region.address = address;
        table.insert(allocation);
        Ok(address)
    }

    /// A kernel's `malloc`, which gives null when the heap is full.
    pub(crate) fn heap_allocate(&self, len: u64) -> u64 {
        let (mut heap, cost) = (lock(&self.0.heap), len.saturating_add(64));
        let fits = cost <= crate::launch::limits::HEAP_BYTES - heap.1;
        let Some(address) = fits.then(|| self.allocate(len).ok()).flatten() else {
            return 0;
        };
        heap.0.insert(address, cost);
        heap.1 += cost;
        address
    }

    /// A kernel's `free`. Says whether `malloc` gave this address.
    pub(crate) fn heap_free(&self, address: u64) -> bool {
        let mut heap = lock(&self.0.heap);
        let cost = heap.0.remove(&address);
        heap.1 -= cost.unwrap_or(0);
        cost.is_some() && self.free(address).is_ok()
    }

    /// Lets kernels reach `len` bytes of the host's memory, at the same address.
    ///
    /// # Safety
    ///
    /// The bytes, rounded outwards to multiples of 4, must be valid for reads and writes until [`Memory::free`] and all
    /// launches and copies that began before it have returned. The host must not use them while that work does.
    pub unsafe fn map_host(&self, pointer: *mut u8, len: usize) -> Result<u64, Report> {
        let (address, len) = (pointer.addr() as u64, len as u64);
        let refusal = |reason| {
            Report::new(
                ReportKind::InvalidValue,
                format!("cannot map {len} bytes at {address:#x}: {reason}"),
            )
        };
        let first = NonNull::new(pointer.map_addr(|address| address & !3))
            .ok_or_else(|| refusal("it is null"))?;
        let mut table = self.table_mut();
        let before = table.live.range(..address + len.max(1)).next_back();
        if before.is_some_and(|(start, other)| start + other.region.len.max(1) > address) {
            return Err(refusal("some of them are mapped already"));
        }
        // SAFETY: the caller vouches for these words, and `first` was rounded to one.
        let words =
            unsafe { Words::borrowed(first.cast(), (address % 4 + len).div_ceil(4) as usize) };
        let region = Region {
            address,
            len,
            kind: RegionKind::Host,
        };
        table.insert(Allocation {
            region,
            name: None,
            words,
            written: None,
            history: Mutex::default(),
            freed: AtomicBool::new(false),
        });
        Ok(address)
    }

    /// Frees or unmaps the allocation that starts at `address`.
    pub fn free(&self, address: u64) -> Result<(), Report> {
        let mut table = self.table_mut();
        let Some(allocation) = table.live.remove(&address) else {
            let message =
                format!("cannot free {address:#x}, which is not the start of a live allocation");
            return Err(Report::new(ReportKind::InvalidValue, message));
        };
        allocation.freed.store(true, Relaxed);
        table.used -= allocation.region.len;
        Ok(())
    }

    /// The live allocation that holds `address`.
    pub fn region(&self, address: u64) -> Option<Region> {
        self.nearest(address)
            .ok()
            .filter(|found| found.holds(address, 1))
            .map(|found| found.region)
    }

    /// Whether `address` lies where device memory does, live or not. No pointer of the host does.
    pub fn is_device_address(address: u64) -> bool {
        address >> SLOT_BITS >= FIRST_SLOT
    }

    /// The allocation that `address` was derived from, which may not hold it.
    pub(crate) fn nearest(&self, address: u64) -> Result<Arc<Allocation>, Missing> {
        let table = self.table();
        if Self::is_device_address(address) {
            let slot = address >> SLOT_BITS;
            let missing = if slot - FIRST_SLOT < table.slots {
                Missing::Freed
            } else {
                Missing::Wild
            };
            return table
                .live
                .get(&(slot << SLOT_BITS | 1 << (SLOT_BITS - 1)))
                .cloned()
                .ok_or(missing);
        }
        let before = table.live.range(..=address).next_back();
        let near = before.filter(|(start, found)| address - **start < found.region.len + 4096);
        near.map(|(_, found)| found.clone()).ok_or(Missing::Wild)
    }

    /// Checks a copy's or fill's access, and adds it to the allocation's history.
    fn access(
        &self,
        name: &str,
        wrote: bool,
        address: u64,
        len: u64,
        work: Option<&Work>,
    ) -> Result<Arc<Allocation>, Report> {
        let verb = if wrote { "wrote" } else { "read" };
        let report = |kind, rest: &str| {
            Report::new(
                kind,
                format!("{name} {verb} {len} bytes at {address:#x}, {rest}"),
            )
        };
        let allocation = self.nearest(address).map_err(|missing| match missing {
            Missing::Freed => report(ReportKind::UseAfterFree, "which was freed"),
            Missing::Wild => report(ReportKind::OutOfBounds, "which is in no allocation"),
        })?;
        if !allocation.holds(address, len) {
            let rest = format!(
                "but {} has {} bytes",
                allocation.describe(),
                allocation.region.len
            );
            return Err(report(ReportKind::OutOfBounds, &rest));
        }
        if let Some(work) = work.filter(|_| self.0.checks == Checks::All && len > 0) {
            let start = allocation.offset(address) as u64;
            let mut footprint = Footprint::default();
            let runs = if wrote {
                &mut footprint.writes
            } else {
                &mut footprint.reads
            };
            runs.push(Run {
                start,
                end: start + len,
                site: 0,
                strong: false,
            });
            let actor = Arc::new(Actor {
                name: name.into(),
                lines: None,
                has_fences: false,
            });
            lock(&allocation.history)
                .record(work, &actor, footprint)
                .map_err(|conflict| {
                    let what = format!("byte {} of {}", conflict.offset, allocation.describe());
                    let message = format!("race: {name} {verb} {what} {}", work.place);
                    Report::new(ReportKind::Race, message)
                        .note(format!("{}, and nothing orders the two", conflict.other))
                })?;
        }
        self.0.activity.fetch_add(wrote.into(), Relaxed);
        Ok(allocation)
    }

    /// Copies to the host. Bytes that nothing wrote read as zeros.
    pub fn read(&self, address: u64, into: &mut [u8], work: Option<&Work>) -> Result<(), Report> {
        let from = self.access("a copy", false, address, into.len() as u64, work)?;
        from.words.read(from.offset(address), into);
        Ok(())
    }

    /// Copies from the host.
    pub fn write(&self, address: u64, from: &[u8], work: Option<&Work>) -> Result<(), Report> {
        let to = self.access("a copy", true, address, from.len() as u64, work)?;
        to.words.write(to.offset(address), from);
        to.written
            .iter()
            .for_each(|written| written.set(to.offset(address), from.len(), true));
        Ok(())
    }

    /// Writes `pattern` `count` times.
    pub fn fill(
        &self,
        address: u64,
        pattern: &[u8],
        count: u64,
        work: Option<&Work>,
    ) -> Result<(), Report> {
        let len = count.saturating_mul(pattern.len() as u64);
        let to = self.access("a fill", true, address, len, work)?;
        let (offset, len) = (to.offset(address), len as usize);
        let chunk = pattern.repeat(len.min(CHUNK).div_ceil(pattern.len().max(1)));
        for done in (0..len).step_by(chunk.len().max(1)) {
            to.words
                .write(offset + done, &chunk[..chunk.len().min(len - done)]);
        }
        to.written
            .iter()
            .for_each(|written| written.set(offset, len, true));
        Ok(())
    }

    /// Copies `len` bytes, as `memmove` does. Uninitialised bytes stay so in the copy.
    pub fn copy(&self, to: u64, from: u64, len: u64, work: Option<&Work>) -> Result<(), Report> {
        let source = self.access("a copy", false, from, len, work)?;
        let target = self.access("a copy", true, to, len, work)?;
        let len = len as usize;
        let mut buffer = vec![0; len.min(CHUNK)];
        let chunks = len.div_ceil(CHUNK);
        for index in 0..chunks {
            let done = CHUNK * if to > from { chunks - 1 - index } else { index };
            let (from, to, len) = (
                source.offset(from) + done,
                target.offset(to) + done,
                CHUNK.min(len - done),
            );
            source.words.read(from, &mut buffer[..len]);
            target.words.write(to, &buffer[..len]);
            match (&source.written, &target.written) {
                (Some(source), Some(target)) if !source.all(from, len) => {
                    let bits: Vec<bool> = (from..from + len)
                        .map(|at| source.any_in_word(at, 1))
                        .collect();
                    (to..)
                        .zip(bits)
                        .for_each(|(at, bit)| target.set(at, 1, bit));
                }
                (_, Some(target)) => target.set(to, len, true),
                (_, None) => {}
            }
        }
        Ok(())
    }

    /// Makes a texture or surface object, and gives the handle that kernels take.
    pub fn create_texture(&self, texture: Texture) -> Result<u64, Report> {
        texture.validate()?;
        let mut table = self.table_mut();
        table.last_texture += 1;
        let handle = table.last_texture;
        table.textures.insert(handle, texture);
        Ok(handle)
    }

    /// Destroys a texture or surface object, and says whether there was one.
    pub fn destroy_texture(&self, handle: u64) -> bool {
        self.table_mut().textures.remove(&handle).is_some()
    }

    pub(crate) fn texture(&self, handle: u64) -> Option<Texture> {
        self.table().textures.get(&handle).copied()
    }
}

impl Table {
    fn insert(&mut self, allocation: Allocation) {
        self.used += allocation.region.len;
        self.live
            .insert(allocation.region.address, Arc::new(allocation));
    }
}
