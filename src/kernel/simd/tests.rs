//! Each instruction set's operations against scalar arithmetic.

use super::{Leaf, MAX_LANES, Simd, chunk_len, part_count};
use crate::kernel::Isa;
use crate::matrix::{Real, Scalar};
use crate::testing::for_each_scalar;

struct Operations;

/// Small integers, so that all arithmetic is exact.
fn number<T: Scalar>(index: usize) -> T {
    let part = |seed: usize| T::Real::from_f64((seed % 23) as f64 - 11.0);
    T::from_parts(part(7 * index + 3), part(5 * index + 1))
}

#[inline(always)]
fn lanes<T: Scalar, V: Simd<T>>(vector: V) -> Vec<T> {
    let mut lanes = vec![T::ZERO; V::LANES];
    // SAFETY: there is room for one vector.
    unsafe { vector.store(lanes.as_mut_ptr()) };
    lanes
}

impl<T: Scalar> Leaf<T> for Operations {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let data: Vec<T> = (0..MAX_LANES * MAX_LANES).map(number).collect();
        let (x, y, factor) = (&data[..V::LANES], &data[20..20 + V::LANES], data[50]);
        let each = |lane: &dyn Fn(usize) -> T| (0..V::LANES).map(lane).collect::<Vec<T>>();
        // SAFETY: every access lies in `data` or in a buffer of the same size.
        unsafe {
            let (a, b) = (V::load(x.as_ptr()), V::load(y.as_ptr()));
            assert_eq!(lanes(a.add_times(b, factor)), each(&|i| x[i] + y[i] * factor));
            assert_eq!(lanes(a.sub_times(b.conj_if(true), factor)), each(&|i| x[i] - y[i].conj() * factor));
            assert_eq!(lanes(a.times(factor).sub(b).add(V::splat(factor))), each(&|i| x[i] * factor - y[i] + factor));
            assert_eq!(lanes(a.mul(a).sqrt().div(V::splat_real(T::Real::ONE))), lanes(a.abs()));
            assert_eq!(a.sum(), x.iter().fold(T::ZERO, |sum, &value| sum + value));
            assert_eq!(V::sums([a, b, a.abs(), b.abs()]), [a.sum(), b.sum(), a.abs().sum(), b.abs().sum()]);
            assert_eq!(lanes(a.max(V::splat_real(T::Real::from_f64(f64::NAN)))), x);
            assert_eq!(lanes(a.if_less(b, b, a)), lanes(a.max(b)));
            assert_eq!(lanes(a.if_less(V::splat_real(T::Real::from_f64(f64::NAN)), a, b)), y);

            let largest = a.abs1().largest();
            assert_eq!(largest, x.iter().fold(T::Real::ZERO, |most, value| most.max(value.abs1())));
            let part = a.abs1().equal_bits(V::splat_real(largest)).trailing_zeros() as usize;
            assert_eq!(Some(part >> usize::from(T::IS_COMPLEX)), x.iter().position(|value| value.abs1() == largest));

            for count in 0..=V::LANES {
                let mask = V::mask(count);
                let mixed = each(&|i| if i < count { x[i] } else { y[i] });
                assert_eq!(lanes(V::load_masked(x.as_ptr(), mask)), each(&|i| if i < count { x[i] } else { T::ZERO }));
                assert_eq!(lanes(V::load_except(x.as_ptr(), mask)), each(&|i| if i < count { T::ZERO } else { x[i] }));
                assert_eq!(lanes(a.select(b, mask)), mixed);
                let mut stored = y.to_vec();
                a.store_masked(stored.as_mut_ptr(), mask);
                assert_eq!(stored, mixed);
                for first in 0..=count {
                    let run = (1 << (count * part_count::<T>())) - (1 << (first * part_count::<T>()));
                    let pick = |other: &[T]| each(&|i| if (first..count).contains(&i) { x[i] } else { other[i] });
                    assert_eq!(lanes(V::load_run(x.as_ptr(), run)), pick(&[T::ZERO; MAX_LANES]));
                    let mut stored = y.to_vec();
                    a.store_run(stored.as_mut_ptr(), run);
                    assert_eq!(stored, pick(y));
                }
            }

            let columns = V::load_transposed(data.as_ptr(), 5);
            for col in 0..chunk_len::<T>() {
                assert_eq!(lanes(columns[col]), each(&|row| data[5 * row + col]));
            }
        }
    }
}

#[test]
fn vectors_agree_with_scalars() {
    fn check<T: Scalar>() {
        // SAFETY: the leaf has no conditions.
        Isa::available().for_each(|isa| unsafe { isa.run::<T, _>(Operations) });
    }
    for_each_scalar!(check());
}
