#include <cel.h>
#include <math.h>
#include <stdio.h>

int main(void) {
    int n = 2, starts[] = {0, 2, 4}, columns[] = {0, 1, 0, 1};
    double values[] = {4, 1, 1, 3}, b[] = {6, 7}, x[2] = {0};
#include "example-1.inc"
    return !(fabs(x[0] - 1) + fabs(x[1] - 2) < 1e-7);
}
