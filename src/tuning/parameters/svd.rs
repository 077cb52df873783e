//! The parameters of the singular value decomposition.

parameter_groups! {
    given topology;

    /// The reduction to bidiagonal form.
    Bidiagonal {
        /// Once threading pays, one thread is used for every so many bytes of the matrix.
        thread_bytes = 96 << 10, 1..;
        /// The matrix is updated after every column if each thread's share is at most this, or if it fits in
        /// `shared_cache_bytes`.
        fused_thread_bytes = topology.l2, 0..;
    }
    /// The singular value decomposition.
    Svd {
        /// A matrix with at most this many entries is reduced in place.
        in_place_entries = 72, 0..;
        /// With vectors, a tall matrix is also reduced in place if m·n³ is at most this.
        in_place_work = 20000, 0..;
        /// A matrix with at most this many entries gets no initial QR factorization, unless it is 32 times as tall as wide.
        unfactored_entries = 1728, 0..;
        /// Divide and conquer solves blocks up to this order by QR iteration.
        leaf = 12, 2..=32;
        /// Up to this order, singular values without vectors come from QR iteration instead of bisection.
        iteration_order = 6, 0..=8;
        /// If each thread gets fewer vectors than this, they are back-transformed in strips instead of by block
        /// reflectors.
        strip_cols = 128, 0..;
        /// Without vectors, a matrix larger than this is reduced in two stages.
        two_stage_bytes = topology.last_level / 2, 0..;
        /// If at most one singular value in this many is wanted, only the wanted values and vectors are computed.
        subset_ratio = 6, 1..;
    }
    /// The one-sided Jacobi method.
    Jacobi {
        /// From this many columns on, the Jacobi sweeps start from the vectors of an ordinary SVD.
        preconditioned_order = 20, 2..;
        /// The largest combined size of the two blocks of columns that one thread rotates against each other.
        tile_bytes = topology.l2 / 2, 0..;
    }
}
