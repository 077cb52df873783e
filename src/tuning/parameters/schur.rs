//! The parameters of the unsymmetric and generalized eigenproblems.

parameter_groups! {
    given topology;

    /// The reduction to Hessenberg form.
    Hessenberg {
        /// The number of columns in a panel.
        panel = 24, 2..=32;
        /// From this order on, panels are twice as wide.
        wide_order = 768, 0..;
        /// Once threading pays, one thread is used for every so many bytes of the matrix.
        thread_bytes = 128 << 10, 1..;
    }
    /// The Schur form and its eigenvectors.
    Schur {
        /// On blocks up to this order, the QR iteration chases one bulge at a time.
        single_bulge_order = 85, 4..=96;
        /// The most rows that a thread updates at a time.
        strip_rows = 256, 1..;
        /// The number of rows of the eigenvectors that are solved for at a time.
        vector_rows = 24, 2..;
    }
    /// The Hessenberg-triangular form, and the generalized Schur form.
    Qz {
        /// Pencils up to this order are reduced a column at a time.
        unblocked_order = 64, 2..;
        /// The number of columns in a panel of the reduction.
        panel = 16, 1..=64;
        /// A panel gets one thread for every so many bytes of one matrix of the pencil.
        thread_bytes = 256 << 10, 1..;
        /// A panel's threads synchronize after this many rotations.
        team_turns = 128, 1..;
        /// On blocks up to this order, the QZ iteration chases one bulge at a time.
        single_bulge_order = 60, 4..=96;
        /// The number of bulges in a sweep, as a percentage of the square root of the order.
        bulge_percent = 70, 0..=200;
        /// The order of the window for early deflation, as a percentage of the number of bulges.
        window_percent = 250, 200..=500;
    }
    /// The triangular Sylvester equation.
    Sylvester {
        /// The most rows and columns that are solved for between two matrix products.
        leaf = 16, 2..=16;
    }
}
