//! Reads the kernels and variables of a cubin, which is an ELF file.

use super::signature::Param;
use super::symbols::{KernelSymbol, Symbols, VariableSymbol, placed_param};

struct Section<'a> {
    name: &'a str,
    kind: usize,
    link: usize,
    data: &'a [u8],
}

/// The little-endian number in `bytes[at..at + size]`.
pub(crate) fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let digits = bytes.get(at..)?.get(..size)?;
    digits
        .iter()
        .rev()
        .fold(0u64, |value, &byte| value << 8 | u64::from(byte))
        .try_into()
        .ok()
}

fn string(table: &[u8], at: usize) -> Option<&str> {
    std::ffi::CStr::from_bytes_until_nul(table.get(at..)?)
        .ok()?
        .to_str()
        .ok()
}

/// The sections of a 64-bit ELF file, if all of it lies inside `elf`. The driver takes no length.
fn sections(elf: &[u8]) -> Option<Vec<Section<'_>>> {
    const NO_BITS: usize = 8;
    const ALLOCATED_AT_LOAD: [usize; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];
    elf.get(number(elf, 0x20, 8)?..)?
        .get(..number(elf, 0x36, 2)? * number(elf, 0x38, 2)?)?;
    let headers = elf
        .get(number(elf, 0x28, 8)?..)?
        .get(..64 * number(elf, 0x3c, 2)?)?;
    let data = |header: &[u8]| match number(header, 4, 4)? {
        kind if kind == NO_BITS || ALLOCATED_AT_LOAD.contains(&kind) => Some(&[][..]),
        // Newer cubins mirror such sections under other kinds.
        0x7000_0000.. => Some(contents(elf, header).unwrap_or_default()),
        _ => contents(elf, header),
    };
    let names = data(headers.chunks(64).nth(number(elf, 0x3e, 2)?)?)?;
    let section = |header: &[u8]| {
        let (kind, link) = (number(header, 4, 4)?, number(header, 40, 4)?);
        Some(Section {
            name: string(names, number(header, 0, 4)?)?,
            kind,
            link,
            data: data(header)?,
        })
    };
    headers.chunks(64).map(section).collect()
}

fn contents<'a>(elf: &'a [u8], header: &[u8]) -> Option<&'a [u8]> {
    elf.get(number(header, 24, 8)?..)?
        .get(..number(header, 32, 8)?)
}

/// `None` if this is not a whole cubin.
pub(crate) fn read(elf: &[u8]) -> Option<Symbols> {
    const MACHINE_CUDA: usize = 190;
    const SYMBOL_TABLE: usize = 2;
    const IS_ENTRY: u8 = 0x10;
    const IN_GLOBAL_MEMORY: u8 = 0x20;
    (elf.starts_with(b"\x7fELF\x02") && number(elf, 0x12, 2)? == MACHINE_CUDA).then_some(())?;
    let sections = sections(elf)?;
    let by_name: std::collections::HashMap<_, _> =
        sections.iter().map(|s| (s.name, s.data)).collect();
    let table = sections
        .iter()
        .find(|section| section.kind == SYMBOL_TABLE)?;
    let names = sections.get(table.link)?.data;
    // The architecture moved to the second byte of the flags in version 8 of the ABI.
    let arch = number(elf, if elf[8] < 8 { 0x30 } else { 0x31 }, 1)?;
    let mut symbols = Symbols {
        target: Some(arch.to_string()),
        ..Symbols::default()
    };
    for record in table.data.chunks_exact(24) {
        let symbol = string(names, number(record, 0, 4)?)?.to_owned();
        let home = sections
            .get(number(record, 6, 2)?)
            .map_or("", |section| section.name);
        if record[5] & IS_ENTRY != 0 && home.starts_with(".text") {
            let params = read_params(by_name.get(&*format!(".nv.info.{symbol}"))?)?;
            symbols.kernels.push(KernelSymbol {
                symbol,
                params,
                max_block_threads: None,
            });
        } else if number(record, 6, 2)? == 0 && record[5] & 0xe0 == IN_GLOBAL_MEMORY {
            symbols.undefined.push((symbol, number(record, 16, 8)?));
        } else if !symbol.starts_with('.')
            && (home.starts_with(".nv.global") || home == ".nv.constant3")
        {
            symbols.variables.push(VariableSymbol {
                symbol,
                in_constant_memory: home == ".nv.constant3",
            });
        }
    }
    Some(symbols)
}

/// Reads a kernel's attributes. Each is a format, a tag, and a value or the length of its data.
fn read_params(mut info: &[u8]) -> Option<Vec<Param>> {
    const HAS_DATA: u8 = 4;
    const PARAM: u8 = 0x17;
    const LARGE_PARAM: u8 = 0x45;
    let mut params = Vec::new();
    while let [format, tag, _, _, rest @ ..] = info {
        let length = if *format == HAS_DATA {
            number(info, 2, 2)?
        } else {
            0
        };
        let (data, rest) = rest.split_at_checked(length)?;
        if matches!(*tag, PARAM | LARGE_PARAM) {
            let size = if *tag == PARAM {
                number(data, 8, 4)? >> 18
            } else {
                number(data, 8, 2)?
            };
            params.push((number(data, 4, 2)?, placed_param(number(data, 6, 2)?, size)));
        }
        info = rest;
    }
    params.sort_unstable_by_key(|(ordinal, _)| *ordinal);
    Some(params.into_iter().map(|(_, param)| param).collect())
}
