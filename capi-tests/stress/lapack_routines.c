/* The argument lists of the factorizations and solvers. Their matrices are made so that the
 * answer, pivots included, does not hang on rounding and can be compared entry by entry. */
#include "call.h"

static Operand *dominant(Operand *a) {
    a->content = DOMINANT;
    return a;
}

static void pivots(Call *c, Role role, int count, int rows, Content content) {
    Operand *operand = array(c, role, 'i', count);
    operand->content = content;
    operand->pivot_rows = rows;
}

static void tau(Call *c, Role role, int count) {
    array(c, role, c->routine->type, count)->content = TAU;
}

/* ---- LU ---- */

static void getrf(Call *c) {
    int m = dimension(c), n = dimension(c);
    matrix(c, UPDATED, m, n)->content = SHUFFLED;
    pivots(c, OUTPUT, MIN(m, n), m, PIVOTS);
    info(c);
}

static void getrs(Call *c) {
    flag(c, "NTC");
    int n = dimension(c), count = dimension(c);
    dominant(matrix(c, INPUT, n, n));
    pivots(c, INPUT, n, n, PIVOTS);
    matrix(c, UPDATED, n, count);
    info(c);
}

static void gesv(Call *c) {
    int n = dimension(c), count = dimension(c);
    matrix(c, UPDATED, n, n)->content = SHUFFLED;
    pivots(c, OUTPUT, n, n, PIVOTS);
    matrix(c, UPDATED, n, count);
    info(c);
}

static void getri(Call *c) {
    int n = dimension(c);
    dominant(matrix(c, UPDATED, n, n));
    pivots(c, INPUT, n, n, PIVOTS);
    workspace(c, n);
    info(c);
}

static void laswp(Call *c) {
    int n = dimension(c), m = random_between(&c->random, MAX(1, n - 9), n + 9);
    matrix(c, UPDATED, m, n);
    int first = random_between(&c->random, 1, m), last = random_between(&c->random, first, m);
    integer(c, first);
    integer(c, last);
    pivots(c, INPUT, last, m, PIVOTS);
    integer(c, random_between(&c->random, 0, 1) ? 1 : -1);
}

/* ---- Triangular, definite and indefinite ---- */

static void potrf(Call *c) {
    char uplo = flag(c, "UL");
    int n = dimension(c);
    dominant(triangle(c, UPDATED, FULL, uplo, n, n))->real_diagonal = true;
    info(c);
}

static void potrs(Call *c) {
    char uplo = flag(c, "UL");
    int n = dimension(c), count = dimension(c);
    Role role = is_named(c, "posv") ? UPDATED : INPUT;
    dominant(triangle(c, role, FULL, uplo, n, n))->real_diagonal = true;
    matrix(c, UPDATED, n, count);
    info(c);
}

static void trtri(Call *c) {
    char uplo = flag(c, "UL"), diag = flag(c, "NU");
    int n = dimension(c);
    dominant(triangle(c, UPDATED, FULL, uplo, n, n))->unit_diagonal = diag == 'U';
    info(c);
}

static void trtrs(Call *c) {
    char uplo = flag(c, "UL");
    flag(c, "NTC");
    char diag = flag(c, "NU");
    int n = dimension(c), count = dimension(c);
    dominant(triangle(c, INPUT, FULL, uplo, n, n))->unit_diagonal = diag == 'U';
    matrix(c, UPDATED, n, count);
    info(c);
}

static void sytrf(Call *c) {
    char uplo = flag(c, "UL");
    int n = dimension(c);
    dominant(triangle(c, UPDATED, FULL, uplo, n, n))->real_diagonal = is_named(c, "he");
    pivots(c, OUTPUT, n, n, UNPIVOTED);
    workspace(c, 1);
    info(c);
}

static void sytrs(Call *c) {
    char uplo = flag(c, "UL");
    int n = dimension(c), count = dimension(c);
    dominant(triangle(c, INPUT, FULL, uplo, n, n))->real_diagonal = is_named(c, "he");
    pivots(c, INPUT, n, n, UNPIVOTED);
    matrix(c, UPDATED, n, count);
    info(c);
}

/* ---- Orthogonal ---- */

static const char *adjoint_flags(const Call *c) {
    return is_complex(c->routine->type) ? "NC" : "NT";
}

static bool has_reflectors_in_rows(const Call *c) { return is_named(c, "lq") || is_named(c, "rq"); }

/* QL and RQ work on the diagonal that ends in the last corner. */
static void reflected(Call *c, Operand *a) {
    dominant(a)->dominates_last_corner = is_named(c, "ql") || is_named(c, "rq");
}

static void geqrf(Call *c) {
    int m = dimension(c), n = dimension(c);
    reflected(c, matrix(c, UPDATED, m, n));
    tau(c, OUTPUT, MIN(m, n));
    workspace(c, has_reflectors_in_rows(c) ? m : n);
    info(c);
}

static void orgqr(Call *c) {
    int m = dimension(c),
        n = has_reflectors_in_rows(c) ? dimension_from(c, m) : dimension_up_to(c, m);
    int k = dimension_up_to(c, MIN(m, n));
    reflected(c, matrix(c, UPDATED, m, n));
    tau(c, INPUT, k);
    workspace(c, MIN(m, n));
    info(c);
}

static void ormqr(Call *c) {
    char side = flag(c, "LR");
    flag(c, adjoint_flags(c));
    int m = dimension(c), n = dimension(c), order = side == 'L' ? m : n;
    int k = dimension_up_to(c, order);
    /* The reference writes to the reflectors and puts them back. */
    reflected(c, transposed(c, UPDATED, has_reflectors_in_rows(c) ? 'T' : 'N', order, k));
    tau(c, INPUT, k);
    matrix(c, UPDATED, m, n);
    workspace(c, side == 'L' ? n : m);
    info(c);
}

static void gels(Call *c) {
    char trans = flag(c, adjoint_flags(c));
    int m = dimension(c), n = dimension(c), count = dimension(c);
    dominant(matrix(c, UPDATED, m, n));
    Operand *b = matrix(c, UPDATED, MAX(m, n), count);
    /* The reference scales a huge B down, and forgets to scale the residual back. */
    if (c->scenario->data == NEAR_OVERFLOW) b->free_rows = b->rows - (trans == 'N' ? n : m);
    workspace(c, MIN(m, n) + MAX(MIN(m, n), count));
    info(c);
}

static void lange(Call *c) {
    char norm = flag(c, "M1OIFE"), type = real_type(c->routine->type);
    int m = dimension(c), n = dimension(c);
    matrix(c, INPUT, m, n);
    array(c, WORKSPACE, type, norm == 'I' ? m : 0);
    returns(c, type);
}

/* ---- Eigenvalues. Vectors have free signs, and a tridiagonal form hangs on rounding. ---- */

static void undetermined(Operand *result) { result->free_rows = result->rows; }

static void syev(Call *c) {
    char type = real_type(c->routine->type), jobz = flag(c, "NV"), uplo = flag(c, "UL");
    bool has_rwork = is_complex(c->routine->type);
    int n = dimension(c);
    Operand *a = jobz == 'V' ? matrix(c, UPDATED, n, n) : triangle(c, UPDATED, FULL, uplo, n, n);
    a->real_diagonal = true;
    undetermined(a);
    array(c, OUTPUT, type, n);
    workspace(c, (has_rwork ? 2 : 3) * n - 1);
    if (has_rwork) array(c, WORKSPACE, type, MAX(1, 3 * n - 2));
    info(c);
}

static void ormtr(Call *c) {
    char side = flag(c, "LR");
    flag(c, "UL");
    flag(c, adjoint_flags(c));
    int m = dimension(c), n = dimension(c), order = side == 'L' ? m : n;
    dominant(matrix(c, UPDATED, order, order));
    tau(c, INPUT, MAX(0, order - 1));
    matrix(c, UPDATED, m, n);
    workspace(c, side == 'L' ? n : m);
    info(c);
}

static void orgtr(Call *c) {
    flag(c, "UL");
    int n = dimension(c);
    dominant(matrix(c, UPDATED, n, n));
    tau(c, INPUT, MAX(0, n - 1));
    workspace(c, n - 1);
    info(c);
}

/* ---- Singular values ---- */

static void orgbr(Call *c) {
    bool is_q = flag(c, "QP") == 'Q';
    /* Q may be taller than wide. P is square, as its first size is drawn before its second. */
    int m = dimension(c), n = is_q ? dimension_up_to(c, m) : m;
    if (!is_q) integer(c, n);
    int k = n == m ? dimension(c) : dimension_up_to(c, n);
    dominant(matrix(c, UPDATED, m, n));
    tau(c, INPUT, MIN(m, k));
    workspace(c, n);
    info(c);
}

static void ormbr(Call *c) {
    char vect = flag(c, "QP"), side = flag(c, "LR");
    flag(c, adjoint_flags(c));
    int m = dimension(c), n = dimension(c), order = side == 'L' ? m : n;
    int k = dimension(c), count = MIN(order, k);
    dominant(transposed(c, UPDATED, vect == 'Q' ? 'N' : 'T', order, count));
    tau(c, INPUT, count);
    matrix(c, UPDATED, m, n);
    workspace(c, side == 'L' ? n : m);
    info(c);
}

/* U or its counterpart, whose vectors have no one right sign. */
static void singular_vectors(Call *c, char job, int order, int count, char trans) {
    if (job == 'N' || job == 'O') order = count = 0;
    undetermined(transposed(c, OUTPUT, trans, order, job == 'A' ? order : count));
}

static void gesvd(Call *c) {
    bool divides = is_named(c, "sdd");
    char type = c->routine->type, left = flag(c, "ASON");
    char right = divides ? left : flag(c, left == 'O' ? "ASN" : "ASON");
    int m = dimension(c), n = dimension(c), low = MIN(m, n), high = MAX(m, n);
    if (divides && left == 'O') *(m >= n ? &right : &left) = 'S';
    undetermined(dominant(matrix(c, UPDATED, m, n)));
    array(c, OUTPUT, real_type(type), low);
    singular_vectors(c, left, m, low, 'N');
    singular_vectors(c, right, n, low, 'T');
    ample_workspace(c, (divides ? 5 * low + 8 : 5) * low + high);
    if (is_complex(type))
        array(c, WORKSPACE, real_type(type), (divides ? 3 * low + 2 * high + 7 : 5) * low);
    if (divides) array(c, WORKSPACE, 'i', 8 * low);
    info(c);
}

static void gelsd(Call *c) {
    char type = c->routine->type, real = real_type(type);
    int m = dimension(c), n = dimension(c), count = dimension(c), low = MIN(m, n);
    undetermined(dominant(matrix(c, UPDATED, m, n)));
    /* Only the norm of what lies below X is defined. */
    matrix(c, UPDATED, MAX(m, n), count)->free_rows = low && count ? m - low : MAX(m, n);
    /* Without a right-hand side, the reference finds neither the values nor the rank. */
    array(c, OUTPUT, real, low)->free_rows = count ? 0 : low;
    /* Any other cutoff could fall between two close singular values. */
    scalar(c, real);
    store(real, &c->arguments[c->argument_count - 1].value, -1);
    array(c, OUTPUT, 'i', 1)->free_rows = !count;
    int enough = (MAX(m, n) + 80) * (count + 130);
    ample_workspace(c, enough);
    if (is_complex(type)) array(c, WORKSPACE, real, enough);
    array(c, WORKSPACE, 'i', 40 * low + 1);
    info(c);
    /* Without a right-hand side, the reference passes on an inner routine's complaint. */
    c->info->free_rows = !count;
}

const Family lapack_families[] = {
    {"?getrf", LAPACK, getrf, NULL},
    {"?getrs", LAPACK, getrs, NULL},
    {"?gesv", LAPACK, gesv, NULL},
    {"?getri", LAPACK, getri, NULL},
    {"?laswp", LAPACK, laswp, NULL},
    {"?potrf", LAPACK, potrf, NULL},
    {"?potrs", LAPACK, potrs, NULL},
    {"?posv", LAPACK, potrs, NULL},
    {"?potri", LAPACK, potrf, NULL},
    {"?lauum", LAPACK, potrf, NULL},
    {"?trtri", LAPACK, trtri, NULL},
    {"?trtrs", LAPACK, trtrs, NULL},
    {"?sytrf", LAPACK, sytrf, NULL},
    {"- - chetrf zhetrf", LAPACK, sytrf, NULL},
    {"?sytrs", LAPACK, sytrs, NULL},
    {"- - chetrs zhetrs", LAPACK, sytrs, NULL},
    {"?geqrf", LAPACK, geqrf, NULL},
    {"?gelqf", LAPACK, geqrf, NULL},
    {"?geqlf", LAPACK, geqrf, NULL},
    {"?gerqf", LAPACK, geqrf, NULL},
    {"sorgql dorgql cungql zungql", LAPACK, orgqr, NULL},
    {"sormql dormql cunmql zunmql", LAPACK, ormqr, NULL},
    {"sorglq dorglq cunglq zunglq", LAPACK, orgqr, NULL},
    {"sormlq dormlq cunmlq zunmlq", LAPACK, ormqr, NULL},
    {"sorgrq dorgrq cungrq zungrq", LAPACK, orgqr, NULL},
    {"sormrq dormrq cunmrq zunmrq", LAPACK, ormqr, NULL},
    {"sorgqr dorgqr cungqr zungqr", LAPACK, orgqr, NULL},
    {"sormqr dormqr cunmqr zunmqr", LAPACK, ormqr, NULL},
    {"?gels", LAPACK, gels, NULL},
    {"?lange", LAPACK, lange, NULL},
    {"ssyev dsyev cheev zheev", LAPACK, syev, NULL},
    {"sormtr dormtr cunmtr zunmtr", LAPACK, ormtr, NULL},
    {"sorgtr dorgtr cungtr zungtr", LAPACK, orgtr, NULL},
    {"sorgbr dorgbr cungbr zungbr", LAPACK, orgbr, NULL},
    {"sormbr dormbr cunmbr zunmbr", LAPACK, ormbr, NULL},
    {"?gesdd", LAPACK, gesvd, NULL},
    {"?gesvd", LAPACK, gesvd, NULL},
    {"?gelsd", LAPACK, gelsd, NULL},
    {0},
};
