//! Triangles in packed storage.
