use super::*;

const CORES: usize = 8;

/// Reads settings such as `A=1 B=2`; a `+` in a value stands for a blank.
fn read(settings: &str) -> (Variables, Vec<String>) {
    let variable = |name: &str| {
        settings
            .split(' ')
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
            .map(|value| value.replace('+', " "))
    };
    let mut warnings = Vec::new();
    (Variables::read(variable, &mut warnings), warnings)
}

fn blas(requests: &Requests, settings: &str, around: HostThreading) -> usize {
    requests.decide(&read(settings).0, Domain::Blas, None, || around, || CORES)
}

#[test]
fn the_first_variable_wins_and_only_tenons_may_exceed_the_cores() {
    for (settings, threads) in [
        ("", CORES),
        ("TENON_NUM_THREADS=1 MKL_NUM_THREADS=2", 1),
        ("TENON_NUM_THREADS=61", 61),
        ("TENON_NUM_THREADS=99999", MAX_THREADS),
        ("MKL_DOMAIN_NUM_THREADS=MKL_DOMAIN_BLAS=5 MKL_NUM_THREADS=2", 5),
        ("MKL_DOMAIN_NUM_THREADS=MKL_DOMAIN_ALL+3+:+MKL_DOMAIN_FFT+1 MKL_NUM_THREADS=2", 3),
        ("MKL_DOMAIN_NUM_THREADS=MKL_DOMAIN_FFT,1 MKL_NUM_THREADS=2", 2),
        ("MKL_NUM_THREADS=2 OPENBLAS_NUM_THREADS=3 OMP_NUM_THREADS=4", 2),
        ("MKL_NUM_THREADS=0 OPENBLAS_NUM_THREADS=5 OMP_NUM_THREADS=4", 5),
        ("OMP_NUM_THREADS=4,2", 4),
        ("OMP_NUM_THREADS=256", CORES),
        ("OPENBLAS_NUM_THREADS=256", CORES),
        ("MKL_NUM_THREADS=64", CORES),
        ("MKL_NUM_THREADS=64 MKL_DYNAMIC=FALSE", 64),
        ("MKL_DYNAMIC=false", CORES),
        ("MKL_THREADING_LAYER=sequential MKL_NUM_THREADS=4", 1),
        ("MKL_THREADING_LAYER=SEQUENTIAL TENON_NUM_THREADS=4", 4),
    ] {
        assert_eq!(blas(&Requests::new(), settings, HostThreading::default()), threads, "{settings}");
        assert_eq!(read(settings).1, [""; 0]);
    }
}

#[test]
fn a_bad_value_is_named_and_the_next_variable_counts() {
    let settings = "TENON_NUM_THREADS=many MKL_DOMAIN_NUM_THREADS=BLAS MKL_NUM_THREADS=2";
    assert_eq!(blas(&Requests::new(), settings, HostThreading::default()), 2);
    let warnings = read(settings).1;
    assert_eq!(warnings[0], "ignoring TENON_NUM_THREADS=\"many\": it is not a number of threads");
    assert!(warnings[1].starts_with("ignoring MKL_DOMAIN_NUM_THREADS=\"BLAS\": it is not a list"));
}

#[test]
fn the_other_libraries_are_obeyed() {
    let none = HostThreading::default();
    for (settings, around, threads) in [
        ("OMP_NUM_THREADS=4", HostThreading { openmp: Some(1), ..none }, 1),
        ("OMP_NUM_THREADS=1", HostThreading { openmp: Some(16), ..none }, CORES),
        ("MKL_NUM_THREADS=4", HostThreading { openmp: Some(1), ..none }, 4),
        ("OPENBLAS_NUM_THREADS=4", HostThreading { openblas: Some(2), openmp: Some(1), ..none }, 2),
        ("", HostThreading { openblas: Some(6), openmp: Some(3), ..none }, 3),
        ("MKL_NUM_THREADS=4", HostThreading { mkl: Some(2), ..none }, 2),
        ("TENON_NUM_THREADS=4", HostThreading { mkl: Some(2), openblas: Some(1), is_sequential: true, ..none }, 4),
        ("MKL_NUM_THREADS=4", HostThreading { is_sequential: true, ..none }, 1),
        ("TENON_NUM_THREADS=4", HostThreading { may_nest: Some(true), ..none }, 1),
        ("MKL_NUM_THREADS=4 MKL_DYNAMIC=FALSE", HostThreading { may_nest: Some(false), ..none }, 1),
        ("MKL_NUM_THREADS=4 MKL_DYNAMIC=FALSE", HostThreading { may_nest: Some(true), ..none }, 4),
    ] {
        assert_eq!(blas(&Requests::new(), settings, around), threads, "{settings} {around:?}");
    }
}

#[test]
fn calls_outrank_variables_and_the_narrowest_call_wins() {
    let (requests, none) = (Requests::new(), HostThreading::default());
    let variables = read("TENON_NUM_THREADS=2 MKL_DOMAIN_NUM_THREADS=MKL_DOMAIN_BLAS=1").0;
    let counts = |local| {
        [Domain::Blas, Domain::Lapack].map(|domain| requests.decide(&variables, domain, local, || none, || CORES))
    };
    requests.set(Domain::All, 300);
    assert_eq!(counts(None), [CORES; 2]);
    requests.set(Domain::Blas, 3);
    assert_eq!((counts(None), counts(Some(5))), ([3, CORES], [5, 5]));
    requests.set_sequential(true);
    assert_eq!(counts(Some(5)), [1, 1]);
    requests.set_exact(300);
    assert_eq!(counts(None), [300; 2]);
}
