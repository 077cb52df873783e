#include <mkl.h>

int main(void) {
    double x[] = {1, 2, 3};
    return cblas_ddot(3, x, 1, x, 1) != 14;
}
