//! The parameters of reflectors, the factorizations built on QR, and the small routines.

parameter_groups! {
    given topology;

    PivotedQr {
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 128 << 10, 1..;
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
    }
    /// LAPACK's small routines.
    Auxiliary {
        placeholder = 0, 0..;
    }
}
