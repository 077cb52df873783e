//! The parameters of the symmetric and Hermitian eigenproblem.

parameter_groups! {
    given topology;

    /// The reduction to tridiagonal form.
    Tridiagonal {
        /// A triangle up to this size is updated after every column. A larger one is reduced by panels.
        fused_bytes = topology.last_level / 2, 1..;
        /// A triangle is also updated after every column if each thread's share is at most this, since each core has
        /// its own caches.
        fused_thread_bytes = topology.l2 + (1 << 20), 0..;
        /// Once threading pays, one thread is used for every so many bytes of the triangle.
        thread_bytes = 64 << 10, 1..;
    }
    /// The short steps between two passes of a reduction.
    Steps {
        /// Between two passes of a reduction, a sum or a product with a panel runs on one thread if it reads at most
        /// this much.
        alone_bytes = 192 << 10, 0..;
        /// A larger sum or product gets one thread for every so many bytes.
        thread_bytes = 16 << 10, 1..;
        /// Beyond this many, the threads of a pass grow only with the square root of its size.
        linear_threads = 16, 2..=1024;
    }
    /// The reduction in two stages, for eigenvalues and singular values.
    Band {
        /// The width of the band after the first stage.
        width = 48, 2..=256;
        /// In bulge chasing, a thread takes blocks of at least this many entries in each step.
        thread_entries = 2048, 1..;
        /// Two stages are used only if each thread's share of the matrix is at least this. A smaller share stays in
        /// cache.
        thread_bytes = 4 << 20, 0..;
        /// With all the vectors, the sizes at which two stages begin grow by this many times their value. With some,
        /// they grow in proportion.
        vector_weight = 2, 0..=1024;
        /// From this width of band on, the reflectors of bulge chasing are applied to vectors in groups.
        grouped_width = 7, 0..;
        /// The number of sweeps whose groups are applied at a time.
        sweeps = 256, 1..=4096;
    }
    /// The merges of divide and conquer.
    Merge {
        /// In a merge of divide and conquer, threads form and multiply separate vectors if each gets this many.
        /// Otherwise they share one product.
        thread_cols = 192, 1..;
    }
    /// The symmetric and Hermitian eigenproblem.
    Eigen {
        /// Matrices up to this order are solved on the stack.
        stack_order = 6, 0..=6;
        /// Divide and conquer solves blocks up to this order by QR iteration.
        leaf = 12, 1..=32;
        /// Up to this order, eigenvalues without vectors come from the root-free QR iteration.
        root_free_order = 40, 0..=96;
        /// The reduction of a pencil to standard form expands blocks up to this order into full matrices.
        pencil_leaf = 24, 1..=24;
        /// Without vectors, a triangle larger than this is reduced in two stages.
        two_stage_bytes = topology.last_level / 4 * 3, 0..;
    }
    /// Some of the eigenvalues and vectors of a tridiagonal matrix.
    Subset {
        /// Divide and conquer finds the whole spectrum if at least one eigenvalue in this many is wanted.
        dividing_share = 3, 0..=64;
        /// Up to this order and without vectors, divide and conquer is used however few eigenvalues are wanted.
        small_order = 32, 0..=1024;
        /// Above this order, `dividing_share` does not apply to calls that want vectors, since divide and conquer takes
        /// cubic time.
        dividing_order = 4096, 0..;
        /// Inverse iteration is not tried on blocks up to this order.
        certain_order = 0, 0..;
    }
}
