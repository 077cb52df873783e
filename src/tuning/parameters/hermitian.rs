//! The parameters of the symmetric and Hermitian eigenproblem.

parameter_groups! {
    given topology;

    /// The reduction to tridiagonal form.
    Tridiagonal {
        /// A triangle up to this size is updated after every column; a larger one goes by panels.
        fused_bytes = topology.last_level / 2, 1..;
        /// So is one up to this size for each thread, since each brings caches of its own.
        fused_thread_bytes = topology.l2 + (1 << 20), 0..;
        /// Once two threads are repaid, one more joins for each such share of the triangle.
        thread_bytes = 64 << 10, 1..;
    }
    /// The short steps between two passes of a reduction.
    Steps {
        /// One thread does a sum, or a product with a panel, that reads up to this much.
        alone_bytes = 192 << 10, 0..;
        /// In a larger one, a thread joins for each such share.
        thread_bytes = 16 << 10, 1..;
    }
    /// The reduction in two stages, for eigenvalues and singular values without vectors.
    Band {
        /// The width of the band after the first stage.
        width = 48, 2..=256;
        /// In bulge chasing, a thread takes blocks of at least this many entries in each step.
        thread_entries = 2048, 1..;
        /// Two stages also need this much of the matrix for each thread. Less stays in the threads' caches.
        thread_bytes = 4 << 20, 0..;
    }
    /// The merges of divide and conquer.
    Merge {
        /// Threads make and multiply vectors of their own if each gets this many. Otherwise they share one product.
        thread_cols = 192, 1..;
    }
    /// The symmetric and Hermitian eigenproblem.
    Eigen {
        /// Matrices up to this order are solved on the stack.
        stack_order = 6, 0..=6;
        /// Divide and conquer solves blocks up to this order by QR iteration.
        leaf = 12, 1..=32;
        /// The reduction of a pencil to standard form writes out blocks up to this order.
        pencil_leaf = 24, 1..=24;
        /// Without vectors, a triangle larger than this is reduced in two stages.
        two_stage_bytes = topology.last_level / 4 * 3, 0..;
    }
    /// Some of the eigenvalues and vectors of a tridiagonal matrix.
    Subset {
        /// Divide and conquer finds the whole spectrum if one in so many of its values is wanted.
        dividing_share = 3, 0..=64;
        /// Without vectors, it does so for any part up to this order.
        small_order = 32, 0..=1024;
        /// Above this order it finds no vectors, since its time is cubic.
        dividing_order = 4096, 0..;
        /// Blocks up to this order never try inverse iteration.
        certain_order = 0, 0..;
    }
}
