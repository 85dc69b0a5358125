//! NumPy's .npy files. npyz reads and writes the header; the data moves as bytes.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use kiln::signature::Scalar;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};
use py_literal::Value as Python;

use super::number::SCALARS;
use super::{Layout, allocate};
use crate::error::{Error, Result, refuse};

/// NumPy refuses a longer header too.
const MAX_HEADER: usize = 10_240;
const MAGIC: &[u8] = b"\x93NUMPY";
/// A record with more numbers than this is compared as bytes.
const MOST_FIELDS: usize = 1 << 20;

/// A file whose header has been checked. Its data is read only when asked for.
pub struct Npy {
    pub layout: Layout,
    path: PathBuf,
    file: File,
    stored: DType,
}

impl Npy {
    pub fn open(path: &Path) -> Result<Self> {
        Self::check(path).map_err(|cause| Error::reading(path, cause))
    }

    fn check(path: &Path) -> Result<Self> {
        let mut file = super::open(path)?;
        let header = read_header(&mut file)?;
        let (stored, mut shape) = (header.dtype(), header.shape().to_vec());
        let Some(size) = stored.num_bytes().filter(|_| !stored.uses_pickled_array()) else {
            refuse!("it holds Python objects; save an array of numbers");
        };
        if header.order() == Order::Fortran && shape.iter().filter(|&&n| n > 1).count() > 1 {
            refuse!(
                "it is in Fortran order; save np.ascontiguousarray(a) to pass it by rows, \
                 or a.T to pass it by columns"
            );
        }
        let layout = match &stored {
            DType::Plain(plain) if plain.type_char() != TypeChar::RawData => {
                let Some((scalar, count)) = numbers_in(plain) else {
                    refuse!("no kernel takes its element type, {}", stored.descr());
                };
                shape.extend((count > 1).then_some(count as u64));
                Layout::numbers(scalar, shape)?
            }
            _ => Layout::new(None, stored.descr().replace("'>", "'<"), size, shape)?,
        };
        let present = file
            .metadata()?
            .len()
            .saturating_sub(file.stream_position()?);
        if present != layout.bytes as u64 {
            let promised = layout.bytes;
            refuse!(
                "it is damaged: the header promises {promised} bytes of data, but {present} follow"
            );
        }
        Ok(Self {
            layout,
            path: path.into(),
            file,
            stored,
        })
    }

    /// The data, in little-endian order.
    pub fn read(mut self) -> Result<Vec<u8>> {
        let mut data = allocate(self.layout.bytes)?;
        (self.file.read_exact(&mut data)).map_err(|error| Error::reading(&self.path, error))?;
        if data.is_empty() {
            return Ok(data);
        }
        let mut swaps = Vec::new();
        let size = big_endian_numbers(&self.stored, 0, &mut swaps);
        if !swaps.is_empty() {
            for element in data.chunks_exact_mut(size) {
                swaps
                    .iter()
                    .for_each(|number| element[number.clone()].reverse());
            }
        }
        Ok(data)
    }
}

fn read_header(file: &mut File) -> Result<NpyHeader> {
    let damaged = |cause: &dyn std::fmt::Display| {
        let cause = crate::text::excerpt(&cause.to_string());
        Error::input(format!("it is damaged, or not a .npy file: {cause}"))
    };
    let mut read = |bytes: &mut [u8]| {
        file.read_exact(bytes)
            .map_err(|_| damaged(&"it has no whole header"))
    };
    let (mut start, mut length) = ([0; 8], [0; 4]);
    read(&mut start)?;
    let Some(&[version @ 1..=3, 0]) = start.strip_prefix(MAGIC) else {
        return Err(damaged(
            &"it does not start as versions 1 to 3 of that format do",
        ));
    };
    read(&mut length[..if version == 1 { 2 } else { 4 }])?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_HEADER {
        refuse!("its header has {length} bytes, and the limit is {MAX_HEADER}");
    }
    let mut bytes = vec![0; length];
    read(&mut bytes)?;
    let text: String = match version {
        3 => String::from_utf8_lossy(&bytes).into(),
        _ => bytes.into_iter().map(char::from).collect(),
    };
    let mut header: Python = text.trim_end().parse().map_err(|error| damaged(&error))?;
    if let Python::Dict(entries) = &mut header {
        entries.iter_mut().for_each(|(_, value)| simplify(value));
    }
    let text = header.to_string();
    let simpler = [
        MAGIC,
        &[3, 0],
        &(text.len() as u32).to_le_bytes(),
        text.as_bytes(),
    ]
    .concat();
    NpyHeader::from_reader(&simpler[..]).map_err(|error| damaged(&error))
}

/// Rewrites the fields that NumPy writes and npyz does not read: those with a title, and arrays of arrays.
fn simplify(descr: &mut Python) {
    let Python::List(fields) = descr else { return };
    for field in fields {
        let Python::Tuple(field) = field else {
            continue;
        };
        if let Some(Python::Tuple(title_and_name)) = field.first()
            && let [_, name] = &title_and_name[..]
        {
            field[0] = name.clone();
        }
        while let [_, Python::Tuple(inner), Python::Tuple(outer)] = &mut field[..]
            && let [element, Python::Tuple(shape)] = &inner[..]
        {
            outer.extend(shape.iter().cloned());
            field[1] = element.clone();
        }
        field.iter_mut().skip(1).take(1).for_each(simplify);
    }
}

/// The kind of number in a plain element, and how many: a complex one has two.
fn numbers_in(plain: &TypeStr) -> Option<(Scalar, usize)> {
    let (kind, count) = match plain.type_char() {
        TypeChar::Complex => ("f", 2),
        other => (other.to_str(), 1),
    };
    let name = format!("{kind}{}'", plain.num_bytes()? / count);
    let scalar = SCALARS
        .into_iter()
        .find(|&scalar| dtype(scalar).ends_with(&name));
    Some((scalar?, count))
}

/// The size of a record, and the offset and kind of each number in it. Padding has none.
pub fn fields(dtype: &str) -> Option<(usize, Vec<(usize, Scalar)>)> {
    fn add(dtype: &DType, start: usize, found: &mut Vec<(usize, Scalar)>) -> usize {
        let end = start + dtype.num_bytes().unwrap_or(0);
        match dtype {
            _ if end == start || found.len() > MOST_FIELDS => {}
            DType::Array(count, item) => _ = (0..*count).fold(start, |at, _| add(item, at, found)),
            DType::Record(fields) => {
                fields.iter().fold(start, |at, field| match &*field.name {
                    "" => at + field.dtype.num_bytes().unwrap_or(0),
                    _ => add(&field.dtype, at, found),
                });
            }
            DType::Plain(plain) => {
                let scalar = numbers_in(plain).map_or(Scalar::U8, |(scalar, _)| scalar);
                let offsets = (start..end).step_by(scalar.size()).take(MOST_FIELDS + 1);
                found.extend(offsets.map(|at| (at, scalar)));
            }
        }
        end
    }
    let record = dtype.starts_with('[').then(|| DType::parse(dtype).ok())??;
    let mut found = Vec::new();
    let size = add(&record, 0, &mut found);
    (1..=MOST_FIELDS)
        .contains(&found.len())
        .then_some((size, found))
}

/// Finds the numbers of one element that need their bytes reversed, and gives the element's end.
fn big_endian_numbers(dtype: &DType, start: usize, found: &mut Vec<Range<usize>>) -> usize {
    let end = start + dtype.num_bytes().unwrap_or(0);
    match dtype {
        _ if end == start => end,
        DType::Array(count, item) => {
            (0..*count).fold(start, |at, _| big_endian_numbers(item, at, found))
        }
        DType::Record(fields) => fields.iter().fold(start, |at, field| {
            big_endian_numbers(&field.dtype, at, found)
        }),
        DType::Plain(plain) => {
            let middle = start.midpoint(end);
            match (plain.endianness(), plain.type_char()) {
                (Endianness::Big, TypeChar::Complex) => found.extend([start..middle, middle..end]),
                (Endianness::Big, _) => found.push(start..end),
                _ => {}
            }
            end
        }
    }
}

pub fn dtype(scalar: Scalar) -> String {
    let order = if scalar.size() == 1 { '|' } else { '<' };
    let kind = match scalar {
        Scalar::Bool => 'b',
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => 'i',
        Scalar::F16 | Scalar::F32 | Scalar::F64 => 'f',
        // NumPy has no bfloat16, so its bits travel as uint16.
        _ => 'u',
    };
    format!("'{order}{kind}{}'", scalar.size())
}

pub fn write(out: &mut impl Write, dtype: &str, shape: &[u64], data: &[u8]) -> io::Result<()> {
    let options = npyz::WriteOptions::new_header_only().dtype(DType::parse(dtype)?);
    options
        .shape(shape)
        .writer(out)
        .write_header_only()?
        .write_all(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Result<(Layout, Vec<u8>)> {
        let header =
            format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
        let length = (header.len() as u16).to_le_bytes();
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&[b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat())?;
        let npy = Npy::open(file.path())?;
        Ok((npy.layout.clone(), npy.read()?))
    }

    #[test]
    fn big_endian_numbers_pairs_and_records_read_right() -> Result<()> {
        let data = [1, 2, 3, 4, 5, 6, 7, 8];
        assert_eq!(load("'<i4'", "False", "(2,)", &data)?.1, data);
        assert_eq!(
            load("'>i4'", "False", "(2,)", &data)?.1,
            [4, 3, 2, 1, 8, 7, 6, 5]
        );
        let (layout, pair) = load("'>c8'", "False", "(1,)", &data)?;
        assert_eq!(layout, Layout::numbers(Scalar::F32, vec![1, 2])?);
        assert_eq!(pair, [4, 3, 2, 1, 8, 7, 6, 5]);
        let record = "[('a', '>u2', (2,)), ('b', '<f4')]";
        assert_eq!(
            load(record, "False", "()", &data)?.1,
            [2, 1, 4, 3, 5, 6, 7, 8]
        );
        Ok(())
    }

    #[test]
    fn records_read_as_numpy_writes_them() -> Result<()> {
        let flat = load(
            "[('c', '>u2', (2, 1, 2))]",
            "False",
            "(1,)",
            &[1, 2, 3, 4, 5, 6, 7, 8],
        )?;
        for descr in [
            "[('c', ('>u2', (1, 2)), (2,))]",
            "[('c', (('>u2', (2,)), (1,)), (2,))]",
            "[(('A title', 'c'), '>u2', (2, 1, 2))]",
        ] {
            assert_eq!(
                load(descr, "False", "(1,)", &[1, 2, 3, 4, 5, 6, 7, 8])?,
                flat
            );
        }
        let inner = "[('a', '|u1'), ('', '|V1'), ('b', [('c', ('<i2', (1,)), (2,))])]";
        let numbers = vec![(0, Scalar::U8), (2, Scalar::I16), (4, Scalar::I16)];
        assert_eq!(
            fields(&load(inner, "False", "()", &[0; 6])?.0.dtype),
            Some((6, numbers))
        );
        Ok(())
    }

    #[test]
    fn files_that_cannot_be_passed_are_refused_by_name() {
        let refusal = |descr, fortran, shape| {
            load(descr, fortran, shape, &[0; 16])
                .unwrap_err()
                .to_string()
        };
        assert!(refusal("'<f4'", "True", "(2, 2)").contains("Fortran order"));
        assert!(refusal("'<f4'", "False", "(5,)").contains("promises 20 bytes"));
        assert!(refusal("'<f4'", "False", "(1000000000000,)").contains("damaged"));
        assert!(refusal("'<f4'", "False", "(4").contains("damaged"));
        let long = format!("(4,){}", " ".repeat(MAX_HEADER));
        assert!(refusal("'<f4'", "False", &long).contains("the limit is 10240"));
        assert!(refusal("'|O'", "False", "(2,)").contains("Python objects"));
        assert!(refusal("'<U2'", "False", "(2,)").contains("'<U2'"));
        assert!(load("'<f4'", "True", "(1, 4)", &[0; 16]).is_ok());
    }
}
