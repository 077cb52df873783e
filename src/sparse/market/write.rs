//! Writes files that read back to the same bits. A name that ends in `.gz` is compressed.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::machine::replace_file;
use crate::matrix::Real;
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

/// As `coordinate real general`.
pub fn write_matrix<T: Real>(path: &Path, matrix: &Csr<T>) -> Result<(), Error> {
    write_file(path, &|output| {
        writeln!(output, "%%MatrixMarket matrix coordinate real general")?;
        writeln!(output, "{} {} {}", matrix.rows(), matrix.cols(), matrix.entries())?;
        for row in 0..matrix.rows() {
            matrix.iter_row(row).try_for_each(|(col, value)| writeln!(output, "{} {} {value:?}", row + 1, col + 1))?;
        }
        Ok(())
    })
}

/// As an `array real general` of one column, under each line of `comment`.
pub fn write_vector<T: Real>(path: &Path, vector: &[T], comment: &str) -> Result<(), Error> {
    write_file(path, &|output| {
        writeln!(output, "%%MatrixMarket matrix array real general")?;
        comment.split_terminator(['\n', '\r']).try_for_each(|line| writeln!(output, "% {line}"))?;
        writeln!(output, "{} 1", vector.len())?;
        vector.iter().try_for_each(|value| writeln!(output, "{value:?}"))
    })
}
