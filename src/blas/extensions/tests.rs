use super::*;
use crate::matrix::{MatMut, MatRef, Matrix, Scalar};
use crate::testing::{Random, assert_close, contexts, for_each_scalar, nan};

const SIZES: [usize; 9] = [0, 1, 2, 7, 8, 9, 33, 70, 130];

fn factor<T: Scalar>(random: &mut Random) -> T {
    let any = random.scalar();
    random.pick(&[T::ZERO, T::ONE, any, any])
}

#[test]
fn copies_and_sums_match_their_definitions() {
    fn check<T: Scalar>() {
        let mut random = Random::new(1);
        for ctx in contexts().iter().flat_map(|context| [context.ctx(); 40]) {
            let (rows, cols) = (random.pick(&SIZES), random.pick(&SIZES));
            let [alpha, beta] = [(); 2].map(|()| factor::<T>(&mut random));
            let [a, b, mut c] = [alpha, beta, T::ZERO].map(|factor| {
                let values =
                    Matrix::from_fn(rows, cols, |_, _| if factor == T::ZERO { nan() } else { random.scalar() });
                random.operand(values.as_ref())
            });
            let (a, b) = (a.as_ref().conj_if(random.flip()), b.as_ref().conj_if(random.flip()));
            omatadd(ctx, c.as_mut(), alpha, a, beta, b);
            let term = |factor: T, entry: T| if factor == T::ZERO { T::ZERO } else { factor * entry };
            let expected = Matrix::from_fn(rows, cols, |i, j| term(alpha, a.get(i, j)) + term(beta, b.get(i, j)));
            assert_close(c.as_ref(), expected.as_ref(), 2, (rows, cols));
        }
    }
    for_each_scalar!(check());
}

#[test]
fn reshaping_in_place_spares_the_gaps() {
    fn check<T: Scalar>() {
        let mut random = Random::new(2);
        for ctx in contexts().iter().flat_map(|context| [context.ctx(); 80]) {
            let sizes = [random.pick(&SIZES), random.pick(&SIZES)];
            let (rows, cols, transposed, conjugated) = (sizes[0], random.pick(&sizes), random.flip(), random.flip());
            let (old_stride, new_stride) =
                (rows + random.below(3), if transposed { cols } else { rows } + random.below(3));
            let how = Reshaping { rows, cols, transposed, conjugated, old_stride, new_stride };
            let (a, alpha, (new_rows, new_cols)) =
                (random.matrix::<T>(rows, cols), factor(&mut random), how.new_shape());
            let mut data = vec![nan::<T>(); how.extent()];
            MatMut::from_columns(&mut data, rows, cols, old_stride).copy_from(a.as_ref());
            imatcopy(ctx, &mut data, alpha, how);
            let source = if transposed { a.as_ref().transpose() } else { a.as_ref() }.conj_if(conjugated);
            let expected = Matrix::from_fn(new_rows, new_cols, |i, j| alpha * source.get(i, j));
            assert_close(MatRef::from_columns(&data, new_rows, new_cols, new_stride), expected.as_ref(), 1, how);
            MatMut::from_columns(&mut data, rows, cols, old_stride).fill(nan());
            MatMut::from_columns(&mut data, new_rows, new_cols, new_stride).fill(nan());
            assert!(data.iter().all(|gap| gap.is_nan()), "{how:?}");
        }
    }
    for_each_scalar!(check());
}
