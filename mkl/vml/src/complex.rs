//! The complex functions, under MKL's names. The arguments are a + b i and c + d i.

use pxfm::{f_atan2, f_hypot, f_sincos};

use crate::careful::complex as careful;
use crate::lanes::{Lanes, Precision};
use crate::quick::{self, Exponential};
use crate::series::LOG10_E;
use crate::wide::Wide;

#[inline(always)]
fn product<P: Precision>([a, b, c, d]: [Lanes<P>; 4]) -> [Wide<P>; 2] {
    [Wide::product(a, c) + Wide::product(-b, d), Wide::product(a, d) + Wide::product(b, c)]
}

#[inline(always)]
fn quotient<P: Precision>([a, b, c, d]: [Lanes<P>; 4]) -> [Wide<P>; 2] {
    let ([re, im], squares) = (product([a.moderate(), b.moderate(), c, -d]), quick::squares(c, d));
    [re.normalised() / squares, im.normalised() / squares]
}

#[inline(always)]
fn exp<P: Precision>(a: Lanes<P>, b: Lanes<P>) -> [Wide<P>; 2] {
    let (size, [sine, cosine]) =
        (Exponential::new(a.only_if(a.greater(-300.0)).into(), true), quick::sin_cos(b.moderate()));
    [size.times(cosine), size.times(sine)]
}

/// sinh z, and cosh z.
#[inline(always)]
fn hyperbolic<P: Precision>(a: Lanes<P>, b: Lanes<P>) -> [[Wide<P>; 2]; 2] {
    let ([sinh, cosh], [sine, cosine]) = (quick::hyperbolic(a), quick::sin_cos(b.moderate()));
    [[sinh * cosine, cosh * sine], [cosh * cosine, sinh * sine]]
}

/// Too near the unit circle, the sum of the squares has lost the bits that matter.
#[inline(always)]
fn ln<P: Precision>(a: Lanes<P>, b: Lanes<P>) -> [Wide<P>; 2] {
    let size = quick::shifted_ln(quick::squares(a, b), 0.0).scaled(0.5);
    let is_clear = size.high.abs().greater(if P::IS_DOUBLE { 1e-13 } else { 1e-7 });
    [Wide { high: size.high.only_if(is_clear), ..size }, quick::atan2(b, a)]
}

#[inline(always)]
fn sqrt<P: Precision>(a: Lanes<P>, b: Lanes<P>) -> [Wide<P>; 2] {
    let larger = quick::squares(a, b).sqrt().plus_smaller(a.abs()).scaled(0.5).sqrt();
    let smaller = Wide::from(b.abs() * 0.5) / larger;
    [smaller.or_else(a, larger), larger.or_else(a, smaller).times_sign(b)]
}

functions! {
    silent, 1:
    Conj(a, b) = (a, -b), [a, -b];
    Add(a, b, c, d) = (a + c, b + d), [a + c, b + d];
    Sub(a, b, c, d) = (a - c, b - d), [a - c, b - d];
    Mul(a, b, c, d) = careful::product(a, b, c, d), product([a, b, c, d]);
    MulByConj(a, b, c, d) = careful::product(a, b, c, -d), product([a, b, c, -d]);
}

functions! {
    silent, 4:
    Abs(a, b) = f_hypot(a, b), quick::squares(a, b).sqrt();
    Arg(a, b) = f_atan2(b, a), quick::atan2(b, a);
    Sqrt(a, b) = careful::sqrt(a, b), sqrt(a, b);
}

functions! {
    dividing, 4:
    Div(a, b, c, d) = careful::quotient(a, b, c, d), quotient([a, b, c, d]);
}

functions! {
    growing, 8:
    CIS(x) = { let (sine, cosine) = f_sincos(x); (cosine, sine) }, { let [sine, cosine] = quick::sin_cos(x); [cosine, sine] };
    Exp(a, b) = careful::exp(a, b), exp(a, b);
    Sinh(a, b) = careful::sinh(a, b), hyperbolic(a, b)[0];
    Cosh(a, b) = careful::cosh(a, b), hyperbolic(a, b)[1];
    Sin(a, b) = careful::sin(a, b), { let [im, re] = hyperbolic(b, a)[0]; [re, im] };
    Cos(a, b) = careful::cos(a, b), hyperbolic(-b, a)[1];
}

functions! {
    growing, 64:
    Tan(a, b) = careful::tan(a, b);
    Tanh(a, b) = careful::tanh(a, b);
    Asin(a, b) = careful::asin(a, b);
    Acos(a, b) = careful::acos(a, b);
    Asinh(a, b) = careful::asinh(a, b);
    Acosh(a, b) = careful::acosh(a, b);
    Pow(a, b, c, d) = careful::power(a, b, c, d);
}

functions! {
    with_poles, 16:
    Ln(a, b) = careful::ln(a, b), ln(a, b);
    Log10(a, b) = careful::log10(a, b), { let [re, im] = ln(a, b); [re * LOG10_E, im * LOG10_E] };
    Atan(a, b) = careful::atan(a, b);
    Atanh(a, b) = careful::atanh(a, b);
}
