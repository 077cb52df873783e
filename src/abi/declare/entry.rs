//! Stamps out the entry points of a declaration. They only copy their arguments and call its one body.

macro_rules! export_lines {
    ([$($line:tt)+] $signature:tt) => {
        $(export_line!($line $signature);)+
    };
}

macro_rules! export_line {
    (($($interface:ident),+: $($name:ident = $scalar:ident),+ $(,)?) $signature:tt) => {
        export_line!([$($interface)+] [$($name $scalar)+] false $signature);
    };
    (($($interface:ident),+: $($name:ident = $scalar:ident),+; conjugated) $signature:tt) => {
        export_line!([$($interface)+] [$($name $scalar)+] true $signature);
    };
    ($interfaces:tt [$($name:ident $scalar:ident)+] $conjugated:tt $signature:tt) => {$(
        #[allow(non_snake_case)]
        pub mod $name {
            use super::{Arguments, abi};

            interfaces!($interfaces { $name $scalar $conjugated } $signature);
        }
    )+};
}

macro_rules! interfaces {
    ([$($interface:ident)+] $instance:tt $signature:tt) => {$(
        interfaces!($interface $instance $signature);
    )+};
    (mkl $instance:tt $signature:tt) => {
        interface!(mkl by_value "" usize $instance $signature);
    };
    (fortran { $name:ident C32 $conjugated:tt } { $docs:tt $arguments:tt (T) }) => {
        interfaces!(complex_function { $name C32 $conjugated } { $docs $arguments (T) });
    };
    (fortran { $name:ident C64 $conjugated:tt } { $docs:tt $arguments:tt (T) }) => {
        interfaces!(complex_function { $name C64 $conjugated } { $docs $arguments (T) });
    };
    // `zdotc_64_` is a stub, because MKL's callers and OpenBLAS's expect its result in different places.
    (complex_function $instance:tt $signature:tt) => {
        interface!(fortran fortran_32 "_32_" i32 $instance $signature);
        interface!(fortran fortran_64 "_64_gnu_" i64 $instance $signature);
    };
    (fortran $instance:tt $signature:tt) => {
        interface!(fortran fortran_32 "_32_" i32 $instance $signature);
        interface!(fortran fortran_64 "_64_" i64 $instance $signature);
    };
    ($cblas:ident $instance:tt $signature:tt) => {
        interface!($cblas cblas_32 "_32" i32 $instance $signature);
        interface!($cblas cblas_64 "_64" i64 $instance $signature);
    };
}

/// What sets the interfaces apart: the symbol, the extra arguments, and where results and errors go.
macro_rules! interface {
    (fortran $function:ident $suffix:literal $int:ident { $name:ident $scalar:ident $conjugated:tt }
     { $docs:tt $arguments:tt (Info) }) => {
        entry_point!($docs $function concat!(stringify!($name), $suffix), fortran $int $name $scalar $conjugated
            [] $arguments [info: *mut $int] [] |outcome| {
                // SAFETY: `info` is the caller's integer.
                unsafe { abi::results::store_info(outcome, stringify!($name), info) }
            });
    };
    (fortran $function:ident $suffix:literal $int:ident { $name:ident $scalar:ident $conjugated:tt }
     { $docs:tt $arguments:tt ($($result:tt)?) }) => {
        entry_point!($docs $function concat!(stringify!($name), $suffix), fortran $int $name $scalar $conjugated
            [] $arguments [] [$(result_type!(fortran $result $scalar $int))?]
            |outcome| { abi::results::for_fortran::<$int, _, _>(outcome, stringify!($name)) });
    };
    (mkl $function:ident $suffix:literal $int:ident { $name:ident $scalar:ident $conjugated:tt }
     { $docs:tt $arguments:tt () }) => {
        entry_point!($docs $function stringify!($name), mkl $int $name $scalar $conjugated [] $arguments [] []
            |outcome| { abi::results::for_fortran::<i32, _, _>(outcome, stringify!($name)) });
    };
    (cblas $function:ident $suffix:literal $int:ident { $name:ident $scalar:ident $conjugated:tt }
     { $docs:tt $arguments:tt ($($result:tt)?) }) => {
        entry_point!($docs $function concat!("cblas_", stringify!($name), $suffix), cblas $int $name $scalar $conjugated
            [] $arguments [] [$(result_type!(cblas $result $scalar $int))?]
            |outcome| { abi::results::for_cblas::<$int, _, _>(outcome, stringify!($name), 0) });
    };
    (cblas_layout $function:ident $suffix:literal $int:ident { $name:ident $scalar:ident $conjugated:tt }
     { $docs:tt $arguments:tt () }) => {
        entry_point!($docs $function concat!("cblas_", stringify!($name), $suffix), cblas $int $name $scalar $conjugated
            [layout] $arguments [] []
            |outcome| { abi::results::for_cblas::<$int, _, _>(outcome, stringify!($name), 1) });
    };
    (cblas_sub $function:ident $suffix:literal $int:ident { $name:ident $scalar:ident $conjugated:tt }
     { $docs:tt $arguments:tt (T) }) => {
        entry_point!($docs $function concat!("cblas_", stringify!($name), "_sub", $suffix), cblas $int $name $scalar
            $conjugated [] $arguments [result: *mut std::ffi::c_void] [] |outcome| {
                let value: scalar_type!($scalar) = abi::results::for_cblas::<$int, _, _>(outcome, stringify!($name), 0);
                // SAFETY: `result` is the caller's number.
                unsafe { result.cast::<scalar_type!($scalar)>().write(value) }
            });
    };
}

/// The host's error handler may throw or `longjmp` through an entry point, so it holds nothing to drop.
macro_rules! entry_point {
    ([$($doc:literal)*] $function:ident $symbol:expr, $convention:ident $int:ident $name:ident $scalar:ident
     $conjugated:tt [$($layout:ident)?] ($call:tt $(, $argument:ident: $kind:tt)* $(,)?)
     [$($last:ident: $last_type:ty)?] [$($result:ty)?] |$outcome:ident| $finish:block) => {
        $(#[doc = $doc])*
        #[unsafe(export_name = $symbol)]
        #[allow(clippy::missing_safety_doc, reason = "the contract is that of BLAS or LAPACK")]
        pub unsafe extern "C-unwind" fn $function(
            $($layout: abi::CBLAS_LAYOUT,)?
            $($argument: c_type!($convention $kind $scalar $int),)*
            $($last: $last_type)?
        ) $(-> $result)? {
            let layout = Some(abi::Layout::ColumnMajor)$(.and(abi::Layout::from_cblas($layout)))?;
            let arguments = Arguments::<scalar_type!($scalar)> {
                style: (layout, $conjugated, std::marker::PhantomData),
                // SAFETY: the caller passes what the routine's documentation asks for.
                $($argument: unsafe { abi::arguments::FromC::from_c($argument) },)*
            };
            let domain = const { $crate::abi::declare::call::domain_of(module_path!()) };
            let $outcome = $crate::abi::declare::call::enter(stringify!($name), domain, &arguments);
            $finish
        }
    };
}
