/* Makes a call: checks, copies by columns, workspaces, the Fortran routine, and the way back. */
#include <stdlib.h>
#include <string.h>

#include "call.h"

enum { CACHE_LINE = 64 };
/* Columns that lie a multiple of this apart compete for a few sets of the cache. */
enum { CACHE_PERIOD = 2048 };
/* Small copies, and small workspaces, lie on the stack. */
enum { LOCAL_BYTES = 2048 };

/* One allocation for several arrays: each is reserved, and after `allocate` taken in that order. */
typedef struct {
    _Alignas(CACHE_LINE) char local[LOCAL_BYTES];
    char *heap, *next;
    size_t bytes;
} block;

static extent entry_bytes(char type) {
    return type == 'i' ? (extent)sizeof(lapack_int) : bytes_of(type);
}

static size_t whole_lines(size_t bytes) { return (bytes + CACHE_LINE - 1) & -(size_t)CACHE_LINE; }

INLINE void reserve(block *b, char type, extent rows, extent columns) {
    /* More than any machine has, and little enough to add up. */
    const size_t too_much = SIZE_MAX / 64;
    size_t bytes;
    const bool overflows = __builtin_mul_overflow(rows, columns, &bytes) ||
                           __builtin_mul_overflow(bytes, entry_bytes(type), &bytes);
    b->bytes += overflows || bytes > too_much ? too_much : whole_lines(bytes);
}

INLINE bool allocate(block *b) {
    const bool is_local = b->bytes <= LOCAL_BYTES;
    b->heap = is_local ? NULL : malloc(b->bytes + CACHE_LINE);
    b->next = is_local ? b->local : (char *)whole_lines((uintptr_t)b->heap);
    return is_local || b->heap;
}

static void *take(block *b, char type, extent rows, extent columns) {
    char *start = b->next;
    b->next += whole_lines(rows * columns * entry_bytes(type));
    return start;
}

static lapack_int fail(const call *c, const char *suffix, lapack_int info) {
    complain(c->types + strcspn(c->types, " ") + 1, suffix, info);
    return info;
}

INLINE lapack_int invoke(const call *c, routine *fortran) {
    lapack_int info = 0;
    void **last = c->arguments + c->count, *value = *last;
    if (!value) *last = &info;
    c->invoke(fortran, c->arguments);
    *last = value;
    return c->has_layout ? after_layout(info) : info;
}

static extent answer(char type, const void *answers, int index) {
    if (type == 'i') return ((const lapack_int *)answers)[index];
    const int at = type == 'c' || type == 'z' ? 2 * index : index;
    const bool is_single = type == 's' || type == 'c';
    const double size = is_single ? ((const float *)answers)[at] : ((const double *)answers)[at];
    return size < 0x1p62 ? (extent)size : INT64_MAX / 2;
}

/* Gives each workspace its size and its length, by a query if any needs one. */
static lapack_int size_workspaces(call *c, routine *fortran) {
    /* Some routines answer with two sizes: the least and the best, in either order. */
    double answers[MOST_WORKSPACES][4];
    bool asks = false;
    for (int k = 0; k < c->workspace_count; k++) {
        workspace *w = c->workspaces + k;
        asks |= w->size < 0;
        w->length = w->size < 0 ? -1 : min(w->size, LARGEST_INT);
        memset(answers[k], 0, sizeof answers[k]);
        c->arguments[w->at] = answers[k];
        if (w->length_at != NO_LENGTH) c->arguments[w->length_at] = &w->length;
    }
    const lapack_int info = asks ? invoke(c, fortran) : 0;
    for (int k = 0; k < c->workspace_count; k++) {
        workspace *w = c->workspaces + k;
        const char type = c->types[w->at];
        if (w->size < 0) {
            const extent most = max(answer(type, answers[k], 0), answer(type, answers[k], 1));
            w->size = max(most + max(w->size - QUERIED, 0), 1);
            w->length = min(w->size, LARGEST_INT);
        }
        w->size = max(w->size, 2);
        for (const result *r = c->results; r < c->results + c->result_count; r++) {
            if (r->at == w->at) w->size = max(w->size, r->offset + r->count);
        }
    }
    return info;
}

static char *in_workspace(const call *c, const result *r) {
    return (char *)c->arguments[r->at] + r->offset * entry_bytes(c->types[r->at]);
}

static size_t result_bytes(const call *c, const result *r) {
    return r->count * entry_bytes(c->types[r->at]);
}

OUT_OF_LINE lapack_int invoke_with_workspaces(call *c, routine *fortran) {
    lapack_int info = size_workspaces(c, fortran);
    if (info) return info;
    const workspace *const workspaces_end = c->workspaces + c->workspace_count, *w;
    const result *const results_end = c->results + c->result_count, *r;
    block b;
    b.bytes = 0;
    for (w = c->workspaces; w < workspaces_end; w++) reserve(&b, c->types[w->at], w->size, 1);
    if (!allocate(&b)) return fail(c, "", WORK_MEMORY_ERROR);
    for (w = c->workspaces; w < workspaces_end; w++) {
        c->arguments[w->at] = take(&b, c->types[w->at], w->size, 1);
    }
    /* A routine that ends early leaves no results. */
    for (r = c->results; r < results_end; r++) {
        if (r->is_input) {
            memcpy(in_workspace(c, r), c->arguments[r->caller_at], result_bytes(c, r));
        } else {
            memset(in_workspace(c, r), 0, result_bytes(c, r));
        }
    }
    info = invoke(c, fortran);
    for (r = c->results; r < results_end && info >= 0; r++) {
        if (!r->is_input)
            memcpy(c->arguments[r->caller_at], in_workspace(c, r), result_bytes(c, r));
    }
    if (b.heap) free(b.heap);
    return info;
}

INLINE lapack_int invoke_by_columns(call *c, routine *fortran) {
    return c->workspace_count ? invoke_with_workspaces(c, fortran) : invoke(c, fortran);
}

/* Chooses the leading dimension, and returns how many columns of that length the copy has. */
static extent plan_copy(const call *c, matrix *m) {
    const shape *s = &m->shape;
    m->lead = min(max(s->rows, 1), LARGEST_INT);
    if (!(m->use & USED) || (c->is_query && !(m->use & READ_BY_QUERY))) return 0;
    if (s->storage != FULL) return s->storage == PACKED ? s->columns / 2 + 1 : s->columns;
    /* A row, or a column without gaps, is the same in both layouts. */
    const bool is_contiguous = s->rows == 1 || (s->columns == 1 && m->original.lead == 1);
    if (is_contiguous && m->use & WRITTEN && !s->room) return 0;
    const extent bytes = bytes_of(m->original.type);
    if (s->rows * bytes % CACHE_PERIOD == 0) m->lead += CACHE_LINE / bytes;
    return max(s->columns, s->room);
}

/* Outputs are copied in too, so that whatever the routine leaves alone comes back unchanged. */
OUT_OF_LINE lapack_int invoke_on_copies(call *c, routine *fortran) {
    extent columns[MOST_MATRICES];
    block b;
    b.bytes = 0;
    for (int k = 0; k < c->matrix_count; k++) {
        matrix *m = c->matrices + k;
        columns[k] = plan_copy(c, m);
        reserve(&b, m->original.type, m->lead, columns[k]);
        if (m->shape.storage == FULL) c->arguments[m->at + 1] = &m->lead;
    }
    if (!allocate(&b)) return fail(c, "_work", TRANSPOSE_MEMORY_ERROR);
    for (int k = 0; k < c->matrix_count; k++) {
        if (!columns[k]) continue;
        matrix *m = c->matrices + k;
        const char type = m->original.type;
        m->copy = (array){take(&b, type, m->lead, columns[k]), m->lead, type, false};
        c->arguments[m->at] = m->copy.data;
        if (m->shape.room) memset(m->copy.data, 0, m->lead * columns[k] * bytes_of(type));
        transpose(&m->shape, &m->original, &m->copy);
    }
    const lapack_int info = invoke_by_columns(c, fortran);
    for (int k = 0; k < c->matrix_count && !c->is_query; k++) {
        const matrix *m = c->matrices + k;
        if (columns[k] && m->use & WRITTEN) transpose(&m->shape, &m->copy, &m->original);
    }
    if (b.heap) free(b.heap);
    return info;
}

INLINE lapack_int run_as(bool is_work, int layout, void **arguments, routine *fortran,
                         description *describe, const char *types) {
    /* Not cleared, since most of it is seldom used. */
    call c;
    c.arguments = arguments, c.types = types;
    if (layout != ROW_MAJOR && layout != COLUMN_MAJOR) return fail(&c, is_work ? "_work" : "", -1);
    c.row_major = layout == ROW_MAJOR, c.is_mirrored = c.is_query = false;
    c.checks_nan = !is_work && nancheck_is_on(), c.owns_workspace = !is_work;
    c.first_nan = c.first_invalid = c.matrix_count = c.workspace_count = c.result_count = 0;
    describe(&c);
    if (c.first_nan) return -c.first_nan;
    if (c.first_invalid) return fail(&c, "_work", -c.first_invalid);
    return c.matrix_count ? invoke_on_copies(&c, fortran) : invoke_by_columns(&c, fortran);
}

lapack_int run(int layout, void **arguments, routine *fortran, description *describe,
               const char *types) {
    return run_as(false, layout, arguments, fortran, describe, types);
}

lapack_int run_work(int layout, void **arguments, routine *fortran, description *describe,
                    const char *types) {
    return run_as(true, layout, arguments, fortran, describe, types);
}
