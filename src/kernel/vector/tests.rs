//! What only raw storage can show. The arithmetic is tested through `blas`.

use super::{Band, BandMut, Conventions, Outer};
use crate::kernel::Isa;
use crate::matrix::{Diag, Matrix, Scalar, Symmetry, Uplo, VecMut, VecRef};
use crate::testing::{Random, assert_close, for_each_scalar, nan};

/// The symmetric product, the triangular product and the solve with `a`, as three columns,
/// and the product with what is beside the diagonal as a fourth.
fn results<T: Scalar>(isa: Isa, a: Band<T>, x: VecRef<T>) -> Matrix<T> {
    let mut results = Matrix::from_fn(x.len(), 4, |i, _| x.get(i));
    isa.add_symmetric_product(results.as_mut().col(0), T::ONE, a, Symmetry::Hermitian, x);
    isa.substitute::<T, false>(results.as_mut().col(1), a, Diag::NonUnit);
    isa.substitute::<T, true>(results.as_mut().col(2), a.transpose_if(true), Diag::NonUnit);
    if let Some((inner, _)) = a.without_diagonal() {
        isa.add_band_product(results.as_mut().col(3).range(1..x.len()), T::ONE, inner, x.range(1..x.len()));
    }
    results
}

#[test]
fn packed_and_banded_storage_act_as_full_storage_does() {
    fn check<T: Scalar>(uplo: Uplo) {
        let mut random = Random::new(1);
        for (isa, order) in Isa::available().flat_map(|isa| [1, 2, 5, 8, 23, 42, 530].map(|order| (isa, order))) {
            let (mut full, x) = (random.dominant::<T>(order), random.matrix::<T>(order, 1));
            let (x, width) = (x.as_ref().col(0), random.below(order.min(12)));
            let places =
                || (0..order).flat_map(|j| (0..order).map(move |i| (i, j))).filter(|&(i, j)| uplo.contains(i, j));
            let mut packed: Vec<T> = places().map(|(i, j)| full.as_ref().get(i, j)).collect();
            // SAFETY: the array holds the triangle, and is used only through this view until its last use.
            let view = unsafe { BandMut::new(Band::packed(packed.as_mut_ptr(), order, uplo)) };

            let triangle = Band::full(full.as_ref()).only(uplo);
            assert_close(results(isa, view.as_ref(), x).as_ref(), results(isa, triangle, x).as_ref(), order, order);

            let [below, above] = if uplo == Uplo::Lower { [width, 0] } else { [0, width] };
            let mut banded = vec![nan::<T>(); (width + 2) * order];
            for (i, j) in places().filter(|&(i, j)| i.abs_diff(j) <= width) {
                banded[above + i - j + j * (width + 2)] = full.as_ref().get(i, j);
            }
            // SAFETY: the array holds the band.
            let band = unsafe { Band::banded(banded.as_ptr(), [order; 2], [below, above], width + 2) };
            let expected = results(isa, triangle.within(width, width), x);
            assert_close(results(isa, band, x).as_ref(), expected.as_ref(), order, (order, width));

            let terms = [Outer { alpha: T::ONE, x, y: x.conj_if(true) }];
            view.parts(3).for_each(|part| isa.add_outer(part, terms, Conventions::level_2(true)));
            isa.add_outer(BandMut::triangle(full.as_mut(), uplo), terms, Conventions::level_2(true));
            let expected: Vec<T> = places().map(|(i, j)| full.as_ref().get(i, j)).collect();
            assert_close(VecRef::from_slice(&packed).as_column(), VecRef::from_slice(&expected).as_column(), 1, order);
        }
    }
    for_each_scalar!(check(Uplo::Lower));
    for_each_scalar!(check(Uplo::Upper));
}

#[test]
fn an_update_stays_within_its_vector_at_any_alignment() {
    fn check<T: Scalar>() {
        let mut random = Random::new(2);
        let values: Vec<T> = (0..400).map(|_| random.scalar()).collect();
        for (isa, shift) in Isa::available().flat_map(|isa| (0..16).map(move |shift| (isa, shift))) {
            for x in (0..16).map(|start| &values[start..start + 300 + start]) {
                let mut memory = [T::ONE; 400];
                isa.add_vector(VecMut::from_slice(&mut memory[shift..shift + x.len()]), x);
                let added = |index: usize| x.get(index.wrapping_sub(shift)).map_or(T::ONE, |&x| T::ONE + x);
                assert!(memory.iter().enumerate().all(|(index, &value)| value == added(index)));
            }
        }
    }
    for_each_scalar!(check());
}
