//! Comparisons with SciPy and with references of high precision are in `capi-tests/matfun`.

mod functions;
mod polynomial;
