//! The flags, and the system that they describe.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tenon::context::Ctx;
use tenon::machine::memory_limit;
use tenon::matrix::Scalar;
use tenon::sparse::market::{Field, Reader, read_columns, read_rows};
use tenon::sparse::{Coefficients, Csr, Format, MAX_NEAR_NULL, MAX_SIDE, Method, Options, Precond, poisson};

/// Takes one of `choices` by its name.
fn one_of<Choice: Copy + Send + Sync + 'static, const N: usize>(
    choices: [Choice; N],
    name: fn(Choice) -> &'static str,
) -> impl TypedValueParser<Value = Choice> {
    let named = move |given: String| choices.into_iter().find(|&choice| name(choice).eq_ignore_ascii_case(&given));
    PossibleValuesParser::new(choices.map(name)).try_map(move |given| named(given).ok_or("unknown name"))
}

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("matrix").args(["file", "poisson"]).required(true))]
pub struct Arguments {
    /// A Matrix Market file, plain or gzipped
    pub file: Option<PathBuf>,
    /// Solve the 27-point Poisson problem on N³ points instead
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_SIDE as i64))]
    pub poisson: Option<u32>,
    /// Give the Poisson problem coefficients that vary from point to point
    #[arg(long, conflicts_with = "file")]
    pub variable: bool,
    /// The right-hand side, as Matrix Market or a list of numbers [default: A·1 for a file, 1 for Poisson]
    #[arg(long, value_name = "FILE")]
    pub rhs: Option<PathBuf>,
    /// [default: by the matrix]
    #[arg(long, ignore_case = true, value_parser = one_of(Method::ALL, Method::name))]
    pub method: Option<Method>,
    /// [default: by the matrix and the method]
    #[arg(long, ignore_case = true, value_parser = one_of(Precond::ALL, Precond::name))]
    pub precond: Option<Precond>,
    /// The goal for ‖b - A x‖ / ‖b‖
    #[arg(long, value_name = "T", default_value = "1e-8", allow_hyphen_values = true)]
    pub tol: f64,
    /// [default: 10000]
    #[arg(long, value_name = "N")]
    pub max_iterations: Option<usize>,
    /// GMRES's restart length [default: 30, which grows unless --method is given]
    #[arg(long, value_name = "N")]
    pub restart: Option<usize>,
    /// Rows in a block for block Jacobi [default: 8], and unknowns in a node for AMG [default: 1]
    #[arg(long, value_name = "N")]
    pub block_size: Option<usize>,
    /// AMG's near-null vectors, as the columns of a Matrix Market file
    #[arg(long, value_name = "FILE")]
    pub near_null: Option<PathBuf>,
    /// From what share of its row's strongest AMG takes a coupling as strong [default: 0.1]
    #[arg(long, value_name = "SHARE")]
    pub amg_threshold: Option<f64>,
    /// Precondition the matrix as scaled to a unit diagonal
    #[arg(long)]
    pub scale: bool,
    /// The storage [default: by the matrix and the tuning database]
    #[arg(long, ignore_case = true, value_parser = one_of(Format::ALL, Format::name))]
    pub format: Option<Format>,
    /// Pin each thread to a CPU
    #[arg(long)]
    pub pin: bool,
    /// Write the solution as Matrix Market
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Draw the residual of each iteration as SVG
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// Some rows of a system.
pub struct Problem<T = f64> {
    pub rows: Range<usize>,
    /// With all its columns.
    pub matrix: Csr<T>,
    pub b: Vec<T>,
    /// One vector after the other.
    pub near_null: Option<Vec<T>>,
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || (one.is_file() && other.is_file() && same_file::is_same_file(one, other).unwrap_or(false))
}

impl Arguments {
    pub fn options(&self) -> Result<Options> {
        let options = Options {
            method: self.method,
            precond: self.precond,
            format: self.format,
            tolerance: Some(self.tol),
            max_iterations: self.max_iterations,
            restart: self.restart,
            block_size: self.block_size,
            amg_threshold: self.amg_threshold,
            scale: self.scale,
            use_guess: false,
            pin_threads: self.pin,
        };
        options.check()?;
        Ok(options)
    }

    /// Refuses, before the work is done, outputs that have no place or would overwrite something.
    pub fn check_outputs(&self) -> Result<()> {
        let files = [&self.out, &self.plot, &self.file, &self.rhs, &self.near_null];
        for (index, output) in files[..2].iter().enumerate() {
            let Some(output) = output else { continue };
            let (name, folder) = (output.display(), output.parent().filter(|folder| !folder.as_os_str().is_empty()));
            let clashes = files[index + 1..].iter().copied().flatten().any(|other| is_same_file(output, other));
            ensure!(!clashes, "cannot write {name}: another argument names the same file");
            ensure!(folder.is_none_or(Path::is_dir), "cannot write {name}: its folder does not exist");
            ensure!(!output.is_dir(), "cannot write {name}: it is a folder");
            crate::files::check_replaceable(output)?;
        }
        let extension = self.plot.as_ref().and_then(|plot| plot.extension());
        ensure!(
            extension.is_none_or(|kind| kind.eq_ignore_ascii_case("svg")),
            "the plot is SVG: give it a name in .svg"
        );
        Ok(())
    }

    /// Opens each file once, since it may be a pipe.
    pub fn open(&self) -> Result<Input<'_>> {
        let (matrix, order) = match &self.file {
            Some(file) => {
                let name = || file.display().to_string();
                let reader = Reader::open(file).with_context(name)?;
                let (order, cols) = (reader.header().rows, reader.header().cols);
                ensure!(order == cols, "{}: the matrix is {order} by {cols}, and a system needs a square one", name());
                (Some(reader), order)
            }
            None => (None, (self.poisson.unwrap_or_default() as usize).pow(3)),
        };
        let column = |path: &PathBuf| Reader::open_column(path, order).with_context(|| path.display().to_string());
        let [b, near_null] = [&self.rhs, &self.near_null].map(|path| path.as_ref().map(column).transpose());
        Ok(Input { arguments: self, order, readers: [matrix, b?, near_null?] })
    }
}

/// A system whose sizes are known.
pub struct Input<'a> {
    arguments: &'a Arguments,
    order: usize,
    /// Of the matrix, the right-hand side and the near-null vectors.
    readers: [Option<Reader<'static>>; 3],
}

impl Input<'_> {
    pub fn is_complex(&self) -> bool {
        self.readers.iter().flatten().any(|reader| reader.header().field == Field::Complex)
    }

    /// Reads or makes the rows that `share` picks, given the order of the matrix.
    pub fn load<T: Scalar>(self, ctx: Ctx, share: impl FnOnce(usize) -> Range<usize>) -> Result<Problem<T>> {
        let Self { arguments, order, readers: [matrix, b, near_null] } = self;
        let rows = share(order);
        let name = |path: &Option<PathBuf>| path.as_deref().unwrap_or(Path::new("")).display().to_string();
        let matrix = if let Some(reader) = matrix {
            read_rows(reader, rows.clone()).with_context(|| name(&arguments.file))?
        } else {
            check_memory(rows.len())?;
            let coefficients = if arguments.variable { Coefficients::Variable } else { Coefficients::Constant };
            poisson(ctx, arguments.poisson.unwrap_or_default() as usize, rows.clone(), coefficients)?
        };
        let columns = |reader, path, most| read_columns(reader, order, most, rows.clone()).with_context(|| name(path));
        let sum = |row: usize| matrix.row(row).1.iter().fold(T::ZERO, |sum, &value| sum + value);
        let b = match b {
            Some(reader) => columns(reader, &arguments.rhs, 1)?,
            None if arguments.file.is_some() => (0..rows.len()).map(sum).collect(),
            None => vec![T::ONE; rows.len()],
        };
        let near_null = near_null.map(|reader| columns(reader, &arguments.near_null, MAX_NEAR_NULL)).transpose()?;
        Ok(Problem { rows, matrix, b, near_null })
    }
}

/// The system would promise the memory, and then kill the process for using it.
fn check_memory(rows: usize) -> Result<()> {
    const LEAST_BYTES_PER_ROW: f64 = 400.0;
    let [needed, present] =
        [rows as f64 * LEAST_BYTES_PER_ROW, memory_limit() as f64].map(|bytes| bytes / f64::from(1 << 30));
    ensure!(needed <= present, "the problem needs at least {needed:.1} GiB of memory, and there are {present:.1}");
    Ok(())
}
