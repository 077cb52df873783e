//! Writes files that read back to the same bits. A name that ends in `.gz` is compressed.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::Field;
use crate::machine::replace_file;
use crate::matrix::Scalar;
use crate::sparse::{Csr, Error};

type Contents<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

fn write_file(path: &Path, contents: Contents) -> Result<(), Error> {
    let buffered = |output: &mut dyn Write| {
        let mut output = BufWriter::new(output);
        contents(&mut output)?;
        output.flush()
    };
    let written = replace_file(path, |file| {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            return buffered(file);
        }
        let mut encoder = GzEncoder::new(file, Compression::fast());
        buffered(&mut encoder)?;
        encoder.try_finish()
    });
    written.map_err(|cause| Error::Io(cause.to_string()))
}

fn field<T: Scalar>() -> &'static str {
    if T::IS_COMPLEX { Field::Complex } else { Field::Real }.name()
}

fn write_value<T: Scalar>(output: &mut dyn Write, value: T) -> io::Result<()> {
    if T::IS_COMPLEX { writeln!(output, "{:?} {:?}", value.re(), value.im()) } else { writeln!(output, "{value:?}") }
}

/// As `coordinate` and `general`.
pub fn write_matrix<T: Scalar>(path: &Path, matrix: &Csr<T>) -> Result<(), Error> {
    write_file(path, &|output| {
        writeln!(output, "%%MatrixMarket matrix coordinate {} general", field::<T>())?;
        writeln!(output, "{} {} {}", matrix.rows(), matrix.cols(), matrix.entries())?;
        for row in 0..matrix.rows() {
            matrix.iter_row(row).try_for_each(|(col, value)| {
                write!(output, "{} {} ", row + 1, col + 1).and(write_value(output, value))
            })?;
        }
        Ok(())
    })
}

/// As an `array` of one column, under each line of `comment`.
pub fn write_vector<T: Scalar>(path: &Path, vector: &[T], comment: &str) -> Result<(), Error> {
    write_file(path, &|output| {
        writeln!(output, "%%MatrixMarket matrix array {} general", field::<T>())?;
        comment.split_terminator(['\n', '\r']).try_for_each(|line| writeln!(output, "% {line}"))?;
        writeln!(output, "{} 1", vector.len())?;
        vector.iter().try_for_each(|&value| write_value(output, value))
    })
}
