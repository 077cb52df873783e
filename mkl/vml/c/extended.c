/* Functions that are computed in long double, whose extra bits make the result right to one ulp. */
#define _GNU_SOURCE
#include <complex.h>
#include <float.h>
#include <math.h>

typedef long double complex wide;
typedef struct {
    double re, im;
} pair;

static pair narrowed(wide z) { return (pair){(double)creall(z), (double)cimagl(z)}; }

#define UNARY(name, formula)                                                                       \
    pair tenon_complex_##name(double re, double im) {                                              \
        wide z = CMPLXL(re, im);                                                                   \
        return narrowed(formula);                                                                  \
    }
#define BINARY(name, formula)                                                                      \
    pair tenon_complex_##name(double a, double b, double c, double d) {                            \
        wide z = CMPLXL(a, b), w = CMPLXL(c, d);                                                   \
        return narrowed(formula);                                                                  \
    }
UNARY(acos, cacosl(z))
UNARY(acosh, cacoshl(z))
UNARY(asin, casinl(z))
UNARY(asinh, casinhl(z))
UNARY(atan, catanl(z))
UNARY(atanh, catanhl(z))
UNARY(cos, ccosl(z))
UNARY(cosh, ccoshl(z))
UNARY(exp, cexpl(z))
UNARY(ln, clogl(z))
UNARY(log10, clog10l(z))
UNARY(sin, csinl(z))
UNARY(sinh, csinhl(z))
UNARY(sqrt, csqrtl(z))
UNARY(tan, ctanl(z))
UNARY(tanh, ctanhl(z))
BINARY(product, z *w)
BINARY(quotient, z / w)
BINARY(power, w == 0 ? 1 : cpowl(z, w))

/* Every step of the reduction is exact, and so are the zeros. */
static long double sine_of_degrees(long double angle) {
    long double size = fabsl(fmodl(angle, 360));
    int is_negative = (size > 180) != !!signbit(angle);
    size = size > 180 ? size - 180 : size;
    long double sine = sinl((size > 90 ? 180 - size : size) * (M_PIl / 180));
    return is_negative ? -sine : sine;
}

static long double cosine_of_degrees(double angle) {
    long double size = fabsl(fmodl(angle, 360));
    return sine_of_degrees(90 - (size > 180 ? 360 - size : size));
}

double tenon_sind(double x) { return (double)sine_of_degrees(x); }
double tenon_cosd(double x) { return (double)cosine_of_degrees(x); }
double tenon_tand(double x) { return (double)(sine_of_degrees(x) / cosine_of_degrees(x)); }

double tenon_pow2o3(double x) { return (double)cbrtl((long double)x * x); }
double tenon_pow3o2(double x) { return (double)(x * sqrtl(x)); }

/* erfc magnifies the rounding of its argument, so a term of first order puts that back. */
double tenon_cdf_norm(double x) {
    long double t = -x * M_SQRT1_2l, value = erfcl(t) / 2;
    if (!(t > 1 && t < 30)) return (double)value;
    long double square = (long double)x * x, square_error = fmal(x, x, -square);
    return (double)(value * (1 - (fmal(-t, t, square / 2) + square_error / 2)));
}

/* One of Newton's steps from the guess t at the inverse of erfc(2 p). */
double tenon_cdf_norm_inverse(double p, double t) {
    if (!isfinite(t)) return -t;
    long double tail = 2 * (p > 0.5 ? 1.0L - p : p), size = fabs(t);
    long double excess = tail > 0.5 ? (1 - tail) - erfl(size) : erfcl(size) - tail;
    size = (size + excess * expl(size * size) / M_2_SQRTPIl) * M_SQRT2l;
    return (double)(p < 0.5 ? -size : size);
}

/* The power series up to 1, and then the continued fraction from its far end. */
double tenon_exponential_integral(double x) {
    const long double euler = 0.577215664901532860606512090082402431L;
    long double sum = 0, term = -1;
    if (x > 1) {
        for (int k = 10 + (int)(140 / x); k > 0; k--)
            sum = (long double)k * k / (x + 2.0L * k + 1 - sum);
        return (double)(expl(-x) / (x + 1.0L - sum));
    }
    for (int k = 1; k < 24; k++) {
        term *= -x / (long double)k;
        sum += term / k;
    }
    return (double)(sum - euler - logl(x));
}

static int is_order(double n) { return n == trunc(n) && fabs(n) < 0x1p31; }
double tenon_jn(double x, double n) { return is_order(n) ? (double)jnl((int)n, x) : NAN; }
double tenon_yn(double x, double n) { return is_order(n) ? (double)ynl((int)n, x) : NAN; }
