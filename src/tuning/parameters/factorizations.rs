//! The parameters of the dense factorizations and inverses.

parameter_groups! {
    given topology;

    /// LAPACK's solutions, inverses and products of triangles.
    Triangle {
        /// Triangles up to this order are handled by scalar code.
        scalar_order = 11, 1..=11;
        /// From this order on, several threads invert a triangle panel by panel.
        panelled_order = 384, 1..;
        /// The most columns in such a panel.
        panel = 144, 1..;
        /// Up to this order, two sub-teams compute the halves of U·Uᴴ in parallel, which costs a copy.
        joined_order = 1024, 0..;
    }
    Cholesky {
        /// Matrices up to this order are factored by one kernel call.
        leaf = 256, 1..;
    }
    Lu {
        /// Panels up to this width are factored by one kernel call.
        leaf = 12, 1..;
        /// A tall matrix with up to this many entries is factored by scalar code.
        scalar_entries = 16, 0..=256;
        /// A matrix with up to this many rows is factored by one kernel call, if a column fits into eight SIMD vectors,
        /// or four with AVX-512.
        small_rows = 64, 0..=64;
        /// That matrix may have this many more columns than rows.
        small_extra_cols = 16, 0..=64;
        /// The number of columns of L that the inversion copies at a time.
        inverse_panel = 256, 1..;
    }
    Qr {
        /// Panels up to this width are factored by one kernel call.
        leaf = 12, 1..=16;
        /// A matrix with up to this many entries is factored by one kernel call, in a copy that is stored by rows.
        /// If a SIMD vector has under 8 entries, the limit shrinks in proportion.
        small_entries = 11000, 0..;
        /// That matrix may be this many times higher than wide, or four times as many times wider than high.
        small_aspect = 3, 1..=64;
        /// A matrix that is at least this many times higher than wide gets panels of 24 columns or more, in place of 16.
        tall_aspect = 512, 1..;
        /// From this many threads on, a tall panel is cut into slabs of rows that are factored separately.
        slab_threads = 3, 2..;
        /// With fewer threads, a panel is cut into slabs only if it is larger than this.
        whole_bytes = topology.last_level / 2, 0..;
        /// The most columns in a panel that is cut into slabs.
        slab_cols = 48, 0..=1024;
        /// Each thread must get a slab that is at least this many times higher than wide.
        slab_aspect = 16, 2..=1024;
        /// A thread that has more than this cuts its rows into several slabs.
        slab_bytes = topology.l2 / 2, 1..;
    }
    /// The symmetric indefinite factorization.
    Ldl {
        /// The factorization is unblocked up to this order, or half of it for complex matrices.
        in_place_order = 36, 3..;
        /// A matrix up to this order is finished by one kernel call, as soon as a column fits into four SIMD vectors.
        small_order = 64, 0..=64;
        /// The number of columns of L that a solve applies at a time.
        solve_panel = 96, 2..=96;
        /// Up to this many right-hand sides are solved one at a time.
        single_sides = 4, 0..;
        /// A panel gets one thread for every so many rows.
        thread_rows = 192, 1..;
        /// The inverse is computed in about this many panels.
        inverse_panels = 12, 1..;
        /// The most columns in a panel of the inverse.
        inverse_panel = 384, 24..;
    }
}
