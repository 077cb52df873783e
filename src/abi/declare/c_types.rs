//! The types of each kind of argument and result. They are spelt out by macros so that cbindgen can read them.

#![allow(non_camel_case_types)]

use std::ffi::c_int;

// Enumerations in C. Here any value must be allowed to arrive.
pub type CBLAS_LAYOUT = c_int;
pub type CBLAS_TRANSPOSE = c_int;
pub type CBLAS_UPLO = c_int;
pub type CBLAS_DIAG = c_int;
pub type CBLAS_SIDE = c_int;

#[rustfmt::skip]
macro_rules! scalar_type {
    (C32) => { $crate::matrix::C32 };
    (C64) => { $crate::matrix::C64 };
    ($real:ident) => { $real };
}

#[rustfmt::skip]
macro_rules! real_type {
    (C32) => { f32 };
    (C64) => { f64 };
    ($real:ident) => { $real };
}

/// CBLAS leaves the type of complex arrays open.
#[rustfmt::skip]
macro_rules! element_type {
    (cblas C32) => { std::ffi::c_void };
    (cblas C64) => { std::ffi::c_void };
    ($convention:ident $scalar:ident) => { scalar_type!($scalar) };
}

/// An argument as the caller passes it.
#[rustfmt::skip]
macro_rules! c_type {
    ($c:ident [T] $t:ident $int:ident) => { *const element_type!($c $t) };
    ($c:ident [mut T] $t:ident $int:ident) => { *mut element_type!($c $t) };
    ($c:ident [[T]] $t:ident $int:ident) => { *mut *const element_type!($c $t) };
    ($c:ident [[mut T]] $t:ident $int:ident) => { *mut *mut element_type!($c $t) };
    ($c:ident [[mut Int]] $t:ident $int:ident) => { *mut *mut $int };
    ($c:ident [Real] $t:ident $int:ident) => { *const real_type!($t) };
    ($c:ident [mut Real] $t:ident $int:ident) => { *mut real_type!($t) };
    ($c:ident [mut Int] $t:ident $int:ident) => { *mut $int };
    (cblas [$kind:ident] $t:ident $int:ident) => { *const c_type!(cblas $kind $t $int) };
    (fortran [$kind:ident] $t:ident $int:ident) => { c_type!(fortran $kind $t $int) };
    (fortran $kind:ident $t:ident $int:ident) => { *const c_type!(mkl $kind $t $int) };
    (cblas T C32 $int:ident) => { *const std::ffi::c_void };
    (cblas T C64 $int:ident) => { *const std::ffi::c_void };
    ($c:ident T $t:ident $int:ident) => { scalar_type!($t) };
    ($c:ident Real $t:ident $int:ident) => { real_type!($t) };
    ($c:ident Size $t:ident $int:ident) => { $int };
    ($c:ident Length $t:ident $int:ident) => { $int };
    ($c:ident LateSize $t:ident $int:ident) => { $int };
    ($c:ident Int $t:ident $int:ident) => { $int };
    ($c:ident Lead $t:ident $int:ident) => { $int };
    (cblas Layout $t:ident $int:ident) => { abi::CBLAS_LAYOUT };
    (cblas Trans $t:ident $int:ident) => { abi::CBLAS_TRANSPOSE };
    (cblas Op $t:ident $int:ident) => { abi::CBLAS_TRANSPOSE };
    (cblas Uplo $t:ident $int:ident) => { abi::CBLAS_UPLO };
    (cblas Diag $t:ident $int:ident) => { abi::CBLAS_DIAG };
    (cblas Side $t:ident $int:ident) => { abi::CBLAS_SIDE };
    (mkl $flag:ident $t:ident $int:ident) => { std::ffi::c_char };
}

/// An argument on its way from an entry point to the body.
#[rustfmt::skip]
macro_rules! held_type {
    ([T]) => { abi::In<T> };
    ([mut T]) => { abi::Out<T> };
    ([[T]]) => { abi::In<abi::In<T>> };
    ([[mut T]]) => { abi::In<abi::Out<T>> };
    ([Real]) => { abi::In<T::Real> };
    ([mut Real]) => { abi::Out<T::Real> };
    ([Int]) => { abi::Ints };
    ([mut Int]) => { abi::Ints };
    ([[mut Int]]) => { abi::IntArrays };
    ([$flag:ident]) => { abi::Flags<abi::arguments::unchecked::$flag> };
    (T) => { abi::arguments::Number<T> };
    (Real) => { abi::arguments::Number<T::Real> };
    ($kind:ident) => { abi::arguments::unchecked::$kind };
}

/// A result as the body gives it.
#[rustfmt::skip]
macro_rules! output_type {
    (()) => { () };
    ((Real)) => { T::Real };
    ((Int)) => { isize };
    ((Index)) => { Option<usize> };
    ((Info)) => { usize };
    (($number:ident)) => { $number };
}

/// A result as the caller receives it.
#[rustfmt::skip]
macro_rules! result_type {
    ($c:ident T $t:ident $int:ident) => { scalar_type!($t) };
    ($c:ident Real $t:ident $int:ident) => { real_type!($t) };
    ($c:ident f64 $t:ident $int:ident) => { f64 };
    (cblas Index $t:ident $int:ident) => { usize };
    ($c:ident $integer:ident $t:ident $int:ident) => { $int };
}
