//! Tells from the arguments and the results of one element what MKL would report.

/// With MKL's codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Fine = 0,
    OutsideDomain = 1,
    Singularity = 2,
    Overflow = 3,
    Underflow = 4,
}

pub fn silent(_: &[f64], _: &[f64]) -> Status {
    Status::Fine
}

/// With the meaning of an infinity that comes from finite arguments.
fn judged(arguments: &[f64], results: &[f64], infinity: Status) -> Status {
    if arguments.iter().any(|x| x.is_nan()) {
        Status::Fine
    } else if results.iter().any(|r| r.is_infinite()) && arguments.iter().all(|x| x.is_finite()) {
        infinity
    } else if results.iter().any(|r| r.is_nan()) {
        Status::OutsideDomain
    } else {
        Status::Fine
    }
}

pub fn growing(arguments: &[f64], results: &[f64]) -> Status {
    judged(arguments, results, Status::Overflow)
}

pub fn with_poles(arguments: &[f64], results: &[f64]) -> Status {
    judged(arguments, results, Status::Singularity)
}

/// For a function that is never zero.
pub fn decaying(arguments: &[f64], results: &[f64]) -> Status {
    if results[0] == 0.0 && arguments[0].is_finite() { Status::Underflow } else { growing(arguments, results) }
}

/// The divisor is the second half of the arguments.
pub fn dividing(arguments: &[f64], results: &[f64]) -> Status {
    match growing(arguments, results) {
        Status::Fine => Status::Fine,
        _ if arguments[arguments.len() / 2..].iter().all(|&x| x == 0.0) => Status::Singularity,
        other => other,
    }
}

pub fn undefined_at_zero(arguments: &[f64], results: &[f64]) -> Status {
    judged(arguments, results, if arguments[0] == 0.0 { Status::OutsideDomain } else { Status::Overflow })
}

pub fn like_gamma(arguments: &[f64], results: &[f64]) -> Status {
    judged(arguments, results, if arguments[0] <= 0.0 { Status::Singularity } else { Status::Overflow })
}
