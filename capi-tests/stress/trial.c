#include "trial.h"

#include "data.h"
#include "verdict.h"

#include <fenv.h>
#include <float.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

const Range SMALL[] = {{1, 150}, {1, 40}, {1, 36}, {1, 36}};
const Range MEDIUM[] = {{1, 5000}, {1, 200}, {1, 140}, {1, 140}};
const Range LARGE[] = {{100000, 200000}, {400, 700}, {130, 270}, {130, 270}};
const Scenario THREADED = {LARGE, AT_END, ORDINARY, NULL};

void (*make_call)(Call *call, void *function) = invoke;

static Routine chosen_routines[MOST_ROUTINES];

static Routine *add_family(Routine *next, const Family *family) {
    char names[4][sizeof next->name];
    int count =
        sscanf(family->names, "%15s %15s %15s %15s", names[0], names[1], names[2], names[3]);
    for (int precision = 0; precision < 4; precision++) {
        Routine routine = {family, .type = "sdcz"[precision]};
        strcpy(routine.name, names[precision % count]);
        char *letter = strchr(routine.name, '?');
        if (letter) *letter = routine.type;
        if (*routine.name != '-' && !fnmatch(options.routine_pattern, routine.name, FNM_EXTMATCH))
            *next++ = routine;
    }
    return next;
}

static void choose_routines(void) {
    Routine *next = chosen_routines;
    for (const Family *family = blas_families; family->names; family++)
        next = add_family(next, family);
    for (const Family *family = lapack_families; family->names; family++)
        next = add_family(next, family);
    require(next > chosen_routines, "find a routine of that name");
}

const Routine *routines(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_routines);
    return chosen_routines;
}

void *tested_function(const Routine *routine) {
    void *function = find_routine(tested_library(), routine->name);
    if (!function) fault("%s_ is not exported", routine->name);
    return function;
}

/* Independent of which other routines were chosen, so that a fault can be run again alone. */
uint64_t seed_for(const Routine *routine, const Scenario *scenario, int attempt) {
    Random mixer = {(uint64_t)attempt << 16 | scenario->data << 8 | scenario->placement};
    for (const char *letter = routine->name; *letter; letter++)
        mixer.state = random_bits(&mixer) + *letter;
    return mixer.state;
}

/* NumPy turns these flags into warnings. */
static int alarming_flags(void) { return fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); }

/* To be asked right after the reference's call. Once that has left the finite numbers, the order
 * of operations decides which flags follow. */
static int excused_flags(Data data) {
    if (data <= ZERO_BETA) return 0;
    return data <= ONE_INFINITY || alarming_flags() ? FE_ALL_EXCEPT : 0;
}

static const char *name_of_flag(int flags) {
    return flags & FE_DIVBYZERO ? "divide-by-zero" : flags & FE_OVERFLOW ? "overflow" : "invalid";
}

static bool is_arithmetic_undisturbed(void) {
    volatile double smallest = DBL_TRUE_MIN;
    bool is_undisturbed =
        smallest + smallest > smallest && fegetround() == FE_TONEAREST && !fegetexcept();
    if (!is_undisturbed) fault("changed the caller's floating-point mode");
    return is_undisturbed;
}

bool trial(const Routine *routine, const Scenario *scenario, int attempt) {
    void *function = tested_function(routine);
    if (!function) return false;
    Call tested, expected;
    describe_call(&tested, routine, scenario, seed_for(routine, scenario, attempt));
    describe_call(&expected, routine, scenario, seed_for(routine, scenario, attempt));
    prepare(&tested, scenario->placement);
    prepare(&expected, UNALIGNED);
    announce(&tested);

    feclearexcept(FE_ALL_EXCEPT);
    make_call(&tested, function);
    int flags = alarming_flags();
    bool is_hopeless = must_be_refused(&expected);
    feclearexcept(FE_ALL_EXCEPT);
    if (routine->family->imitate)
        routine->family->imitate(&expected);
    else if (!is_hopeless)
        invoke(&expected, find_routine(reference_library(), routine->name));

    flags &= ~excused_flags(scenario->data);

    bool is_right = is_arithmetic_undisturbed() &&
                    (is_hopeless ? was_refused(&tested) : agrees(&tested, &expected)) &&
                    left_the_rest_alone(&tested);
    if (is_right && flags) {
        fault("raised the floating-point flag %s without need", name_of_flag(flags));
        is_right = false;
    }
    release_operands(&tested);
    release_operands(&expected);
    return is_right;
}

void sweep_some(Scenario scenario, int attempts, bool (*is_wanted)(const Call *call)) {
    for (const Routine *routine = routines(); routine->family; routine++) {
        Call sample;
        describe_call(&sample, routine, &scenario, 0);
        if (is_wanted && !is_wanted(&sample)) continue;
        for (int attempt = 0; attempt < attempts * options.effort; attempt++)
            if (!trial(routine, &scenario, attempt)) break;
    }
}

void sweep(Scenario scenario, int attempts) { sweep_some(scenario, attempts, NULL); }
