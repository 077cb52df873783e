//! Compiles the functions that need C's `long double`.

fn main() {
    println!("cargo::rerun-if-changed=c/extended.c");
    cc::Build::new().file("c/extended.c").compile("tenon_extended");
}
