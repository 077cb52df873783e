/* Single precision never answers a workspace query with less than double precision does. */
#include <lapacke.h>

#include "expect.h"

static float single[2], single_reals;
static double twice[2], twice_reals;
static lapack_int integers;

/* The arguments are those before the workspaces. */
#define COMPARE_REAL(name, ...)                                                                    \
    EXPECT(!LAPACKE_s##name##_work(LAPACK_COL_MAJOR, __VA_ARGS__, single, -1, &integers, -1) &&    \
           !LAPACKE_d##name##_work(LAPACK_COL_MAJOR, __VA_ARGS__, twice, -1, &integers, -1) &&     \
           *twice > 0x1p24 && is_enough(*single, *twice))
#define COMPARE_COMPLEX(name, ...)                                                                 \
    EXPECT(!LAPACKE_c##name##_work(LAPACK_COL_MAJOR, __VA_ARGS__, (void *)single, -1,              \
                                   &single_reals, -1, &integers, -1) &&                            \
           !LAPACKE_z##name##_work(LAPACK_COL_MAJOR, __VA_ARGS__, (void *)twice, -1, &twice_reals, \
                                   -1, &integers, -1) &&                                           \
           twice_reals > 0x1p24 && is_enough(*single, *twice) &&                                   \
           is_enough(single_reals, twice_reals))

static int is_enough(double answer, double exact) {
    return answer >= exact && answer < exact * (1 + 1e-6);
}

int main(void) {
    for (lapack_int n = 4097; n < 4120; n++) {
        COMPARE_REAL(syevd, 'V', 'L', n, NULL, n, NULL);
        COMPARE_COMPLEX(heevd, 'V', 'L', n, NULL, n, NULL);
        COMPARE_REAL(sygvd, 1, 'V', 'L', n, NULL, n, NULL, n, NULL);
        COMPARE_COMPLEX(hegvd, 1, 'V', 'L', n, NULL, n, NULL, n, NULL);
        COMPARE_REAL(stedc, 'V', n, NULL, NULL, NULL, n);
        COMPARE_COMPLEX(stedc, 'V', n, NULL, NULL, NULL, n);

        COMPARE_REAL(stevd, 'V', n, NULL, NULL, NULL, n);
        COMPARE_REAL(spevd, 'V', 'L', n, NULL, NULL, NULL, n);
        COMPARE_COMPLEX(hpevd, 'V', 'L', n, NULL, NULL, NULL, n);
        COMPARE_REAL(sbevd, 'V', 'L', n, 1, NULL, 2, NULL, NULL, n);
        COMPARE_COMPLEX(hbevd, 'V', 'L', n, 1, NULL, 2, NULL, NULL, n);
        COMPARE_REAL(spgvd, 1, 'V', 'L', n, NULL, NULL, NULL, NULL, n);
        COMPARE_REAL(sbgvd, 'V', 'L', n, 1, 1, NULL, 2, NULL, 2, NULL, NULL, n);
        COMPARE_COMPLEX(hbgvd, 'V', 'L', n, 1, 1, NULL, 2, NULL, 2, NULL, NULL, n);
    }
}
