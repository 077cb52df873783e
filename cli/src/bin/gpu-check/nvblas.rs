//! Times NVBLAS, NVIDIA's own drop-in for `dgemm`. It runs in a child, since it reads its settings as it is loaded.

use std::io::Write as _;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use libloading::Library;
use tenon::context::Ctx;
use tenon_cli::library;
use tenon_cli::random::random;
use tenon_cli::resident::warm_median;

const FILES: [&str; 2] = ["libnvblas.so.13", "libnvblas.so.12"];

#[rustfmt::skip]
type Dgemm = unsafe extern "C" fn(
    &u8, &u8, &i32, &i32, &i32, &f64, *const f64, &i32, *const f64, &i32, &f64, *mut f64, &i32,
);

/// `None` if NVBLAS is not installed, or there is no `libtenon.so` to be its BLAS for the cores.
pub fn seconds(order: usize, runs: usize) -> Result<Option<f64>> {
    let Ok(on_cores) = library::locate() else { return Ok(None) };
    let mut settings = tempfile::NamedTempFile::new()?;
    writeln!(settings, "NVBLAS_CPU_BLAS_LIB {}\nNVBLAS_GPU_LIST ALL\nNVBLAS_AUTOPIN_MEM_ENABLED", on_cores.display())?;
    let mut child = Command::new(std::env::current_exe()?);
    child.args([format!("--nvblas={order}"), format!("--runs={runs}")]);
    let output = child.env("NVBLAS_CONFIG_FILE", settings.path()).env("TENON_DEVICES", "none").output()?;
    if !output.status.success() {
        eprintln!("gpu-check: NVBLAS has failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).lines().find_map(|line| line.parse().ok()))
}

/// The child's side. It prints nothing if NVBLAS is not installed.
pub fn serve(ctx: Ctx, order: usize, runs: usize) -> Result<()> {
    // SAFETY: NVIDIA's library may be loaded at any time.
    let Some(library) = FILES.iter().find_map(|&file| unsafe { Library::new(file) }.ok()) else { return Ok(()) };
    // SAFETY: this is the signature of BLAS. The library is never unloaded.
    let dgemm = unsafe { Box::leak(Box::new(library)).get::<Dgemm>("dgemm_") }.context("NVBLAS has no dgemm")?;
    let ([a, b, mut c], n) =
        ([1, 2, 3].map(|seed| random::<f64>(ctx, (order, order), seed, false)), &i32::try_from(order)?);
    let time = |_| {
        let (start, [a, b]) = (Instant::now(), [&a, &b].map(|input| input.as_ref().as_ptr()));
        // SAFETY: the three matrices are of this order, and stored by columns without gaps.
        unsafe { dgemm(&b'N', &b'N', n, n, n, &1.0, a, n, b, n, &0.0, c.as_mut().as_mut_ptr(), n) };
        start.elapsed().as_secs_f64()
    };
    let seconds = warm_median((0..=runs).map(time).collect());
    let corner: f64 = (0..order).map(|term| a.as_ref().get(order - 1, term) * b.as_ref().get(term, 0)).sum();
    ensure!((c.as_ref().get(order - 1, 0) - corner).abs() <= order as f64 * 1e-12, "its product is wrong");
    println!("{seconds}");
    Ok(())
}
