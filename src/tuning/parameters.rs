//! Each algorithm's own parameters. A line declares one: `name = default, range;`.
//!
//! A database's value is clamped to the range, and every value in it gives right results.

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

use crate::machine::Topology;

macro_rules! parameters {
    (
        given $topology:ident;
        $($(#[$about:meta])* $group:ident: $Group:ident {
            $($(#[$meaning:meta])* $name:ident = $default:expr, $range:expr;)*
        })*
    ) => {
        $(
            $(#[$about])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
            #[serde(default, deny_unknown_fields)]
            pub struct $Group<Value: Default = usize> {
                $($(#[$meaning])* pub $name: Value,)*
            }
        )*

        /// The parameters of every algorithm.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Parameters<Value: Default + PartialEq = usize> {
            $(#[serde(skip_serializing_if = "is_default")] pub $group: $Group<Value>,)*
        }

        impl Parameters {
            /// Each one as a database writes it: `lu.leaf`.
            pub const KEYS: &[&str] = &[$($(concat!(stringify!($group), ".", stringify!($name)),)*)*];

            pub fn new($topology: &Topology, given: &GivenParameters) -> Self {
                Self {$($group: $Group {
                    $($name: clamped(given.$group.$name.map_or($default, |value| value as usize), $range),)*
                },)*}
            }
        }

        impl<Value: Default + PartialEq> Parameters<Value> {
            /// The parameter that one of the `KEYS` names.
            pub fn by_key(&mut self, key: &str) -> Option<&mut Value> {
                match key {
                    $($(concat!(stringify!($group), ".", stringify!($name)) => Some(&mut self.$group.$name),)*)*
                    _ => None,
                }
            }
        }
    };
}

/// What a database says. Absent parameters keep their defaults.
pub type GivenParameters = Parameters<Option<u32>>;

parameters! {
    given topology;

    /// How threads work together on products and factorizations.
    team: Team {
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
    gemm: Gemm {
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
        /// A block of B with contiguous columns is packed only if it is this deep.
        pack_b_depth = 64, 0..;
        /// It must also meet this many tiles of A.
        pack_b_uses = 72, 0..;
        /// This many are enough if its columns collide in the cache.
        pack_colliding_b_uses = 32, 0..;
        /// A transposed B is packed if it meets this many.
        pack_transposed_b_uses = 3, 0..;
    }
    /// Also `hemm`.
    symm: Symm {
        /// Diagonal blocks up to this order are written out whole.
        leaf = 256, 1..=256;
        /// Threads take columns of their own if each gets this many.
        thread_cols = 128, 1..;
    }
    /// Also `her2k`.
    syr2k: Syr2k {
        /// Up to this order, one square product replaces the two triangular ones.
        square_order = 16, 0..=256;
        /// So it does up to this order, if k is at least half of it.
        deep_square_order = 256, 0..=256;
    }
    /// Also `trmm`.
    trsm: Trsm {
        /// Triangles up to this order are one kernel call.
        leaf = 128, 1..;
        /// Threads take right-hand sides of their own if each gets this many.
        thread_sides = 64, 1..;
        /// Up to this order, one strip of them is enough.
        strip_order = 128, 0..;
        /// A sub-team that works on the same right-hand sides has at most one thread for this much of the order.
        team_order = 384, 1..;
        /// It has no more threads than it takes to gather this many right-hand sides.
        team_sides = 256, 1..;
    }
    /// LAPACK's solutions, inverses and products of triangles.
    triangle: Triangle {
        /// Triangles up to this order are worked on entry by entry.
        scalar_order = 11, 1..=11;
        /// From this order on, several threads invert a triangle panel by panel.
        panelled_order = 384, 1..;
        /// The most columns in such a panel.
        panel = 144, 1..;
        /// In U·Uᴴ up to this order, two sub-teams take the halves side by side, at the price of a copy.
        joined_order = 1024, 0..;
    }
    cholesky: Cholesky {
        /// Factors up to this order are one kernel call.
        leaf = 256, 1..;
    }
    lu: Lu {
        /// Panels up to this width are one kernel call.
        leaf = 12, 1..;
        /// The columns of L that the inverse copies at once.
        inverse_panel = 256, 1..;
    }
    qr: Qr {
        /// Panels up to this width are one kernel call.
        leaf = 12, 1..=16;
    }
    pivoted_qr: PivotedQr {
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 128 << 10, 1..;
    }
    lq: Lq {
        /// The fewest rows that are transposed and factored at once.
        slab_rows = 256, 1..;
    }
    /// The symmetric indefinite factorization.
    ldl: Ldl {
        /// Up to this order, or half of it for complex numbers, there are no panels.
        in_place_order = 36, 3..;
        /// The columns of L that a solution applies at once.
        solve_panel = 96, 2..=96;
        /// Up to this many right-hand sides are solved for one by one.
        single_sides = 4, 0..;
        /// The rows of a panel that repay one more thread.
        thread_rows = 192, 1..;
    }
    /// Applying and forming products of Householder reflectors.
    reflectors: Reflectors {
        /// The narrowest block of reflectors. A block for few columns is a multiple of it.
        least_block = 12, 1..;
        /// Up to this many reflectors are applied one by one.
        single_count = 3, 0..;
        /// So is any number of them, to up to this many columns.
        single_cols = 6, 0..;
        /// Threads take columns of their own if each gets this many.
        thread_cols = 32, 1..;
    }
    /// The reduction to tridiagonal form.
    tridiagonal: Tridiagonal {
        /// A triangle up to this size is updated after every column; a larger one goes by panels.
        fused_bytes = topology.last_level / 2, 1..;
        /// So is one up to this size for each thread, since each brings caches of its own.
        fused_thread_bytes = topology.l2 + (1 << 20), 0..;
        /// Once two threads are repaid, one more joins for each such share of the triangle.
        thread_bytes = 64 << 10, 1..;
    }
    /// The reduction to bidiagonal form.
    bidiagonal: Bidiagonal {
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 96 << 10, 1..;
        /// A matrix up to this size for each thread, or up to `shared_cache_bytes`, is updated after every column.
        fused_thread_bytes = topology.l2, 0..;
    }
    /// The short steps between two passes of a reduction.
    steps: Steps {
        /// One thread does a sum, or a product with a panel, that reads up to this much.
        alone_bytes = 192 << 10, 0..;
        /// In a larger one, a thread joins for each such share.
        thread_bytes = 16 << 10, 1..;
    }
    /// The reduction in two stages, for eigenvalues and singular values without vectors.
    band: Band {
        /// The width of the band after the first stage.
        width = 48, 2..=256;
        /// In bulge chasing, a thread takes blocks of at least this many entries in each step.
        thread_entries = 2048, 1..;
        /// Two stages also need this much of the matrix for each thread. Less stays in the threads' caches.
        thread_bytes = 4 << 20, 0..;
    }
    /// The merges of divide and conquer.
    merge: Merge {
        /// Threads make and multiply vectors of their own if each gets this many. Otherwise they share one product.
        thread_cols = 192, 1..;
    }
    /// The symmetric and Hermitian eigenproblem.
    eigen: Eigen {
        /// Matrices up to this order are solved on the stack.
        stack_order = 6, 0..=6;
        /// Divide and conquer solves blocks up to this order by QR iteration.
        leaf = 12, 1..=32;
        /// The reduction of a pencil to standard form writes out blocks up to this order.
        pencil_leaf = 24, 1..=24;
        /// Without vectors, a triangle larger than this is reduced in two stages.
        two_stage_bytes = topology.last_level / 4 * 3, 0..;
    }
    /// The singular value decomposition.
    svd: Svd {
        /// A matrix of up to this many entries is reduced where it is.
        in_place_entries = 72, 0..;
        /// One of up to this many gets no QR factorization first, however tall it is.
        unfactored_entries = 1728, 0..;
        /// Divide and conquer solves blocks up to this order by QR iteration.
        leaf = 12, 2..=32;
        /// Up to this order, the values alone come from QR iteration and not from bisection.
        iteration_order = 6, 0..=8;
        /// Threads that get fewer vectors than this transform them back in strips, and not by block reflectors.
        strip_cols = 128, 0..;
        /// Without vectors, a matrix larger than this is reduced in two stages.
        two_stage_bytes = topology.last_level / 2, 0..;
    }
    /// The reduction to Hessenberg form.
    hessenberg: Hessenberg {
        /// The columns of a panel.
        panel = 24, 2..=32;
        /// From this order on, panels are twice as wide.
        wide_order = 768, 0..;
        /// Once two threads are repaid, one more joins for each such share of the matrix.
        thread_bytes = 128 << 10, 1..;
    }
    /// The Schur form and its eigenvectors.
    schur: Schur {
        /// Blocks up to this order are swept by one bulge at a time.
        single_bulge_order = 85, 4..=96;
        /// The most rows that a thread updates at once.
        strip_rows = 256, 1..;
        /// The rows of eigenvectors that are solved for at once.
        vector_rows = 24, 2..;
    }
}

/// The cores that share a cache, in equal parts if they are many. Virtual machines often claim too few.
fn subteam_threads(sharers: usize) -> usize {
    if sharers < 4 { 8 } else { sharers.div_ceil(sharers.div_ceil(16)) }
}

pub(super) fn is_default<Group: Default + PartialEq>(group: &Group) -> bool {
    *group == Group::default()
}

fn clamped(value: usize, range: impl RangeBounds<usize>) -> usize {
    let end = |bound: Bound<&usize>, open| if let Bound::Included(&end) = bound { end } else { open };
    value.clamp(end(range.start_bound(), 0), end(range.end_bound(), usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_steers_its_own_parameter_only_and_stays_in_range() {
        let resolved = |text| Parameters::new(&Topology::MODEST, &toml::from_str(text).unwrap());
        let mut expected = resolved("");
        (expected.lu.leaf, expected.qr.leaf, expected.svd.leaf) = (5, 16, 2);
        assert_eq!(resolved("lu.leaf = 5\nqr.leaf = 99\nsvd.leaf = 0"), expected);
        assert_eq!(expected.by_key("lu.leaf"), Some(&mut 5));
    }
}
