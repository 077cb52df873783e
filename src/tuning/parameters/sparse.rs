//! The parameters of the sparse direct solver.

parameter_groups! {
    given topology;

    /// The multifrontal factorizations.
    Direct {
        /// The most columns in a panel of a front. Pivots are chosen within one.
        panel = 128, 2..=1024;
        /// Nested dissection is tried if minimum fill needs this many flops for each entry of the matrix.
        dissection_flops = 20_000, 0..;
        /// It orders parts of up to this many unknowns by minimum fill.
        dissection_leaf = 200, 4..;
        /// Handling one more front takes as long as this many flops.
        front_flops = 4000, 0..;
        /// Handing one entry of an update to the parent takes as long as this many.
        update_flops = 20, 0..;
        /// To save those, a front stores up to this share of zeros.
        zeros_percent = 6, 0..=100;
        /// It may always store this many.
        free_zeros = 24, 0..;
    }
}
