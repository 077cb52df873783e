//! The routines that can be timed.

mod blas;
mod functions;
mod lapack;
mod spectra;

use anyhow::{Context, Result, ensure};
use num_complex::Complex64;

use super::buffer::Precision;
use super::case::Case;
use super::identity::{Expression, Form};
use super::operand::{Entries, Operand};
use super::problem::{Answer, Argument, Problem};

struct Family {
    /// `?` stands for s, d, c and z; otherwise the four names, with `-` for one that is absent.
    names: &'static str,
    /// The letters that each flag may take, the default first.
    flags: &'static [&'static str],
    dimensions: &'static str,
    describe: fn(Builder) -> Problem,
}

const fn family(
    names: &'static str,
    flags: &'static [&'static str],
    dimensions: &'static str,
    describe: fn(Builder) -> Problem,
) -> Family {
    Family { names, flags, dimensions, describe }
}

const SIDE: &str = "LR";
const UPLO: &str = "LU";
const TRANS: &str = "NTC";
const DIAG: &str = "NU";

const FAMILIES: &[Family] = &[
    family("?axpy", &[], "n", blas::axpy),
    family("?copy", &[], "n", blas::copy),
    family("?scal", &[], "n", blas::scal),
    family("sdot ddot - -", &[], "n", blas::dot),
    family("snrm2 dnrm2 scnrm2 dznrm2", &[], "n", blas::nrm2),
    family("sasum dasum scasum dzasum", &[], "n", blas::asum),
    family("i?amax", &[], "n", blas::iamax),
    family("?gemv", &[TRANS], "mn", blas::gemv),
    family("sger dger cgeru zgeru", &[], "mn", blas::ger),
    family("ssymv dsymv chemv zhemv", &[UPLO], "n", blas::symv),
    family("?trmv", &[UPLO, TRANS, DIAG], "n", blas::trmv_or_trsv),
    family("?trsv", &[UPLO, TRANS, DIAG], "n", blas::trmv_or_trsv),
    family("?gemm", &[TRANS, TRANS], "mnk", blas::gemm),
    family("?symm", &[SIDE, UPLO], "mn", blas::symm),
    family("- - chemm zhemm", &[SIDE, UPLO], "mn", blas::symm),
    family("?syrk", &[UPLO, "NT"], "nk", blas::syrk),
    family("- - cherk zherk", &[UPLO, "NC"], "nk", blas::syrk),
    family("?syr2k", &[UPLO, "NT"], "nk", blas::syr2k),
    family("- - cher2k zher2k", &[UPLO, "NC"], "nk", blas::syr2k),
    family("?trmm", &[SIDE, UPLO, TRANS, DIAG], "mn", blas::trmm_or_trsm),
    family("?trsm", &[SIDE, UPLO, TRANS, DIAG], "mn", blas::trmm_or_trsm),
    family("?potrf", &[UPLO], "n", lapack::potrf),
    family("?getrf", &[], "mn", lapack::getrf),
    family("?geqrf", &[], "mn", lapack::geqrf),
    family("?trtri", &[UPLO, DIAG], "n", lapack::trtri),
    family("?gesv", &[], "nk", lapack::gesv),
    family("?posv", &[UPLO], "nk", lapack::posv),
    family("ssysv dsysv chesv zhesv", &[UPLO], "nk", lapack::sysv),
    family("?gels", &[], "mnk", lapack::gels),
    family("?gelsd", &[], "mnk", lapack::gelsd),
    family("ssyevd dsyevd cheevd zheevd", &[UPLO], "n", spectra::syevd),
    family("?gesdd", &[], "mn", spectra::gesdd),
    family("?geev", &[], "n", spectra::geev),
];

/// Those of `tenon.h`, which no other library has.
const OWN_FAMILIES: &[Family] = &[
    family("?polyval", &[], "nk", functions::polyval),
    family("?expm", &[], "n", functions::expm),
    family("?cosm", &[], "n", functions::cosm),
    family("?sinm", &[], "n", functions::sinm),
];

#[derive(Clone)]
pub struct Routine {
    pub name: String,
    precision: Precision,
    family: &'static Family,
}

impl Routine {
    pub fn all() -> impl Iterator<Item = Self> {
        let in_family = |family: &'static Family| {
            let patterns = family.names.split(' ').cycle();
            Precision::ALL.into_iter().zip(patterns).map(move |(precision, pattern)| {
                let name = pattern.replace('?', &precision.letter().to_string());
                Self { name, precision, family }
            })
        };
        FAMILIES.iter().chain(OWN_FAMILIES).flat_map(in_family).filter(|routine| routine.name != "-")
    }

    pub fn named(name: &str) -> Result<Self> {
        let wanted = name.trim_end_matches('_').to_lowercase();
        Self::all()
            .find(|routine| routine.name == wanted)
            .with_context(|| format!("cannot time `{name}`; `tenon bench --help` lists the routines"))
    }

    pub fn symbol(&self) -> String {
        let is_own = OWN_FAMILIES.iter().any(|family| family.names == self.family.names);
        if is_own { format!("tenon_{}", self.name) } else { format!("{}_", self.name) }
    }

    pub fn has_dimension(&self, name: char) -> bool {
        self.family.dimensions.contains(name)
    }

    /// The variants that `choice` names: a list, `all`, or nothing for the default.
    pub fn variants(&self, choice: &str) -> Result<Vec<String>> {
        let mut all = vec![String::new()];
        for letters in self.family.flags {
            let longer = |start: &String| letters.chars().map(|c| format!("{start}{c}")).collect::<Vec<_>>();
            all = all.iter().flat_map(longer).collect();
        }
        match choice.to_uppercase().as_str() {
            "" => all.truncate(1),
            // For real numbers C means T.
            "ALL" => all.retain(|variant| self.precision.is_complex() || !variant.contains('C')),
            list => {
                let (name, known) = (&self.name, all.join(" "));
                ensure!(!known.is_empty(), "{name} has no variants");
                for variant in list.split(',') {
                    let is_known = all.iter().any(|each| each == variant);
                    ensure!(is_known, "{name} has no variant `{variant}`; it has {known}");
                }
                all = list.split(',').map(String::from).collect();
            }
        }
        Ok(all)
    }

    pub fn problem(&self, case: &Case) -> Problem {
        let builder = Builder { case, precision: self.precision, operands: vec![], destroyed: vec![] };
        (self.family.describe)(builder)
    }
}

/// The list of routines for `--help`.
pub fn help() -> String {
    let line = |family: &Family| {
        let flags: String = family.flags.iter().map(|letters| format!("[{letters}]")).collect();
        let names = family.names.replace("- ", "").replace(" -", "");
        format!("  {names:27} {:4} {flags}", family.dimensions).trim_end().to_owned() + "\n"
    };
    let lines: String = FAMILIES.iter().chain(OWN_FAMILIES).map(line).collect();
    format!(
        "Routines (? is s, d, c or z), their dimensions and the letters of their variants.\n\
         For the solvers, k is the number of right-hand sides; for polyval, the degree.\n{lines}\n\
         Example:\n  tenon bench dgemm:NN,TN dpotrf -s 1..300 -t 1 -a libopenblas.so.0 --svg small.svg"
    )
}

/// Collects a problem's operands while a routine describes itself.
struct Builder<'a> {
    case: &'a Case,
    precision: Precision,
    operands: Vec<Operand>,
    destroyed: Vec<Operand>,
}

impl Builder<'_> {
    fn flags<const COUNT: usize>(&self) -> [char; COUNT] {
        std::array::from_fn(|index| self.case.variant.as_bytes()[index].into())
    }

    /// Neither 0 nor 1, which libraries treat specially; of modulus 1, so that scaling can repeat.
    fn alpha(&self) -> Complex64 {
        if self.precision.is_complex() { Complex64::new(0.6, 0.8) } else { -Complex64::ONE }
    }

    fn is_hermitian(&self) -> bool {
        self.case.routine[1..].starts_with("he")
    }

    /// Symmetric or Hermitian, as the routine's name says.
    fn mirrored(&self, uplo: char) -> Form {
        if self.is_hermitian() { Form::Hermitian(uplo) } else { Form::Symmetric(uplo) }
    }

    fn add(&mut self, rows: usize, columns: usize, ld: usize, entries: Entries) -> Operand {
        let operand = Operand { index: self.operands.len(), rows, columns, ld, entries };
        self.operands.push(operand);
        operand
    }

    fn vector(&mut self, length: usize) -> Operand {
        self.add(length, 1, length, Entries::Uniform)
    }

    fn real_vector(&mut self, length: usize) -> Operand {
        self.add(length, 1, length, Entries::Real)
    }

    fn matrix(&mut self, rows: usize, columns: usize) -> Operand {
        self.add(rows, columns, self.case.ld.for_rows(rows), Entries::Uniform)
    }

    /// A matrix that has this shape once `trans` is applied.
    fn matrix_for(&mut self, trans: char, rows: usize, columns: usize) -> Operand {
        if trans == 'N' { self.matrix(rows, columns) } else { self.matrix(columns, rows) }
    }

    fn dominant(&mut self, order: usize) -> Operand {
        self.add(order, order, self.case.ld.for_rows(order), Entries::Dominant)
    }

    fn destroying(mut self, operands: &[Operand]) -> Self {
        self.destroyed = operands.to_vec();
        self
    }

    /// `real_flops` counts the operations of the real routine; a complex one does four times that.
    fn finish(self, arguments: &[Argument], real_flops: f64, answer: Answer) -> Problem {
        let Self { precision, operands, destroyed, .. } = self;
        let flops = real_flops * if precision.is_complex() { 4.0 } else { 1.0 };
        Problem { precision, operands, arguments: arguments.to_vec(), destroyed, answer, flops }
    }
}

fn equal(left: impl Into<Expression>, right: impl Into<Expression>) -> Answer {
    Answer::Identity(left.into(), right.into())
}

fn product<const COUNT: usize>(factors: [usize; COUNT]) -> f64 {
    factors.iter().map(|&factor| factor as f64).product()
}
