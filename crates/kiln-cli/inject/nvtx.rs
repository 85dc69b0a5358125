//! Listens to NVTX, by which PyTorch, kiln and others name ranges. All domains are treated as one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use kiln_record::recording::{self, lock};
use kiln_record::{Kind, Message, replays};

type P = *const c_void;

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    _version_to_payload: [u64; 4],
    message_type: i32,
    message: P,
}

const ASCII: i32 = 1;
const WIDE: i32 = 2;
const REGISTERED: i32 = 3;

/// A range's name and start, unless it started while recording was paused.
type Open = Option<(Arc<str>, u64)>;

thread_local!(static STACK: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) });
static STARTED: Mutex<BTreeMap<u64, Open>> = Mutex::new(BTreeMap::new());

unsafe fn open(message_type: i32, message: P) -> Open {
    if !recording::is_recording() || message.is_null() {
        return None;
    }
    // SAFETY: the type says what the message is. A registered string is one of ours.
    let name = unsafe {
        match message_type {
            ASCII | REGISTERED => CStr::from_ptr(message.cast()).to_string_lossy().into(),
            WIDE => {
                let codes = (0..).map(|index| *message.cast::<u32>().add(index));
                codes
                    .take_while(|&code| code != 0)
                    .flat_map(char::from_u32)
                    .collect()
            }
            _ => String::new(),
        }
    };
    Some((name.into(), recording::now()))
}

unsafe fn open_with(attributes: *const Attributes) -> Open {
    // SAFETY: NVTX passes null or a whole struct.
    unsafe {
        attributes
            .as_ref()
            .and_then(|given| open(given.message_type, given.message))
    }
}

fn close(range: Open) {
    if let Some((name, start)) = range {
        recording::emit(Message::Activity(recording::host_span(
            Kind::Range,
            name,
            start,
        )));
    }
}

fn push(range: Open) -> i32 {
    let depth = STACK.try_with(|stack| {
        stack.borrow_mut().push(range);
        stack.borrow().len() as i32 - 1
    });
    depth.unwrap_or(-1)
}

fn pop() -> i32 {
    let popped = STACK.try_with(|stack| {
        let range = stack.borrow_mut().pop()?;
        close(range);
        Some(stack.borrow().len() as i32)
    });
    popped.ok().flatten().unwrap_or(-1)
}

fn start(range: Open) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    lock(&STARTED).insert(id, range);
    id
}

fn end(id: u64) {
    let range = lock(&STARTED).remove(&id);
    close(range.flatten());
}

/// Two marks stand in for `cuProfilerStart` and `cuProfilerStop`, which OpenCL lacks. A third
/// announces a graph's steps.
fn mark(message: &CStr) {
    match message.to_bytes() {
        b"kiln profile start" => recording::set_recording(true),
        b"kiln profile stop" => recording::set_recording(false),
        text if text.starts_with(replays::PREFIX.as_bytes()) => {
            replays::announce(&message.to_string_lossy())
        }
        _ => {}
    }
}

/// Each handler with its module and its place in that module's table.
macro_rules! handlers {
    ($($module:literal $slot:literal ($($param:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {
        [$({
            #[allow(unused_unsafe)]
            unsafe extern "system" fn handler($($param: $ty),*) -> $result {
                // SAFETY: the arguments are what NVTX documents for this slot.
                unsafe { $body }
            }
            ($module, $slot, handler as P)
        }),*]
    };
}

/// Each copy of NVTX in the program calls this, and lends its tables of function slots.
#[unsafe(no_mangle)]
unsafe extern "system" fn InitializeInjectionNvtx2(
    exports: unsafe extern "system" fn(u32) -> *const Callbacks,
) -> i32 {
    type Text = *const c_char;
    let handlers = handlers! {
        1 2 (text: Text) -> () = if !text.is_null() { mark(CStr::from_ptr(text)) };
        1 4 (attributes: *const Attributes) -> u64 = start(open_with(attributes));
        1 5 (text: P) -> u64 = start(open(ASCII, text));
        1 6 (text: P) -> u64 = start(open(WIDE, text));
        1 7 (id: u64) -> () = end(id);
        1 8 (attributes: *const Attributes) -> i32 = push(open_with(attributes));
        1 9 (text: P) -> i32 = push(open(ASCII, text));
        1 10 (text: P) -> i32 = push(open(WIDE, text));
        1 11 () -> i32 = pop();
        5 2 (_domain: P, attributes: *const Attributes) -> u64 = start(open_with(attributes));
        5 3 (_domain: P, id: u64) -> () = end(id);
        5 4 (_domain: P, attributes: *const Attributes) -> i32 = push(open_with(attributes));
        5 5 (_domain: P) -> i32 = pop();
        5 10 (_domain: P, text: Text) -> Text = if text.is_null() { text } else { CStr::from_ptr(text).to_owned().into_raw() };
    };
    // SAFETY: export 1 is the table of callbacks, and a module's table has `size` addresses of slots.
    unsafe {
        let Some(callbacks) = exports(1).as_ref().filter(|_| crate::connect()) else {
            return 0;
        };
        for (module, slot, handler) in handlers {
            let (mut table, mut size) = (ptr::null(), 0);
            if (callbacks.module_table)(module, &mut table, &mut size) != 0 && slot < size {
                **table.add(slot as usize) = handler;
            }
        }
    }
    1
}

#[repr(C)]
struct Callbacks {
    _size: usize,
    module_table: unsafe extern "system" fn(u32, *mut *const *mut P, *mut u32) -> i32,
}
