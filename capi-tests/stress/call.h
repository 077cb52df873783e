/* One call of a Fortran routine. A routine describes itself by adding its arguments in order,
 * while the scenario and a seed decide every size, flag, stride and scalar. */
#pragma once

#include "operand.h"

typedef enum { LEVEL1, LEVEL2, LEVEL3, LAPACK, LEVEL_COUNT } Level;

typedef struct {
    int least, most;
} Range;

typedef enum {
    ORDINARY,
    ZERO_ALPHA, /* with poison in the inputs */
    ZERO_BETA,  /* with poison in the output */
    ONE_NAN,
    NAN_AMONG_ZEROS, /* NaN times zero is NaN */
    ONE_INFINITY,
    SQUARES_OVERFLOW,
    SQUARES_UNDERFLOW,
    SUBNORMAL,
    SUBNORMAL_PIVOTS, /* whose reciprocals overflow */
    TIES,             /* a few distinct values only */
    SINGULAR,
    ALL_ZERO,      /* the first operand */
    NEAR_OVERFLOW, /* with room for sums, but not for one more factor */
    MIXED_SCALES,  /* each column of the first operand is huge, ordinary, tiny or zero */
} Data;

typedef struct {
    const Range *sizes; /* one for each level */
    Placement placement;
    Data data;
    /* If set, decides the dimensions instead: the first of a routine's, the second, and so on. */
    const int *dimensions;
} Scenario;

typedef struct Call Call;

typedef struct {
    /* `?` stands for s, d, c and z; otherwise the four names, with `-` for one that is absent. */
    const char *names;
    Level level;
    void (*describe)(Call *call);
    /* Stands in for a routine that the reference lacks. */
    void (*imitate)(Call *call);
} Family;

/* Each list ends with an empty entry. */
extern const Family blas_families[], lapack_families[];

typedef struct {
    const Family *family;
    char name[16], type;
} Routine;

typedef struct {
    enum { FLAG, INTEGER, SCALAR, ARRAY, STRIDE } kind;
    union {
        char flag;
        int integer;
        Number scalar;
    } value;
    char scalar_type;
    Operand *operand;
    bool can_be_wrong;
    int wrong_value;
} Argument;

enum { MOST_ARGUMENTS = 16, MOST_OPERANDS = 8 };

/* Holds pointers into itself, so it must not be copied. */
struct Call {
    const Routine *routine;
    const Scenario *scenario;
    Random random;
    Argument arguments[MOST_ARGUMENTS];
    Operand operands[MOST_OPERANDS];
    int argument_count, operand_count, dimension_count;
    int longest_dimension;
    Argument *alpha, *beta;
    Operand *result, *info;
};

void describe_call(Call *call, const Routine *routine, const Scenario *scenario, uint64_t seed);
/* Sets this thread's `activity` to the call, written out. */
void announce(const Call *call);
void *argument_address(Call *call, int index);
void *find_routine(void *library, const char *name);
void invoke(Call *call, void *function);
void invoke_with(void *function, void *const words[MOST_ARGUMENTS]);

/* ---- The words in which routines describe themselves ---- */

bool is_named(const Call *call, const char *part);
char flag(Call *call, const char *letters);
int dimension(Call *call);
int dimension_up_to(Call *call, int most);
int dimension_from(Call *call, int least);
int bandwidth(Call *call);
void integer(Call *call, int value);
void scalar(Call *call, char type);
void alpha(Call *call, char type);
void beta(Call *call, char type);
void returns(Call *call, char type);
void info(Call *call);

/* With an increment, a leading dimension, or neither. */
Operand *vector(Call *call, Role role, int length);
Operand *matrix(Call *call, Role role, int rows, int columns);
Operand *array(Call *call, Role role, char type, int length);
/* A matrix that has this shape once `trans` is applied. */
Operand *transposed(Call *call, Role role, char trans, int rows, int columns);
Operand *band(Call *call, Role role, int rows, int columns, int below, int above);
/* One triangle, with at most `width` diagonals beside the main one. */
Operand *triangle(Call *call, Role role, Storage storage, char uplo, int order, int width);
/* `work` and `lwork`: the least that the routine must accept, or much more. */
void workspace(Call *call, int least);
/* The same for a routine that may need less than the reference, to which this is `enough`. */
void ample_workspace(Call *call, int enough);
