//! The factorizations built on QR.
