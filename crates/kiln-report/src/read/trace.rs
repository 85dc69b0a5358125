//! Trace JSON, read one event at a time.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::{self, BufRead, BufReader};

use kiln::Backend;
use kiln::profile::{Entry, Kind, Record};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::json::{Json, Key};
use super::launches::Launches;
use super::mend::Mended;
use super::{CUT_OFF, check_version, device, invalid, nanoseconds};
use crate::text;
use crate::trace::CATEGORIES;

/// The categories that PyTorch has or had, besides those that kiln writes.
const OTHER_CATEGORIES: [(Kind, &str); 4] = [
    (Kind::Call, "cuda_runtime"),
    (Kind::Call, "Runtime"),
    (Kind::Copy, "Memcpy"),
    (Kind::Fill, "Memset"),
];
/// Skipped events of further categories are only in the total.
const CATEGORY_LIMIT: usize = 100;
const CATEGORIES_SHOWN: usize = 8;

struct Events<'a> {
    visit: &'a mut dyn FnMut(Entry),
    /// When the times start, in a trace that kiln wrote.
    origin: Option<u64>,
    /// The host thread of each process and `tid`, in a trace that kiln wrote.
    threads: HashMap<(u32, u32), u32>,
    launches: Launches,
    skipped: u64,
    skipped_by_category: BTreeMap<String, u64>,
    /// Events that kiln would have used, but for their times.
    untimed: u64,
}

pub fn read(text: &mut dyn BufRead, visit: &mut dyn FnMut(Entry)) -> io::Result<()> {
    // The parser takes single bytes, which only a `BufReader` itself gives quickly.
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(Mended::new(text)));
    let mut events = Events {
        visit,
        origin: None,
        threads: HashMap::new(),
        launches: Launches::default(),
        skipped: 0,
        skipped_by_category: BTreeMap::new(),
        untimed: 0,
    };
    let outcome = (&mut events).deserialize(&mut parser);
    events.finish();
    match outcome.and_then(|()| parser.end()) {
        Ok(()) => visit(Entry::End),
        Err(error) if error.is_eof() => visit(Entry::Incomplete(CUT_OFF.into())),
        Err(error) if error.is_io() => return Err(error.into()),
        Err(error) => return Err(invalid(error.to_string())),
    }
    Ok(())
}

impl<'de> DeserializeSeed<'de> for &mut Events<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Events<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of trace events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut found = false;
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "traceEvents" => {
                    found = true;
                    map.next_value_seed(&mut *self)?;
                }
                "deviceProperties" => self.name_devices(&map.next_value()?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        found
            .then_some(())
            .ok_or_else(|| de::Error::custom("this is no trace: it has no `traceEvents`"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        let mut has_phases = false;
        while let Some(event) = events.next_element::<Json>()? {
            let phase = event.get(Key::Ph).text().map(str::trim);
            has_phases |= phase.is_some();
            match (phase, kind(&event)) {
                (Some("M"), _) => self.metadata(&event).map_err(de::Error::custom)?,
                (Some("X"), Some(kind)) => self.span(kind, &event),
                _ => self.skip(&event),
            }
        }
        if self.skipped > 0 && !has_phases {
            return Err(de::Error::custom("this is no trace: no event has a `ph`"));
        }
        Ok(())
    }
}

fn kind(event: &Json) -> Option<Kind> {
    let category = event.get(Key::Cat).text()?.trim();
    let mut known = CATEGORIES.iter().chain(&OTHER_CATEGORIES);
    let found = known.find(|(_, name)| name.eq_ignore_ascii_case(category));
    found.map(|(kind, _)| *kind)
}

impl Events<'_> {
    fn name_devices(&mut self, devices: &Json) {
        for properties in devices.items() {
            let (index, name) = (properties.get(Key::Id), properties.get(Key::Name));
            if let Some((index, name)) = index.whole().zip(name.text()) {
                (self.visit)(Entry::Device(Backend::Cuda, index, name.into()));
            }
        }
    }

    fn metadata(&mut self, event: &Json) -> Result<(), String> {
        let args = event.get(Key::Args);
        let value = args.get(Key::Kiln);
        let text = |value: &Json| value.text().map(str::to_owned);
        let entry = match event.get(Key::Name).text().unwrap_or_default() {
            "kiln_version" => {
                check_version(value.item(0).whole().unwrap_or(0))?;
                self.origin = Some(value.item(1).whole().unwrap_or(0));
                None
            }
            "thread_name" if self.origin.is_some() => {
                // The first release gave the thread only in a name like `thread 7f calls`.
                let named = || {
                    let name = args.get(Key::Name).text()?.strip_prefix("thread ")?;
                    u32::from_str_radix(name.split(' ').next()?, 16).ok()
                };
                let thread = args.get(Key::Thread).id().or_else(named);
                self.threads.extend(thread.map(|id| (track(event), id)));
                None
            }
            "kiln_device" => (value.item(0).text().and_then(device))
                .zip(text(value.item(1)))
                .map(|((backend, index), name)| Entry::Device(backend, index, name)),
            "kiln_note" => text(value).map(Entry::Note),
            "kiln_incomplete" => text(value).map(Entry::Incomplete),
            "kiln_dropped" => value.whole().map(Entry::Dropped),
            _ => None,
        };
        entry.into_iter().for_each(&mut self.visit);
        Ok(())
    }

    fn span(&mut self, kind: Kind, event: &Json) {
        let Some(record) = self.record(kind, event) else {
            self.untimed += 1;
            return;
        };
        match event.get(Key::Args).get(Key::Correlation).whole() {
            Some(id) if kind != Kind::Range => self.launches.add(id, record, self.visit),
            _ => (self.visit)(Entry::Record(record)),
        }
    }

    fn record(&self, kind: Kind, event: &Json) -> Option<Record> {
        let time = |value: &Json| nanoseconds(value.float()?);
        let instant = |value| Some(time(value)?.saturating_add(self.origin.unwrap_or(0)));
        let (start, duration) = (instant(event.get(Key::Ts))?, time(event.get(Key::Dur))?);
        // PyTorch writes zeros for work whose times it lost.
        if (start, duration, self.origin) == (0, 0, None) {
            return None;
        }
        let (process, lane) = track(event);
        let mut record = Record::default();
        record.name = event.get(Key::Name).text().unwrap_or("(no name)").into();
        (record.kind, record.process) = (kind, process);
        (record.start, record.duration) = (Some(start), duration);
        if !kind.is_on_device() {
            record.stream = *self.threads.get(&(process, lane)).unwrap_or(&lane);
            return Some(record);
        }
        let arg = |key| event.get(Key::Args).get(key);
        let (backend, index) = (arg(Key::Device).text().and_then(device))
            .unwrap_or((Backend::Cuda, arg(Key::Device).whole().unwrap_or(0)));
        (record.backend, record.device) = (Some(backend), index);
        record.stream = arg(Key::Stream).id().unwrap_or(lane);
        record.host_start = instant(arg(Key::Enqueued));
        record.host_thread = arg(Key::Thread).id();
        (record.grid, record.block) = (arg(Key::Grid).sizes(), arg(Key::Block).sizes());
        record.dynamic_shared = arg(Key::DynamicShared).whole();
        record.static_shared = arg(Key::StaticShared).whole();
        record.registers = arg(Key::Registers).whole();
        record.occupancy = arg(Key::Occupancy).float().map(|share| share as f32);
        (record.bytes, record.pinned) = (arg(Key::Bytes).whole(), arg(Key::Pinned).flag());
        Some(record)
    }

    fn skip(&mut self, event: &Json) {
        self.skipped += 1;
        let category = event.get(Key::Cat).text().unwrap_or("with no category");
        let has_room = self.skipped_by_category.len() < CATEGORY_LIMIT;
        match self.skipped_by_category.get_mut(category) {
            Some(count) => *count += 1,
            None if has_room => drop(self.skipped_by_category.insert(category.into(), 1)),
            None => {}
        }
    }

    /// Passes on what still waits, and says what was left out.
    fn finish(mut self) {
        self.launches.release(0, self.visit);
        if self.skipped > 0 {
            let mut categories = Vec::from_iter(self.skipped_by_category);
            categories.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            categories.truncate(CATEGORIES_SHOWN);
            let others = self.skipped - categories.iter().map(|(_, count)| count).sum::<u64>();
            categories.extend((others > 0).then(|| ("of other categories".into(), others)));
            let counts = categories.iter();
            let counts = counts.map(|(name, count)| format!("{count} {}", text::short_name(name)));
            (self.visit)(Entry::Note(format!(
                "events that kiln does not use were skipped: {}",
                Vec::from_iter(counts).join(", ")
            )));
        }
        if self.untimed > 0 {
            (self.visit)(Entry::Note(format!(
                "kernels, transfers, calls or ranges with no valid time were skipped: {}",
                self.untimed
            )));
        }
    }
}

/// An event's `pid` and `tid`.
fn track(event: &Json) -> (u32, u32) {
    let id = |key| event.get(key).id().unwrap_or(0);
    (id(Key::Pid), id(Key::Tid))
}
