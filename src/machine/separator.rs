//! METIS, kept apart from the program around us.
//!
//! Only its search for one separator is used, because its other entry points replace the process's signal handlers.

use std::cell::Cell;

/// Which side of the separator a vertex is on, or this.
pub const IN_SEPARATOR: i32 = 2;

thread_local! {
    static GENERATOR: Cell<u64> = const { Cell::new(0) };
}

extern "C" fn seed(seed: u64) {
    GENERATOR.set(seed);
}

extern "C" fn draw() -> u32 {
    let mut generator = fastrand::Rng::with_seed(GENERATOR.get());
    let number = generator.u32(..) >> 1;
    GENERATOR.set(generator.get_seed());
    number
}

// METIS's own generator is the C library's. It would reseed the program's, and threads would take each other's numbers.
// With these hidden definitions, the linker leaves that one out.
macro_rules! define {
    ($name:literal as $function:ident) => {
        std::arch::global_asm!(
            concat!(".text\n.p2align 2\n.globl ", $name, "\n.hidden ", $name, "\n", $name, ":"),
            #[cfg(target_arch = "x86_64")]
            "jmp {}",
            #[cfg(target_arch = "aarch64")]
            "b {}",
            sym $function,
        );
    };
}
define!("gk_randinit" as seed);
define!("gk_randint32" as draw);
define!("gk_randint64" as draw);

/// The side of each vertex of a symmetric graph without loops, whose lists of neighbours begin at `starts`.
pub fn separate(starts: &[i32], neighbours: &[i32], weights: &[i32]) -> Option<Vec<i32>> {
    let (mut order, mut size, mut sides) = (weights.len() as i32, 0, super::zeroed(weights.len()).ok()?);
    assert!(starts.len() == weights.len() + 1 && starts[0] == 0 && starts.is_sorted());
    assert!(
        starts[weights.len()] as usize == neighbours.len() && neighbours.iter().all(|other| (0..order).contains(other))
    );
    let [starts, neighbours, weights] = [starts, neighbours, weights].map(|array| array.as_ptr().cast_mut());
    // SAFETY: the arrays were just checked, and METIS only reads those three.
    let status = unsafe {
        let defaults = std::ptr::null_mut();
        metis_sys::METIS_ComputeVertexSeparator(
            &mut order,
            starts,
            neighbours,
            weights,
            defaults,
            &mut size,
            sides.as_mut_ptr(),
        )
    };
    (status == metis_sys::rstatus_et_METIS_OK).then_some(sides)
}
