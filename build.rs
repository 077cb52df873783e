//! Gives every routine all its spellings, and with `full-lapack` compiles and links in the reference LAPACK.
//!
//! Each routine exists twice, as `dgemm_32_` and `dgemm_64_`. Every other name is an alias of one of
//! the two, or a stub that chooses between them.

#![allow(clippy::disallowed_methods, reason = "cargo builds again whatever a failure leaves")]

#[path = "build/archives.rs"]
mod archives;
#[path = "build/cache.rs"]
mod cache;
#[path = "build/corrections.rs"]
mod corrections;
#[path = "build/declarations.rs"]
mod declarations;
#[path = "build/exports.rs"]
mod exports;
#[path = "build/fortran.rs"]
mod fortran;
#[path = "build/guards.rs"]
mod guards;
#[path = "build/lapacke.rs"]
mod lapacke;
#[path = "build/names.rs"]
mod names;
#[path = "build/source.rs"]
mod source;
#[path = "build/stubs.rs"]
mod stubs;
#[path = "build/tools.rs"]
mod tools;

use std::path::Path;

use tools::{Result, link_arg, variable};

fn main() {
    if let Err(cause) = link() {
        println!("cargo::error={cause}");
    }
}

fn link() -> Result<()> {
    if variable("CARGO_CFG_TARGET_OS")? != "linux" {
        return Err("Tenon builds for Linux only".into());
    }
    let out = variable("OUT_DIR")?;
    let mut routines = declarations::read(Path::new("src/abi"))?;
    if variable("CARGO_FEATURE_FULL_LAPACK").is_ok() {
        routines.extend(lapacke::link(Path::new(&out))?);
        routines.extend(archives::link(Path::new(&out), &routines)?);
    }
    exports::link(&routines, Path::new(&out))?;
    select_lld()?;
    // Our calls stay inside the library; the few that a host may override are looked up at run time.
    // The library is never unloaded, because its threads may outlive a `dlclose`.
    link_arg("-Wl,-Bsymbolic,-z,defs,-z,nodelete,-soname,libtenon.so.0");
    Ok(())
}

/// GNU ld refuses a second version script beside rustc's.
fn select_lld() -> Result<()> {
    let sysroot = tools::run(std::process::Command::new(variable("RUSTC")?).args(["--print", "sysroot"]))?;
    let bundled = Path::new(sysroot.trim()).join("lib/rustlib").join(variable("HOST")?).join("bin/gcc-ld");
    if bundled.exists() {
        link_arg(format_args!("-B{}", bundled.display()));
    }
    link_arg("-fuse-ld=lld");
    Ok(())
}
