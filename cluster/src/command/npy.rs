//! Matrices in NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};
use tenon::matrix::{C32, C64, Precision};

use crate::error::{Error, Result};
use crate::memory::{bytes_of, try_zeros};

/// As much as NumPy itself reads by default, and a little more.
const MAX_HEADER_BYTES: u64 = 1 << 14;

pub struct Array {
    pub shape: [usize; 2],
    pub is_column_major: bool,
    header: NpyHeader,
    element: TypeStr,
    bytes: Vec<u8>,
}

fn element_of(precision: Precision) -> TypeStr {
    ["<f4", "<f8", "<c8", "<c16"][precision as usize].parse().expect("these are NumPy's names")
}

fn is_number(element: &TypeStr) -> bool {
    use TypeChar::{Bool, Complex, Float, Int, Uint};
    matches!((element.type_char(), element.size_field()), (Float, 4 | 8) | (Complex, 8 | 16) | (Int | Uint | Bool, _))
}

fn read_array(mut file: File) -> io::Result<Array> {
    let header = NpyHeader::from_reader((&mut file).take(MAX_HEADER_BYTES)).map_err(|cause| {
        io::Error::other(match cause.kind() {
            io::ErrorKind::UnexpectedEof => "it is not a .npy file, or its header is cut short or over 16 KiB".into(),
            io::ErrorKind::InvalidData => {
                format!("it is not a .npy file ({cause}); for a .npz archive, use numpy.save")
            }
            _ => cause.to_string(),
        })
    })?;
    let element = match header.dtype() {
        DType::Plain(element) if is_number(&element) => element,
        other => {
            let (name, known) = (other.descr().replace('\'', "\""), "float32, float64, complex64, complex128");
            return Err(io::Error::other(format!(
                "its elements are {name}; save it as {known}, an integer type or bool"
            )));
        }
    };
    let &[rows, cols] = header.shape() else {
        let extents: String = header.shape().iter().map(|extent| format!("{extent},")).collect();
        return Err(io::Error::other(format!("its shape is ({extents}), and a matrix has two axes")));
    };
    // Memory follows what the file holds, not what it claims.
    let (needed, mut bytes) = (rows.saturating_mul(cols).saturating_mul(element.size_field()), Vec::new());
    bytes.try_reserve_exact(file.metadata()?.len().min(needed) as usize)?;
    if file.take(needed.saturating_add(1)).read_to_end(&mut bytes)? as u64 != needed {
        let found = if (bytes.len() as u64) < needed { format!("only {}", bytes.len()) } else { "more".into() };
        return Err(io::Error::other(format!(
            "a {rows} × {cols} matrix takes {needed} bytes, and the file has {found}"
        )));
    }
    let (shape, is_column_major) = ([rows as usize, cols as usize], header.order() == Order::Fortran);
    Ok(Array { shape, is_column_major, header, element, bytes })
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        File::open(path).and_then(read_array).map_err(|cause| Error::file(path, cause))
    }

    /// The narrowest precision for a product with `other`. Integers count as double.
    pub fn common_precision(&self, other: &Self) -> Precision {
        let both = [self, other].map(|array| (array.element.type_char(), array.element.size_field()));
        let is_complex = both.iter().any(|element| element.0 == TypeChar::Complex);
        let is_single = both.iter().all(|element| matches!(element, (TypeChar::Float, 4) | (TypeChar::Complex, 8)));
        Precision::ALL[2 * usize::from(is_complex) + usize::from(!is_single)]
    }

    /// The elements in this machine's form of `precision`.
    pub fn into_bytes(self, precision: Precision) -> Result<Vec<u8>> {
        if self.element == element_of(precision) {
            return Ok(self.bytes);
        }
        let mut converted = try_zeros(self.shape[0] * self.shape[1] * precision.bytes())?;
        for (new, value) in converted.chunks_mut(precision.bytes()).zip(self.values()) {
            let double = [value.map_err(Error::argument)?];
            let single = double.map(|value| C32::new(value.re as f32, value.im as f32));
            let whole =
                if matches!(precision, Precision::S | Precision::C) { bytes_of(&single) } else { bytes_of(&double) };
            new.copy_from_slice(&whole[..precision.bytes()]);
        }
        Ok(converted)
    }

    fn values(&self) -> Box<dyn Iterator<Item = io::Result<C64>> + '_> {
        #![allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "one line serves all the types")]
        macro_rules! try_types {
            ($($type:ty),+ => $widen:expr) => {$(
                if let Ok(values) = NpyFile::with_header(self.header.clone(), &self.bytes[..]).data::<$type>() {
                    return Box::new(values.map(|value| value.map($widen)));
                }
            )+};
        }
        try_types!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64 => |value| C64::from(value as f64));
        try_types!(C32, C64 => |value| C64::new(value.re.into(), value.im.into()));
        try_types!(bool => |value| f64::from(value).into());
        Box::new(std::iter::once(Err(io::Error::other(format!("cannot convert elements of type {}", self.element)))))
    }
}

/// Writes a row-major matrix.
pub fn write(file: &mut File, precision: Precision, shape: [usize; 2], bytes: &[u8]) -> io::Result<()> {
    let options = WriteOptions::new_header_only().dtype(DType::Plain(element_of(precision)));
    let mut file =
        options.shape(&shape.map(|extent| extent as u64)).writer(BufWriter::new(file)).write_header_only()?;
    file.write_all(bytes).and_then(|()| file.flush())
}
