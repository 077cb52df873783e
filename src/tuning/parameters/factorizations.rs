//! The parameters of the dense factorizations and inverses.

parameter_groups! {
    given topology;

    /// LAPACK's solutions, inverses and products of triangles.
    Triangle {
        /// Triangles up to this order are worked on entry by entry.
        scalar_order = 11, 1..=11;
        /// From this order on, several threads invert a triangle panel by panel.
        panelled_order = 384, 1..;
        /// The most columns in such a panel.
        panel = 144, 1..;
        /// In U·Uᴴ up to this order, two sub-teams take the halves side by side, at the price of a copy.
        joined_order = 1024, 0..;
    }
    Cholesky {
        /// Factors up to this order are one kernel call.
        leaf = 256, 1..;
    }
    Lu {
        /// Panels up to this width are one kernel call.
        leaf = 12, 1..;
        /// A matrix with up to this many rows is one kernel call, if a column fits into four vectors.
        small_rows = 64, 0..=64;
        /// It may have this many more columns than rows.
        small_extra_cols = 16, 0..=64;
        /// The columns of L that the inverse copies at once.
        inverse_panel = 256, 1..;
    }
    Qr {
        /// Panels up to this width are one kernel call.
        leaf = 12, 1..=16;
    }
    /// The symmetric indefinite factorization.
    Ldl {
        /// Up to this order, or half of it for complex numbers, there are no panels.
        in_place_order = 36, 3..;
        /// Up to this order, the rest of the matrix is one kernel call, if a column fits into four vectors.
        small_order = 64, 0..=64;
        /// The columns of L that a solution applies at once.
        solve_panel = 96, 2..=96;
        /// Up to this many right-hand sides are solved for one by one.
        single_sides = 4, 0..;
        /// The rows of a panel that repay one more thread.
        thread_rows = 192, 1..;
        /// The inverse is made in about this many panels.
        inverse_panels = 12, 1..;
        /// The most columns in one of them.
        inverse_panel = 384, 24..;
    }
}
