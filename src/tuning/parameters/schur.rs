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
    /// The Hessenberg-triangular form, and the generalized Schur form.
    Qz {
        /// Pencils up to this order are reduced a column at a time.
        unblocked_order = 64, 2..;
        /// The columns of a panel of the reduction.
        panel = 16, 1..=64;
        /// One more thread joins a panel for each such share of a matrix.
        thread_bytes = 256 << 10, 1..;
        /// Those threads meet after this many rotations.
        team_turns = 128, 1..;
        /// Blocks up to this order are swept by one bulge at a time.
        single_bulge_order = 60, 4..=96;
        /// The bulges in a sweep, for every hundred in the square root of the order.
        bulge_percent = 70, 0..=200;
        /// The order of the window for early deflation, for every hundred bulges.
        window_percent = 250, 200..=500;
    }
    /// The triangular Sylvester equation.
    Sylvester {
        /// The most rows and columns that are solved for between two products.
        leaf = 16, 2..=16;
    }
}
