//! The parameters of the threads and of BLAS level 3.

parameter_groups! {
    given topology;

    /// How threads work together on products and factorizations.
    Team {
        /// The most threads in a sub-team. By default, a cache with over 16 cores is split into equal sub-teams, and
        /// one with under 4 counts as having 8.
        threads = subteam_threads(topology.cores_per_cache()), 1..;
        /// A sub-team of at least this many threads packs each panel of B once and shares it.
        sharing_threads = 3, 2..;
        /// To share B, the sub-team's block of C must have at least this many rows and columns.
        sharing_side = 96, 0..;
        /// To share B, each thread must get at least this many multiply-adds.
        sharing_volume = 4_000_000, 0..;
        /// When B is shared, each thread's block is about this many times wider than high.
        block_aspect = 8, 1..;
        /// Unless an entry gives `block_min`, a thread's block of C has this many columns for each step of the sum, or 192.
        block_cols_per_step = 6, 1..=192;
        /// However short the sum is, that block has at least this many columns.
        least_block_cols = 32, 1..=192;
        /// Threads divide the results of a transposed `gemv` if each gets at least this many, and otherwise the sums.
        gemv_results = 7, 1..=1024;
        /// If this is 1, every other long pass of level 1 or 2 goes backwards, to start on what is still in cache. A
        /// cache that keeps a part of each long pass by itself does better with 0.
        to_and_fro = 1, 0..=1;
        /// The most threads that work on a factorization's next panel.
        panel_threads = 24, 1..;
        /// When threads are divided between the next panel and the updates, the panel counts as this many blocks of
        /// columns.
        panel_weight = 8, 1..=1024;
        /// With more than two threads, an LU or QR leaf smaller than this runs on one thread.
        leaf_bytes = 1536 << 10, 0..;
    }
    /// The product on one core. Tiles are the kernel's register tiles.
    Gemm {
        /// A small product does not pack A if A spans at most this much of L1.
        in_place_bytes = 32 << 10, 0..;
        /// A product whose m rows fill at most half a SIMD vector is not small if B has this many entries times m².
        flat_entries = 160, 0..;
        /// Replaces `flat_entries` if B is transposed.
        flat_transposed_entries = 40, 0..;
        /// An operand up to this size is assumed to stay in L1 while it is reused.
        cached_bytes = 24 << 10, 0..;
        /// With AVX2, A is not packed for a triangle if 32 of its columns, or all, fit in this many bytes. That is also the
        /// size of a slice.
        triangle_bytes = 131072, 0..=4194304;
        /// An A that stays in L1 is not packed if C is at most this many tiles wide.
        cached_tiles = 8, 0..;
        /// An A that stays in L1 is not packed if k is at most this.
        cached_depth = 16, 0..;
        /// An A with contiguous columns is not packed if C is at most this many tiles wide.
        unpacked_tiles = 3, 0..;
        /// A tiny product that is not small is computed in scalars if C's elements times (k + 4) are at most this. Complex
        /// elements count twice, and a triangle's two thirds.
        scalar_work = 100, 0..=4096;
        /// If a side of C is at most this many tile heights, the product takes the method with the fewest estimated
        /// *steps*. One step is a tile's multiply-add of one SIMD vector.
        short_tiles = 4, 0..=1024;
        /// The steps that it takes to start a copy or another kernel.
        call_steps = 100, 0..=65536;
        /// The steps that it takes a tile to update one SIMD vector of C.
        update_steps = 5, 0..=1024;
        /// The steps that it takes to transpose one SIMD vector of an operand for the tiles.
        copy_steps = 6, 0..=1024;
        /// The steps that it takes to turn 16 bytes of Cᵀ = Bᵀ·Aᵀ into C. A whole SIMD vector takes twice as many.
        turning_steps = 3, 0..=1024;
        /// The tenths of a step that a dot product takes for each SIMD vector.
        dot_step_tenths = 12, 0..=1024;
        /// Replaces `dot_step_tenths` on a processor with 16 SIMD registers.
        narrow_dot_step_tenths = 15, 0..=1024;
        /// The steps that it takes to add up the SIMD lanes of a dot product.
        dot_sum_steps = 7, 0..=1024;
        /// The steps that it takes to copy one SIMD vector of the smaller operand for dot products.
        dot_copy_steps = 8, 0..=1024;
        /// A product is *thin*, and streams A from memory, if C is at most this many tiles wide.
        thin_tiles = 4, 0..;
        /// In a thin product, C must also be at least this many tiles high, and A must exceed `shared_cache_bytes`.
        /// Without AVX-512, twice `core_cache_bytes` is enough.
        tall_tiles = 5, 0..;
        /// The number of columns of A that a thin product reads at a time.
        streams = 16, 1..;
        /// A product is *flat*, and streams B from memory, if C is at most this many tiles high.
        flat_tiles = 2, 0..;
        /// A flat product's blocks along k are this many times `kc`.
        flat_depth = 4, 1..=64;
        /// A product is *shallow*, and updates one column of C at a time, if C fits in `shared_cache_bytes` and k is at most
        /// this, or half this with AVX2.
        shallow_depth = 2, 0..=16;
        /// In a shallow product, a column of C must have this many bytes for each step of the sum.
        shallow_column_bytes = 1024, 0..;
        /// Up to this k, a product that only adds to a cached C updates several columns at a time, as `ger` does.
        outer_depth = 2, 0..=2;
        /// For that, a column of C must have this many bytes. With AVX2, a triangle needs only 4k rows.
        outer_column_bytes = 1024, 0..;
        /// Up to this k, the first few rows of C are updated apart, so that the other tiles are aligned for SIMD vectors.
        aligned_depth = 16, 0..=31;
        /// For that, C must be at least this many tiles high.
        aligned_tiles = 8, 0..=1024;
        /// With a transposed B that exceeds a core's cache, a flat C is computed as Cᵀ if it is at most this many SIMD
        /// vectors high.
        turned_vectors = 12, 0..;
        /// A block of B with contiguous columns is packed only if it has at least this many rows.
        pack_b_depth = 64, 0..;
        /// To be packed, that block must also be multiplied by at least this many tiles of A.
        pack_b_uses = 72, 0..;
        /// Replaces `pack_b_uses` if B's columns map to the same cache sets.
        pack_colliding_b_uses = 32, 0..;
        /// A transposed B is packed if it is multiplied by at least this many tiles of A, unless it stays in L1.
        pack_transposed_b_uses = 3, 0..;
    }
    /// The complex product from three real ones.
    Gemm3m {
        /// Three real products are used only if k, and both sides of each thread's block, are at least this.
        least_side = 256, 2..;
        /// The approximate limit on the rows and columns of a thread's block.
        block_side = 1024, 1..=1024;
        /// The number of columns of A and rows of B that are split into real and imaginary parts at a time.
        depth = 256, 1..=512;
    }
    /// Also `hemm`.
    Symm {
        /// Diagonal blocks up to this order are expanded into full matrices.
        leaf = 256, 1..=256;
        /// If C has few columns, those blocks have at most this many rows for each column of C.
        leaf_per_col = 6, 1..=256;
        /// Threads divide the columns of C if each gets at least this many, or a third of the order of A.
        thread_cols = 128, 1..;
    }
    /// Also `her2k`.
    Syr2k {
        /// Up to this order, one square product replaces the two triangular ones.
        square_order = 16, 0..=256;
        /// Replaces `square_order` if k is at least half the order.
        deep_square_order = 256, 0..=256;
        /// Up to this k, copies of A and B make one triangular product of twice the depth. The order must be at least 8k.
        joined_depth = 64, 0..=256;
    }
    /// Also `trmm`.
    Trsm {
        /// Triangles up to this order take one kernel call.
        leaf = 128, 1..;
        /// A call makes no kernel call if its right-hand sides times order·(order + 2) are at most this.
        scalar_work = 96, 0..=4096;
        /// From this order on, a single right-hand side is treated as a vector.
        vector_order = 8, 1..;
        /// Up to this order, a solver applies the row exchanges and both triangular factors in one pass over the
        /// right-hand sides.
        one_pass_order = 64, 0..=256;
        /// Threads divide the right-hand sides if each gets at least this many.
        thread_sides = 64, 1..;
        /// Up to this order, two SIMD vectors' worth of right-hand sides are enough for a thread.
        strip_order = 128, 0..;
        /// A sub-team that shares its right-hand sides has at most one thread for every so many rows of the triangle.
        team_order = 384, 1..;
        /// That sub-team grows only until it has this many right-hand sides.
        team_sides = 256, 1..;
        /// From this order on, the threads may divide the triangle into panels, in place of the right-hand sides.
        panelled_order = 1000, 1..;
        /// They do so if each thread would get fewer right-hand sides than this.
        panelled_sides = 16, 0..;
        /// For that, there must also be fewer right-hand sides than this in all.
        most_panelled_sides = 1024, 0..;
        /// About the widest panel of such a solve. The panels narrow as the threads and the right-hand sides grow.
        panel = 768, 1..;
        /// The width of a panel is a multiple of this. That also holds for a `trsv` on more threads than one sub-team.
        least_panel = 48, 1..=4096;
    }
}

/// The cores that share a cache, in equal parts if they are many. Virtual machines often claim too few.
fn subteam_threads(sharers: usize) -> usize {
    if sharers < 4 { 8 } else { sharers.div_ceil(sharers.div_ceil(16)) }
}
