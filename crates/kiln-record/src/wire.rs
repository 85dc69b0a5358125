//! What the injected library and the command say to each other. Both are compiled from this file
//! into one binary, so the format needs no version.
//!
//! A connection starts with the process id. Each message is then a tag and numbers of seven bits a
//! byte. Both ends keep the same small table of recent names, so a long name is rarely sent twice.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use crate::{Activity, GpuApi, Kind, Message};

/// The variable that holds the path of the command's socket.
pub const SOCKET: &str = "KILN_PROFILE_SOCKET";
/// The variable that lists the copies of CUPTI that the command found.
pub const CUPTI_FILES: &str = "KILN_PROFILE_CUPTI";
/// The variable that is set if recording waits for the program to start it.
pub const PAUSED: &str = "KILN_PROFILE_PAUSED";

const KINDS: [Kind; 5] = [
    Kind::Kernel,
    Kind::Copy,
    Kind::Fill,
    Kind::Call,
    Kind::Range,
];
const APIS: [Option<GpuApi>; 3] = [None, Some(GpuApi::Cuda), Some(GpuApi::OpenCl)];
const NAME_SLOTS: usize = 1021;
const FIELDS: usize = 24;

const RECORD: u64 = 0;
const NAME: u64 = 1;
const DEVICE: u64 = 2;
const NOTE: u64 = 3;
const DROPPED: u64 = 4;
const END: u64 = 5;

/// Writes one connection's messages.
#[derive(Debug)]
pub struct Encoder {
    bytes: Vec<u8>,
    names: Vec<Arc<str>>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            names: vec![Arc::default(); NAME_SLOTS],
        }
    }
}

impl Encoder {
    /// The bytes to send for these messages.
    pub fn encode(&mut self, messages: &[Message]) -> &[u8] {
        self.bytes.clear();
        for message in messages {
            match message {
                Message::Activity(record) => self.record(record),
                Message::Device(api, index, name) => {
                    self.text(
                        &[DEVICE, position(&APIS, Some(*api)), (*index).into()],
                        name,
                    );
                }
                Message::Note(note) => self.text(&[NOTE], note),
                Message::Dropped(count) => self.numbers(&[DROPPED, *count]),
                Message::End => self.numbers(&[END]),
            }
        }
        &self.bytes
    }

    fn record(&mut self, record: &Activity) {
        let slot = record.name.as_ptr() as usize % NAME_SLOTS;
        if !Arc::ptr_eq(&self.names[slot], &record.name) {
            self.names[slot] = record.name.clone();
            self.text(&[NAME, slot as u64], &record.name);
        }
        // Zero stands for `None`.
        let wide = |value: Option<u64>| value.map_or(0, |value| value.saturating_add(1));
        let narrow = |value: Option<u32>| wide(value.map(u64::from));
        let [grid, block] = [record.grid, record.block]
            .map(|sizes| [0, 1, 2].map(|i| narrow(sizes.map(|sizes| sizes[i]))));
        let fields: [u64; FIELDS] = [
            position(&KINDS, record.kind),
            position(&APIS, record.api),
            record.device.into(),
            record.context.into(),
            record.stream.into(),
            wide(record.start),
            record.duration,
            wide(record.host_start),
            wide(record.host_duration),
            narrow(record.host_thread),
            grid[0],
            grid[1],
            grid[2],
            block[0],
            block[1],
            block[2],
            narrow(record.dynamic_shared),
            narrow(record.static_shared),
            narrow(record.registers),
            narrow(record.occupancy.map(f32::to_bits)),
            narrow(record.cache_requested),
            narrow(record.cache_executed),
            wide(record.bytes),
            narrow(record.pinned.map(u32::from)),
        ];
        self.numbers(&[RECORD, slot as u64]);
        self.numbers(&fields);
    }

    fn numbers(&mut self, numbers: &[u64]) {
        for mut number in numbers.iter().copied() {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
    }

    fn text(&mut self, before: &[u64], text: &str) {
        self.numbers(before);
        self.numbers(&[text.len() as u64]);
        self.bytes.extend_from_slice(text.as_bytes());
    }
}

fn position<T: PartialEq>(list: &[T], value: T) -> u64 {
    list.iter().position(|known| *known == value).unwrap_or(0) as u64
}

/// Reads one connection's messages.
#[derive(Debug)]
pub struct Decoder<R> {
    /// The connection.
    pub input: R,
    /// The sender's process id.
    pub process: u32,
    names: Vec<Arc<str>>,
}

impl<R: BufRead> Decoder<R> {
    /// Reads the process id that starts a connection.
    pub fn new(mut input: R) -> io::Result<Self> {
        let mut process = [0; 4];
        input.read_exact(&mut process)?;
        Ok(Self {
            input,
            process: u32::from_le_bytes(process),
            names: vec![Arc::default(); NAME_SLOTS],
        })
    }

    /// Waits for the next message.
    pub fn message(&mut self) -> io::Result<Message> {
        loop {
            return Ok(match self.number()? {
                NAME => {
                    let slot = self.number()? as usize % NAME_SLOTS;
                    self.names[slot] = self.text()?.into();
                    continue;
                }
                RECORD => Message::Activity(self.record()?),
                DEVICE => {
                    let api = self.one_of(&APIS)?.ok_or(io::ErrorKind::InvalidData)?;
                    Message::Device(api, self.number()? as u32, self.text()?)
                }
                NOTE => Message::Note(self.text()?),
                DROPPED => Message::Dropped(self.number()?),
                END => Message::End,
                _ => return Err(io::ErrorKind::InvalidData.into()),
            });
        }
    }

    fn record(&mut self) -> io::Result<Activity> {
        let mut record = Activity::default();
        let slot = self.number()? as usize % NAME_SLOTS;
        (record.name, record.process) = (self.names[slot].clone(), self.process);
        (record.kind, record.api) = (self.one_of(&KINDS)?, self.one_of(&APIS)?);
        for field in [&mut record.device, &mut record.context, &mut record.stream] {
            *field = self.number()? as u32;
        }
        (record.start, record.duration) = (self.wide()?, self.number()?);
        (record.host_start, record.host_duration) = (self.wide()?, self.wide()?);
        record.host_thread = self.narrow()?;
        for sizes in [&mut record.grid, &mut record.block] {
            let [x, y, z] = [self.narrow()?, self.narrow()?, self.narrow()?];
            *sizes = x.zip(y).zip(z).map(|((x, y), z)| [x, y, z]);
        }
        for field in [
            &mut record.dynamic_shared,
            &mut record.static_shared,
            &mut record.registers,
        ] {
            *field = self.narrow()?;
        }
        record.occupancy = self.narrow()?.map(f32::from_bits);
        (record.cache_requested, record.cache_executed) = (self.narrow()?, self.narrow()?);
        (record.bytes, record.pinned) = (self.wide()?, self.wide()?.map(|flag| flag != 0));
        Ok(record)
    }

    fn number(&mut self) -> io::Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let mut byte = [0];
            self.input.read_exact(&mut byte)?;
            number |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                break;
            }
        }
        Ok(number)
    }

    fn wide(&mut self) -> io::Result<Option<u64>> {
        Ok(self.number()?.checked_sub(1))
    }

    fn narrow(&mut self) -> io::Result<Option<u32>> {
        Ok(self.wide()?.map(|number| number as u32))
    }

    fn one_of<T: Copy>(&mut self, list: &[T]) -> io::Result<T> {
        Ok(*list
            .get(self.number()? as usize)
            .ok_or(io::ErrorKind::InvalidData)?)
    }

    fn text(&mut self) -> io::Result<String> {
        let (length, mut text) = (self.number()?, String::new());
        if self.input.by_ref().take(length).read_to_string(&mut text)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_crosses_the_wire() {
        let mut record = Activity::default();
        (record.name, record.api, record.kind) = ("é".into(), Some(GpuApi::OpenCl), Kind::Fill);
        (record.process, record.device, record.context, record.stream) = (9, 1, 2, u32::MAX);
        (record.start, record.duration) = (Some(1 << 62), 3);
        (record.host_start, record.host_duration) = (Some(4), Some(0));
        record.host_thread = Some(14);
        (record.grid, record.block) = (Some([5, 6, 7]), Some([8, 9, 10]));
        (
            record.dynamic_shared,
            record.static_shared,
            record.registers,
        ) = (Some(11), Some(12), Some(13));
        (record.cache_requested, record.cache_executed) = (Some(1), Some(2));
        (record.occupancy, record.bytes, record.pinned) = (Some(0.75), Some(1 << 40), Some(false));
        let device = Message::Device(GpuApi::Cuda, 3, "H100".into());
        let record = Message::Activity(record);
        let messages = [
            device,
            record.clone(),
            record,
            Message::Dropped(300),
            Message::End,
        ];

        let bytes = [&9u32.to_le_bytes(), Encoder::default().encode(&messages)].concat();
        let mut decoder = Decoder::new(&bytes[..]).unwrap();
        assert_eq!(
            messages,
            std::array::from_fn(|_| decoder.message().unwrap())
        );
        assert!(decoder.message().is_err());
    }
}
