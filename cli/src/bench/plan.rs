//! Turns the user's choice of routines, sizes and settings into a list of cases.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::thread;

use anyhow::{Error, Result, bail, ensure};

use super::case::Case;
use super::case::{LeadingDimension, dimension};
use super::routines::Routine;

const MOST_CASES: usize = 100_000;
const MOST_OPERAND_GIB: u128 = 4;

#[derive(clap::Args)]
pub struct Selection {
    /// Routines, each with its variants if not the first: dgemm, dgemm:NT,TN, ztrsm:all, all
    #[arg(default_values = ["dgemm", "dpotrf", "dgetrf", "dgeqrf"], value_name = "ROUTINE[:VARIANTS]")]
    routines: Vec<String>,

    /// Sizes and inclusive ranges: 500, 1..300, 100..2000:100 (steps), 4..4096:x2 (doubling)
    #[arg(short, long, value_delimiter = ',', default_value = "4..2048:x2")]
    #[arg(default_value_if("scaling", "true", "4000"))]
    sizes: Vec<Sizes>,

    /// Hold m at this value while the other dimensions follow the size
    #[arg(short, value_parser = dimension)]
    m: Option<usize>,

    /// Hold n at this value
    #[arg(short, value_parser = dimension)]
    n: Option<usize>,

    /// Hold k at this value
    #[arg(short, value_parser = dimension)]
    k: Option<usize>,

    /// Leading dimensions: +8 is the row count plus 8; 4096 is 4096, or the row count if larger
    #[arg(long, value_delimiter = ',', default_value = "+0")]
    ld: Vec<LeadingDimension>,

    /// Thread counts [default: all CPUs]
    #[arg(short, long, value_delimiter = ',')]
    threads: Vec<NonZeroUsize>,

    /// Show speed against thread count; the defaults become size 4000, and 1, 2, 4, ... threads up to all CPUs
    #[arg(long)]
    pub scaling: bool,
}

impl Selection {
    /// Every combination, grouped by thread count because a new count needs new workers.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut threads = self.threads.clone();
        if threads.is_empty() {
            let all = thread::available_parallelism()?;
            threads = if self.scaling { doublings_up_to(all) } else { vec![all] };
        }
        let mut forms = Vec::new();
        for choice in &self.routines {
            let (name, variants) = choice.split_once(':').unwrap_or((choice, ""));
            for routine in if name == "all" { Routine::all().collect() } else { vec![Routine::named(name)?] } {
                forms.extend(routine.variants(variants)?.into_iter().map(|each| (routine.clone(), each)));
            }
        }
        let mut cases = Vec::new();
        for threads in threads {
            for (routine, variant) in &forms {
                for &ld in &self.ld {
                    for &size in self.sizes.iter().flat_map(|sizes| &sizes.0) {
                        ensure!(cases.len() < MOST_CASES, "more than {MOST_CASES} cases were chosen");
                        cases.push(self.case(routine, variant, size, ld, threads.get())?);
                    }
                }
            }
        }
        Ok(cases)
    }

    fn case(
        &self,
        routine: &Routine,
        variant: &str,
        size: usize,
        ld: LeadingDimension,
        threads: usize,
    ) -> Result<Case> {
        let [m, n, k] = [('m', self.m), ('n', self.n), ('k', self.k)]
            .map(|(name, held)| if routine.has_dimension(name) { held.unwrap_or(size) } else { 0 });
        let (name, variant) = (routine.name.clone(), variant.to_owned());
        let case = Case { routine: name, variant, size, m, n, k, ld, threads };
        ensure!(
            routine.problem(&case).operand_bytes() <= MOST_OPERAND_GIB << 30,
            "the operands of {} at {} exceed the limit of {MOST_OPERAND_GIB} GiB",
            case.routine,
            case.shape()
        );
        Ok(case)
    }
}

fn doublings_up_to(most: NonZeroUsize) -> Vec<NonZeroUsize> {
    let powers = (0..usize::BITS).filter_map(|power| NonZeroUsize::new(1 << power));
    powers.take_while(|&count| count < most).chain([most]).collect()
}

#[derive(Clone, Debug)]
struct Sizes(Vec<usize>);

impl FromStr for Sizes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((first, rest)) = text.split_once("..") else {
            return Ok(Self(vec![dimension(text)?]));
        };
        let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let (first, last) = (dimension(first)?, dimension(last.trim_start_matches('='))?);
        ensure!(first <= last, "the range runs backwards");
        let (factor, increment) = match step.strip_prefix('x').map(str::parse::<f64>) {
            None => (1.0, dimension(step)?),
            Some(Ok(factor)) if factor > 1.0 => (factor, 1),
            Some(_) => bail!("`{step}` is not a factor above 1, such as x2"),
        };
        let next = |&size: &usize| Some(((size as f64 * factor).round() as usize).max(size + increment));
        let sizes = std::iter::successors(Some(first), |size| next(size).filter(|&next| next <= last));
        let sizes: Vec<usize> = sizes.take(MOST_CASES + 1).collect();
        ensure!(sizes.len() <= MOST_CASES, "the range holds more than {MOST_CASES} sizes");
        Ok(Self(sizes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(text: &str) -> Result<Vec<usize>, String> {
        text.parse::<Sizes>().map(|sizes| sizes.0).map_err(|error| error.to_string())
    }

    #[test]
    fn ranges_include_both_ends() {
        assert_eq!(sizes("7"), Ok(vec![7]));
        assert_eq!(sizes("1..300"), Ok((1..=300).collect()));
        assert_eq!(sizes("2..=4"), Ok(vec![2, 3, 4]));
        assert_eq!(sizes("100..350:100"), Ok(vec![100, 200, 300]));
        assert_eq!(sizes("4..32:x2"), Ok(vec![4, 8, 16, 32]));
        assert_eq!(sizes("1..6:x1.3"), Ok(vec![1, 2, 3, 4, 5]));
        assert_eq!(sizes("3..9:xinf"), Ok(vec![3]));
    }

    #[test]
    fn bad_sizes_name_their_cause() {
        for (text, cause) in [
            ("0", "`0` is not a whole number"),
            ("1e3", "`1e3` is not a whole number"),
            ("1..", "`` is not a whole number"),
            ("9..3", "backwards"),
            ("1..9:0", "`0` is not a whole number"),
            ("1..9:x1", "not a factor above 1"),
            ("1..9:xnan", "not a factor above 1"),
            ("1..2000000000", "more than 100000 sizes"),
        ] {
            assert!(sizes(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn thread_counts_double_and_end_with_all() {
        let counts = |most| doublings_up_to(NonZeroUsize::new(most).unwrap()).into_iter().map(usize::from).collect();
        assert_eq!([1, 4, 24].map::<_, Vec<_>>(counts), [&[1][..], &[1, 2, 4], &[1, 2, 4, 8, 16, 24]]);
    }

    #[test]
    fn leading_dimensions_never_fall_under_the_row_count() {
        let for_rows = |text: &str, rows| text.parse::<LeadingDimension>().unwrap().for_rows(rows);
        assert_eq!([for_rows("+0", 9), for_rows("+3", 9)], [9, 12]);
        assert_eq!([for_rows("64", 9), for_rows("64", 99)], [64, 99]);
    }
}
