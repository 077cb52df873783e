/* A call of a LAPACKE function. This and all that includes it is compiled once for each WIDTH. */
#ifndef TENON_LAPACKE_CALL_H
#define TENON_LAPACKE_CALL_H

#include <stdatomic.h>
#include <stddef.h>

#include "entries.h"

#if WIDTH == 64
typedef int64_t lapack_int;
#define LARGEST_INT INT64_MAX
#define FORTRAN(name) name##_64_
#define SYMBOL(name) name##_64
#else
typedef int32_t lapack_int;
#define LARGEST_INT INT32_MAX
#define FORTRAN(name) name##_32_
#define SYMBOL(name) name##_32
#endif

enum { WORK_MEMORY_ERROR = -1010, TRANSPOSE_MEMORY_ERROR = -1011 };
/* The build refuses a table that needs more. */
enum { MOST_MATRICES = 8, MOST_WORKSPACES = 4, MOST_RESULTS = 2 };
/* How a clause of the table uses its array. */
enum { USED = 1, CHECKED = 2, WRITTEN = 4, READ_BY_QUERY = 8 };
enum { NO_LENGTH = -1 };
/* A size that a query gives. What is added to this is added to the answer. */
#define QUERIED (INT64_MIN / 2)

typedef void routine(void);

/* A matrix that the caller stores by rows, and its copy by columns. */
typedef struct {
    int at, use;
    shape shape;
    array original, copy;
    lapack_int lead;
} matrix;

typedef struct {
    int at, length_at;
    extent size;
    lapack_int length;
} workspace;

/* `count` entries of the workspace `at`, from `offset` on, that the caller has in an array. */
typedef struct {
    int caller_at, at;
    extent offset, count;
    bool is_input;
} result;

/* `at` always counts the arguments of the Fortran routine, from 0. */
typedef struct {
    /* The addresses that Fortran takes, with null for what the engine provides; one more, for info
     * or the function's value; and then the arrays that only LAPACKE has, such as superb. */
    void **arguments;
    /* A letter for each: s, d, c, z, i for an integer, or x. Then a blank and the routine's name.
     */
    const char *types;
    void (*invoke)(routine *, void **);
    int count;
    bool has_layout, row_major, is_mirrored, checks_nan, owns_workspace, is_query;
    /* Positions in the LAPACKE function's arguments, or 0. */
    int first_nan, first_invalid;
    int matrix_count, workspace_count, result_count;
    matrix matrices[MOST_MATRICES];
    workspace workspaces[MOST_WORKSPACES];
    result results[MOST_RESULTS];
    lapack_int work_lead;
} call;

/* A row of the table as code: it tells the call about each argument, by the functions below. */
typedef void description(call *);

#pragma GCC visibility push(hidden)

enum { UNREAD = -1 };
/* Whether inputs are checked for NaN, or UNREAD. */
extern _Atomic int nancheck;
bool read_nancheck(void);
/* Tells the program's LAPACKE_xerbla, if it has one, or else prints. */
void complain(const char *name, const char *suffix, extent info);
void print_complaint(const char *name, extent info);

#define run SYMBOL(tenon_lapacke_run)
#define run_work SYMBOL(tenon_lapacke_run_work)
#define take_array SYMBOL(tenon_lapacke_take_array)
#define take_general SYMBOL(tenon_lapacke_take_general)
#define take_triangle SYMBOL(tenon_lapacke_take_triangle)
#define take_vector SYMBOL(tenon_lapacke_take_vector)
#define take_workspace SYMBOL(tenon_lapacke_take_workspace)
#define take_result SYMBOL(tenon_lapacke_take_result)
#define refuse SYMBOL(tenon_lapacke_refuse)
#define mirror SYMBOL(tenon_lapacke_mirror)
#define is_nonzero SYMBOL(tenon_lapacke_is_nonzero)
#define last_row SYMBOL(tenon_lapacke_last_row)

/* The whole of LAPACKE_name, and of LAPACKE_name_work. */
lapack_int run(int layout, void **arguments, routine *, description *, const char *types);
lapack_int run_work(int layout, void **arguments, routine *, description *, const char *types);

/* A FULL matrix is followed by its leading dimension. */
void take_array(call *, int at, int use, const shape *);
/* The same for the commonest shapes, faster. */
void take_general(call *, int at, int use, extent m, extent n);
void take_triangle(call *, int at, int use, char uplo, extent n);
void take_vector(call *, int at, int use, extent n);
void take_workspace(call *, int at, int length_at, extent size);
void take_result(call *, int caller_at, extent count, int at, extent offset, bool is_input);
void refuse(call *, int at);
/* Each is where the argument of that name is, or negative. */
void mirror(call *, int m, int n, int uplo, int norm);
bool is_nonzero(const call *, int at);
/* The last row that laswp exchanges. */
extent last_row(const lapack_int *ipiv, extent k1, extent k2, extent incx);

#pragma GCC visibility pop

INLINE bool nancheck_is_on(void) {
    const int state = atomic_load_explicit(&nancheck, memory_order_relaxed);
    return state == UNREAD ? read_nancheck() : state;
}

INLINE char capital(char c) { return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c; }
INLINE char letter(const call *c, int at) { return capital(*(char *)c->arguments[at]); }
INLINE extent integer(const call *c, int at) { return *(lapack_int *)c->arguments[at]; }

/* A length that the engine provides is still null. */
INLINE bool is_length(const call *c, int at, extent value) {
    return c->arguments[at] && integer(c, at) == value;
}

INLINE void provide_work_lead(call *c, int at, extent value) {
    c->work_lead = value;
    if (c->owns_workspace) c->arguments[at] = &c->work_lead;
}

/* LAPACKE has one more argument in front. */
INLINE lapack_int after_layout(lapack_int info) { return info < 0 ? info - 1 : info; }

#endif
