#include "data.h"

#include <float.h>
#include <math.h>

double data_scale(const Call *call) {
    bool single = is_single(call->routine->type);
    switch (call->scenario->data) {
    case SQUARES_OVERFLOW:
        return single ? 0x1p70 : 0x1p600;
    case SQUARES_UNDERFLOW:
        return single ? 0x1p-80 : 0x1p-600;
    case NEAR_OVERFLOW:
        return single ? 0x1p114 : 0x1p1010;
    case SUBNORMAL:
    case SUBNORMAL_PIVOTS:
        return single ? 0x1p-130 : 0x1p-1030;
    default:
        return 1;
    }
}

double data_precision(const Call *call) {
    bool single = is_single(call->routine->type);
    double spacing = (single ? FLT_TRUE_MIN : DBL_TRUE_MIN) / data_scale(call);
    return fmax(single ? FLT_EPSILON : DBL_EPSILON, spacing);
}

/* Whether any numbers will do here, unlike in pivots or in the parameters of a transformation. */
static bool holds_data(const Operand *operand) {
    return operand->role <= UPDATED && operand->content <= SHUFFLED;
}

static bool holds_reflectors(const Call *call, const Operand *operand) {
    const char *const users[] = {"gqr", "mqr", "glq", "mlq", "gql", "mql",
                                 "grq", "mrq", "gtr", "mtr", "gbr", "mbr"};
    bool uses_them = false;
    for (size_t index = 0; index < LENGTH(users); index++)
        uses_them |= is_named(call, users[index]);
    return uses_them && operand == call->operands;
}

/* What is updated and one factor of a product are scaled, so that the result is scaled too. */
static double operand_scale(const Call *call, const Operand *operand) {
    bool is_first = operand == call->operands;
    bool is_reflectors = holds_reflectors(call, operand);
    bool is_scaled = call->scenario->data == SUBNORMAL_PIVOTS || operand->role == UPDATED ||
                     (is_first && operand->content == RANDOM);
    return holds_data(operand) && is_scaled && !is_reflectors ? data_scale(call) : 1;
}

static Operand *pick_operand(Call *call, Random *random) {
    for (;;) {
        Operand *operand = &call->operands[random_between(random, 0, call->operand_count - 1)];
        if (holds_data(operand)) return operand;
    }
}

/* Replaces one part of a random entry, if the chosen column has any. */
static void plant(Operand *operand, double value, Random *random) {
    int j = random_between(random, 0, operand->columns - 1);
    int first = first_row(operand, j), end = end_row(operand, j);
    if (first >= end) return;
    int i = random_between(random, first, end - 1);
    /* Division by a complex infinity has no agreed result. */
    if (i == j && isinf(value) && operand->content != RANDOM && is_complex(operand->type)) return;
    Number old = get(operand, i, j);
    bool is_real = !is_complex(operand->type) || (operand->real_diagonal && i == j);
    bool in_real_part = random_between(random, 0, 1) || is_real;
    set(operand, i, j, in_real_part ? CMPLX(value, cimag(old)) : CMPLX(creal(old), value));
}

static void zero_other_inputs(Call *call, const Operand *spared) {
    for (Operand *operand = call->operands; operand < call->operands + call->operand_count;
         operand++)
        if (operand != spared && holds_data(operand) && operand->content == RANDOM)
            FOR_EACH_ENTRY (operand, i, j) set(operand, i, j, 0);
}

static void make_singular(Operand *a, Random *random) {
    /* Two places, because `info` must name the first. */
    int steps = MIN(a->rows, a->columns);
    int one = random_between(random, 0, steps - 1), other = random_between(random, 0, steps - 1);
    FOR_EACH_ENTRY (a, i, j)
        if (i == one || j == one || i == other || j == other) set(a, i, j, 0);
}

static void scale_columns(Operand *a, Random *random) {
    double huge = is_single(a->type) ? 0x1p70 : 0x1p600;
    const double scales[] = {1, 1, huge, 1 / huge, 0};
    for (int j = 0; j < a->columns; j++) {
        double scale = scales[random_between(random, 0, LENGTH(scales) - 1)];
        for (int i = first_row(a, j); i < end_row(a, j); i++) set(a, i, j, scale * get(a, i, j));
    }
}

static void spoil(Call *call, Random *random) {
    Operand *chosen = pick_operand(call, random);
    switch (call->scenario->data) {
    case ONE_NAN:
        if (call->alpha && random_between(random, 0, 7) == 0)
            store(call->alpha->scalar_type, &call->alpha->value, NAN);
        else
            plant(chosen, NAN, random);
        break;
    case NAN_AMONG_ZEROS:
        zero_other_inputs(call, chosen);
        plant(chosen, NAN, random);
        break;
    case ONE_INFINITY:
        plant(chosen, copysign(INFINITY, random_signed(random)), random);
        break;
    case TIES:
        FOR_EACH_ENTRY (chosen, i, j) {
            Number value = 1.6 * get(chosen, i, j);
            set(chosen, i, j, CMPLX(round(creal(value)), round(cimag(value))));
        }
        break;
    case SINGULAR:
        make_singular(call->operands, random);
        break;
    case ALL_ZERO:
        FOR_EACH_ENTRY (call->operands, i, j) set(call->operands, i, j, 0);
        break;
    case MIXED_SCALES:
        if (!holds_reflectors(call, call->operands)) scale_columns(call->operands, random);
        break;
    default:
        break;
    }
}

static bool is_zero(const Argument *scalar) {
    return scalar && load(scalar->scalar_type, &scalar->value) == 0;
}

/* Whether the routine's definition says that it need not read this operand. */
static bool is_ignored(const Call *call, const Operand *operand) {
    if (operand->role == INPUT) return is_zero(call->alpha);
    if (call->beta) return is_zero(call->beta);
    return call->routine->family->level == LEVEL3 && is_zero(call->alpha);
}

void prepare(Call *call, Placement placement) {
    Random for_data = call->random, for_placement = call->random;
    Operand *end = call->operands + call->operand_count;
    for (Operand *operand = call->operands; operand < end; operand++) {
        place(operand, placement, &for_placement);
        poison_everything(operand);
        if (operand->role <= UPDATED) fill(operand, operand_scale(call, operand), &for_data);
    }
    spoil(call, &for_data);
    for (Operand *operand = call->operands; operand < end; operand++) {
        if (is_ignored(call, operand)) poison_entries(operand);
        if (operand->real_diagonal && is_complex(operand->type) &&
            call->routine->family->level != LAPACK)
            poison_imaginary_diagonal(operand);
        if (operand->role == INPUT) make_read_only(operand);
    }
}

void release_operands(Call *call) {
    for (int index = 0; index < call->operand_count; index++) release(&call->operands[index]);
}
