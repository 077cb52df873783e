//! The real functions, under MKL's names.

use pxfm::*;

use crate::careful;
use crate::quick::{self, Exponential};
use crate::series::{DEGREE, FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LN_10, LOG2_E, LOG10_E, PI, THIRD};
use crate::wide::Wide;

functions! {
    silent, 1:
    Abs(x) = x.abs(), x.abs();
    Add(x, y) = x + y, x + y;
    Sub(x, y) = x - y, x - y;
    Mul(x, y) = x * y, x * y;
    Sqr(x) = x * x, x * x;
    CopySign(x, y) = x.copysign(y), x.abs().times_sign(y);
    Fdim(x, y) = if x <= y { 0.0 } else { x - y }, (x.less(y) | x.equal(y)).select(0.0, x - y);
    Fmax(x, y) = x.max(y), x.less(y).select(y, x);
    Fmin(x, y) = x.min(y), y.less(x).select(y, x);
    MaxMag(x, y) = if x.abs() > y.abs() { x } else if y.abs() > x.abs() { y } else { x.max(y) },
        (x.abs().less(y.abs()) | (x.equal(-y) & x)).select(y, x);
    MinMag(x, y) = if x.abs() < y.abs() { x } else if y.abs() < x.abs() { y } else { x.min(y) },
        (y.abs().less(x.abs()) | (x.equal(-y) & y)).select(y, x);
    Ceil(x) = x.ceil(), -(-x).floor();
    Floor(x) = x.floor(), x.floor();
    Trunc(x) = x.trunc(), x.trunc();
    Round(x) = x.round(), (x.abs() + 0.5f64.next_down()).trunc().times_sign(x);
    Rint(x) = careful::rint(x), x.rint();
    NearbyInt(x) = careful::rint(x), x.rint();
    Frac(x) = careful::fraction(x), (x - x.trunc()).abs().times_sign(x);
    Modf(x) = (x.trunc(), careful::fraction(x)), [x.trunc(), (x - x.trunc()).abs().times_sign(x)];
}

functions! {
    silent, 4:
    Hypot(x, y) = f_hypot(x, y), quick::squares(x, y).sqrt();
    Atan(x) = f_atan(x), quick::atan2(x, 1.0.into());
    Atanpi(x) = f_atanpi(x), quick::atan2(x, 1.0.into()) * FRAC_1_PI;
    Atan2(y, x) = f_atan2(y, x), quick::atan2(y, x);
    Atan2pi(y, x) = f_atan2pi(y, x), quick::atan2(y, x) * FRAC_1_PI;
    Asinh(x) = f_asinh(x), quick::asinh(x);
    Tanh(x) = f_tanh(x), quick::tanh(x);
    Erf(x) = f_erf(x), quick::erf(x);
    Cbrt(x) = f_cbrt(x), quick::positive_power(x.abs(), THIRD).times_sign(x);
    Pow2o3(x) = careful::pow2o3(x), quick::positive_power(x.abs(), Wide::from(THIRD).scaled(2.0));
}

functions! {
    dividing, 2:
    Div(x, y) = x / y, x / y;
    Inv(x) = x.recip(), Lanes::from(1.0) / x;
    InvSqrt(x) = f_rsqrt(x), Wide::from(1.0) / Wide::from(x.moderate().only_if(x.greater(0.0))).sqrt();
    InvCbrt(x) = f_rcbrt(x), quick::positive_power(x.abs(), -Wide::from(THIRD)).times_sign(x);
}

functions! {
    dividing, 16:
    Fmod(x, y) = x % y;
    Remainder(x, y) = careful::remainder(x, y);
}

functions! {
    growing, 4:
    Sqrt(x) = x.sqrt(), x.sqrt();
    Pow3o2(x) = careful::pow3o2(x), Wide::from(x.moderate()).sqrt() * x;
    Expm1(x) = f_expm1(x), Exponential::new(x.into(), true).minus_one().rounded().abs().times_sign(x);
    Sinh(x) = f_sinh(x), quick::hyperbolic(x)[0];
    Cosh(x) = f_cosh(x), quick::hyperbolic(x)[1];
    Acosh(x) = f_acosh(x), quick::acosh(x);
    Sin(x) = f_sin(x), quick::sin_cos(x)[0];
    Cos(x) = f_cos(x), quick::sin_cos(x)[1];
    Tan(x) = f_tan(x), quick::ratio(quick::sin_cos(x));
    SinCos(x) = f_sincos(x), quick::sin_cos(x);
    Sinpi(x) = f_sinpi(x), quick::sin_cos_in(x, 0.5, PI)[0];
    Cospi(x) = f_cospi(x), quick::sin_cos_in(x, 0.5, PI)[1];
    SinCospi(x) = (f_sinpi(x), f_cospi(x)), quick::sin_cos_in(x, 0.5, PI);
    Sind(x) = careful::sind(x), quick::sin_cos_in(x, 90.0, DEGREE)[0];
    Cosd(x) = careful::cosd(x), quick::sin_cos_in(x, 90.0, DEGREE)[1];
    Asin(x) = f_asin(x), quick::asin(x);
    Acos(x) = f_acos(x), quick::acos(x);
    Asinpi(x) = f_asinpi(x), quick::asin(x) * FRAC_1_PI;
    Acospi(x) = f_acospi(x), quick::acos(x) * FRAC_1_PI;
    Erfcx(x) = f_erfcx(x), quick::erfcx(x.moderate().only_if(x.greater(0.0)).into());
}

functions! {
    growing, 32:
    NextAfter(x, y; is_double) = careful::next_after(x, y, is_double);
    I0(x) = f_i0(x);
    I1(x) = f_i1(x);
    J0(x) = f_j0(x);
    J1(x) = f_j1(x);
    Jn(x, n) = careful::jn(x, n);
}

functions! {
    decaying, 4:
    Exp(x) = f_exp(x), quick::exp(x.into());
    Exp2(x) = f_exp2(x), quick::exp(Wide::from(x) * LN_2);
    Exp10(x) = f_exp10(x), quick::exp(Wide::from(x) * LN_10);
    Erfc(x) = f_erfc(x), quick::erfc(x.into());
    CdfNorm(x) = careful::cdf_norm(x), quick::erfc(Wide::from(-x) * FRAC_1_SQRT_2) * 0.5;
}

functions! {
    with_poles, 4:
    Ln(x) = f_log(x), quick::ln(x, false);
    Log2(x) = f_log2(x), quick::ln(x, false) * LOG2_E;
    Log10(x) = f_log10(x), quick::ln(x, false) * LOG10_E;
    Log1p(x) = f_log1p(x), quick::shifted_ln(x.moderate().into(), 1.0).rounded().abs().times_sign(x);
    Atanh(x) = f_atanh(x), quick::atanh(x);
    Tanpi(x) = f_tanpi(x), quick::ratio(quick::sin_cos_in(x, 0.5, PI));
    Tand(x) = careful::tand(x), quick::ratio(quick::sin_cos_in(x, 90.0, DEGREE));
    LinearFrac(x, y, a, b, c, d) = a.mul_add(x, b) / c.mul_add(y, d),
        (Wide::product(a.moderate(), x.moderate()) - -b) / (Wide::product(c.moderate(), y.moderate()) - -d.moderate());
}

functions! {
    with_poles, 32:
    ErfInv(x) = f_erfinv(x);
    ErfcInv(x) = f_erfcinv(x);
    CdfNormInv(p) = careful::cdf_norm_inverse(p, f_erfcinv(2.0 * p));
    ExpInt1(x) = careful::exponential_integral(x);
    Y0(x) = f_y0(x);
    Y1(x) = f_y1(x);
    Yn(x, n) = careful::yn(x, n);
}

functions! {
    undefined_at_zero, 8:
    Pow(x, y) = f_pow(x, y), quick::power(x, y);
    Powr(x, y) = careful::powr(x, y), quick::positive_power(x, y);
    Logb(x) = careful::logb(x);
}

functions! {
    like_gamma, 32:
    LGamma(x) = f_lgamma(x);
    TGamma(x) = f_tgamma(x);
}
