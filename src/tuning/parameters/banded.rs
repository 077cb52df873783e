//! The parameters of banded, packed and semidefinite systems.

parameter_groups! {
    given topology;

    /// Banded and tridiagonal systems. A band's width is the number of diagonals under the main one.
    BandSolver {
        /// From this bandwidth on, LU is blocked. The bandwidth is the number of subdiagonals.
        blocked_lu_width = 40, 1..;
        /// From this bandwidth on, Cholesky is blocked.
        blocked_cholesky_width = 56, 1..;
        /// The most columns in a panel.
        panel = 64, 1..=64;
        /// The fewest columns in a panel, if `panel` and the bandwidth allow that many.
        least_panel = 16, 1..;
        /// The estimated time to factor a panel, as a percentage of the time to update as many columns.
        panel_percent = 130, 0..=1000;
        /// The factorization gets one thread for every so many subdiagonals.
        thread_width = 40, 1..;
        /// The most threads that divide the columns of an update among them.
        team_threads = 8, 1..;
        /// From this bandwidth on, if there are more threads than `team_threads`, they all share each product instead.
        shared_width = 512, 0..;
        /// With at most this many diagonals, a single right-hand side is solved by scalar code.
        scalar_width = 20, 0..;
        /// The number of substitution steps that are taken at a time.
        strip_steps = 256, 1..=512;
        /// If the right-hand sides of a tridiagonal system have at most this many entries, they are updated during the
        /// elimination.
        fused_entries = 64, 0..;
        /// The number of columns of a dense triangle that a condition estimate solves with at a time.
        estimate_panel = 96, 1..;
        /// A triangle larger than this does not stay in cache, so the estimate solves with it by recursive halving
        /// instead.
        estimate_bytes = 2 * topology.last_level, 0..;
    }
    /// Triangles in packed storage.
    Packed {
        /// Up to this order, a packed matrix is not unpacked.
        in_place_order = 3, 0..;
        /// A matrix is unpacked whole if its full square fits in this size. A larger one is unpacked in panels that
        /// take about as much.
        scratch_bytes = 30 << 20, 0..;
        /// The width of a panel in a solve, and the least width in a factorization or an inversion.
        panel = 128, 1..;
        /// Up to this many right-hand sides are solved one at a time.
        single_sides = 4, 0..;
    }
    /// The factorization of a semidefinite matrix.
    PivotedCholesky {
        /// The number of columns in a panel.
        panel = 48, 1..;
        /// When at most this many columns remain, pivots are searched for one at a time instead of predicted for a
        /// whole panel.
        searched_order = 200, 0..;
    }
}
