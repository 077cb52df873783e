/* MKL's services, as Tenon provides them. */
#include <mkl.h>
#include <pthread.h>
#include <unistd.h>

#include "../clients/expect.h"

static void *max_threads(void *count) {
    *(int *)count = mkl_get_max_threads();
    return NULL;
}

static void threads(void) {
    EXPECT(mkl_get_dynamic());
    mkl_set_dynamic(0);
    EXPECT(!mkl_get_dynamic() && mkl_get_max_threads() == 5);
    mkl_set_num_threads(3);
    mkl_set_num_threads(-1);
    EXPECT(mkl_set_num_threads_local(2) == 0 && mkl_get_max_threads() == 2);
    pthread_t other;
    int seen;
    EXPECT(!pthread_create(&other, NULL, max_threads, &seen) && !pthread_join(other, NULL));
    EXPECT(seen == 3);
    EXPECT(mkl_set_num_threads_local(0) == 2 && mkl_get_max_threads() == 3);
    EXPECT(mkl_domain_set_num_threads(7, MKL_DOMAIN_FFT) && mkl_get_max_threads() == 3);
    EXPECT(mkl_domain_set_num_threads(4, MKL_DOMAIN_BLAS) && !mkl_domain_set_num_threads(1, 99));
    EXPECT(mkl_domain_get_max_threads(MKL_DOMAIN_BLAS) == 4);
    EXPECT(mkl_domain_get_max_threads(MKL_DOMAIN_FFT) == 7);
    EXPECT(mkl_domain_get_max_threads(MKL_DOMAIN_LAPACK) == 3);
    EXPECT(mkl_domain_set_num_threads(0, MKL_DOMAIN_BLAS));
    EXPECT(mkl_domain_get_max_threads(MKL_DOMAIN_BLAS) == 3);
    EXPECT(mkl_set_threading_layer(-1) == -1 && mkl_get_max_threads() == 3);
    EXPECT(mkl_set_threading_layer(MKL_THREADING_SEQUENTIAL) == 1 && mkl_get_max_threads() == 1);
}

static void memory(void) {
    int blocks;
    EXPECT(mkl_peak_mem_usage(MKL_PEAK_MEM) == -1 && mkl_peak_mem_usage(MKL_PEAK_MEM_ENABLE) == 0);
    char *block = mkl_calloc(100, 3, 4096), *odd = mkl_malloc(1, 3);
    EXPECT((size_t)block % 4096 == 0 && (size_t)odd % 64 == 0 && block[0] == 0 && block[299] == 0);
    EXPECT(mkl_mem_stat(&blocks) == 301 && blocks == 2);
    block[299] = 7;
    block = mkl_realloc(block, 100000);
    EXPECT((size_t)block % 4096 == 0 && block[299] == 7);
    EXPECT(!mkl_realloc(block, -1) && block[299] == 7);
    EXPECT(!mkl_malloc(-1, 64) && !mkl_calloc((size_t)1 << 62, 8, 64));
    mkl_free(block);
    mkl_free(odd);
    mkl_free(NULL);
    mkl_free_buffers();
    EXPECT(mkl_mem_stat(&blocks) == 0 && blocks == 0);
    EXPECT(mkl_peak_mem_usage(MKL_PEAK_MEM_RESET) > 100000 &&
           mkl_peak_mem_usage(MKL_PEAK_MEM) == 0);
}

static void version(void) {
    MKLVersion numbers;
    mkl_get_version(&numbers);
    EXPECT(numbers.MajorVersion == __INTEL_MKL__ && !strcmp(numbers.ProductStatus, "Tenon"));
    char text[] = "........";
    mkl_get_version_string(text, 6);
    EXPECT(!memcmp(text, "Tenon\0..", 8));
}

static void clocks(void) {
    unsigned MKL_INT64 before, after;
    const double start = dsecnd();
    mkl_get_cpu_clocks(&before);
    usleep(2000);
    mkl_get_cpu_clocks(&after);
    EXPECT(after > before && dsecnd() - start >= 0.002 && second() >= 0.002f);
    EXPECT(mkl_get_clocks_frequency() > 0.01 && mkl_get_max_cpu_frequency() > 0.01);
}

static int position;

static void handler(const char *name, const int *bad, const int length) {
    position = strncmp(name, "DGER", 4) || length != 6 ? -1 : *bad;
}

static void modes(void) {
    EXPECT(mkl_cbwr_set(mkl_cbwr_get_auto_branch()) == MKL_CBWR_SUCCESS);
    EXPECT(mkl_cbwr_set(99) == MKL_CBWR_ERR_UNSUPPORTED_BRANCH);
    EXPECT(mkl_cbwr_get(MKL_CBWR_BRANCH) == mkl_cbwr_get_auto_branch());
    EXPECT(mkl_enable_instructions(MKL_ENABLE_AVX512) && mkl_set_interface_layer(9) == -1);

    const MKL_INT one = 1, zero = 0;
    double x = 2;
    EXPECT(mkl_set_xerbla(handler));
    dger(&one, &one, &x, &x, &zero, &x, &one, &x, &one);
    EXPECT(position == 5);

    EXPECT(mkl_verbose(1) == 0);
    cblas_dscal(1, 2, &x, 1);
    EXPECT(mkl_verbose(0) == 1);
    cblas_dscal(0, 2, &x, 1);
}

int main(void) {
    threads();
    memory();
    version();
    clocks();
    modes();
}
