//! Turns an argument into the bytes that its parameter takes.

use std::fs;

use kiln::signature::{Param, Scalar, Type};

use super::npy::Npy;
use super::number::{is_float, store, store_float, store_int};
use super::pack::Packer;
use super::safetensors::Tensor;
use super::{Layout, allocate, mix};
use crate::capture::places;
use crate::error::{Error, Result, refuse};
use crate::expr::Value;
use crate::job::arg::{Arg, Field, Form, Pattern, Stated};

/// A type as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    /// One number, or a vector of several.
    Numbers(Scalar, usize),
    /// OpenCL's vector of three, which takes the room of four.
    Padded(Scalar),
    Struct(usize),
    Unknown,
}

impl Element {
    /// `ty` is the type of `param`, or what that points to.
    pub fn of(ty: Type, param: Option<&Param>, pads_vectors: bool) -> Self {
        // An OpenCL signature counts the padding as a lane, so only the type's name tells.
        let name = param.map_or("", Param::type_name).trim_end_matches('*');
        match ty {
            Type::Scalar(scalar) => Self::Numbers(scalar, 1),
            Type::Vector(scalar, 3 | 4) if pads_vectors && name.ends_with('3') => {
                Self::Padded(scalar)
            }
            Type::Vector(scalar, lanes) => Self::Numbers(scalar, lanes.into()),
            Type::Struct(size) => Self::Struct(size),
            _ => Self::Unknown,
        }
    }

    /// What an argument counts in: the type written ahead of it, or else this one.
    pub fn unless_stated(self, arg: &Arg) -> Self {
        match (self, arg.stated) {
            (Self::Padded(_), Some(stated @ Stated { lanes: 3, .. })) => {
                Self::Padded(stated.scalar())
            }
            (_, Some(stated)) => Self::Numbers(stated.scalar(), stated.lanes.into()),
            (_, None) => self,
        }
    }

    /// For a `void*`, the numbers that its buffer was given.
    pub fn or_like(self, layout: &Layout) -> Self {
        match (self, layout.scalar) {
            (Self::Unknown, Some(scalar)) => Self::Numbers(scalar, 1),
            _ => self,
        }
    }

    fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Numbers(scalar, _) | Self::Padded(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn size(self) -> Result<usize> {
        match self {
            Self::Numbers(scalar, lanes) => Ok(scalar.size() * lanes),
            Self::Padded(scalar) => Ok(scalar.size() * 4),
            Self::Struct(size) => Ok(size),
            Self::Unknown => refuse!("its type is not known; write one first, as in `f32:zeros:8`"),
        }
    }

    fn array(self, count: usize) -> Result<Layout> {
        match self {
            Self::Numbers(scalar, 1) => Layout::numbers(scalar, vec![count as u64]),
            Self::Numbers(scalar, lanes) => {
                Layout::numbers(scalar, vec![count as u64, lanes as u64])
            }
            Self::Padded(scalar) => Layout::numbers(scalar, vec![count as u64, 4]),
            _ => Layout::structs(self.size()?, count as u64),
        }
    }

    /// Whether an array has rows of three, each of which needs a fourth lane to be this element.
    pub fn widens(self, arg: &Arg, layout: &Layout) -> bool {
        let has_own_shape = matches!(arg.form, Form::Npy(_) | Form::Tensor(..));
        matches!(self, Self::Padded(_)) && has_own_shape && layout.shape.last() == Some(&3)
    }

    /// Refuses an array that is not made of this element.
    pub fn accept(self, arg: &Arg, layout: &Layout) -> Result<()> {
        if arg.captured().is_some() {
            return Ok(());
        }
        let held = layout
            .scalar
            .map_or("records".into(), |scalar| format!("{scalar} elements"));
        let records = layout.shape.iter().product::<u64>() as usize;
        if let Some(scalar) = self
            .scalar()
            .filter(|&scalar| layout.scalar != Some(scalar))
        {
            refuse!("it holds {held}, where {scalar} is needed")
        }
        match self {
            Self::Unknown => Ok(()),
            _ if self.widens(arg, layout) => Ok(()),
            Self::Padded(_) if layout.shape.len() > 1 && layout.shape.last() != Some(&4) => {
                refuse!(
                    "its shape is {:?}, where rows of 3 are needed, or of 4 with the padding",
                    layout.shape
                )
            }
            Self::Struct(size) if layout.scalar.is_none() && layout.bytes != records * size => {
                let theirs = layout.bytes / records;
                refuse!("its records have {theirs} bytes, where the struct has {size}")
            }
            _ if !layout.bytes.is_multiple_of(self.size()?) => {
                let (bytes, size) = (layout.bytes, self.size()?);
                refuse!("its {bytes} bytes are not a whole number of {size}-byte elements")
            }
            _ => Ok(()),
        }
    }
}

/// Copies vectors of `from` lanes of `scalar` into ones of `to`. A new lane is zero.
pub fn with_lanes(data: &[u8], scalar: Scalar, (from, to): (usize, usize)) -> Result<Vec<u8>> {
    let (from, to) = (from * scalar.size(), to * scalar.size());
    let (mut changed, shared) = (allocate(data.len() / from * to)?, from.min(to));
    for (old, new) in data.chunks_exact(from).zip(changed.chunks_exact_mut(to)) {
        new[..shared].copy_from_slice(&old[..shared]);
    }
    Ok(changed)
}

/// The array that an argument stands for. Nothing is generated or read yet.
pub fn describe(arg: &Arg, target: Element, packer: Packer) -> Result<Layout> {
    let element = target.unless_stated(arg);
    match &arg.form {
        Form::Generated(count, Pattern::Fill(fields) | Pattern::Fields(fields))
            if element == Element::Unknown && fields[0].stated.is_some() =>
        {
            packer.element_of(fields)?.array(count.count(&[])?)
        }
        Form::Generated(count, Pattern::Zeros | Pattern::Fill(_) | Pattern::Fields(_)) => {
            element.array(count.count(&[])?)
        }
        Form::Generated(..) if matches!(element, Element::Struct(_)) => {
            refuse!("write the type of the struct's numbers first, as in `f32:rand:8`")
        }
        Form::Generated(count, _) => element.array(count.count(&[])?),
        Form::Table(pointers) => Layout::numbers(Scalar::U64, vec![pointers.len() as u64]),
        Form::Npy(path) => {
            let layout = Npy::open(path)?.layout;
            let has_two_bytes = ["'<u2'", "'|V2'", "'<V2'"].contains(&layout.dtype.as_str());
            Ok(match element {
                Element::Numbers(Scalar::Bf16, _) if has_two_bytes => {
                    Layout::numbers(Scalar::Bf16, layout.shape)?
                }
                _ => layout,
            })
        }
        Form::Tensor(path, name) => Ok(Tensor::open(path, name.as_deref())?.layout),
        Form::Raw(path) => {
            let file = super::open(path).map_err(|error| Error::reading(path, error))?;
            let (bytes, size) = (file.metadata()?.len(), element.size()?.max(1));
            if !bytes.is_multiple_of(size as u64) {
                refuse!("its {bytes} bytes are not a whole number of {size}-byte elements");
            }
            element.array(bytes as usize / size)
        }
        Form::Captured(memory) => {
            // An allocation may be rounded up, or hold more than this parameter's array.
            let number = element.scalar().map(|scalar| Element::Numbers(scalar, 1));
            let count = |element: Element| {
                let size = element.size().ok().filter(|&size| size > 0)?;
                (memory.bytes.is_multiple_of(size)).then_some((element, memory.bytes / size))
            };
            let bytes = (Element::Numbers(Scalar::U8, 1), memory.bytes);
            let (element, count) = count(element).or_else(|| count(number?)).unwrap_or(bytes);
            element.array(count)
        }
        _ => refuse!("a buffer is needed, such as `zeros:N` or FILE.npy"),
    }
}

/// The bytes of an array that [`describe`] gave. `seed` is for random data that names none.
pub fn generate(arg: &Arg, layout: &Layout, seed: u64, packer: Packer) -> Result<Vec<u8>> {
    let data = match &arg.form {
        Form::Npy(path) => Npy::open(path)?.read()?,
        Form::Tensor(path, name) => Tensor::open(path, name.as_deref())?.read()?,
        Form::Raw(path) => fs::read(path).map_err(|error| Error::reading(path, error))?,
        Form::Captured(memory) => memory.read()?,
        Form::Generated(_, pattern) if layout.bytes > 0 => fill(pattern, layout, seed, packer)?,
        Form::Table(pointers) => packer.pack(pointers, (Element::Struct(layout.bytes), 1), &[])?,
        _ => Vec::new(),
    };
    if data.len() != layout.bytes {
        refuse!("the file changed while it was read");
    }
    Ok(data)
}

fn fill(pattern: &Pattern, layout: &Layout, seed: u64, packer: Packer) -> Result<Vec<u8>> {
    let mut data = allocate(layout.bytes)?;
    let scalar = layout.unit();
    let size = layout.bytes / layout.shape[0] as usize;
    let element = match layout.scalar {
        Some(scalar) => Element::Numbers(scalar, size / scalar.size()),
        None => Element::Struct(size),
    };
    let mut scope = [("i".into(), Value::Int(0))];
    let numbers = (0u64..).zip(data.chunks_exact_mut(scalar.size()));
    match pattern {
        Pattern::Zeros => {}
        Pattern::Iota => numbers.for_each(|(index, out)| store_int(scalar, index.into(), out)),
        Pattern::Random(given) => {
            let start = mix(given
                .as_ref()
                .map_or(Ok(seed as usize), |seed| seed.count(&[]))?
                as u64);
            for (index, out) in numbers {
                let bits = mix(start.wrapping_add(index));
                match is_float(scalar) {
                    true => store_float(scalar, (bits >> 11) as f64 / (1u64 << 53) as f64, out),
                    false => store_int(scalar, (bits % 100).into(), out),
                }
            }
        }
        Pattern::Each(number) => {
            for (index, out) in numbers {
                scope[0].1 = Value::Int(index.into());
                store(scalar, &number.eval(&scope)?, out)?;
            }
        }
        Pattern::Fields(fields) => {
            for (index, out) in (0..).zip(data.chunks_exact_mut(size)) {
                scope[0].1 = Value::Int(index);
                out.copy_from_slice(&packer.pack(fields, (element, 1), &scope)?);
            }
        }
        Pattern::Fill(fields) => {
            let one = packer.pack(fields, (element, 1), &[])?;
            data.chunks_exact_mut(size)
                .for_each(|element| element.copy_from_slice(&one));
        }
    }
    Ok(data)
}

/// The bytes of a parameter that is passed by value, and whose own alignment is `align`.
pub fn value(arg: &Arg, (element, align): (Element, usize), packer: Packer) -> Result<Vec<u8>> {
    let fields: &[Field] = match &arg.form {
        Form::Value(fields) => fields,
        Form::Bytes(bytes) => match element.size() {
            Ok(size) if size != bytes.len() => {
                refuse!("it has {} bytes, where {size} are needed", bytes.len())
            }
            _ => return Ok(places::relocated(bytes.clone())),
        },
        Form::Npy(_) | Form::Tensor(..) | Form::Raw(_) => {
            let layout = describe(arg, element, packer)?;
            element.accept(arg, &layout)?;
            let widens = element.widens(arg, &layout);
            let size = if widens {
                layout.bytes / 3 * 4
            } else {
                layout.bytes
            };
            if element.size().is_ok_and(|own| own != size) {
                refuse!("it holds {} bytes, and not one value", layout.bytes);
            }
            let mut bytes = generate(arg, &layout, 0, packer)?;
            bytes.resize(size, 0);
            return Ok(bytes);
        }
        _ => refuse!("a value is needed, and this is a buffer"),
    };
    // A whole float would convert, but is more likely an argument in the wrong place.
    if let (Some(scalar), None) = (element.scalar(), arg.stated) {
        for field in fields.iter().filter(|_| !is_float(scalar)) {
            if let number @ Value::Float(_) = field.value.eval(&[])? {
                refuse!("{number} is a float, where {scalar} is needed");
            }
        }
    }
    packer.pack(fields, (element, align), &[])
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn array(text: &str, target: Element) -> Result<Vec<u8>> {
        let (arg, packer) = (
            Arg::parse(text, Path::new(""))?,
            Packer::without_addresses(true),
        );
        generate(&arg, &describe(&arg, target, packer)?, 0, packer)
    }

    #[test]
    fn counts_are_in_the_parameters_elements_unless_a_type_is_written() -> Result<()> {
        let pair = Element::Numbers(Scalar::U8, 2);
        assert_eq!(array("iota:2", pair)?, [0, 1, 2, 3]);
        assert_eq!(array("u8:iota:2", pair)?, [0, 1]);
        assert_eq!(array("fill:2:7,8", pair)?, [7, 8, 7, 8]);
        assert_eq!(array("each:2:i*i", pair)?, [0, 1, 4, 9]);
        assert_eq!(
            array("fill:1:u8:1,u16:2", Element::Struct(4))?,
            [1, 0, 2, 0]
        );
        assert_eq!(
            array("each:2:u8:i,u16:7", Element::Unknown)?,
            [0, 0, 7, 0, 1, 0, 7, 0]
        );
        assert_eq!(
            array("u8x3:fill:1:1,2,3", Element::Padded(Scalar::U8))?,
            [1, 2, 3, 0]
        );
        Ok(())
    }

    /// Stored references depend on these very numbers.
    #[test]
    fn random_data_is_the_same_in_every_release() -> Result<()> {
        assert_eq!(mix(0), 0xE220_A839_7B1D_CDAF);
        let byte = Element::Numbers(Scalar::U8, 1);
        assert_eq!(array("rand:4:7", byte)?, [93, 98, 74, 6]);
        assert_ne!(array("rand:4:8", byte)?, array("rand:4:7", byte)?);
        Ok(())
    }
}
