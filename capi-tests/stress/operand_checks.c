/* What every routine owes to its operands. Each trial also draws its flags, scalars, increments
 * and leading dimensions, and checks padding, unused triangles and the floating-point state. */
#include "data.h"
#include "trial.h"

#include <ctype.h>
#include <string.h>

static void at_three_sizes(Placement placement, Data data, int attempts,
                           bool (*is_wanted)(const Call *)) {
    const Range tiny[] = {{1, 5}, {1, 5}, {1, 5}, {1, 5}};
    sweep_some((Scenario){tiny, placement, data, NULL}, attempts, is_wanted);
    sweep_some((Scenario){SMALL, placement, data, NULL}, attempts, is_wanted);
    sweep_some((Scenario){MEDIUM, placement, data, NULL}, attempts / 10, is_wanted);
}

static bool has_alpha(const Call *call) { return call->alpha; }
static bool has_beta(const Call *call) { return call->beta; }
static bool has_info(const Call *call) { return call->info; }
static bool finds_largest(const Call *call) { return is_named(call, "amax"); }
static bool divides(const Call *call) {
    return is_named(call, "sv") || is_named(call, "sm") || is_named(call, "trf") ||
           is_named(call, "trtrs");
}
static bool may_be_singular(const Call *call) { return has_info(call) || !divides(call); }
/* Cholesky computes a block of rows before it sees a bad pivot among them, and those can overflow.
 */
static bool may_be_indefinite(const Call *call) {
    return !is_named(call, "potrf") && !is_named(call, "posv");
}

static void operands_end_at_a_guard_page(void) { at_three_sizes(AT_END, ORDINARY, 100, NULL); }
static void operands_start_at_a_guard_page(void) { at_three_sizes(AT_START, ORDINARY, 50, NULL); }
static void operands_unaligned(void) { at_three_sizes(UNALIGNED, ORDINARY, 30, NULL); }
static void operands_large(void) { sweep((Scenario){LARGE, AT_END, ORDINARY, NULL}, 2); }

static void operands_empty(void) {
    const Range up_to_two[] = {{0, 2}, {0, 2}, {0, 2}, {0, 2}};
    sweep((Scenario){up_to_two, AT_END, ORDINARY, NULL}, 30);
}

static void operands_past_32_bit_offsets(void) {
    const Range sizes[] = {{3, 200}, {3, 100}, {3, 100}, {3, 100}};
    sweep((Scenario){sizes, FAR_APART, ORDINARY, NULL}, 4);
}

static void values_zero_alpha(void) { at_three_sizes(AT_END, ZERO_ALPHA, 20, has_alpha); }

static void values_zero_beta(void) {
    at_three_sizes(AT_END, ZERO_BETA, 50, has_beta);
    sweep_some((Scenario){LARGE, AT_END, ZERO_BETA, NULL}, 1, has_beta);
}

static void values_nan(void) { at_three_sizes(AT_END, ONE_NAN, 30, NULL); }
static void values_nan_times_zero(void) { at_three_sizes(AT_END, NAN_AMONG_ZEROS, 20, NULL); }
static void values_infinite(void) { at_three_sizes(AT_END, ONE_INFINITY, 30, NULL); }
static void values_whose_squares_overflow(void) {
    at_three_sizes(AT_END, SQUARES_OVERFLOW, 10, NULL);
}
static void values_whose_squares_underflow(void) {
    at_three_sizes(AT_END, SQUARES_UNDERFLOW, 10, NULL);
}
static void values_subnormal(void) { at_three_sizes(AT_END, SUBNORMAL, 10, NULL); }
static void values_subnormal_pivots(void) { at_three_sizes(AT_END, SUBNORMAL_PIVOTS, 20, divides); }
static void values_singular(void) { at_three_sizes(AT_END, SINGULAR, 30, has_info); }
static void values_all_zero(void) { at_three_sizes(AT_END, ALL_ZERO, 10, may_be_singular); }
static void values_near_overflow(void) { at_three_sizes(AT_END, NEAR_OVERFLOW, 10, NULL); }
static void values_of_mixed_scales(void) {
    at_three_sizes(AT_END, MIXED_SCALES, 20, may_be_indefinite);
}

static void values_tied(void) {
    at_three_sizes(AT_END, TIES, 100, finds_largest);
    sweep_some((Scenario){LARGE, AT_END, TIES, NULL}, 3, finds_largest);
}

static bool is_reduction(const Call *call) { return call->result; }

/* Threads merge their partial results, which is where a special value can get lost. */
static void values_special_in_long_vectors(void) {
    for (Data data = ONE_NAN; data <= SUBNORMAL; data++)
        sweep_some((Scenario){LARGE, AT_END, data, NULL}, 1, is_reduction);
}

/* ---- Bad arguments ---- */

typedef struct {
    int count, position;
    char name[16];
} Complaints;
static Complaints complaints;

/* The host's handler, which the library must prefer to its own. */
void xerbla_(const char *name, const int *position, size_t length) {
    complaints = (Complaints){.count = complaints.count + 1, .position = *position};
    for (size_t i = 0; i < MIN(length, sizeof complaints.name - 1) && name[i] != ' '; i++)
        complaints.name[i] = tolower(name[i]);
}

/* All but `info` and the workspace is read-only, so any change is a crash. */
static bool rejects(const Routine *routine, void *function, int attempt, int index) {
    const Scenario scenario = {SMALL, AT_END, ORDINARY, NULL};
    Call call;
    describe_call(&call, routine, &scenario, seed_for(routine, &scenario, attempt));
    const Argument *argument = &call.arguments[index];
    if (index >= call.argument_count || !argument->can_be_wrong) return true;
    prepare(&call, AT_END);
    for (Operand *operand = call.operands; operand < call.operands + call.operand_count; operand++)
        if (operand != call.info && operand->role != WORKSPACE) make_read_only(operand);
    if (argument->kind == FLAG)
        *(char *)argument_address(&call, index) = argument->wrong_value;
    else
        *(int *)argument_address(&call, index) = argument->wrong_value;
    announce(&call);

    complaints = (Complaints){0};
    invoke(&call, function);
    int position = index + 1, reported = call.info ? -creal(get(call.info, 0, 0)) : position;
    bool is_right = complaints.count == 1 && complaints.position == position &&
                    reported == position && !strcmp(complaints.name, routine->name);
    if (!is_right)
        fault(
            "argument %d is bad; xerbla was called %d times, last with \"%s\" and %d; info is -%d",
            position, complaints.count, complaints.name, complaints.position, reported);
    release_operands(&call);
    return is_right;
}

static void arguments_bad(void) {
    for (const Routine *routine = routines(); routine->family; routine++) {
        /* Level 1 and LAPACK's auxiliary routines check nothing. */
        bool is_auxiliary =
            !strcmp(routine->name + 1, "laswp") || !strcmp(routine->name + 1, "lange");
        if (routine->family->level == LEVEL1 || is_auxiliary) continue;
        void *function = tested_function(routine);
        bool is_right = function;
        for (int attempt = 0; attempt < 6 * options.effort; attempt++)
            for (int index = 0; is_right && index < MOST_ARGUMENTS; index++)
                is_right = rejects(routine, function, attempt, index);
    }
}

const Check operand_checks[] = {
    CHECK(operands_end_at_a_guard_page),
    CHECK(operands_start_at_a_guard_page),
    CHECK(operands_unaligned),
    CHECK(operands_empty),
    CHECK(operands_past_32_bit_offsets),
    CHECK(operands_large),
    CHECK(values_zero_alpha),
    CHECK(values_zero_beta),
    CHECK(values_nan),
    CHECK(values_nan_times_zero),
    CHECK(values_infinite),
    CHECK(values_whose_squares_overflow),
    CHECK(values_whose_squares_underflow),
    CHECK(values_subnormal),
    CHECK(values_subnormal_pivots),
    CHECK(values_singular),
    CHECK(values_all_zero),
    CHECK(values_near_overflow),
    CHECK(values_of_mixed_scales),
    CHECK(values_tied),
    CHECK(values_special_in_long_vectors),
    CHECK(arguments_bad),
    {0},
};
