//! Lays numbers, vectors, pointers and structs out as the kernel's compiler does.

use kiln::signature::Scalar;

use super::make::Element;
use super::number::store;
use crate::error::{Result, refuse};
use crate::expr::Scope;
use crate::job::arg::Field;

/// CUDA aligns no vector to more than this.
const MAX_CUDA_ALIGN: usize = 16;

/// What laying out needs to know of the device.
#[derive(Clone, Copy)]
pub struct Packer<'a> {
    /// Whether vectors follow OpenCL's rules, by which three lanes take the room of four.
    pub pads_vectors: bool,
    /// The address of a buffer's element, given the buffer's name and the element's index.
    pub address: &'a dyn Fn(&str, usize) -> Result<u64>,
}

/// A struct's fields, without the padding at its end.
struct Laid {
    bytes: Vec<u8>,
    align: usize,
}

impl Packer<'_> {
    /// For use before any buffer exists. Every pointer is null.
    pub fn without_addresses(pads_vectors: bool) -> Self {
        Self {
            pads_vectors,
            address: &|_, _| Ok(0),
        }
    }

    /// The bytes of one `element`, whose alignment is `align` where that is known, and else 1.
    pub fn pack(
        self,
        fields: &[Field],
        (element, align): (Element, usize),
        scope: &Scope,
    ) -> Result<Vec<u8>> {
        match element {
            Element::Numbers(scalar, lanes) => self.vector(fields, (scalar, lanes), scope),
            Element::Padded(scalar) => self.vector(fields, (scalar, 4), scope),
            Element::Struct(size) => self.structure(fields, (Some(size), align), scope),
            Element::Unknown => self.structure(fields, (None, align), scope),
        }
    }

    /// What the fields make by themselves: a pointer, or else a struct.
    pub fn element_of(self, fields: &[Field]) -> Result<Element> {
        if let [
            Field {
                target: Some(_), ..
            },
        ] = fields
        {
            return Ok(Element::Numbers(Scalar::U64, 1));
        }
        let Laid { bytes, align } = self.lay_out(fields, None)?;
        Ok(Element::Struct(bytes.len().next_multiple_of(align)))
    }

    /// One number fills all lanes.
    fn vector(
        self,
        fields: &[Field],
        (scalar, lanes): (Scalar, usize),
        scope: &Scope,
    ) -> Result<Vec<u8>> {
        for field in fields {
            match field.stated.map(|stated| stated.scalar()) {
                Some(other) if other == scalar => {}
                Some(_) if field.target.is_some() => {
                    refuse!("it is a pointer, where {scalar} is needed")
                }
                Some(other) => refuse!("it is an {other}, where {scalar} is needed"),
                None => {}
            }
        }
        let count = match fields.len() {
            1 => lanes,
            3 if lanes == 4 => 3,
            count if count == lanes => lanes,
            count => refuse!("it has {count} numbers, where {lanes} are needed"),
        };
        let mut bytes = vec![0; scalar.size() * lanes];
        let numbers = fields.iter().cycle().take(count);
        for (field, out) in numbers.zip(bytes.chunks_exact_mut(scalar.size())) {
            let value = field.value.eval(scope)?;
            match &field.target {
                Some(name) => {
                    out.copy_from_slice(&(self.address)(name, value.count()?)?.to_le_bytes())
                }
                None => store(scalar, &value, out)?,
            }
        }
        Ok(bytes)
    }

    fn structure(
        self,
        fields: &[Field],
        (size, own_align): (Option<usize>, usize),
        scope: &Scope,
    ) -> Result<Vec<u8>> {
        let Laid { mut bytes, align } = self.lay_out(fields, Some(scope))?;
        let filled = bytes.len().next_multiple_of(align);
        let padded = filled.next_multiple_of(own_align.max(1));
        match size {
            Some(size) if size != padded => {
                refuse!("it has {padded} bytes, where the struct has {size}")
            }
            // Some member is aligned more strictly than the fields say, and may lie anywhere.
            Some(size) if filled < size && own_align < size => refuse!(
                "its fields fill {filled} bytes of {size}, and the struct is aligned to {own_align}; \
                 write a vector as one field, as in `f32x4:1,2,3,4`, and other padding as fields"
            ),
            _ => bytes.resize(padded, 0),
        }
        Ok(bytes)
    }

    /// Without a scope, every field is zero.
    fn lay_out(self, fields: &[Field], scope: Option<&Scope>) -> Result<Laid> {
        let (mut bytes, mut most_align) = (Vec::new(), 1);
        for run in fields.chunk_by(|_, next| next.is_further_lane) {
            let Some(stated) = run[0].stated else {
                refuse!(
                    "write the type of each number, as in `f32:1.5,i32:3`, or give a .npy file"
                );
            };
            let (scalar, lanes) = (stated.scalar(), usize::from(stated.lanes));
            let (room, align) = match lanes {
                _ if self.pads_vectors => (
                    lanes.next_power_of_two(),
                    lanes.next_power_of_two() * scalar.size(),
                ),
                _ if !lanes.is_power_of_two() => (lanes, scalar.size()),
                _ => (lanes, (lanes * scalar.size()).min(MAX_CUDA_ALIGN)),
            };
            if run.len() > 1 && !run.len().is_multiple_of(lanes) {
                refuse!(
                    "an {scalar}x{lanes} has {} numbers; give 1 or {lanes}",
                    run.len()
                );
            }
            most_align = most_align.max(align);
            for member in run.chunks(lanes) {
                let start = bytes.len().next_multiple_of(align);
                bytes.resize(start, 0);
                if let Some(scope) = scope {
                    bytes.extend(self.vector(member, (scalar, lanes), scope)?);
                }
                bytes.resize(start + room * scalar.size(), 0);
            }
        }
        Ok(Laid {
            bytes,
            align: most_align,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::arg::{Arg, Form};

    fn words(text: &str, pads_vectors: bool, (size, align): (usize, usize)) -> Result<Vec<u32>> {
        let Form::Value(fields) = Arg::parse(text, "".as_ref())?.form else {
            panic!("{text} is no value")
        };
        let address = &|name: &str, index| Ok((name.len() * 100 + index) as u64);
        let packer = Packer {
            pads_vectors,
            address,
        };
        let bytes = packer.pack(&fields, (Element::Struct(size), align), &[])?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    #[test]
    fn a_struct_is_padded_as_in_c() -> Result<()> {
        assert_eq!(words("u8:1,u32:2,u16:3", false, (12, 4))?, [1, 2, 3]);
        assert_eq!(
            words("i32:1,@ab[7],i32:2", false, (24, 8))?,
            [1, 0, 207, 0, 2, 0]
        );
        assert!(words("f32:1", false, (8, 4)).is_err());
        Ok(())
    }

    #[test]
    fn a_vector_in_a_struct_follows_its_language() -> Result<()> {
        let three = "i32:9,i32x3:1,2,3,i32:8";
        assert_eq!(words(three, false, (20, 4))?, [9, 1, 2, 3, 8]);
        assert_eq!(
            words(three, true, (48, 16))?,
            [9, 0, 0, 0, 1, 2, 3, 0, 8, 0, 0, 0]
        );
        assert_eq!(
            words("i32:9,i32x2:1,2,3,4", false, (24, 8))?,
            [9, 0, 1, 2, 3, 4]
        );
        assert_eq!(words("i32x2:5,i32x2:6", false, (16, 8))?, [5, 5, 6, 6]);
        // CUDA's `long4` is aligned to 16 bytes, and OpenCL's to 32.
        assert_eq!(words("i32:9,i64x4:1", false, (48, 16))?[4], 1);
        assert_eq!(words("i32:9,i64x4:1", true, (64, 32))?[8], 1);
        assert!(words("i32x4:1,2", true, (16, 16)).is_err());
        Ok(())
    }

    #[test]
    fn fields_that_could_lie_elsewhere_are_refused() -> Result<()> {
        assert!(words("i32:9,1,2,3,4", true, (32, 16)).is_err());
        assert_eq!(words("i32:9,0,0,0,1,2,3,4", true, (32, 16))?[4], 1);
        assert_eq!(words("i32:1,2,3", true, (16, 16))?, [1, 2, 3, 0]);
        Ok(())
    }
}
