//! The generalized eigenproblem.
