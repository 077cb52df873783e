/* Multiplies on several threads while the loader, which holds its lock, runs a constructor. */
#include <cblas.h>
#include <unistd.h>

#include "expect.h"

enum { N = 600, LONG = 1 << 22 };

#ifdef START_WORKERS
/* An earlier module, which leaves workers that have not used scratch memory yet. */
int main(void) {
    static double x[LONG], y[LONG];
    for (int turn = 0; turn < 10; turn++) cblas_daxpy(LONG, 1, x, 1, y, 1);
}
#else
static double a[N * N], c[N * N];

__attribute__((constructor)) static void multiply(void) {
    alarm(60);
    for (int i = 0; i < N * N; i++) a[i] = 1;
    for (int turn = 0; turn < 10; turn++)
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, a, N, a, N, 0, c, N);
}

int main(void) {
    for (int i = 0; i < N * N; i++) EXPECT(c[i] == N);
}
#endif
