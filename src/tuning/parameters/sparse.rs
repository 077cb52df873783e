//! The parameters of the sparse direct solver.

parameter_groups! {
    given topology;

    /// The multifrontal factorizations.
    Direct {
        /// The most columns in a panel of a frontal matrix. Pivots are chosen within a panel.
        panel = 128, 2..=1024;
        /// Nested dissection is tried if the minimum-fill ordering needs more than this many flops for each entry of
        /// the matrix.
        dissection_flops = 20_000, 0..;
        /// Nested dissection orders parts of up to this many unknowns by minimum fill.
        dissection_leaf = 200, 4..;
        /// The estimated overhead of one front, in flops.
        front_flops = 4000, 0..;
        /// The estimated cost of passing one entry of an update to the parent front, in flops.
        update_flops = 20, 0..;
        /// Fronts are merged to save those two costs if at most this percentage of the merged front is zeros.
        zeros_percent = 6, 0..=100;
        /// A merged front may store this many zeros whatever the percentage.
        free_zeros = 24, 0..;
    }
}
