//! The parameters of the singular value decomposition.

parameter_groups! {
    given topology;

    /// The reduction to bidiagonal form.
    Bidiagonal {
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 96 << 10, 1..;
        /// A matrix up to this size for each thread, or up to `shared_cache_bytes`, is updated after every column.
        fused_thread_bytes = topology.l2, 0..;
    }
    /// The singular value decomposition.
    Svd {
        /// A matrix of up to this many entries is reduced where it is.
        in_place_entries = 72, 0..;
        /// One of up to this many gets no QR factorization first, however tall it is.
        unfactored_entries = 1728, 0..;
        /// Divide and conquer solves blocks up to this order by QR iteration.
        leaf = 12, 2..=32;
        /// Up to this order, the values alone come from QR iteration and not from bisection.
        iteration_order = 6, 0..=8;
        /// Threads that get fewer vectors than this transform them back in strips, and not by block reflectors.
        strip_cols = 128, 0..;
        /// Without vectors, a matrix larger than this is reduced in two stages.
        two_stage_bytes = topology.last_level / 2, 0..;
        /// If at most one value in this many is wanted, only those and their vectors are computed.
        subset_ratio = 6, 1..;
    }
    /// The one-sided Jacobi method.
    Jacobi {
        /// From this many columns on, the sweeps start from the vectors of an ordinary decomposition.
        preconditioned_order = 20, 2..;
        /// The most that two blocks of columns take, whose pairs one thread rotates together.
        tile_bytes = topology.l2 / 2, 0..;
    }
}
