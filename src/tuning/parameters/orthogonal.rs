//! The parameters of reflectors, the factorizations built on QR, and the small routines.

parameter_groups! {
    given topology;

    PivotedQr {
        /// A matrix of up to this many entries has no panels.
        unblocked_entries = 2048, 0..;
        /// Nor has one with up to this many rows or columns.
        unblocked_rank = 3, 0..;
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 128 << 10, 1..;
        /// Least squares pivots in R, after a plain QR, if there are this many rows for each hundred columns.
        tall_percent = 160, 100..;
        /// The matrix must also have this many entries.
        tall_entries = 4096, 0..;
    }
    Lq {
        /// The fewest rows that are transposed and factored at once.
        slab_rows = 256, 1..;
    }
    /// Applying and forming products of Householder reflectors.
    Reflectors {
        /// The narrowest block of reflectors. A block for few columns is a multiple of it.
        least_block = 12, 1..;
        /// Up to this many reflectors are applied one by one.
        single_count = 3, 0..;
        /// So is any number of them, to up to this many columns.
        single_cols = 6, 0..;
        /// Threads take columns of their own if each gets this many.
        thread_cols = 32, 1..;
        /// In a few tall columns, they take rows of their own if each gets this much.
        thread_bytes = 12 << 10, 1..;
    }
    /// LAPACK's small routines.
    Auxiliary {
        /// A copy or a fill that touches this much memory writes past the caches.
        streaming_bytes = 2 * topology.last_level, 0..;
        /// Its columns must be this long.
        long_column_bytes = 1024, 0..;
        /// The batches of 64 random numbers that a thread draws at once.
        random_batches = 128, 1..=1 << 20;
    }
}
