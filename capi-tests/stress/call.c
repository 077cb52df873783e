#include "call.h"

#include <ctype.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

void describe_call(Call *call, const Routine *routine, const Scenario *scenario, uint64_t seed) {
    *call = (Call){.routine = routine, .scenario = scenario, .random = {seed}};
    routine->family->describe(call);
}

bool is_named(const Call *call, const char *part) { return strstr(call->routine->name + 1, part); }

static bool one_in(Call *call, int count) { return random_between(&call->random, 1, count) == 1; }

static Argument *add_argument(Call *call, Argument argument) {
    require(call->argument_count < MOST_ARGUMENTS, "add another argument");
    call->arguments[call->argument_count] = argument;
    return &call->arguments[call->argument_count++];
}

static void checked_integer(Call *call, int value, int wrong) {
    add_argument(
        call, (Argument){INTEGER, {.integer = value}, .can_be_wrong = true, .wrong_value = wrong});
}

char flag(Call *call, const char *letters) {
    char letter = letters[random_between(&call->random, 0, strlen(letters) - 1)];
    char passed = one_in(call, 4) ? tolower(letter) : letter;
    add_argument(call,
                 (Argument){FLAG, {.flag = passed}, .can_be_wrong = true, .wrong_value = '?'});
    return letter;
}

static int dimension_within(Call *call, int least, int most) {
    const Scenario *scenario = call->scenario;
    int value;
    if (scenario->dimensions) {
        value = scenario->dimensions[call->dimension_count];
    } else {
        Range range = scenario->sizes[call->routine->family->level];
        /* Thin shapes have paths of their own, so they must come up often. */
        bool is_thin = range.least <= 1 && one_in(call, 4);
        value =
            random_between(&call->random, range.least, is_thin ? MIN(range.most, 9) : range.most);
    }
    value = MAX(least, MIN(value, most));
    call->dimension_count++;
    call->longest_dimension = MAX(call->longest_dimension, value);
    checked_integer(call, value, -1);
    return value;
}

int dimension_up_to(Call *call, int most) { return dimension_within(call, 0, most); }
int dimension_from(Call *call, int least) { return dimension_within(call, least, INT32_MAX); }
int dimension(Call *call) { return dimension_up_to(call, INT32_MAX); }

int bandwidth(Call *call) {
    int most = call->scenario->dimensions || one_in(call, 2) ? 3 : call->longest_dimension + 1;
    int value = random_between(&call->random, 0, most);
    checked_integer(call, value, -1);
    return value;
}

void integer(Call *call, int value) {
    add_argument(call, (Argument){.kind = INTEGER, .value.integer = value});
}

static Argument *add_scalar(Call *call, char type, bool is_zero) {
    double re = random_signed(&call->random), im = random_signed(&call->random);
    const Number choices[] = {1, -1, re, CMPLX(re, im), CMPLX(re, im)};
    Number value = choices[random_between(&call->random, 0, LENGTH(choices) - 1)];
    Argument *argument = add_argument(call, (Argument){.kind = SCALAR, .scalar_type = type});
    store(type, &argument->value, is_zero ? 0 : value);
    return argument;
}

void scalar(Call *call, char type) { add_scalar(call, type, false); }

void alpha(Call *call, char type) {
    /* Scaling by zero keeps a NaN; everywhere else a zero alpha ignores the input. */
    bool is_zero = call->scenario->data == NAN_AMONG_ZEROS && is_named(call, "scal");
    call->alpha = add_scalar(call, type, is_zero || call->scenario->data == ZERO_ALPHA);
}

void beta(Call *call, char type) {
    call->beta = add_scalar(call, type, one_in(call, 4) || call->scenario->data == ZERO_BETA);
}

static Operand *add_operand(Call *call, Role role, char type, int rows, int columns) {
    require(call->operand_count < MOST_OPERANDS, "add another operand");
    Operand *operand = &call->operands[call->operand_count++];
    *operand = (Operand){
        type, role, .rows = rows, .columns = columns, .below = rows, .above = columns, .stride = 1};
    return operand;
}

void returns(Call *call, char type) { call->result = add_operand(call, OUTPUT, type, 1, 1); }

Operand *array(Call *call, Role role, char type, int length) {
    Operand *operand = add_operand(call, role, type, 1, length);
    add_argument(call, (Argument){ARRAY, .operand = operand});
    return operand;
}

void info(Call *call) { call->info = array(call, OUTPUT, 'i', 1); }

static void add_stride(Call *call, Operand *operand, int stride, int wrong) {
    operand->stride = stride;
    operand->has_stride_argument = true;
    add_argument(
        call, (Argument){STRIDE, .operand = operand, .can_be_wrong = true, .wrong_value = wrong});
}

Operand *vector(Call *call, Role role, int length) {
    Operand *operand = array(call, role, call->routine->type, length);
    /* Level 1 alone accepts an increment of zero, which repeats one element. */
    bool may_repeat = call->routine->family->level == LEVEL1 && role == INPUT;
    const int increments[] = {1, 1, 1, 1, 1, 1, 2, 3, -1, -2, may_repeat ? 0 : 1};
    int increment = increments[random_between(&call->random, 0, LENGTH(increments) - 1)];
    /* Long vectors with gaps are the ones that tempt a library to make a copy. */
    add_stride(call, operand, call->scenario->dimensions ? 2 : increment, 0);
    return operand;
}

static Operand *add_matrix(Call *call, Role role, Storage storage, int rows, int columns, int below,
                           int above) {
    Operand *operand = add_operand(call, role, call->routine->type, rows, columns);
    operand->storage = storage;
    operand->below = below;
    operand->above = above;
    add_argument(call, (Argument){ARRAY, .operand = operand});
    if (storage == PACKED) return operand;
    int least = least_stride(operand);
    /* Tight, a little loose, or a multiple of 256, which collides in caches. */
    const int strides[] = {least, least, least + 1, least + 5, (least + 255) & -256};
    int choices = call->scenario->dimensions ? 1 : LENGTH(strides);
    add_stride(call, operand, strides[random_between(&call->random, 0, choices - 1)], least - 1);
    return operand;
}

Operand *matrix(Call *call, Role role, int rows, int columns) {
    return add_matrix(call, role, FULL, rows, columns, rows, columns);
}

Operand *transposed(Call *call, Role role, char trans, int rows, int columns) {
    return trans == 'N' ? matrix(call, role, rows, columns) : matrix(call, role, columns, rows);
}

Operand *band(Call *call, Role role, int rows, int columns, int below, int above) {
    return add_matrix(call, role, BANDED, rows, columns, below, above);
}

Operand *triangle(Call *call, Role role, Storage storage, char uplo, int order, int width) {
    return add_matrix(call, role, storage, order, order, uplo == 'L' ? width : 0,
                      uplo == 'U' ? width : 0);
}

void workspace(Call *call, int least) {
    least = MAX(least, 1);
    int length = one_in(call, 2) ? least : 64 * (least + call->longest_dimension) + 4160;
    array(call, WORKSPACE, call->routine->type, length);
    checked_integer(call, length, least - 1);
}

void ample_workspace(Call *call, int enough) {
    workspace(call, enough);
    call->arguments[call->argument_count - 1].wrong_value = 0;
}

/* ---- Making the call ---- */

void announce(const Call *call) {
    char *at = activity, *end = activity + sizeof activity;
    at += snprintf(at, end - at, "%s(", call->routine->name);
    for (int index = 0; index < call->argument_count && end - at > 32; index++) {
        const Argument *argument = &call->arguments[index];
        Number value = argument->kind == SCALAR ? load(argument->scalar_type, &argument->value) : 0;
        switch (argument->kind) {
        case FLAG:
            at += sprintf(at, "%c ", argument->value.flag);
            break;
        case INTEGER:
            at += sprintf(at, "%d ", argument->value.integer);
            break;
        case SCALAR:
            at += sprintf(at, cimag(value) ? "%.2f%+.2fi " : "%.2f ", creal(value), cimag(value));
            break;
        case ARRAY:
            at += sprintf(at, "[%d] ", (int)(argument->operand - call->operands));
            break;
        case STRIDE:
            at += sprintf(at, "%d ", argument->operand->stride);
            break;
        }
    }
    at[-1] = ')';
}

void *argument_address(Call *call, int index) {
    Argument *argument = &call->arguments[index];
    switch (argument->kind) {
    case ARRAY:
        return argument->operand->data;
    case STRIDE:
        return &argument->operand->stride;
    default:
        return &argument->value;
    }
}

void *find_routine(void *library, const char *name) {
    char symbol[32];
    snprintf(symbol, sizeof symbol, "%s_", name);
    return dlsym(library, symbol);
}

/* Every argument is one word, and the C conventions of Linux let a routine ignore surplus words. */
#define APPLY(type, function, w)                                                                   \
    ((type(*)())(function))(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],     \
                            w[11], w[12], w[13], w[14], w[15])

void invoke_with(void *function, void *const words[MOST_ARGUMENTS]) {
    APPLY(void, function, words);
}

void invoke(Call *call, void *function) {
    void *words[MOST_ARGUMENTS];
    /* After the arguments come the flags' hidden lengths, all 1. */
    for (int index = 0; index < MOST_ARGUMENTS; index++)
        words[index] = index < call->argument_count ? argument_address(call, index) : (void *)1;
    void *result = call->result ? call->result->data : NULL;
    switch (result ? call->result->type : 0) {
    case 's':
        *(float *)result = APPLY(float, function, words);
        break;
    case 'd':
        *(double *)result = APPLY(double, function, words);
        break;
    case 'c':
        *(float complex *)result = APPLY(float complex, function, words);
        break;
    case 'z':
        *(double complex *)result = APPLY(double complex, function, words);
        break;
    case 'i':
        *(int *)result = APPLY(int, function, words);
        break;
    default:
        invoke_with(function, words);
    }
}
