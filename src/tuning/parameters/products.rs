//! The parameters of the threads and of BLAS level 3.

parameter_groups! {
    given topology;

    /// How threads work together on products and factorizations.
    Team {
        /// The most threads in a sub-team, which divides one block of a product.
        threads = subteam_threads(topology.cores_per_cache()), 1..;
        /// From this many threads on, a sub-team packs each panel of B once for all.
        sharing_threads = 3, 2..;
        /// Its block of C must also have this many rows and columns.
        sharing_side = 96, 0..;
        /// And each thread must get this many multiply-adds.
        sharing_volume = 4_000_000, 0..;
        /// The threads' blocks then tend to be this many times wider than high.
        block_aspect = 8, 1..;
        /// The most threads on a factorization's next panel.
        panel_threads = 24, 1..;
        /// How many blocks of columns the work on that panel counts as, when it claims its share of the threads.
        panel_weight = 8, 1..=1024;
        /// With more than two threads, a leaf of LU or QR stays on one unless it is this large.
        leaf_bytes = 1536 << 10, 0..;
    }
    /// The product on one core. Tiles are the kernel's register tiles.
    Gemm {
        /// A small product reads an A that spans up to this much of L1 where it is.
        in_place_bytes = 32 << 10, 0..;
        /// An operand up to this size stays in L1 while it is read again and again.
        cached_bytes = 24 << 10, 0..;
        /// Such an A is not packed for a C up to this many tiles wide.
        cached_tiles = 8, 0..;
        /// Nor is it for a sum up to this long.
        cached_depth = 16, 0..;
        /// No A is packed for a C up to this many tiles wide.
        unpacked_tiles = 3, 0..;
        /// Aᵀ·B goes by dot products if C has up to this many columns.
        dot_cols = 4, 0..;
        /// So it does up to this many, if C's columns are short and end inside a vector.
        ragged_dot_cols = 64, 0..;
        /// Short columns fill up to this many vectors.
        ragged_dot_vectors = 3, 0..;
        /// Adding up the lanes of a dot product takes as long as this many steps of its sum.
        dot_sum_steps = 10, 0..;
        /// The small operand is copied for dot products if C's long side is this many times its short one.
        copied_dot_ratio = 6, 1..;
        /// A C up to this many tiles wide is thin: A streams from memory.
        thin_tiles = 4, 0..;
        /// A thin C is also at least this many tiles high.
        tall_tiles = 5, 0..;
        /// The columns of A that a thin product reads side by side.
        streams = 16, 1..;
        /// A C up to this many tiles high is flat: B streams from memory.
        flat_tiles = 2, 0..;
        /// The blocks of a flat product are this many times `kc` deep.
        flat_depth = 4, 1..=64;
        /// With a transposed A, a tall C up to this many tile heights wide is computed as its transpose.
        turned_tiles = 4, 0..;
        /// A row of that A must also have this many bytes for each column of C.
        turned_bytes = 96, 0..;
        /// With a transposed B, so is a flat C up to this many vectors high.
        turned_vectors = 3, 0..;
        /// A block of B with contiguous columns is packed only if it is this deep.
        pack_b_depth = 64, 0..;
        /// It must also meet this many tiles of A.
        pack_b_uses = 72, 0..;
        /// This many are enough if its columns collide in the cache.
        pack_colliding_b_uses = 32, 0..;
        /// A transposed B is packed if it meets this many.
        pack_transposed_b_uses = 3, 0..;
    }
    /// The complex product from three real ones.
    Gemm3m {
        /// Each thread must get a block with this many rows and columns, and the sum must be as long.
        least_side = 256, 2..;
        /// The most rows and columns of such a block, roughly.
        block_side = 1024, 1..=1024;
        /// The columns of A and rows of B that are split into their parts at once.
        depth = 256, 1..=512;
    }
    /// Also `hemm`.
    Symm {
        /// Diagonal blocks up to this order are written out whole.
        leaf = 256, 1..=256;
        /// For few columns of C, the blocks have at most this many rows for each.
        leaf_per_col = 6, 1..=256;
        /// Threads take columns of their own if each gets this many.
        thread_cols = 128, 1..;
    }
    /// Also `her2k`.
    Syr2k {
        /// Up to this order, one square product replaces the two triangular ones.
        square_order = 16, 0..=256;
        /// So it does up to this order, if k is at least half of it.
        deep_square_order = 256, 0..=256;
    }
    /// Also `trmm`.
    Trsm {
        /// Triangles up to this order are one kernel call.
        leaf = 128, 1..;
        /// From this order on, a single right-hand side is worked on as a vector.
        vector_order = 8, 1..;
        /// Up to this order, row exchanges and both triangles of a factorization are one pass over the right-hand sides.
        one_pass_order = 64, 0..=256;
        /// Threads take right-hand sides of their own if each gets this many.
        thread_sides = 64, 1..;
        /// Up to this order, one strip of them is enough.
        strip_order = 128, 0..;
        /// A sub-team that works on the same right-hand sides has at most one thread for this much of the order.
        team_order = 384, 1..;
        /// It has no more threads than it takes to gather this many right-hand sides.
        team_sides = 256, 1..;
        /// From this order on, the threads of a solve may divide the triangle into panels.
        panelled_order = 1000, 1..;
        /// They do so if each would get fewer right-hand sides than this.
        panelled_sides = 16, 0..;
        /// The widest such panel. To give each thread two, they narrow to as little as a quarter of this.
        panel = 384, 1..;
    }
}

/// The cores that share a cache, in equal parts if they are many. Virtual machines often claim too few.
fn subteam_threads(sharers: usize) -> usize {
    if sharers < 4 { 8 } else { sharers.div_ceil(sharers.div_ceil(16)) }
}
