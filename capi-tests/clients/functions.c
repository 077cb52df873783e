/* The matrix functions of tenon.h: results, results in place, and every status. */
#include <math.h>
#include <tenon.h>

#include "expect.h"

/* A nilpotent matrix, in an array with a spare row. */
static const double SHIFT[] = {0, 0, NAN, 3, 0};

static void results(void) {
    double f[4], x[] = {1, 2, 3, 4};
    EXPECT(tenon_dexpm(2, SHIFT, 3, f, 2) == 0);
    EXPECT_ARRAY(double, f, 1, 0, 3, 1);
    EXPECT(tenon_dcosm(2, SHIFT, 3, f, 2) == 0);
    EXPECT_ARRAY(double, f, 1, 0, 0, 1);
    EXPECT(tenon_dsinm(2, SHIFT, 3, f, 2) == 0);
    EXPECT_ARRAY(double, f, 0, 0, 3, 0);
    EXPECT(tenon_dpolyval(2, 3, (double[]){-1, 0, 2, 1}, x, 2, x, 2) == 0);
    EXPECT_ARRAY(double, x, 50, 74, 111, 161);
    EXPECT(tenon_zexpm(0, NULL, 1, NULL, 1) == 0);
}

static void statuses(void) {
    double f[] = {7, 7, 7, 7}, one[] = {1};
    EXPECT(tenon_dexpm(-1, SHIFT, 3, f, 2) == -1);
    EXPECT(tenon_dexpm(2, NULL, 3, f, 2) == -2);
    EXPECT(tenon_dexpm(2, SHIFT, 1, f, 2) == -3);
    EXPECT(tenon_dexpm(2, SHIFT, INT64_MAX, f, 2) == -3);
    EXPECT(tenon_dexpm(2, SHIFT, 3, NULL, 2) == -4);
    EXPECT(tenon_dexpm(2, SHIFT, 3, f, -2) == -5);
    EXPECT(tenon_dpolyval(2, -1, one, SHIFT, 3, f, 2) == -2);
    EXPECT(tenon_dpolyval(2, 1000001, one, SHIFT, 3, f, 2) == -2);
    EXPECT(tenon_dpolyval(2, 0, NULL, SHIFT, 3, f, 2) == -3);
    EXPECT(tenon_dpolyval(2, 0, one, SHIFT, 0, f, 2) == -5);
    EXPECT(tenon_dpolyval(2, 0, one, SHIFT, 3, f, 1) == -7);
    EXPECT(tenon_dcosm(2, SHIFT, 2, f, 2) == TENON_NOT_FINITE);
    /* A result in place needs a copy first, and no machine has room for this one. */
    EXPECT(tenon_dsinm(1 << 29, f, 1 << 29, f, 1 << 29) == TENON_OUT_OF_MEMORY);
    EXPECT_ARRAY(double, f, 7, 7, 7, 7);
    EXPECT(tenon_sexpm(1, (float[]){100}, 1, (float[]){0}, 1) == TENON_OVERFLOW);
}

int main(void) {
    results();
    statuses();
    return 0;
}
