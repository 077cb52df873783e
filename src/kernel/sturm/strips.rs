//! Applies the short reflectors of bulge chasing to a strip of vectors.

use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::Scalar;

/// The SIMD vectors in one row of a strip.
const VECTORS: usize = 4;

/// Reflectors that act on `width` rows each, or on as many as are left, and start `spacing` rows apart.
#[derive(Clone, Copy)]
pub struct ShortReflectors<'a, T> {
    /// Each has `width` entries: tau, and then the tail of v.
    pub records: &'a [T],
    pub width: usize,
    pub spacing: usize,
    /// Whether each is transposed.
    pub transposed: bool,
}

impl Isa {
    /// The entries in one row of a strip.
    pub fn short_strip_width<T: Scalar>(self) -> usize {
        VECTORS * self.tile::<T>().lanes
    }

    /// Multiplies a strip, which is stored by rows, from the left.
    #[inline]
    pub fn reflect_short_strip<T: Scalar>(self, strip: &mut [T], reflectors: ShortReflectors<T>) {
        // SAFETY: the leaf checks its lengths.
        unsafe { self.run(Reflect { strip, reflectors }) }
    }
}

struct Reflect<'a, T> {
    strip: &'a mut [T],
    reflectors: ShortReflectors<'a, T>,
}

impl<T: Scalar> Leaf<T> for Reflect<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (ShortReflectors { records, width, spacing, transposed }, len) = (self.reflectors, VECTORS * V::LANES);
        let (height, strip) = (self.strip.len() / len, self.strip.as_mut_ptr());
        for index in 0..records.len() / width {
            let (record, first) = (&records[index * width..][..width], index * spacing);
            assert!(first < height);
            let rows = 1..width.min(height - first);
            // SAFETY: the caller's promise; the rows lie in the strip, and each holds all the vectors.
            unsafe {
                let (mut sums, head) = ([V::zero(); VECTORS], strip.add(first * len));
                for row in rows.clone() {
                    for vector in 0..VECTORS {
                        let entries = V::load(head.add(row * len + vector * V::LANES));
                        sums[vector] = sums[vector].add_times(entries, record[row].conj_if(!transposed));
                    }
                }
                for vector in 0..VECTORS {
                    let place = head.add(vector * V::LANES);
                    sums[vector] = sums[vector].add(V::load(place)).times(record[0]);
                    V::load(place).sub(sums[vector]).store(place);
                }
                for row in rows {
                    let entry = record[row].conj_if(transposed);
                    for vector in 0..VECTORS {
                        let place = head.add(row * len + vector * V::LANES);
                        V::load(place).sub_times(sums[vector], entry).store(place);
                    }
                }
            }
        }
    }
}
