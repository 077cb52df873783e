//! Reduction to real tridiagonal form, and the eigenpairs of that form.

mod reduction;
mod spectrum;
mod subset;
