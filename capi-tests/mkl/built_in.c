/* Like PyTorch, this module has a BLAS of its own inside, with Intel's convention. A preload
 * replaces it. */
#include "../clients/expect.h"

void zdotc_(double *result, const int *n, const double *x, const int *incx, const double *y,
            const int *incy) {
    *result = *n + *x + *incx + *y + *incy;
}

int main(void) {
    const int one = 1;
    const double x[] = {1, 2}, y[] = {3, 4};
    double result[2] = {0};
    zdotc_(result, &one, x, &one, y, &one);
    EXPECT_ARRAY(double, result, 11, -2);
    return 0;
}
