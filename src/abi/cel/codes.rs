//! Translates between the numbers of `cel.h` and the solvers' own types. The MPI library shares this.

use std::ffi::c_int;

use super::types::*;
use crate::sparse::{Counter, Error, Format, Method, Options, Outcome, Phase, Precond};

pub fn status_of(error: &Error) -> c_int {
    match error {
        Error::IterationLimit(_) | Error::TooSlow(_) | Error::SlowProgress(_) => CEL_ITERATION_LIMIT,
        Error::Stagnation => CEL_STAGNATION,
        Error::Breakdown(_) => CEL_BREAKDOWN,
        Error::Indefinite(_) | Error::NotPositive(_) => CEL_INDEFINITE,
        Error::NotSymmetric => CEL_NOT_SYMMETRIC,
        Error::ZeroDiagonal(_) => CEL_ZERO_DIAGONAL,
        Error::ZeroPivot(_) => CEL_ZERO_PIVOT,
        Error::NotFiniteRow(_) | Error::NotFinite(_) => CEL_NOT_FINITE,
        Error::Stopped => CEL_STOPPED,
        Error::BadIndex(_) => CEL_BAD_INDEX,
        Error::BadArgument(_) => CEL_BAD_ARGUMENT,
        Error::BadFile(_) => CEL_BAD_FILE,
        Error::Io(_) => CEL_IO_ERROR,
        Error::OutOfMemory | Error::TooLarge { .. } => CEL_OUT_OF_MEMORY,
        Error::Singular => CEL_SINGULAR,
    }
}

pub(super) fn natural(name: &str, value: impl Into<i64>) -> Result<usize, Error> {
    let value: i64 = value.into();
    value.try_into().map_err(|_| Error::BadArgument(format!("{name} is {value}, and must not be negative")))
}

/// The one of `all` whose code is `code`, where the first has the code `first`.
fn decode<Choice: Copy>(name: &str, all: &[Choice], first: c_int, code: c_int) -> Result<Choice, Error> {
    let choice = usize::try_from(code.wrapping_sub(first)).ok().and_then(|index| all.get(index));
    choice.copied().ok_or_else(|| Error::BadArgument(format!("{code} is not the code of a {name}")))
}

fn chosen<Choice: Copy>(name: &str, all: &[Choice], code: c_int) -> Result<Option<Choice>, Error> {
    (code != CEL_AUTOMATIC).then(|| decode(name, all, 1, code)).transpose()
}

pub(super) fn phase(code: c_int) -> Result<Phase, Error> {
    decode("phase", &Phase::ALL, CEL_PHASE_SETUP, code)
}

impl cel_options {
    pub fn decode(&self) -> Result<Options, Error> {
        let count = |name, value: c_int| (value != 0).then(|| natural(name, value)).transpose();
        let number = |value: f64| (value != 0.0).then_some(value);
        let options = Options {
            method: chosen("method", &Method::ALL, self.method)?,
            precond: chosen("preconditioner", &Precond::ALL, self.precond)?,
            format: chosen("format", &Format::ALL, self.format)?,
            tolerance: number(self.tolerance),
            max_iterations: count("max_iterations", self.max_iterations)?,
            restart: count("restart", self.restart)?,
            block_size: count("block_size", self.block_size)?,
            amg_threshold: number(self.amg_threshold),
            scale: self.scale != 0,
            use_guess: self.use_guess != 0,
            pin_threads: self.pin_threads != 0,
        };
        options.check().map(|()| options)
    }
}

impl cel_result {
    /// With no times yet.
    pub fn new(outcome: &Outcome, choice: Option<(Method, Precond)>, format: Option<Format>) -> Self {
        Self {
            iterations: outcome.iterations() as c_int,
            method: choice.map_or(CEL_AUTOMATIC, |(method, _)| CEL_METHOD_CG + method as c_int),
            precond: choice.map_or(CEL_AUTOMATIC, |(_, precond)| CEL_PRECOND_NONE + precond as c_int),
            format: format.map_or(CEL_AUTOMATIC, |format| CEL_FORMAT_CRS + format as c_int),
            relative_residual: outcome.relative_residual(),
            ..Self::default()
        }
    }
}

impl From<Counter> for cel_counter {
    fn from(Counter { calls, seconds, flops, bytes }: Counter) -> Self {
        Self { calls, seconds, flops, bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_stands_for_the_choice_of_its_name() {
        let code_of = |kind: &str, name: &str| {
            let name = format!("CEL_{kind}_{}: c_int = ", name.to_uppercase().replace('-', "_"));
            include_str!("types.rs").split_once(&name).unwrap().1[..1].parse::<c_int>().unwrap()
        };
        for index in 0..Precond::ALL.len() {
            let (method, precond, format) = (Method::ALL[index], Precond::ALL[4 - index], Format::ALL[index % 4]);
            let result = cel_result::new(&Outcome::default(), Some((method, precond)), Some(format));
            let codes = [("METHOD", method.name()), ("PRECOND", precond.name()), ("FORMAT", format.name())];
            assert_eq!([result.method, result.precond, result.format], codes.map(|(kind, name)| code_of(kind, name)));
            let given = cel_options { method: result.method, precond: result.precond, ..cel_options::default() };
            let options = cel_options { format: result.format, ..given }.decode().unwrap();
            assert_eq!((options.method, options.precond, options.format), (Some(method), Some(precond), Some(format)));
            assert_eq!(phase(code_of("PHASE", Phase::ALL[index].name())), Ok(Phase::ALL[index]));
        }
    }
}
