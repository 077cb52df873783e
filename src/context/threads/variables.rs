//! What the environment says about threads.

use super::Domain;

/// The variables that give a count, in order of precedence.
pub const THREAD_VARIABLES: [&str; 5] =
    ["TENON_NUM_THREADS", "MKL_DOMAIN_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variables {
    pub tenon: Option<usize>,
    pub mkl: [Option<usize>; Domain::ALL.len()],
    pub openblas: Option<usize>,
    pub openmp: Option<usize>,
    /// `MKL_DYNAMIC=FALSE`
    pub is_static: bool,
    /// `MKL_THREADING_LAYER=SEQUENTIAL`
    pub is_sequential: bool,
}

impl Variables {
    /// Each value that has to be ignored adds to `warnings`.
    pub fn read(variable: impl Fn(&str) -> Option<String>, warnings: &mut Vec<String>) -> Self {
        let mut ignore =
            |name: &str, value: &str, cause: &str| warnings.push(format!("ignoring {name}={value:?}: {cause}"));
        let [tenon, domains, mkl, openblas, openmp] = THREAD_VARIABLES;
        let [tenon, mkl, openblas, openmp] = [tenon, mkl, openblas, openmp].map(|name| {
            let value = variable(name)?;
            // OpenMP allows a count for each level of nesting; ours is the outermost.
            let count = value.split(',').next()?.trim().parse::<usize>();
            // Zero means "not set", as it does to MKL and OpenBLAS.
            count.map_err(|_| ignore(name, &value, "it is not a number of threads")).ok().filter(|&count| count > 0)
        });
        let by_domain = variable(domains).and_then(|value| {
            let counts = parse_domains(&value);
            counts
                .ok_or_else(|| ignore(domains, &value, "it is not a list such as MKL_DOMAIN_ALL=2,MKL_DOMAIN_BLAS=8"))
                .ok()
        });
        let by_domain = by_domain.unwrap_or_default();
        let is = |name: &str, words: &[&str]| {
            variable(name).is_some_and(|value| words.iter().any(|word| value.eq_ignore_ascii_case(word)))
        };
        Self {
            tenon,
            mkl: by_domain.map(|count| count.or(by_domain[Domain::All as usize]).or(mkl)),
            openblas,
            openmp,
            is_static: is("MKL_DYNAMIC", &["false", "0", "no", "off"]),
            is_sequential: is("MKL_THREADING_LAYER", &["sequential"]),
        }
    }
}

/// Names and numbers alternate, with any of MKL's separators between them.
fn parse_domains(list: &str) -> Option<[Option<usize>; Domain::ALL.len()]> {
    let list = list.to_ascii_uppercase();
    let mut words = list.split([' ', '\t', ',', ';', ':', '=', '"']).filter(|word| !word.is_empty());
    let mut counts = [None; Domain::ALL.len()];
    while let Some(word) = words.next() {
        let name = word.strip_prefix("MKL_DOMAIN_").or(word.strip_prefix("MKL_"))?;
        let domain = Domain::ALL.into_iter().find(|domain| domain.name() == name)?;
        counts[domain as usize] = Some(words.next()?.parse().ok()?).filter(|&count| count > 0);
    }
    Some(counts)
}
