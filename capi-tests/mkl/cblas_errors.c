/* Bad CBLAS arguments, in a routine that Tenon takes over and in one that stays with MKL. */
#include <mkl.h>
#include <stdio.h>

#ifdef CBLAS_HANDLER
void cblas_xerbla(const char *routine, const int position) { printf("%s/%d\n", routine, position); }
#endif

int main(void) {
    double a[4] = {0}, b[4] = {0};
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a, 1, a, 2, 0, b, 2);
    cblas_ddgmm_batch_strided(CblasColMajor, CblasLeft, 2, 2, a, 1, 4, a, 1, 2, b, 2, 4, 1);
    return 0;
}
