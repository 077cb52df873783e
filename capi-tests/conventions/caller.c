/* Makes the checks that -DCHECKS lists. It has no prototypes, so it serves every convention. */
#include <complex.h>
#include <stdint.h>

#include "../clients/expect.h"

void dgetrf_(), narrow_lu(), wide_lu();
double complex zdotc_(), zdotc_64_(), zdotc_64(), ZDOTU_64(), zladiv_64_(), zladiv_64(), zlarnd(),
    zlarnd_64(), scipy_zdotc_64_(), narrow_dot(), wide_dot();
float complex cdotc_64_(), cdotc_64();

/* Read with the wrong width, these sizes are bad, or the pivots come out wrong. */
#define LU(routine, bits)                                                                          \
    do {                                                                                           \
        int##bits##_t m[] = {2, -1}, n[] = {1, -1}, pivots[] = {-1, -1}, info[] = {-1, -1};        \
        routine(m, n, (double[]){1, 2}, m, pivots, info);                                          \
        EXPECT(*info == 0 && pivots[0] == 2 && pivots[1] == -1);                                   \
    } while (0)

#define VECTORS(real, bits)                                                                        \
    (int##bits##_t[]){2, -1}, (real complex[]){1 + I, 2}, (int##bits##_t[]){1, -1},                \
        (real complex[]){3, 4 * I}, (int##bits##_t[]) {                                            \
        1, -1                                                                                      \
    }
#define OPERANDS                                                                                   \
    (double complex[]){4 * I}, (double complex[]) { 2 }
#define HIDDEN(real, wanted, routine, ...)                                                         \
    do {                                                                                           \
        real complex result[] = {0, 9};                                                            \
        routine(result, __VA_ARGS__);                                                              \
        EXPECT(result[0] == wanted && result[1] == 9);                                             \
    } while (0)

#define GNU_DOT(routine, real, bits) EXPECT(routine(VECTORS(real, bits)) == 3 + 5 * I)
#define INTEL_DOT(routine, real, bits) HIDDEN(real, 3 + 5 * I, routine, VECTORS(real, bits))
#define GNU_QUOTIENT(routine) EXPECT(routine(OPERANDS) == 2 * I)
#define INTEL_QUOTIENT(routine) HIDDEN(double, 2 * I, routine, OPERANDS)
/* The fifth distribution is on the unit circle. */
#define INTEL_RANDOM(routine, bits)                                                                \
    do {                                                                                           \
        double complex z = 0;                                                                      \
        routine(&z, (int##bits##_t[]){5}, (int##bits##_t[]){1, 2, 3, 5});                          \
        EXPECT(NEAR(creal(z *conj(z)), 1));                                                        \
    } while (0)

/* Calls as SciPy's wrappers do. */
#define POINTER(routine) (*(__typeof__(routine) *volatile[]){routine})

int main(void) {
    /* The second round runs on the verdicts that the first has left. */
    for (volatile int round = 0; round < 2; round++) {
        CHECKS;
    }
    return 0;
}
