#include "verdict.h"

#include "data.h"

#include <math.h>
#include <stdlib.h>

static bool is_result(const Operand *operand) {
    return operand->role == UPDATED || operand->role == OUTPUT;
}
static bool has_nan(Number value) { return isnan(creal(value)) || isnan(cimag(value)); }
static bool is_finite(Number value) { return isfinite(creal(value)) && isfinite(cimag(value)); }
static double magnitude(Number value) { return MAX(fabs(creal(value)), fabs(cimag(value))); }

static bool has_finite_results(const Call *call) {
    for (const Operand *operand = call->operands; operand < call->operands + call->operand_count;
         operand++)
        if (is_result(operand) && operand->type != 'i')
            FOR_EACH_ENTRY (operand, i, j)
                if (!is_finite(get(operand, i, j))) return false;
    return true;
}

/* Both sides' rounding errors walk at random over the terms of a sum, whose own size is the
 * result's or, after cancellation, that of a random sum of as many terms. */
static double tolerance(const Call *expected, const Operand *operand) {
    if (operand->type == 'i') return 0;
    Level level = expected->routine->family->level;
    double terms = level == LEVEL1 && !expected->result ? 2 : expected->longest_dimension + 2;
    double scale = level == LAPACK ? MIN(1, data_scale(expected)) : data_scale(expected);
    /* Multipliers and reflectors are quotients, which keep their size at any scale. */
    bool has_quotients = operand->content == SHUFFLED || is_named(expected, "qrf") ||
                         is_named(expected, "lqf") || is_named(expected, "qlf") ||
                         is_named(expected, "rqf");
    double size = MAX(sqrt(terms) * scale, has_quotients ? 1 : 0);
    bool repeats = false;
    for (int index = 0; index < expected->operand_count; index++)
        repeats |= !expected->operands[index].stride;
    FOR_EACH_ENTRY (operand, i, j) {
        Number value = get(operand, i, j);
        if (is_finite(value)) size = MAX(size, magnitude(value));
    }
    /* Equal terms round the same way each time. */
    return 8 * (repeats ? terms : sqrt(terms)) * (data_precision(expected) * size);
}

static bool is_close(const Call *call, Number got, Number wanted, double allowed) {
    Data data = call->scenario->data;
    if (is_finite(got) && is_finite(wanted)) return magnitude(got - wanted) <= allowed;
    /* The reference skips some products with zero, where a NaN is as right as its absence. */
    if (data == NAN_AMONG_ZEROS && has_nan(got)) return true;
    /* In complex arithmetic, infinity or NaN is a matter of the order of operations. */
    if (data == ONE_INFINITY && is_complex(call->routine->type))
        return !is_finite(got) && !is_finite(wanted);
    return has_nan(wanted) ? has_nan(got) : got == wanted;
}

static bool entries_agree(const Call *tested, const Call *expected, int index) {
    const Operand *ours = &tested->operands[index], *theirs = &expected->operands[index];
    double allowed = tolerance(expected, theirs);
    FOR_EACH_ENTRY (ours, i, j) {
        Number got = get(ours, i, j), wanted = get(theirs, i, j);
        if (i >= ours->rows - ours->free_rows || is_close(tested, got, wanted, allowed)) continue;
        fault("[%d](%d,%d) is %.9g%+.9gi, not %.9g%+.9gi within %.1e", index, i, j, creal(got),
              cimag(got), creal(wanted), cimag(wanted), allowed);
        return false;
    }
    return true;
}

static bool pivots_are_in_range(const Operand *pivots) {
    FOR_EACH_ENTRY (pivots, i, j) {
        int pivot = creal(get(pivots, i, j));
        bool is_valid = pivots->content == PIVOTS ? pivot > j : pivot != 0;
        if (is_valid && abs(pivot) <= pivots->pivot_rows) continue;
        fault("pivot %d is %d", j + 1, pivot);
        return false;
    }
    return true;
}

/* What a factorization or solver still owes its caller when the matrix is not a sound one. */
static bool keeps_its_promises(const Call *tested, const Call *expected) {
    Data data = tested->scenario->data;
    for (const Operand *operand = tested->operands; operand < tested->info; operand++)
        if (operand->role == OUTPUT && operand->pivot_rows && !pivots_are_in_range(operand))
            return false;
    /* Cholesky must stop at a NaN; where pivoting meets one is its own affair. */
    bool is_info_defined =
        data == SINGULAR || data == ALL_ZERO || (data != ONE_INFINITY && is_named(tested, "po"));
    if (is_info_defined && !entries_agree(tested, expected, tested->info - tested->operands))
        return false;
    if (data == ONE_NAN && has_finite_results(tested) && !has_finite_results(expected)) {
        fault("the NaN has vanished");
        return false;
    }
    return true;
}

bool must_be_refused(const Call *call) {
    if (!is_named(call, "sdd") && !is_named(call, "svd") && !is_named(call, "lsd")) return false;
    FOR_EACH_ENTRY (call->operands, i, j)
        if (!is_finite(get(call->operands, i, j))) return true;
    return false;
}

bool was_refused(const Call *tested) {
    bool is_refused = get(tested->info, 0, 0) != 0;
    if (!is_refused) fault("info is 0 for a matrix that is not finite");
    return is_refused;
}

bool agrees(const Call *tested, const Call *expected) {
    Data data = tested->scenario->data;
    bool is_unsound =
        data == ONE_NAN || data == NAN_AMONG_ZEROS || data == ONE_INFINITY || data == SINGULAR;
    /* One tolerance cannot serve entries of all scales, so only the flags are judged. */
    if (data == MIXED_SCALES) return true;
    if (tested->info && (is_unsound || data == ALL_ZERO))
        return keeps_its_promises(tested, expected);
    /* Where the reference itself overflows on finite data, it is no guide. */
    if (data_scale(tested) != 1 && !has_finite_results(expected)) return true;
    for (int index = 0; index < tested->operand_count; index++)
        if (is_result(&tested->operands[index]) && !entries_agree(tested, expected, index))
            return false;
    return true;
}

bool left_the_rest_alone(Call *tested) {
    for (int index = 0; index < tested->operand_count; index++) {
        Operand *operand = &tested->operands[index];
        if (operand->role == INPUT) continue; /* read-only, so a write would have crashed */
        poison_entries(operand);
        if (is_all_poison(operand)) continue;
        fault("wrote to the padding or the unused part of [%d]", index);
        return false;
    }
    return true;
}

uint64_t digest_of_results(const Call *tested) {
    uint64_t digest = 0;
    for (const Operand *operand = tested->operands;
         operand < tested->operands + tested->operand_count; operand++)
        if (is_result(operand))
            FOR_EACH_ENTRY (operand, i, j) {
                const uint32_t *words = (const uint32_t *)entry_address(operand, i, j);
                for (size_t w = 0; w < type_bytes(operand->type) / 4; w++)
                    digest = (digest ^ words[w]) * 0x100000001b3 + (digest >> 47);
            }
    return digest;
}
