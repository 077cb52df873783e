//! What `libtenon_mkl.so` takes from this library: its settings, threads, scratch memory and dense kernels.
//!
//! These are Rust's types, so both libraries must come from one build.

use std::any::{Any, TypeId};
use std::sync::Arc;

use super::host::Width;
use super::process::context;
use super::{auxiliary, xerbla};
use crate::context::threads::Domain;
use crate::context::{Context, Ctx};
use crate::dispatch;
use crate::machine::{scratch, team};
use crate::matrix::{C32, C64, MatMut, MatRef, Scalar};
use crate::sparse::direct::{Direct, Factorization, Guide, Kind};
use crate::sparse::{Csr, Error};

/// Tells one build from another.
#[repr(C)]
#[derive(PartialEq, Eq)]
pub struct Build(TypeId, usize);

impl Build {
    pub const THIS: Self = Self(TypeId::of::<Services>(), size_of::<Context>());
}

pub type WithScratch = fn(usize, &mut dyn FnMut(&mut [u8])) -> bool;
type Gemm<T> = fn(Ctx, MatMut<T>, T, MatRef<T>, MatRef<T>, T);
type Analyse<T> = fn(Ctx, Arc<Csr<T>>, Kind, Guide) -> Result<Box<dyn Factorization<T>>, Error>;

#[repr(C)]
pub struct Services {
    pub build: Build,
    pub context: fn() -> &'static Context,
    pub threads: fn(Domain) -> usize,
    pub run: team::Runner,
    /// Lends so many bytes, aligned to a page, or gives false.
    pub with_scratch: WithScratch,
    /// Reports a routine's bad argument, by its position in the Fortran form.
    pub report: fn(&str, u8),
    pub seconds: fn() -> f64,
    by_precision: [&'static (dyn Any + Sync); 4],
}

pub struct Routines<T> {
    pub gemm: Gemm<T>,
    pub analyse: Analyse<T>,
}

impl<T: Scalar> Routines<T> {
    const ALL: Self = Self {
        gemm: dispatch::gemm,
        analyse: |ctx, matrix, kind, guide| Ok(Box::new(Direct::analyse(ctx, matrix, kind, guide)?)),
    };
}

impl Services {
    pub fn routines<T: Scalar>(&self) -> &Routines<T> {
        (self.by_precision[T::PRECISION as usize] as &dyn Any)
            .downcast_ref()
            .expect("they are in the order of the precisions")
    }
}

#[unsafe(export_name = "tenon_internal_services")]
static SERVICES: Services = Services {
    build: Build::THIS,
    context,
    threads: |domain| context().threads_for(domain),
    run: team::run,
    with_scratch: |bytes, work| scratch::<u8>(bytes).map(|mut workspace| work(&mut workspace)).is_some(),
    report: |name, position| match name.strip_prefix("cblas_") {
        Some(name) => xerbla::report_cblas(name, position, 1, Width::Narrow),
        None => xerbla::report(name, position, Width::Narrow),
    },
    seconds: auxiliary::seconds,
    by_precision: [&Routines::<f32>::ALL, &Routines::<f64>::ALL, &Routines::<C32>::ALL, &Routines::<C64>::ALL],
};
