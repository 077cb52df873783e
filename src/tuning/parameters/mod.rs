//! Each algorithm's own parameters. A line of a group declares one: `name = default, range;`.
//!
//! A database's value is clamped to the range, and every value in it gives right results.

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

use crate::machine::Topology;

macro_rules! parameter_groups {
    (
        given $topology:ident;
        $($(#[$about:meta])* $Group:ident {
            $($(#[$meaning:meta])* $name:ident = $default:expr, $range:expr;)*
        })*
    ) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $Group<Value: Default = usize> {
            $($(#[$meaning])* pub $name: Value,)*
        }

        impl $Group {
            pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];

            #[allow(unused_variables, reason = "few defaults depend on the machine")]
            pub(super) fn new($topology: &crate::machine::Topology, given: &$Group<Option<u32>>) -> Self {
                Self {$($name: super::clamped(given.$name.map_or($default, |value| value as usize), $range),)*}
            }
        }

        impl<Value: Default> $Group<Value> {
            pub(super) fn by_name(&mut self, name: &str) -> Option<&mut Value> {
                match name {
                    $(stringify!($name) => Some(&mut self.$name),)*
                    _ => None,
                }
            }
        }
    )*};
}

mod banded;
mod factorizations;
mod hermitian;
mod orthogonal;
mod products;
mod schur;
mod sparse;
mod svd;

macro_rules! parameters {
    ($($group:ident: $module:ident::$Group:ident,)*) => {
        /// The parameters of every algorithm.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Parameters<Value: Default + PartialEq = usize> {
            $(#[serde(skip_serializing_if = "is_default")] pub $group: $module::$Group<Value>,)*
        }

        impl Parameters {
            pub fn new(topology: &Topology, given: &GivenParameters) -> Self {
                Self {$($group: $module::$Group::new(topology, &given.$group),)*}
            }

            /// Each one as a database writes it: `lu.leaf`.
            pub fn keys() -> impl Iterator<Item = String> {
                let groups = [$((stringify!($group), $module::$Group::NAMES)),*];
                groups.into_iter().flat_map(|(group, names)| names.iter().map(move |name| format!("{group}.{name}")))
            }
        }

        impl<Value: Default + PartialEq> Parameters<Value> {
            /// The parameter that one of the `keys` names.
            pub fn by_key(&mut self, key: &str) -> Option<&mut Value> {
                match key.split_once('.')? {
                    $((stringify!($group), name) => self.$group.by_name(name),)*
                    _ => None,
                }
            }
        }
    };
}

/// What a database says. Absent parameters keep their defaults.
pub type GivenParameters = Parameters<Option<u32>>;

parameters! {
    team: products::Team,
    gemm: products::Gemm,
    gemm3m: products::Gemm3m,
    symm: products::Symm,
    syr2k: products::Syr2k,
    trsm: products::Trsm,
    triangle: factorizations::Triangle,
    cholesky: factorizations::Cholesky,
    lu: factorizations::Lu,
    qr: factorizations::Qr,
    ldl: factorizations::Ldl,
    pivoted_qr: orthogonal::PivotedQr,
    lq: orthogonal::Lq,
    reflectors: orthogonal::Reflectors,
    auxiliary: orthogonal::Auxiliary,
    tridiagonal: hermitian::Tridiagonal,
    steps: hermitian::Steps,
    band: hermitian::Band,
    merge: hermitian::Merge,
    eigen: hermitian::Eigen,
    subset: hermitian::Subset,
    bidiagonal: svd::Bidiagonal,
    svd: svd::Svd,
    jacobi: svd::Jacobi,
    hessenberg: schur::Hessenberg,
    schur: schur::Schur,
    qz: schur::Qz,
    sylvester: schur::Sylvester,
    band_solver: banded::BandSolver,
    packed: banded::Packed,
    pivoted_cholesky: banded::PivotedCholesky,
    direct: sparse::Direct,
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
    fn the_manual_lists_every_parameter() {
        let manual = include_str!("../../../docs/tuning.md");
        Parameters::keys().for_each(|key| assert!(manual.contains(&format!("| `{key}` |")), "{key}"));
    }

    #[test]
    fn a_value_steers_its_own_parameter_only_and_stays_in_range() {
        let resolved = |text| Parameters::new(&Topology::MODEST, &toml::from_str(text).unwrap());
        let mut expected = resolved("");
        (expected.lu.leaf, expected.qr.leaf, expected.svd.leaf) = (5, 16, 2);
        assert_eq!(resolved("lu.leaf = 5\nqr.leaf = 99\nsvd.leaf = 0"), expected);
        assert_eq!(expected.by_key("lu.leaf"), Some(&mut 5));
    }
}
