//! The parameters of reflectors, the factorizations built on QR, and the small routines.

parameter_groups! {
    given topology;

    PivotedQr {
        /// The factorization is unblocked if the matrix has at most this many entries.
        unblocked_entries = 2048, 0..;
        /// It is also unblocked if the matrix has at most this many rows or columns.
        unblocked_rank = 3, 0..;
        /// Once threading pays, one thread is used for every so many bytes of the matrix.
        thread_bytes = 128 << 10, 1..;
        /// Least squares starts with an unpivoted QR, and pivots only R, if m is at least this percentage of n.
        tall_percent = 160, 100..;
        /// For that first QR, the matrix must also have at least this many entries.
        tall_entries = 4096, 0..;
    }
    Lq {
        /// The fewest rows that are transposed and factored at a time.
        slab_rows = 256, 1..;
    }
    /// Applying and forming products of Householder reflectors.
    Reflectors {
        /// The fewest reflectors in a block. For a matrix with few columns, the block size is a multiple of this.
        least_block = 12, 1..;
        /// Up to this many reflectors are applied one at a time.
        single_count = 3, 0..;
        /// Reflectors are also applied one at a time to a matrix with at most this many columns.
        single_cols = 6, 0..;
        /// Threads divide the columns if each gets at least this many.
        thread_cols = 32, 1..;
        /// In a tall matrix with few columns, threads divide the rows if each gets at least this many bytes.
        thread_bytes = 12 << 10, 1..;
    }
    /// LAPACK's small routines.
    Auxiliary {
        /// A copy or a fill that touches at least this much memory uses non-temporal stores, which bypass the caches.
        streaming_bytes = 2 * topology.last_level, 0..;
        /// For non-temporal stores, the columns must also be at least this long.
        long_column_bytes = 1024, 0..;
        /// A thread generates this many batches of 64 random numbers at a time.
        random_batches = 128, 1..=1 << 20;
    }
}
