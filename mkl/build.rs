//! Writes the entry points.

#[allow(clippy::disallowed_methods, reason = "cargo builds again whatever a failure leaves")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let path = std::path::Path::new(&std::env::var("OUT_DIR")?).join("entry_points.rs");
    Ok(std::fs::write(path, tenon_mkl_interface::entry_points())?)
}
