//! Cholesky with diagonal pivoting.
