//! Matrices in NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use tenon::machine::zeroed;
use tenon::matrix::{C32, C64, Precision};

use crate::error::{Error, Result};
use crate::memory::{bytes_of, try_zeros};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 16;

pub struct Array {
    pub shape: [usize; 2],
    pub is_column_major: bool,
    element: Element,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Element {
    /// NumPy's letter: `f`, `c`, `i`, `u` or `b`.
    kind: char,
    bytes: usize,
    is_big_endian: bool,
}

impl Element {
    fn parse(descr: &str) -> Option<Self> {
        let mut letters = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let (kind, bytes) = (letters.next()?, letters.as_str().parse().ok()?);
        let is_known = matches!((kind, bytes), ('f', 4 | 8) | ('c', 8 | 16) | ('i' | 'u', 1 | 2 | 4 | 8) | ('b', 1));
        is_known.then_some(Self { kind, bytes, is_big_endian: descr.starts_with('>') })
    }

    fn value(self, bytes: &[u8]) -> C64 {
        let real = |bytes: &[u8]| {
            let push = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
            let word = if self.is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) };
            let unused_bits = 64 - 8 * bytes.len();
            match (self.kind, bytes.len()) {
                ('i', _) => ((word << unused_bits) as i64 >> unused_bits) as f64,
                ('u', _) => word as f64,
                ('b', _) => f64::from(word != 0),
                (_, 4) => f32::from_bits(word as u32).into(),
                _ => f64::from_bits(word),
            }
        };
        let (re, im) = bytes.split_at(self.bytes / 2);
        if self.kind == 'c' { C64::new(real(re), real(im)) } else { real(bytes).into() }
    }
}

fn descr(precision: Precision) -> &'static str {
    ["<f4", "<f8", "<c8", "<c16"][precision as usize]
}

/// What follows `'key':` in the header, which is a Python dictionary.
fn field<'a>(header: &'a str, key: &str) -> io::Result<&'a str> {
    let value = header.split_once(&format!("'{key}'")).and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
    value.map(str::trim_start).ok_or_else(|| io::Error::other(format!("its header has no {key}")))
}

fn parse_header(header: &str) -> io::Result<Array> {
    let header = header.replace('"', "'");
    let bad = |key| io::Error::other(format!("its header has a malformed {key}"));
    let name = field(&header, "descr")?.strip_prefix('\'').and_then(|rest| rest.split('\'').next());
    let element = name.and_then(Element::parse).ok_or_else(|| {
        io::Error::other(format!(
            "its elements are {}; save it as float32, float64, complex64, complex128, an integer type or bool",
            name.map_or("records".into(), |name| format!("{name:?}"))
        ))
    })?;
    let order = field(&header, "fortran_order")?;
    let is_column_major = [false, true].into_iter().find(|&is| order.starts_with(if is { "True" } else { "False" }));
    let (shape, _) =
        field(&header, "shape")?.strip_prefix('(').and_then(|rest| rest.split_once(')')).ok_or(bad("shape"))?;
    // Python 2 wrote an L after each number.
    let extents = shape.trim_end().split_terminator(',').map(|extent| extent.trim().trim_end_matches('L').parse().ok());
    let extents: Vec<usize> = extents.collect::<Option<_>>().ok_or(bad("shape"))?;
    let shape = extents[..]
        .try_into()
        .map_err(|_| io::Error::other(format!("its shape is ({shape}), and a matrix has two axes")))?;
    Ok(Array { shape, is_column_major: is_column_major.ok_or(bad("fortran_order"))?, element, bytes: vec![] })
}

/// Memory follows what the file holds, not what it claims.
fn read_up_to(file: &mut File, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = zeroed(len.min(file.metadata()?.len() as usize)).map_err(|_| io::ErrorKind::OutOfMemory)?;
    bytes.clear();
    file.take(len as u64).read_to_end(&mut bytes).map(|_| bytes)
}

fn read_array(file: &mut File) -> io::Result<Array> {
    let length_bytes = match read_up_to(file, MAGIC.len() + 2)?.split_at_checked(MAGIC.len()) {
        Some((MAGIC, [1, _])) => 2,
        Some((MAGIC, [2 | 3, _])) => 4,
        Some((MAGIC, [version, _])) => return Err(io::Error::other(format!("version {version} of .npy is not known"))),
        Some(([b'P', b'K', ..], _)) => return Err(io::Error::other("it is a zip or .npz archive; use numpy.save")),
        _ => return Err(io::Error::other("it is not a .npy file, as numpy.save writes them")),
    };
    let len = read_up_to(file, length_bytes)?.iter().rfold(0, |len, &byte| len << 8 | usize::from(byte));
    let header = read_up_to(file, len.min(MAX_HEADER_BYTES))?;
    if header.len() < len {
        return Err(io::Error::other(format!("its header is cut short, or longer than {MAX_HEADER_BYTES} bytes")));
    }
    let array = parse_header(&String::from_utf8_lossy(&header))?;
    let [rows, cols] = array.shape;
    let needed = rows.saturating_mul(cols).saturating_mul(array.element.bytes);
    let bytes = read_up_to(file, needed.saturating_add(1))?;
    if bytes.len() != needed {
        let found = if bytes.len() < needed { format!("only {}", bytes.len()) } else { "more".into() };
        return Err(io::Error::other(format!(
            "a {rows} × {cols} matrix takes {needed} bytes, and the file has {found}"
        )));
    }
    Ok(Array { bytes, ..array })
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        File::open(path).and_then(|mut file| read_array(&mut file)).map_err(|cause| Error::file(path, cause))
    }

    /// The narrowest precision for a product with `other`. Integers count as double.
    pub fn common_precision(&self, other: &Self) -> Precision {
        let both = [self.element, other.element];
        let is_complex = both.iter().any(|element| element.kind == 'c');
        let is_single = both.iter().all(|element| matches!((element.kind, element.bytes), ('f', 4) | ('c', 8)));
        Precision::ALL[2 * usize::from(is_complex) + usize::from(!is_single)]
    }

    /// The elements in this machine's form of `precision`.
    pub fn into_bytes(self, precision: Precision) -> Result<Vec<u8>> {
        let Self { element, bytes, .. } = self;
        if descr(precision) == format!("<{}{}", element.kind, element.bytes) && !element.is_big_endian {
            return Ok(bytes);
        }
        let mut converted = try_zeros(bytes.len() / element.bytes * precision.bytes())?;
        for (new, old) in converted.chunks_mut(precision.bytes()).zip(bytes.chunks(element.bytes)) {
            let double = [element.value(old)];
            let single = double.map(|value| C32::new(value.re as f32, value.im as f32));
            let whole =
                if matches!(precision, Precision::S | Precision::C) { bytes_of(&single) } else { bytes_of(&double) };
            new.copy_from_slice(&whole[..precision.bytes()]);
        }
        Ok(converted)
    }
}

/// Writes a row-major matrix.
pub fn write(file: &mut File, precision: Precision, [rows, cols]: [usize; 2], bytes: &[u8]) -> io::Result<()> {
    let header = format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({rows}, {cols}), }}", descr(precision));
    // The data starts at byte 128, as in NumPy's own files.
    let header = format!("{header:117}\n");
    file.write_all(&[MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat())?;
    file.write_all(bytes)
}
