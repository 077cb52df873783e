//! Banded and tridiagonal systems.
