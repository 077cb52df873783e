/* Prints how many threads and CPUs a product gets in the situation that the argument names. */
#include <dirent.h>
#include <dlfcn.h>
#include <mkl.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../clients/expect.h"

enum { ORDER = 600 };

void openblas_set_num_threads(int) __attribute__((weak));

static double *filled(int order) {
    double *matrix = malloc(sizeof *matrix * order * order);
    for (int index = 0; index < order * order; index++) matrix[index] = 1;
    return matrix;
}

static void multiply(void) {
    double *a = filled(ORDER), *c = filled(ORDER);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, ORDER, ORDER, ORDER, 1, a, ORDER, a,
                ORDER, 0, c, ORDER);
    EXPECT(c[0] == ORDER && c[ORDER * ORDER - 1] == ORDER);
    free(a), free(c);
}

static void factor(void) {
    double *a = filled(ORDER);
    for (int index = 0; index < ORDER; index++) a[index * (ORDER + 1)] = ORDER;
    EXPECT(LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', ORDER, a, ORDER) == 0);
    free(a);
}

/* Its sizes are checked late, after a flag. */
static void fit(void) {
    double *a = filled(ORDER), *b = filled(ORDER);
    for (int index = 0; index < ORDER; index++) a[index * (ORDER + 1)] = ORDER;
    EXPECT(LAPACKE_dgels(LAPACK_COL_MAJOR, 'N', ORDER, ORDER, 1, a, ORDER, b, ORDER) == 0);
    free(a), free(b);
}

/* The process's threads, and the CPUs that they have between them. */
static void describe(void) {
    cpu_set_t all, own;
    CPU_ZERO(&all);
    int threads = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));)
        if (atoi(task->d_name) && !sched_getaffinity(atoi(task->d_name), sizeof own, &own)) {
            CPU_OR(&all, &all, &own);
            threads++;
        }
    closedir(tasks);
    printf("%d %d %d\n", mkl_domain_get_max_threads(MKL_DOMAIN_BLAS), threads, CPU_COUNT(&all));
    fflush(stdout);
}

static void in_child(void (*body)(void)) {
    int status;
    if (!fork()) alarm(60), body(), _exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
}

static void openmp_region(void) {
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members++;
    EXPECT(members == omp_get_max_threads());
}

static void *multiply_in_thread(void *unused) {
    multiply();
    describe();
    return unused;
}

static long resident_kib(void) {
    long size, resident;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%ld %ld", &size, &resident) == 2 && !fclose(file));
    return resident * (sysconf(_SC_PAGESIZE) >> 10);
}

/* The memory that stays after an eigenproblem, and after the buffers are freed. */
static void measure_buffers(void) {
    const int order = 1500, lwork = 3 * order * order, liwork = 10 * order;
    double *a = filled(order), *values = filled(order), *work = calloc(lwork, sizeof *work);
    int *iwork = calloc(liwork, sizeof *iwork), info;
    for (int index = 0; index < order * order; index++) a[index] = index * 37L % 101;
    multiply();
    dsyevd("V", "L", &order, a, &order, values, work, &lwork, iwork, &liwork, &info);
    EXPECT(info == 0);
    const long kept = resident_kib();
    mkl_thread_free_buffers();
    const long without_own = resident_kib();
    mkl_free_buffers();
    printf("%ld %ld\n", kept - without_own, without_own - resident_kib());
}

int main(int count, char **words) {
    const char *situation = count > 1 ? words[1] : "";
#define IS(name) !strcmp(situation, name)
    if (IS("buffers")) return measure_buffers(), 0;
    if (IS("omp_set_num_threads")) omp_set_num_threads(1);
    if (IS("mkl_set_num_threads")) mkl_set_num_threads(256);
    if (IS("openblas_set_num_threads")) openblas_set_num_threads(1);
    if (IS("blas_domain") || IS("lapack")) mkl_domain_set_num_threads(1, MKL_DOMAIN_BLAS);
    if (IS("beside_another_blas")) EXPECT(dlopen(words[2], RTLD_LAZY));
    if (IS("through_a_handle"))
        ((void (*)(int))dlsym(dlopen(words[2], RTLD_LAZY), "MKL_Set_Num_Threads"))(1);
    if (IS("after_a_region") || IS("forked_after_a_region")) openmp_region();
    if (IS("inside_a_region")) {
#pragma omp parallel num_threads(2)
        multiply();
    } else if (IS("in_a_thread")) {
        pthread_t thread;
        return pthread_create(&thread, NULL, multiply_in_thread, NULL) ||
               pthread_join(thread, NULL);
    } else if (IS("least_squares")) {
        fit();
    } else if (IS("lapack")) {
        factor();
    } else {
        multiply();
    }
    if (IS("forked_after_a_region")) in_child(multiply);
    if (IS("forked_before_a_region")) in_child(openmp_region);
    describe();
}
