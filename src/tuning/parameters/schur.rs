//! The parameters of the unsymmetric and generalized eigenproblems.

parameter_groups! {
    given topology;

    /// The reduction to Hessenberg form.
    Hessenberg {
        /// The columns of a panel.
        panel = 24, 2..=32;
        /// From this order on, panels are twice as wide.
        wide_order = 768, 0..;
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 128 << 10, 1..;
    }
    /// The Schur form and its eigenvectors.
    Schur {
        /// Blocks up to this order are swept by one bulge at a time.
        single_bulge_order = 85, 4..=96;
        /// The most rows that a thread updates at once.
        strip_rows = 256, 1..;
        /// The rows of eigenvectors that are solved for at once.
        vector_rows = 24, 2..;
    }
    /// The generalized Schur form.
    Qz {
        placeholder = 0, 0..;
    }
    Sylvester {
        placeholder = 0, 0..;
    }
}
