/* What a description tells the call. Checks are made at once; the rest is noted for run.c. */
#include "call.h"

static int position(const call *c, int at) { return at + 1 + c->has_layout; }

void refuse(call *c, int at) {
    if (!c->first_invalid) c->first_invalid = position(c, at);
}

INLINE bool is_checked(const call *c, int at, int use) {
    return c->checks_nan && (use & (USED | CHECKED)) == (USED | CHECKED) && !c->first_nan &&
           !c->first_invalid && c->arguments[at];
}

/* The first clause that applies says what is copied. */
INLINE void note_matrix(call *c, int at, int use, const shape *s, array original) {
    matrix *m = c->matrices;
    while (m < c->matrices + c->matrix_count && m->at != at) m++;
    if (m == c->matrices + c->matrix_count) {
        c->matrix_count++;
    } else if (m->use & USED || !(use & USED)) {
        return;
    }
    m->at = at, m->use = use, m->shape = *s, m->original = original;
}

INLINE void take_shape(call *c, int at, int use, const shape *s) {
    const bool by_rows = c->row_major && s->storage != VECTOR;
    const array a = {c->arguments[at], s->storage == FULL ? integer(c, at + 1) : 0, c->types[at],
                     by_rows};
    const bool is_empty = s->rows <= 0 || s->columns <= 0;
    if (s->storage == FULL && use & USED && !is_empty &&
        a.lead < (by_rows ? s->columns : s->rows)) {
        /* LAPACK reports one that is too small for the columns. */
        if (by_rows || c->is_mirrored) refuse(c, at + 1);
        return;
    }
    /* LAPACK would refuse 0, which is enough for empty rows. */
    if (s->storage == FULL && c->is_mirrored && is_empty) *(lapack_int *)c->arguments[at + 1] = 1;
    if (is_checked(c, at, use) && has_nan(s, &a)) c->first_nan = position(c, at);
    if (by_rows) note_matrix(c, at, is_empty ? use & ~USED : use, s, a);
}

void take_array(call *c, int at, int use, const shape *s) { take_shape(c, at, use, s); }

void take_vector(call *c, int at, int use, extent n) {
    if (is_checked(c, at, use) && run_has_nan(c->types[at], c->arguments[at], n)) {
        c->first_nan = position(c, at);
    }
}

OUT_OF_LINE void take_as_general(call *c, int at, int use, extent m, extent n) {
    const shape s = general(m, n);
    take_shape(c, at, use, &s);
}

OUT_OF_LINE void take_as_triangle(call *c, int at, int use, char uplo, extent n) {
    const shape s = triangle(uplo, n);
    take_shape(c, at, use, &s);
}

INLINE void check_runs(call *c, int at, int use, extent count, extent runs, extent step,
                       extent growth) {
    if (is_checked(c, at, use) &&
        runs_have_nan(c->types[at], c->arguments[at], count, runs, step, growth)) {
        c->first_nan = position(c, at);
    }
}

void take_general(call *c, int at, int use, extent m, extent n) {
    const extent lead = integer(c, at + 1), count = c->row_major ? n : m,
                 runs = c->row_major ? m : n;
    if (m <= 0 || n <= 0 || lead < count) return take_as_general(c, at, use, m, n);
    if (c->row_major) take_as_general(c, at, use & ~CHECKED, m, n);
    check_runs(c, at, use, lead == count ? m * n : count, lead == count ? 1 : runs, lead, 0);
}

void take_triangle(call *c, int at, int use, char uplo, extent n) {
    const extent lead = integer(c, at + 1);
    if (n <= 0 || lead < n || (uplo != 'U' && uplo != 'L'))
        return take_as_triangle(c, at, use, uplo, n);
    if (c->row_major) take_as_triangle(c, at, use & ~CHECKED, uplo, n);
    const bool grows = (uplo == 'U') != c->row_major;
    check_runs(c, at, use, grows ? 1 : n, n, lead + !grows, grows ? 1 : -1);
}

void take_workspace(call *c, int at, int length_at, extent size) {
    if (c->owns_workspace)
        c->workspaces[c->workspace_count++] = (workspace){at, length_at, size, 0};
}

void take_result(call *c, int caller_at, extent count, int at, extent offset, bool is_input) {
    if (c->owns_workspace && c->arguments[caller_at] && count > 0) {
        c->results[c->result_count++] = (result){caller_at, at, offset, count, is_input};
    }
}

/* These arguments are the function's own copies. */
void mirror(call *c, int m, int n, int uplo, int norm) {
    /* The caller's workspace is sized for the other problem. */
    c->row_major = false, c->is_mirrored = c->owns_workspace = true;
    if (m >= 0) {
        void *rows = c->arguments[m];
        c->arguments[m] = c->arguments[n], c->arguments[n] = rows;
    }
    if (uplo >= 0) {
        const char old = letter(c, uplo);
        *(char *)c->arguments[uplo] = old == 'U' ? 'L' : old == 'L' ? 'U' : old;
    }
    if (norm >= 0) {
        const char old = letter(c, norm);
        *(char *)c->arguments[norm] = old == 'I' ? 'O' : old == 'O' || old == '1' ? 'I' : old;
    }
}

bool is_nonzero(const call *c, int at) {
    const char type = c->types[at];
    const float *single = c->arguments[at];
    const double *twice = c->arguments[at];
    if (type == 's' || type == 'c') return single[0] != 0 || (type == 'c' && single[1] != 0);
    return twice[0] != 0 || (type == 'z' && twice[1] != 0);
}

extent last_row(const lapack_int *ipiv, extent k1, extent k2, extent incx) {
    if (k1 > k2 || incx == 0) return 0;
    extent last = k2;
    for (extent k = 0; k <= k2 - k1; k++) last = max(last, ipiv[k1 - 1 + k * max(incx, -incx)]);
    return last;
}
