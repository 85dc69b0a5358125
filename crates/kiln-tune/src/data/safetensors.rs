//! Tensors in .safetensors files. Only the header and the tensor that is asked for are read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use kiln::signature::Scalar;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};

use super::{Layout, allocate};
use crate::error::{Error, Result, refuse};
use crate::text;

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;
const MOST_NAMES_LISTED: usize = 8;

const DTYPES: [(Dtype, Scalar); 13] = [
    (Dtype::BOOL, Scalar::Bool),
    (Dtype::I8, Scalar::I8),
    (Dtype::U8, Scalar::U8),
    (Dtype::I16, Scalar::I16),
    (Dtype::U16, Scalar::U16),
    (Dtype::I32, Scalar::I32),
    (Dtype::U32, Scalar::U32),
    (Dtype::I64, Scalar::I64),
    (Dtype::U64, Scalar::U64),
    (Dtype::F16, Scalar::F16),
    (Dtype::BF16, Scalar::Bf16),
    (Dtype::F32, Scalar::F32),
    (Dtype::F64, Scalar::F64),
];

/// Splits `FILE.safetensors[:NAME]`. Both parts may hold colons.
pub fn split(text: &str) -> Option<(&str, Option<&str>)> {
    let is_file = |file| text::has_extension(Path::new(file), "safetensors");
    match text
        .match_indices(':')
        .find(|&(at, _)| is_file(&text[..at]))
    {
        Some((at, _)) => Some((&text[..at], Some(&text[at + 1..]))),
        None => is_file(text).then_some((text, None)),
    }
}

/// A tensor of a file whose header has been checked. Its data is read only when asked for.
pub struct Tensor {
    pub layout: Layout,
    path: PathBuf,
    /// At the tensor's first byte.
    file: File,
}

impl Tensor {
    /// The `name` may be left out if the file has one tensor.
    pub fn open(path: &Path, name: Option<&str>) -> Result<Self> {
        Self::find(path, name).map_err(|cause| Error::reading(path, cause))
    }

    fn find(path: &Path, name: Option<&str>) -> Result<Self> {
        let mut file = super::open(path)?;
        let header = read_header(&mut file)?;
        let mut names = header.offset_keys();
        names.sort();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let name = match (name, &names[..]) {
            (_, []) => refuse!("it holds no tensor"),
            (Some(name), _) | (None, &[name]) => name,
            (None, _) => refuse!(
                "it holds {} tensors; add `:NAME`, one of {}",
                names.len(),
                listing(&names)
            ),
        };
        let Some(info) = header.info(name) else {
            let nearest = text::nearest(name, &names).map(|(_, nearest)| nearest);
            refuse!(
                "it has no tensor `{}`; did you mean `{}`?",
                text::excerpt(name),
                nearest.unwrap_or_default()
            );
        };

        let mut shape: Vec<_> = info.shape.iter().map(|&length| length as u64).collect();
        let layout = match DTYPES.iter().find(|(dtype, _)| *dtype == info.dtype) {
            Some(&(_, scalar)) => Layout::numbers(scalar, shape)?,
            None if info.dtype == Dtype::C64 => {
                shape.push(2);
                Layout::numbers(Scalar::F32, shape)?
            }
            // CUDA's 8-bit floats are structs of one byte.
            None if info.dtype.bitsize() == 8 => Layout::numbers(Scalar::U8, shape)?,
            None => refuse!(
                "no kernel takes the element type of `{name}`, {}",
                info.dtype
            ),
        };
        let start = file.stream_position()? + info.data_offsets.0 as u64;
        file.seek(SeekFrom::Start(start))?;
        Ok(Self {
            layout,
            path: path.into(),
            file,
        })
    }

    /// The data, which the format keeps little-endian and by rows.
    pub fn read(mut self) -> Result<Vec<u8>> {
        let mut data = allocate(self.layout.bytes)?;
        (self.file.read_exact(&mut data)).map_err(|error| Error::reading(&self.path, error))?;
        Ok(data)
    }
}

/// The tensors of a file. One that is absent or damaged has none.
pub fn names(path: &Path) -> Vec<String> {
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    let header = file.and_then(|mut file| read_header(&mut file).ok());
    header.map_or(Vec::new(), |header| header.offset_keys())
}

/// The crate's own reader wants the whole file in memory, and a model's can be larger than that.
fn read_header(file: &mut File) -> Result<Metadata> {
    const DAMAGED: &str = "it is damaged, or not a .safetensors file";

    let (size, mut length) = (file.metadata()?.len(), [0; 8]);
    let is_whole = file.read_exact(&mut length).is_ok();
    let header = u64::from_le_bytes(length);
    if length == *b"version " {
        refuse!("it is a Git LFS pointer; fetch the data with `git lfs pull`");
    }
    if !is_whole || header > size.saturating_sub(8) {
        refuse!("{DAMAGED}: it has no whole header");
    }
    if header > MAX_HEADER {
        refuse!("its header has {header} bytes, and the limit is {MAX_HEADER}");
    }
    let mut json = allocate(header as usize)?;
    file.read_exact(&mut json)?;
    let metadata: Metadata = match serde_json::from_slice(&json) {
        Ok(metadata) => metadata,
        Err(cause) => refuse!("{DAMAGED}: {}", text::excerpt(&cause.to_string())),
    };
    let (promised, present) = (metadata.data_len() as u64, size - 8 - header);
    if promised != present {
        refuse!(
            "it is damaged: the header promises {promised} bytes of data, but {present} follow"
        );
    }
    Ok(metadata)
}

fn listing(names: &[&str]) -> String {
    match names.split_at_checked(MOST_NAMES_LISTED) {
        Some((first, [_, ..])) => format!("{}, …", first.join(", ")),
        _ => names.join(", "),
    }
}

/// Writes one file of several tensors. Structs become rows of bytes.
pub fn write(out: &mut impl Write, tensors: &[(&str, &Layout, &[u8])]) -> io::Result<()> {
    let mut views = std::collections::BTreeMap::new();
    for &(name, layout, data) in tensors {
        let mut shape: Vec<_> = layout.shape.iter().map(|&length| length as usize).collect();
        if layout.scalar.is_none() {
            shape.push(layout.bytes / shape.iter().product::<usize>().max(1));
        }
        let dtype = DTYPES.iter().find(|(_, scalar)| *scalar == layout.unit());
        let view = TensorView::new(dtype.map_or(Dtype::U8, |(dtype, _)| *dtype), shape, data);
        // The header keeps that key for itself.
        if name == "__metadata__"
            || views
                .insert(name, view.map_err(io::Error::other)?)
                .is_some()
        {
            let cause = format!("the tensor name `{name}` is taken; give another after a colon");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
    }
    out.write_all(&safetensors::serialize(views, None).map_err(io::Error::other)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(header: &str, data: &[u8], name: Option<&str>) -> Result<(Layout, Vec<u8>)> {
        let mut file = tempfile::NamedTempFile::new()?;
        let length = (header.len() as u64).to_le_bytes();
        file.write_all(&[&length, header.as_bytes(), data].concat())?;
        let tensor = Tensor::open(file.path(), name)?;
        Ok((tensor.layout.clone(), tensor.read()?))
    }

    fn single(dtype: &str, shape: &str, end: usize) -> String {
        format!(r#"{{"t":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}}}  "#)
    }

    #[test]
    fn a_file_and_a_name_may_both_hold_colons() {
        let both = split(r"C:\my w.SafeTensors:dense/kernel:0");
        assert_eq!(both, Some((r"C:\my w.SafeTensors", Some("dense/kernel:0"))));
        assert_eq!(split("w.safetensors"), Some(("w.safetensors", None)));
        assert_eq!(split("zeros:4"), None);
    }

    #[test]
    fn each_element_type_gets_its_layout() -> Result<()> {
        for (dtype, shape, scalar, expected) in [
            ("BF16", "[2,2]", Scalar::Bf16, vec![2, 2]),
            ("F64", "[]", Scalar::F64, vec![]),
            ("C64", "[1]", Scalar::F32, vec![1, 2]),
            ("F8_E4M3", "[8]", Scalar::U8, vec![8]),
        ] {
            let found = load(&single(dtype, shape, 8), &[7; 8], None)?;
            assert_eq!(found, (Layout::numbers(scalar, expected)?, vec![7; 8]));
        }
        Ok(())
    }

    #[test]
    fn a_header_over_the_limit_is_refused_with_the_limit() -> Result<()> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&(MAX_HEADER + 8).to_le_bytes())?;
        file.as_file().set_len(2 * MAX_HEADER)?;
        let refusal = Tensor::open(file.path(), None).map(drop).unwrap_err();
        assert!(
            refusal.to_string().contains("the limit is 100000000"),
            "{refusal}"
        );
        Ok(())
    }

    #[test]
    fn files_that_cannot_be_passed_are_refused_by_name() {
        let refusal = |header: &str| load(header, &[0; 8], None).unwrap_err().to_string();
        assert!(refusal(&single("F32", "[4]", 16)).contains("promises 16 bytes"));
        assert!(refusal(&single("F32", "[3]", 8)).contains("damaged"));
        assert!(refusal(&single("F32", "[4294967296,4294967296]", 8)).contains("damaged"));
        assert!(refusal(&single("F4", "[16]", 8)).contains("element type of `t`, F4"));
        assert!(refusal("{\"t\":").contains("damaged"));
        let empty = load("{}", &[], None).unwrap_err();
        assert!(empty.to_string().contains("no tensor"));
    }
}
