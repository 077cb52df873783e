//! LAPACK's small routines.
