//! The results by thread count: one series for each routine, shape and leading dimension.

use super::case::Case;
use super::report::Row;

/// One call on each number of threads, the fewest first.
pub struct Series<'a>(pub Vec<&'a Row>);

impl<'a> Series<'a> {
    pub fn all(rows: &'a [Row]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for row in rows {
            match all
                .iter_mut()
                .find(|series| series.0[0].case == Case { threads: series.0[0].case.threads, ..row.case.clone() })
            {
                Some(series) => series.0.push(row),
                None => all.push(Self(vec![row])),
            }
        }
        all.iter_mut().for_each(|series| series.0.sort_by_key(|row| row.case.threads));
        all
    }

    pub fn title(&self) -> String {
        let case = &self.0[0].case;
        format!("{} {}{}", case.title(), case.shape(), case.ld_remark())
    }

    /// Tenon's speed on `threads` threads, if each were as fast as in the first row.
    pub fn ideal_gflops(&self, threads: usize) -> Option<f64> {
        Some(self.0[0].libraries[0].gflops()? * threads as f64 / self.0[0].case.threads as f64)
    }

    /// Tenon's gain from the fewest threads to the most.
    fn verdict(&self) -> Option<String> {
        let (fewest, last) = (self.0[0].case.threads, self.0.last()?);
        let (most, speed) = (last.case.threads, last.libraries[0].gflops()?);
        let (speedup, efficiency) = (speed / self.ideal_gflops(fewest)?, speed / self.ideal_gflops(most)?);
        let gain = format!("{speedup:.2} times as fast on {most} threads as on {fewest}, efficiency {efficiency:.2}");
        (most > fewest).then(|| format!("{}: Tenon is {gain}.\n", self.title()))
    }
}

pub fn summary(rows: &[Row]) -> String {
    Series::all(rows).iter().filter_map(Series::verdict).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::case::LeadingDimension;
    use crate::bench::report::{Entry, Outcome};

    fn row((size, threads, gflops): (usize, usize, f64)) -> Row {
        let (routine, variant, ld) = ("dpotrf".into(), "L".into(), LeadingDimension::TIGHT);
        let entry = Entry { library: "Tenon".into(), outcome: Outcome::Right { seconds: 1.0, gflops, residual: 0.0 } };
        Row { case: Case { routine, variant, size, m: 0, n: size, k: 0, ld, threads }, libraries: vec![entry] }
    }

    #[test]
    fn each_call_is_compared_with_itself_on_the_fewest_threads() {
        let rows = [(10, 8, 30.0), (20, 8, 50.0), (10, 2, 10.0), (10, 4, 19.0)].map(row);
        assert_eq!(summary(&rows), "dpotrf L 10: Tenon is 3.00 times as fast on 8 threads as on 2, efficiency 0.75.\n");
    }
}
