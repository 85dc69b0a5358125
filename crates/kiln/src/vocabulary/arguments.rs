//! A launch's arguments as the driver takes them.

use smallvec::SmallVec;

use super::MemoryHandle;

/// Up to this many arguments, a launch allocates nothing.
pub(crate) const INLINE_ARGS: usize = 32;

/// The address and the size of each argument of a launch.
pub(crate) trait Arguments: Iterator<Item = (*const u64, usize)> + Clone {}

impl<I: Iterator<Item = (*const u64, usize)> + Clone> Arguments for I {}

/// A range of a buffer that a launch takes, on a device that has no addresses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Part {
    pub root: MemoryHandle,
    pub origin: usize,
    pub size: usize,
    pub write: bool,
    /// Whether another library owns the root, and may have sub-buffers of its own.
    pub is_foreign: bool,
}

/// The bytes of each argument. They hold no pointers into themselves, so a graph can keep them.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Packed {
    words: SmallVec<[u64; 2 * INLINE_ARGS]>,
    fields: SmallVec<[Field; INLINE_ARGS]>,
    /// The arguments that get a sub-buffer when the launch is enqueued.
    pub parts: SmallVec<[(usize, Part); 2]>,
    pub reach: Reach,
}

/// What the arguments say about the memory that the kernel reaches besides them.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Reach {
    pub has_raw_pointer: bool,
    /// One of its buffers may be a table of pointers.
    pub has_table: bool,
    /// The caller listed all memory behind pointers.
    pub is_declared: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Field {
    /// Where the value starts, or `LOCAL`.
    word: u32,
    bytes: u32,
    kind: FieldKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FieldKind {
    /// The user's own bytes.
    Value {
        /// That of their type, up to 8.
        align: u8,
        /// Whether the user expects them to change.
        varies: bool,
    },
    /// A buffer's address or handle.
    Buffer,
    Other,
}

const LOCAL: u32 = u32::MAX;

impl Packed {
    /// Each argument's address and size. The address of OpenCL's local memory is null.
    #[inline]
    pub fn iter(&self) -> impl Arguments {
        let words = self.words.as_ptr();
        self.fields.iter().map(move |field| match field.word {
            LOCAL => (std::ptr::null(), field.bytes as usize),
            word => (words.wrapping_add(word as usize), field.bytes as usize),
        })
    }

    /// Copies only the bytes in use, where `clone` moves all the room for arguments about.
    pub fn copy_from(&mut self, other: &Self) {
        self.words.clone_from(&other.words);
        self.fields.clone_from(&other.fields);
        self.parts.clone_from(&other.parts);
        self.reach = other.reach;
    }

    pub fn set_handle(&mut self, argument: usize, handle: MemoryHandle) {
        self.words[self.fields[argument].word as usize] = handle.address();
    }

    /// The kind and the bytes of each argument, apart from OpenCL's local memory.
    pub fn fields(&self) -> impl Iterator<Item = (FieldKind, &[u8])> + Clone {
        self.fields
            .iter()
            .filter(|field| field.word != LOCAL)
            .map(|field| {
                let bytes = bytemuck::cast_slice(&self.words[field.word as usize..]);
                (field.kind, &bytes[..field.bytes as usize])
            })
    }

    /// The eight bytes of an argument from `offset` on, which is a multiple of eight.
    #[inline]
    pub fn word_at(&self, argument: usize, offset: usize) -> u64 {
        self.words[self.fields[argument].word as usize + offset / 8]
    }

    /// Replaces the address or handle of each buffer argument.
    pub fn move_buffers(&mut self, new_place: impl Fn(MemoryHandle) -> MemoryHandle) {
        for field in self
            .fields
            .iter()
            .filter(|field| field.kind == FieldKind::Buffer)
        {
            let word = &mut self.words[field.word as usize];
            *word = new_place(MemoryHandle::from_address(*word)).address();
        }
        for (_, part) in &mut self.parts {
            part.root = new_place(part.root);
        }
    }

    #[inline]
    pub fn push_pointer(&mut self, pointer: u64, kind: FieldKind) {
        self.begin(size_of::<usize>(), kind);
        self.words.push(pointer);
    }

    pub fn push_part(&mut self, part: Part) {
        self.parts.push((self.fields.len(), part));
        self.push_pointer(0, FieldKind::Other);
    }

    pub fn push_local(&mut self, bytes: u32) {
        let (word, kind) = (LOCAL, FieldKind::Other);
        self.fields.push(Field { word, bytes, kind });
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8], kind: FieldKind) {
        self.begin(bytes.len(), kind);
        match *bytes {
            [a, b, c, d] => self
                .words
                .push(u64::from_ne_bytes([a, b, c, d, 0, 0, 0, 0])),
            _ => self.words.extend(bytes.chunks(8).map(|chunk| {
                u64::from_ne_bytes(std::array::from_fn(|i| *chunk.get(i).unwrap_or(&0)))
            })),
        }
    }

    #[inline]
    fn begin(&mut self, bytes: usize, kind: FieldKind) {
        self.fields.push(Field {
            word: self.words.len() as u32,
            bytes: bytes as u32,
            kind,
        });
    }
}
