//! The parameters of banded, packed and semidefinite systems.

parameter_groups! {
    given topology;

    /// Banded and tridiagonal systems. A band's width is the number of diagonals under the main one.
    BandSolver {
        /// From this width on, LU goes by panels.
        blocked_lu_width = 40, 1..;
        /// The same for Cholesky.
        blocked_cholesky_width = 56, 1..;
        /// The most columns in a panel.
        panel = 64, 1..=64;
        /// The fewest, if `panel` and the band allow.
        least_panel = 16, 1..;
        /// How long a panel takes, in percent of the time for updating as many columns.
        panel_percent = 130, 0..=1000;
        /// A thread joins the factorization for each such share of the width.
        thread_width = 40, 1..;
        /// The most threads that divide the columns of an update among them.
        team_threads = 8, 1..;
        /// From this width on, more threads than that share each product instead.
        shared_width = 512, 0..;
        /// Up to this many diagonals, one right-hand side is solved for in scalars.
        scalar_width = 20, 0..;
        /// The steps of a substitution that are taken at once.
        strip_steps = 256, 1..=512;
        /// Right-hand sides of up to this many entries follow the elimination of a tridiagonal matrix step by step.
        fused_entries = 64, 0..;
        /// The columns of a full triangle that a condition estimate solves with at once.
        estimate_panel = 96, 1..;
        /// A triangle of more than this size comes from memory, and is solved with by halves instead.
        estimate_bytes = 2 * topology.last_level, 0..;
    }
    /// Triangles in packed storage.
    Packed {
        /// Up to this order, nothing is unpacked.
        in_place_order = 3, 0..;
        /// A square of up to this size is unpacked whole. The panels of a larger one take about as much.
        scratch_bytes = 30 << 20, 0..;
        /// The columns of a panel in a solution, and the fewest in a factorization or an inverse.
        panel = 128, 1..;
        /// Up to this many right-hand sides are solved for one by one.
        single_sides = 4, 0..;
    }
    /// The factorization of a semidefinite matrix.
    PivotedCholesky {
        /// The columns of a panel.
        panel = 48, 1..;
        /// In the last so many columns, the pivots are not forecast.
        searched_order = 200, 0..;
    }
}
