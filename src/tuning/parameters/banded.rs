//! The parameters of banded, packed and semidefinite systems.

parameter_groups! {
    given topology;

    /// Banded and tridiagonal systems.
    BandSolver {
        placeholder = 0, 0..;
    }
    /// Triangles in packed storage.
    Packed {
        placeholder = 0, 0..;
    }
    PivotedCholesky {
        placeholder = 0, 0..;
    }
}
