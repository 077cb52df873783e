/* MKL's ScaLAPACK names no library that it needs, and calls BLAS under plain names. One rank. */
#include <complex.h>
#include <mkl_types.h>

#include "../clients/expect.h"

void blacs_get_(), blacs_gridinit_(), blacs_exit_(), descinit_(), pzpotrf_(), pzlauu2_(), pzdotc_(),
    pzdotu_();

#define INT(value) ((MKL_INT[]){value, -1})

int main(void) {
    MKL_INT grid, layout[9], info = -1;
    const MKL_INT *zero = INT(0), *one = INT(1), *two = INT(2);
    blacs_get_(INT(-1), zero, &grid);
    blacs_gridinit_(&grid, "R", one, one);
    descinit_(layout, two, two, two, two, zero, zero, &grid, two, &info);

    double complex a[] = {4, 2 + 2 * I, 0, 11}, dot = 0;
    pzpotrf_("L", two, a, one, one, layout, &info, 1L);
    EXPECT(info == 0);
    EXPECT_ARRAY(double complex, a, 2, 1 + I, 0, 3);
    pzdotc_(two, &dot, a, one, one, layout, one, a, one, two, layout, one);
    EXPECT(dot == 3 - 3 * I);
    pzdotu_(two, &dot, a, one, one, layout, one, a, one, two, layout, one);
    EXPECT(dot == 3 + 3 * I);
    pzlauu2_("L", two, a, one, one, layout, 1L);
    EXPECT_ARRAY(double complex, a, 6, 3 + 3 * I, 0, 9);
    blacs_exit_(zero);
    return 0;
}
