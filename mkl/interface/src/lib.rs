//! The interface of `libtenon_mkl.so`. Each family has a table, from which everything else is made.
//!
//! A table has these lines. One that starts with a blank goes on from the one before.
//!
//! | Line | Meaning |
//! |---|---|
//! | `# TEXT` | Documents the next function |
//! | `c\| TEXT`, `f\| TEXT` | Goes into the header, or the Fortran module, as it is |
//! | `enum NAME: A=1 B=2`, `define: A=1` | Constants for all three languages |
//! | `type NAME; RUST; FORTRAN` | A type that the header declares |
//! | `generic NAME` | Makes the functions up to the next empty line one generic name in Fortran |
//! | `FORM[sdcz] RESULT NAME(PARAMETERS) = BODY` | A function, in each precision that is listed |
//!
//! The forms are `c`, `fortran`, `both`, and `refs` for a Fortran routine that C calls too. In a name, `?` is the
//! precision's letter and `@` is FFTW's. `T` is the precision's type, `R` that of its parts, `C` its complex type, and
//! `Int` has the caller's width. A parameter with `&` points to one value. Those after `...`, up to the next, are not declared.
//!
//! The body is a Rust function that takes all parameters, or an expression, in which `NAME` is the function's name.
//! After a result with `!` it gives a `Result`, whose error is the status.

mod c_header;
mod fortran;
mod linking;
mod rust;
mod table;
mod vector_math;

pub use linking::files as linker_files;
pub use rust::entry_points;
use table::{Family, Fortran};

fn families() -> Vec<Family> {
    let family = |header, module: Option<&'static str>, subject, text: &str| {
        let mut family = Family::new(header, module.map_or(Fortran::None, Fortran::Module), subject);
        family.read(text);
        family
    };
    let vector_math = include_str!("../tables/vml.txt").to_owned() + &vector_math::table();
    let fftw = family("fftw/fftw3.h", None, "FFTW 3's interface", include_str!("../tables/fftw.txt"));
    let dfti = family("mkl_dfti.h", Some("mkl_dfti"), "Fourier transforms", include_str!("../tables/dfti.txt"));
    let services = family("tenon/mkl_modes.h", None, "The rarer services", include_str!("../tables/services.txt"));
    vec![
        family("mkl_vml.h", Some("mkl_vml"), "Vector math", &vector_math),
        Family { has_wide_names: false, ..dfti },
        Family { fortran: Fortran::Includes("fftw/fftw3"), has_wide_names: false, ..fftw },
        family("mkl_spblas.h", Some("mkl_spblas"), "The sparse BLAS", include_str!("../tables/sparse.txt")),
        family("mkl_pardiso.h", Some("mkl_pardiso"), "The direct solver", include_str!("../tables/pardiso.txt")),
        family("mkl_rci.h", Some("mkl_rci"), "Solvers by reverse communication", include_str!("../tables/rci.txt")),
        family("tenon/mkl_gemm.h", None, "Packed and half-precision gemm", include_str!("../tables/gemm.txt")),
        Family { has_wide_names: false, ..services },
    ]
}

/// Each file under `include/`, and its text.
pub fn headers() -> Vec<(String, String)> {
    families().iter().flat_map(|family| fortran::files(family).into_iter().chain([c_header::file(family)])).collect()
}
