/* The compiler turns these calls into jumps, so their return addresses are in another object. */
void dgetrf_();
double _Complex zdotc_();

void LU(void *m, void *n, void *a, void *lda, void *pivots, void *info) {
    dgetrf_(m, n, a, lda, pivots, info);
}

double _Complex DOT(void *a, void *b, void *c, void *d, void *e, void *f) {
    return zdotc_(a, b, c, d, e, f);
}
