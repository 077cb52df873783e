use super::givens::Rotation;
use super::*;
use crate::matrix::{C64, Matrix, Real, Scalar, VecMut, VecRef};
use crate::testing::{Operand, Random, assert_close, contexts, for_each_scalar, nan};

/// Around every unrolled loop's edges.
fn lengths() -> impl Iterator<Item = usize> {
    (0..=70).chain([127, 128, 129, 255, 256, 257, 300, 520, 1100, 70_001])
}

fn column<T: Scalar>(values: &[T]) -> Matrix<T> {
    Matrix::from_fn(values.len(), 1, |i, _| values[i])
}

fn reads<T: Scalar>(x: &Operand<T>) -> VecRef<'_, T> {
    x.as_ref().col(0)
}

fn writes<T: Scalar>(x: &mut Operand<T>) -> VecMut<'_, T> {
    x.as_mut().into_col(0)
}

#[test]
fn updates_match_their_definitions() {
    fn check<T: Scalar>() {
        let mut random = Random::new(1);
        for (ctx, len) in contexts().iter().flat_map(|context| lengths().map(|len| (context.ctx(), len))) {
            let (x0, y0) = (random.matrix::<T>(len, 1), random.matrix::<T>(len, 1));
            let (alpha, beta, conj) = (random.scalar::<T>(), random.scalar::<T>(), random.flip());
            let (c, s) = (alpha.re(), beta.re());
            type Run<'a, T> = &'a dyn Fn(VecMut<T>, VecMut<T>);
            let mut case = |name: &str, run: Run<T>, expected: &dyn Fn(T, T) -> [T; 2]| {
                let mut operands = [random.operand(x0.as_ref()), random.operand(y0.as_ref())];
                let [x, y] = &mut operands;
                run(writes(x), writes(y));
                for (side, got) in operands.iter().enumerate() {
                    let wanted = |i, _| expected(x0.as_ref().get(i, 0), y0.as_ref().get(i, 0))[side];
                    assert_close(got.as_ref(), Matrix::from_fn(len, 1, wanted).as_ref(), 1, (name, len));
                }
            };
            case("axpy", &|x, y| axpy(ctx, y, alpha, x.as_ref().conj_if(conj)), &|x, y| {
                [x, y + alpha * x.conj_if(conj)]
            });
            case("axpby", &|x, y| axpby(ctx, y, alpha, x.as_ref(), beta), &|x, y| [x, alpha * x + beta * y]);
            case("ax", &|x, y| axpby(ctx, y, alpha, x.as_ref(), T::ZERO), &|x, _| [x, alpha * x]);
            case("scal", &|x, _| scal(ctx, x, alpha), &|x, y| [alpha * x, y]);
            case("scal_real", &|x, _| scal_real(ctx, x, c), &|x, y| [x.scale(c), y]);
            case("copy", &|x, y| copy(ctx, y, x.as_ref().conj_if(conj)), &|x, _| [x, x.conj_if(conj)]);
            case("swap", &|x, y| swap(ctx, x.reverse(), y.reverse()), &|x, y| [y, x]);
            case("rot", &|x, y| rot(ctx, x, y, c, s), &|x, y| [x.scale(c) + y.scale(s), y.scale(c) - x.scale(s)]);
        }
    }
    for_each_scalar!(check());
}

#[test]
fn an_update_long_enough_to_be_prefetched_reaches_each_element_once() {
    fn check<T: Scalar>(bytes: usize, threads: usize) {
        let len = bytes / size_of::<T>() + 5;
        let number = |index: usize| T::from_real(T::Real::from_f64((index % 1000) as f64));
        let x: Vec<T> = (0..len).map(number).collect();
        for context in contexts() {
            let mut y = vec![T::ONE; len + 2];
            axpy(
                context.ctx().with_threads(threads),
                VecMut::from_slice(&mut y[1..=len]),
                number(2),
                VecRef::from_slice(&x),
            );
            assert!(y[1..].iter().zip(&x).all(|(&y, &x)| y == T::ONE + x + x));
            assert_eq!([y[0], y[len + 1]], [T::ONE; 2]);
        }
    }
    for_each_scalar!(check(4 << 20, 1));
    check::<f64>(13 << 20, 2);
}

#[test]
fn scalings_and_rotations_round_as_scalar_code_does() {
    fn check<T: Scalar>() {
        let mut random = Random::new(7);
        for context in contexts() {
            let [x0, y0] = [(); 2].map(|()| (0..67).map(|_| random.scalar()).collect::<Vec<T>>());
            let (alpha, c, s) = (random.scalar::<T>(), random.scalar(), random.scalar());
            let (mut x, mut y) = (x0.clone(), y0.clone());
            rot(context.ctx(), VecMut::from_slice(&mut x), VecMut::from_slice(&mut y), c, s);
            scal(context.ctx(), VecMut::from_slice(&mut x), alpha);
            for i in 0..x.len() {
                assert_eq!([x[i], y[i]], [alpha * (x0[i].scale(c) + y0[i].scale(s)), y0[i].scale(c) - x0[i].scale(s)]);
            }
        }
    }
    for_each_scalar!(check());
}

#[test]
fn sums_match_their_definitions() {
    fn check<T: Scalar>() {
        let mut random = Random::new(2);
        for (ctx, len) in contexts().iter().flat_map(|context| lengths().map(|len| (context.ctx(), len))) {
            let (x, y) = (random.matrix::<T>(len, 1), random.matrix::<T>(len, 1));
            let (x, y) = (random.operand(x.as_ref()), random.operand(y.as_ref()));
            let (x, y) = (reads(&x).conj_if(random.flip()), reads(&y).conj_if(random.flip()));
            let sum = |term: &dyn Fn(usize) -> T| (0..len).fold(T::ZERO, |sum, i| sum + term(i));
            let got = [dot(ctx, x, y), T::from_real(asum(ctx, x)), T::from_real(nrm2(ctx, x).abs2())];
            let expected = [
                sum(&|i| x.get(i) * y.get(i)),
                sum(&|i| T::from_real(x.get(i).abs1())),
                sum(&|i| T::from_real(x.get(i).abs2())),
            ];
            assert_close(column(&got).as_ref(), column(&expected).as_ref(), len, len);
        }
    }
    for_each_scalar!(check());
}

#[test]
fn sums_do_not_depend_on_alignment() {
    fn check<T: Scalar>() {
        let mut random = Random::new(3);
        for (ctx, len) in
            contexts().iter().flat_map(|context| [600, 1027, 2000, 66_000].map(|len| (context.ctx(), len)))
        {
            let values: Vec<T> = (0..2 * len).map(|_| random.scalar()).collect();
            let mut memory = vec![T::ZERO; 2 * len + 16];
            let mut at = |shift: usize| {
                memory[shift..][..2 * len].copy_from_slice(&values);
                let (x, y) = VecRef::from_slice(&memory[shift..][..2 * len]).split_at(len);
                assert_eq!(dot(ctx, x, y), dot(ctx, x, VecRef::from_slice(&values[len..])));
                (dot(ctx, x, y), nrm2(ctx, x), asum(ctx, x))
            };
            let first = at(0);
            (1..16).for_each(|shift| assert_eq!(at(shift), first));
        }
    }
    for_each_scalar!(check());
}

#[test]
fn wide_dot_keeps_what_single_precision_loses() {
    let x: Vec<f32> = [1e8].into_iter().chain([1.0; 99]).collect();
    for context in contexts() {
        assert_eq!(wide_dot(context.ctx(), VecRef::from_slice(&x), VecRef::from_slice(&[1.0; 100])), 1e8 + 99.0);
    }
}

#[test]
fn nrm2_spans_the_whole_range() {
    fn check<T: Scalar>() {
        let (four, subnormal) = (T::Real::from_f64(4.0), T::Real::MIN_POSITIVE * T::Real::EPSILON);
        for (ctx, root) in contexts().iter().flat_map(|context| [1, 3, 20].map(|root| (context.ctx(), root))) {
            let norm = |x: &[T]| nrm2(ctx, VecRef::from_slice(x));
            let (mut size, factor) = (subnormal, T::Real::from_f64(root as f64));
            while size < T::Real::MAX / factor {
                assert_eq!(norm(&vec![T::from_real(-size); root * root]), size * factor);
                size *= four;
            }
            let mut x = vec![T::ZERO; root * root];
            assert_eq!(norm(&x), T::Real::ZERO);
            x[0] = T::from_real(T::Real::from_f64(f64::NEG_INFINITY));
            assert_eq!(norm(&x).to_f64(), f64::INFINITY);
            x[root * root / 2] = nan();
            assert!(norm(&x).is_nan() && norm(&x).to_f64().is_sign_positive());
        }
    }
    for_each_scalar!(check());
}

#[test]
fn searches_find_the_first_extreme_and_pass_over_nan() {
    fn check<T: Scalar>() {
        let mut random = Random::new(4);
        for (ctx, len) in contexts().iter().flat_map(|context| lengths().map(|len| (context.ctx(), len))) {
            for _ in 0..4 {
                // Few distinct values, so that there are ties.
                let mut entry = |_, _| match random.below(len / 3 + 3) {
                    0 => nan(),
                    size => T::from_parts(-T::Real::from_f64(size as f64), T::Real::ONE),
                };
                let values = Matrix::from_fn(len, 1, &mut entry);
                let x = random.operand(values.as_ref());
                let size = |i| reads(&x).get(i).abs1();
                assert_eq!(iamax(ctx, reads(&x)), (1..len).fold(0, |at, i| if size(i) > size(at) { i } else { at }));
                assert_eq!(iamin(ctx, reads(&x)), (1..len).fold(0, |at, i| if size(i) < size(at) { i } else { at }));
            }
        }
    }
    for_each_scalar!(check());
}

#[test]
fn only_scal_multiplies_by_zero() {
    let ctx = contexts()[0].ctx();
    let (mut y, poison) = ([2.0; 9], [f64::NAN; 9]);
    axpy(ctx, VecMut::from_slice(&mut y), 0.0, VecRef::from_slice(&poison));
    axpby(ctx, VecMut::from_slice(&mut y), 0.0, VecRef::from_slice(&poison), 3.0);
    let mut z = poison;
    axpby(ctx, VecMut::from_slice(&mut z), 0.5, VecRef::from_slice(&y), 0.0);
    assert_eq!(z, [3.0; 9]);
    let mut x = [f64::INFINITY; 9];
    scal(ctx, VecMut::from_slice(&mut x), 0.0);
    assert!(x.iter().all(|x| x.is_nan()));
}

#[test]
fn rotations_zero_the_second_element_at_any_scale() {
    fn check<T: Scalar>() {
        let mut random = Random::new(5);
        let scales = [T::Real::ZERO, T::Real::MIN_POSITIVE, T::Real::ONE, T::Real::MAX * T::Real::from_f64(0.25)];
        for _ in 0..200 {
            let [a, b] = [(); 2].map(|()| (random.scalar::<T>() + T::ONE + T::ONE).scale(T::Real::from_f64(0.5)));
            let (a, b) = (a.scale(random.pick(&scales)), -b.scale(random.pick(&scales)));
            let Rotation { c, s, r } = rotg(a, b);
            let tolerance = T::Real::from_f64(8.0) * T::Real::EPSILON;
            assert!((c * c + s.abs2() - T::Real::ONE).abs() <= tolerance, "{a:?} {b:?}");
            assert!((a.scale(c) + s * b - r).abs() <= tolerance * r.abs(), "{a:?} {b:?}");
            assert!((b.scale(c) - s.conj() * a).abs() <= tolerance * r.abs(), "{a:?} {b:?}");
        }
    }
    for_each_scalar!(check());
    assert_eq!(rotg(3.0, -4.0), Rotation { c: -0.6, s: 0.8, r: -5.0 });
    assert_eq!(rotg(C64::ZERO, C64::new(0.0, 2.0)), Rotation { c: 0.0, s: -C64::I, r: C64::new(2.0, 0.0) });
}

#[test]
fn modified_rotations_zero_y_and_keep_the_weighted_norm() {
    let mut random = Random::new(6);
    for _ in 0..200 {
        let before = [(); 2].map(|()| random.pick(&[1e-30, 1e-8, 0.5, 3.0, 1e9, 1e30]));
        let (x, y) = (random.scalar::<f64>(), random.scalar::<f64>());
        let (mut weights, mut new_x, mut pair) = (before, x, [[x], [y]]);
        let rotation = rotmg(&mut weights, &mut new_x, y);
        let [first, second] = pair.each_mut().map(|element| VecMut::from_slice(element));
        rotm(contexts()[0].ctx(), first, second, rotation);
        let norm = before[0] * x * x + before[1] * y * y;
        assert!((pair[0][0] / new_x - 1.0).abs() < 1e-14 && weights[1] * pair[1][0].abs2() < 1e-30 * norm);
        assert!((weights[0] * new_x * new_x / norm - 1.0).abs() < 1e-14);
        assert!(weights.iter().all(|weight| (5e-8..2e7).contains(weight)));
    }
    let mut weights = [f64::INFINITY, 1.0];
    rotmg(&mut weights, &mut 1.0, 1.0);
    assert_eq!(weights, [f64::INFINITY, 1.0]);
}

#[test]
fn a_modified_rotation_is_zero_where_the_weighted_norm_cancels() {
    // d₁x² is larger than -d₂y² only by rounding, and 1 - h₁₂h₂₁, which would divide the weights, is exactly zero.
    let (mut weights, mut x) = ([1.0, -1.4 * 1.4], 7.0);
    let rotation = rotmg(&mut weights, &mut x, 5.0);
    assert_eq!((rotation.rows(), weights, x), ([[0.0; 2]; 2], [0.0; 2], 0.0));
}
