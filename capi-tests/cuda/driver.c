/* A stand-in for libcuda: two unequal devices.
 *
 *   STANDIN_MEMORY=BYTES   memory of each device
 *   STANDIN_TAKEN=BYTES    how much of that other processes hold
 *   STANDIN_DEVICES=N      0, 1 or 2 devices
 *   STANDIN_FAIL=CALL:N    the Nth and later calls of CALL fail; "kernel" is a fault on the device
 *   STANDIN_REPORT=1       prints the counts of kernels and of bytes copied at exit */
#define _POSIX_C_SOURCE 200809L
#include "standin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    UNKNOWN = 999
};
enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2 };
enum { DEVICES = 2, MAX_PITCH = 0x7fffffff, QUERIES_BEFORE_PROGRESS = 2, STACK_DEPTH = 8 };

typedef struct block {
    struct block *next;
    device_address address;
    char *data;
    size_t bytes;
} block;

/* The work that a stream held when an event was recorded. */
typedef struct {
    stream *queue;
    uint64_t length;
} mark;

typedef struct operation {
    struct operation *next;
    void (*run)(void *);
    bool is_kernel;
    max_align_t arguments[];
} operation;

struct stream {
    context *owner;
    operation *first, *last;
    uint64_t queued, finished;
};

struct context {
    int retained;
    unsigned long long id;
    bool faulted;
    block *allocations, *pinned;
    size_t used;
    uint64_t pending;
};

typedef struct {
    context *owner;
    mark recorded;
    int queries;
} event;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static context *contexts[DEVICES];
static pid_t initialised_in;
static device_address next_address = 0x4000000000000000; /* No processor maps this. */
static long kernels_run;
static size_t bytes_up, bytes_down;
static _Thread_local context *stack[STACK_DEPTH];
static _Thread_local int depth;

static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }
#define LOCKED                                                                                     \
    __attribute__((cleanup(unlock), unused)) pthread_mutex_t *held =                               \
        (pthread_mutex_lock(&lock), &lock)

static size_t setting(const char *name, size_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

_Noreturn void standin_reject(const char *call, const char *rule) {
    fprintf(stderr, "stand-in: %s breaks the rule: %s\n", call, rule);
    _exit(99);
}

static void require_initialised(const char *call) {
    if (initialised_in != getpid()) standin_reject(call, "cuInit came first, and in this process");
}

context *standin_context(const char *call) {
    require_initialised(call);
    if (depth == 0) standin_reject(call, "a context is current");
    return stack[depth - 1];
}

context *standin_context_of(const stream *queue) { return queue->owner; }

static bool is_chosen_to_fail(const char *call) {
    static _Atomic long calls;
    const char *chosen = getenv("STANDIN_FAIL");
    size_t length = strlen(call);
    return chosen && !strncmp(chosen, call, length) && chosen[length] == ':' &&
           ++calls >= atol(chosen + length + 1);
}

bool standin_fails(const char *call) {
    LOCKED;
    return standin_context(call)->faulted || is_chosen_to_fail(call);
}

/* Begins every call that needs a context. A fault is sticky, as on a GPU. */
#define ENTER(error)                                                                               \
    LOCKED;                                                                                        \
    context *current = standin_context(__func__);                                                  \
    if (current->faulted) return ILLEGAL_ADDRESS;                                                  \
    if (is_chosen_to_fail(__func__)) return error

static char *find(const char *call, const block *list, device_address address, size_t bytes) {
    for (; list; list = list->next)
        if (address >= list->address && address + bytes <= list->address + list->bytes)
            return list->data + (address - list->address);
    standin_reject(call, "memory lies within one device or page-locked allocation");
}

void *standin_resolve(const char *call, device_address address, size_t bytes) {
    LOCKED;
    return find(call, standin_context(call)->allocations, address, bytes);
}

static void enqueue(stream *queue, void (*run)(void *), const void *arguments, size_t size) {
    operation *added = calloc(1, sizeof *added + size);
    added->run = run;
    memcpy(added->arguments, arguments, size);
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
    queue->queued++;
    queue->owner->pending++;
}

void standin_launch(stream *queue, void (*run)(void *), const void *arguments, size_t size) {
    LOCKED;
    enqueue(queue, run, arguments, size);
    queue->last->is_kernel = true;
}

/* Runs what `target` needs and nothing more: work on other streams stays undone. */
static void reach(void *target) {
    const mark *goal = target;
    stream *queue = goal->queue;
    while (queue && queue->finished < goal->length) {
        operation *next = queue->first;
        if (next->is_kernel && is_chosen_to_fail("kernel")) queue->owner->faulted = true;
        if (!queue->owner->faulted) next->run(next->arguments);
        kernels_run += next->is_kernel;
        queue->first = next->next;
        queue->finished++;
        queue->owner->pending--;
        free(next);
    }
}

__attribute__((destructor)) static void report(void) {
    if (initialised_in != getpid()) return;
    if (getenv("STANDIN_REPORT"))
        fprintf(stderr, "stand-in: kernels=%ld up=%zu down=%zu\n", kernels_run, bytes_up,
                bytes_down);
    REQUIRE(depth == 0);
    for (int i = 0; i < DEVICES; i++)
        REQUIRE(!contexts[i] || contexts[i]->faulted || contexts[i]->allocations == NULL);
}

int cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    REQUIRE(initialised_in == 0 || initialised_in == getpid());
    if (setting("STANDIN_DEVICES", DEVICES) == 0) return NO_DEVICE;
    if (is_chosen_to_fail(__func__)) return UNKNOWN;
    initialised_in = getpid();
    return SUCCESS;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                       : "CUDA_ERROR_UNKNOWN";
    return SUCCESS;
}

int cuDeviceGetCount(int *count) {
    require_initialised(__func__);
    *count = (int)setting("STANDIN_DEVICES", DEVICES);
    return SUCCESS;
}

/* Handles differ from ordinals, so that confusing the two is caught. */
enum { FIRST_HANDLE = 70 };

static context **primary(const char *call, int device) {
    require_initialised(call);
    if (device < FIRST_HANDLE || device >= FIRST_HANDLE + DEVICES)
        standin_reject(call, "the device came from cuDeviceGet");
    return &contexts[device - FIRST_HANDLE];
}

int cuDeviceGet(int *device, int ordinal) {
    require_initialised(__func__);
    REQUIRE(ordinal >= 0 && (size_t)ordinal < setting("STANDIN_DEVICES", DEVICES));
    *device = FIRST_HANDLE + ordinal;
    return SUCCESS;
}

int cuDeviceGetName(char *name, int length, int device) {
    REQUIRE(length > 0);
    snprintf(name, (size_t)length, "Stand-in %d", (int)(primary(__func__, device) - contexts));
    return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum { CLOCK_RATE = 13, MULTIPROCESSORS = 16, SINGLE_TO_DOUBLE_RATIO = 87 };
    bool first = primary(__func__, device) == contexts;
    REQUIRE(attribute == CLOCK_RATE || attribute == MULTIPROCESSORS ||
            attribute == SINGLE_TO_DOUBLE_RATIO);
    *value = attribute == CLOCK_RATE ? 1500000 : attribute != MULTIPROCESSORS ? 2 : first ? 64 : 32;
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(context **retained, int device) {
    LOCKED;
    if (is_chosen_to_fail(__func__)) return UNKNOWN;
    static unsigned long long last_id;
    context **place = primary(__func__, device);
    if (!*place) {
        *place = calloc(1, sizeof **place);
        (*place)->id = ++last_id;
        (*place)->used = setting("STANDIN_TAKEN", 0);
    }
    *retained = *place;
    (*retained)->retained++;
    return SUCCESS;
}

/* What cudaDeviceReset does. The old context's streams, events and handles are refused from now on,
 * and its pinned memory is unmapped. */
int cuDevicePrimaryCtxReset_v2(int device) {
    LOCKED;
    context **place = primary(__func__, device);
    if (!*place) return SUCCESS;
    for (block *pinned = (*place)->pinned; pinned; pinned = pinned->next)
        mprotect(pinned->data, pinned->bytes, PROT_NONE);
    (*place)->retained = 0;
    *place = NULL;
    return SUCCESS;
}

int cuCtxGetId(context *asked, unsigned long long *id) {
    REQUIRE(asked != NULL && asked->retained > 0);
    *id = asked->id;
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    LOCKED;
    context *released = *primary(__func__, device);
    REQUIRE(released != NULL && released->retained-- > 0);
    return SUCCESS;
}

int cuCtxPushCurrent_v2(context *pushed) {
    require_initialised(__func__);
    REQUIRE(pushed != NULL && pushed->retained > 0 && depth < STACK_DEPTH);
    stack[depth++] = pushed;
    return SUCCESS;
}

int cuCtxPopCurrent_v2(context **popped) {
    *popped = standin_context(__func__);
    depth--;
    return SUCCESS;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    ENTER(UNKNOWN);
    *total = setting("STANDIN_MEMORY", 1 << 30);
    *free_bytes = *total - current->used;
    return SUCCESS;
}

/* New memory reads as NaN in every precision. */
static block *add_block(block **list, size_t bytes) {
    block *added = malloc(sizeof *added);
    void *data;
    REQUIRE(posix_memalign(&data, (size_t)sysconf(_SC_PAGESIZE), bytes) == 0);
    *added = (block){.next = *list, .data = memset(data, 0xff, bytes), .bytes = bytes};
    return *list = added;
}

int cuMemAlloc_v2(device_address *address, size_t bytes) {
    ENTER(OUT_OF_MEMORY);
    REQUIRE(bytes > 0);
    if (current->used + bytes > setting("STANDIN_MEMORY", 1 << 30)) return OUT_OF_MEMORY;
    current->used += bytes;
    *address = add_block(&current->allocations, bytes)->address = next_address;
    next_address += (bytes / 256 + 2) * 256;
    return SUCCESS;
}

int cuMemFree_v2(device_address address) {
    ENTER(UNKNOWN);
    REQUIRE(current->pending == 0);
    block **link = &current->allocations;
    while (*link && (*link)->address != address) link = &(*link)->next;
    block *freed = *link;
    REQUIRE(freed != NULL);
    *link = freed->next;
    current->used -= freed->bytes;
    free(freed->data);
    free(freed);
    return SUCCESS;
}

int cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    ENTER(OUT_OF_MEMORY);
    REQUIRE(bytes > 0 && flags < 8);
    block *added = add_block(&current->pinned, bytes);
    added->address = (device_address)added->data;
    *pointer = added->data;
    return SUCCESS;
}

typedef struct {
    size_t x_bytes, y;
    int memory_type;
    void *host;
    device_address device;
    void *array;
    size_t pitch;
} copy_end;

typedef struct {
    copy_end from, to;
    size_t width_bytes, height;
} copy_2d;

/* Leaves the real address in `host`. Pageable memory is refused: its copies are not asynchronous.
 */
static void resolve_end(context *current, copy_end *end, size_t width, size_t height) {
    REQUIRE(end->memory_type == HOST_MEMORY || end->memory_type == DEVICE_MEMORY);
    REQUIRE(end->pitch >= width + end->x_bytes && end->pitch <= MAX_PITCH);
    bool on_host = end->memory_type == HOST_MEMORY;
    device_address base = on_host ? (device_address)end->host : end->device;
    end->host = find("cuMemcpy2DAsync", on_host ? current->pinned : current->allocations,
                     base + end->y * end->pitch + end->x_bytes, (height - 1) * end->pitch + width);
}

static void run_copy(void *arguments) {
    const copy_2d *copy = arguments;
    for (size_t line = 0; line < copy->height; line++)
        memcpy((char *)copy->to.host + line * copy->to.pitch,
               (char *)copy->from.host + line * copy->from.pitch, copy->width_bytes);
    *(copy->to.memory_type == HOST_MEMORY ? &bytes_down : &bytes_up) +=
        copy->width_bytes * copy->height;
}

int cuMemcpy2DAsync_v2(const copy_2d *asked, stream *queue) {
    ENTER(UNKNOWN);
    REQUIRE(queue != NULL && queue->owner == current);
    REQUIRE(asked->width_bytes > 0 && asked->height > 0);
    copy_2d copy = *asked;
    resolve_end(current, &copy.from, copy.width_bytes, copy.height);
    resolve_end(current, &copy.to, copy.width_bytes, copy.height);
    enqueue(queue, run_copy, &copy, sizeof copy);
    return SUCCESS;
}

/* These two would wait for no stream of Tenon's, so all must be idle. */
int cuMemcpyHtoD_v2(device_address to, const void *from, size_t bytes) {
    ENTER(UNKNOWN);
    REQUIRE(current->pending == 0);
    memcpy(find(__func__, current->allocations, to, bytes), from, bytes);
    return SUCCESS;
}

int cuMemcpyDtoH_v2(void *to, device_address from, size_t bytes) {
    ENTER(UNKNOWN);
    REQUIRE(current->pending == 0);
    memcpy(to, find(__func__, current->allocations, from, bytes), bytes);
    return SUCCESS;
}

int cuCtxSynchronize(void) {
    ENTER(UNKNOWN);
    return SUCCESS;
}

typedef struct {
    char *data;
    unsigned char value;
    size_t count;
} fill;

static void run_fill(void *arguments) {
    const fill *job = arguments;
    memset(job->data, job->value, job->count);
}

int cuMemsetD8Async(device_address address, unsigned char value, size_t count, stream *queue) {
    ENTER(UNKNOWN);
    REQUIRE(queue != NULL && queue->owner == current);
    fill job = {find(__func__, current->allocations, address, count), value, count};
    enqueue(queue, run_fill, &job, sizeof job);
    return SUCCESS;
}

int cuStreamCreateWithPriority(stream **created, unsigned flags, int priority) {
    ENTER(OUT_OF_MEMORY);
    (void)priority; /* Any number is allowed; the driver clamps it. */
    REQUIRE(flags <= 1);
    *created = calloc(1, sizeof **created);
    (*created)->owner = current;
    return SUCCESS;
}

int cuStreamWaitEvent(stream *queue, event *awaited, unsigned flags) {
    ENTER(UNKNOWN);
    REQUIRE(queue != NULL && queue->owner == current && awaited != NULL && flags == 0);
    enqueue(queue, reach, &awaited->recorded, sizeof awaited->recorded);
    return SUCCESS;
}

int cuStreamSynchronize(stream *queue) {
    ENTER(UNKNOWN);
    REQUIRE(queue != NULL && queue->owner == current);
    reach(&(mark){queue, queue->queued});
    return current->faulted ? ILLEGAL_ADDRESS : SUCCESS;
}

int cuEventCreate(event **created, unsigned flags) {
    ENTER(OUT_OF_MEMORY);
    enum { DISABLE_TIMING = 2, INTERPROCESS = 4 };
    REQUIRE(flags < 8 && (!(flags & INTERPROCESS) || flags & DISABLE_TIMING));
    *created = calloc(1, sizeof **created);
    (*created)->owner = current;
    return SUCCESS;
}

int cuEventRecord(event *recorded, stream *queue) {
    ENTER(UNKNOWN);
    REQUIRE(recorded != NULL && queue != NULL && recorded->owner == queue->owner);
    recorded->recorded = (mark){queue, queue->queued};
    recorded->queries = 0;
    return SUCCESS;
}

int cuEventQuery(event *queried) {
    ENTER(UNKNOWN);
    REQUIRE(queried != NULL && queried->owner == current);
    if (queried->queries++ < QUERIES_BEFORE_PROGRESS) return NOT_READY;
    reach(&queried->recorded);
    return queried->owner->faulted ? ILLEGAL_ADDRESS : SUCCESS;
}
