/* A stand-in for NVIDIA's driver, with one GPU of 256 MiB. Each stream is a thread, so work that
 * the runtime fails to order really does race. It runs no PTX: it knows the kernels of
 * test_gpu_runtime.py by name. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cuda/driver.h"

#define MEMORY_SIZE ((size_t)256 << 20)
#define ILLEGAL_ADDRESS 700
#define INVALID_CONTEXT 201
#define READY() if (fault || !depth) return fault ? fault : INVALID_CONTEXT

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static _Atomic CUresult fault;
static _Thread_local int depth;

/* A point in a stream is the number of operations before it. */
struct CUevent_st {
    CUstream stream;
    size_t point;
    double *time;
};

struct operation {
    enum { COPY, SET, WAIT, STAMP, STEP, CRASH } kind;
    char *target;
    const char *source;
    size_t size;
    struct CUevent_st event;
    unsigned word, word_size;
    struct operation *next;
};

struct CUstream_st {
    struct operation *first, *last;
    atomic_size_t added, done;
};

static struct allocation {
    char *start;
    size_t size;
    bool on_device;
} allocations[4096];

static CUresult await(CUstream stream, size_t point)
{
    pthread_mutex_lock(&lock);
    while (stream && stream->done < point)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return fault;
}

static void perform(struct operation *step)
{
    struct timespec now;
    switch (step->kind) {
    case COPY: memmove(step->target, step->source, step->size); break;
    case WAIT: await(step->event.stream, step->event.point); break;
    case CRASH: fault = ILLEGAL_ADDRESS; break;
    case SET:
        for (size_t i = 0; i < step->size; i++)
            memcpy(step->target + i * step->word_size, &step->word, step->word_size);
        break;
    case STAMP:
        clock_gettime(CLOCK_MONOTONIC, &now);
        *step->event.time = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
        break;
    case STEP:
        for (int left = 5000; step->source && !*(const atomic_int *)step->source && left--;)
            usleep(1000);
        for (size_t i = 0; i < step->size; i++)
            ((unsigned *)step->target)[i] = ((unsigned *)step->target)[i] * 3 + 1;
    }
}

static void *run_stream(void *argument)
{
    CUstream stream = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!stream->first)
            pthread_cond_wait(&changed, &lock);
        struct operation *step = stream->first;
        stream->first = step->next;
        pthread_mutex_unlock(&lock);
        perform(step);
        free(step);
        pthread_mutex_lock(&lock);
        stream->done++;
        pthread_cond_broadcast(&changed);
    }
}

static CUresult add(CUstream stream, struct operation step)
{
    READY();
    struct operation *copy = memcpy(malloc(sizeof step), &step, sizeof step);
    pthread_mutex_lock(&lock);
    stream->last = *(stream->first ? &stream->last->next : &stream->first) = copy;
    if (!stream->added++)
        pthread_create(&(pthread_t){0}, NULL, run_stream, stream);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

static struct allocation *find(const void *address)
{
    struct allocation *found = NULL;
    pthread_mutex_lock(&lock);
    for (struct allocation *each = allocations; each < allocations + 4096 && !found; each++)
        if (address ? (size_t)((const char *)address - each->start) < each->size : !each->size)
            found = each;
    pthread_mutex_unlock(&lock);
    return found;
}

static CUresult allocate(void **address, size_t size, bool on_device)
{
    READY();
    size_t used = size;
    for (size_t i = 0; i < 4096; i++)
        used += allocations[i].on_device ? allocations[i].size : 0;
    if (on_device && used > MEMORY_SIZE)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = memset(aligned_alloc(4096, size), 0xA5, size);
    struct allocation *slot = find(NULL);
    pthread_mutex_lock(&lock);
    *slot = (struct allocation){*address, size, on_device};
    pthread_mutex_unlock(&lock);
    return 0;
}

CUresult cuMemFree_v2(void *address)
{
    struct allocation *slot = find(address);
    pthread_mutex_lock(&lock);
    *slot = (struct allocation){0};
    pthread_mutex_unlock(&lock);
    free(address);
    return 0;
}

CUresult cuPointerGetAttributes(unsigned count, int *name, int **answer, const void *address)
{
    struct allocation *found = find(address);
    **answer = *name == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && found ? 1 + found->on_device : 0;
    return 0;
}

/* As with the real driver, a pageable source is read at once, and a pageable target waited for. */
CUresult cuMemcpyAsync(void *target, const void *source, size_t size, CUstream stream)
{
    if (!find(source) && find(target))
        source = memcpy(malloc(size), source, size);
    CUresult result = add(stream, (struct operation){COPY, target, source, .size = size});
    return result || find(target) ? result : await(stream, stream->added);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    for (size_t row = 0; row < copy->height; row++)
        cuMemcpyAsync((char *)copy->target.device + row * copy->target.pitch,
                      (const char *)copy->source.device + row * copy->source.pitch, copy->width,
                      stream);
    return fault;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CUresult result = add(stream, (struct operation){STAMP, .event.time = event->time});
    pthread_mutex_lock(&lock);
    event->stream = stream;
    event->point = stream->added;
    pthread_mutex_unlock(&lock);
    return result;
}

static struct CUevent_st snapshot(CUevent event)
{
    pthread_mutex_lock(&lock);
    struct CUevent_st copy = *event;
    pthread_mutex_unlock(&lock);
    return copy;
}

CUresult cuEventQuery(CUevent event)
{
    struct CUevent_st now = snapshot(event);
    bool pending = now.stream && now.stream->done < now.point;
    return fault ? fault : pending ? CUDA_ERROR_NOT_READY : 0;
}

CUresult cuLaunchKernel(const char *name, unsigned x, unsigned y, unsigned z, unsigned threads,
                        unsigned one, unsigned another, unsigned local_bytes, CUstream stream,
                        void **parameters)
{
    char **arguments = parameters[1];
    size_t count = *(size_t *)parameters[0];
    if (!strcmp(name, "crash"))
        return add(stream, (struct operation){.kind = CRASH});
    return add(stream, (struct operation){STEP, arguments[0], arguments[1], .size = count});
}

CUresult cuDeviceGetAttribute(int *value, int name, int device)
{
    *value = name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 9
             : name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
                                                                    : 1;
    return 0;
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    *text = code == ILLEGAL_ADDRESS ? "an illegal memory access" : "the mock refuses";
    return 0;
}

CUresult cuStreamCreate(CUstream *stream)
{
    READY();
    *stream = calloc(1, sizeof **stream);
    return 0;
}

CUresult cuStreamQuery(CUstream stream)
{
    return cuEventQuery(&(struct CUevent_st){stream, stream->added});
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event)
{
    return add(stream, (struct operation){WAIT, .event = snapshot(event)});
}

CUresult cuEventCreate(CUevent *event)
{
    READY();
    *event = calloc(1, sizeof **event);
    (*event)->time = malloc(sizeof(double));
    return 0;
}

CUresult cuEventSynchronize(CUevent event)
{
    return await(snapshot(event).stream, snapshot(event).point);
}

CUresult cuEventElapsedTime(float *time, CUevent from, CUevent to)
{
    *time = *to->time - *from->time;
    return 0;
}

CUresult cuMemsetD8Async(char *target, unsigned char byte, size_t count, CUstream stream)
{
    return add(stream, (struct operation){SET, target, .size = count, .word = byte, 1});
}

CUresult cuMemsetD32Async(char *target, unsigned word, size_t count, CUstream stream)
{
    return add(stream, (struct operation){SET, target, .size = count, .word = word, 4});
}

CUresult cuModuleGetFunction(char **function, CUmodule module, const char *name)
{
    *function = strdup(name);
    return 0;
}

/* With MOCK_CUDA_SLOW, compiling takes a while, and must not outlast the library's destructor. */
atomic_int mock_compiling;

CUresult cuLinkAddData_v2(void)
{
    mock_compiling++;
    usleep(getenv("MOCK_CUDA_SLOW") ? 300000 : 0);
    mock_compiling--;
    return 0;
}

__attribute__((destructor)) static void destroy_compiler(void)
{
    if (mock_compiling)
        abort();
}

CUresult cuInit(unsigned flags) { return getenv("MOCK_CUDA_BROKEN") ? 100 : 0; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return 0; }
CUresult cuDeviceGetName(char *name) { strcpy(name, "Mock GPU"); return 0; }
CUresult cuDeviceTotalMem_v2(size_t *size) { *size = MEMORY_SIZE; return 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context) { *context = (CUcontext)&lock; return 0; }
CUresult cuCtxPushCurrent_v2(void) { depth++; return 0; }
CUresult cuCtxPopCurrent_v2(void) { depth--; return 0; }
CUresult cuStreamDestroy_v2(void) { return 0; }
CUresult cuStreamSynchronize(CUstream stream) { return await(stream, stream->added); }
CUresult cuEventDestroy_v2(CUevent event) { free(event); return 0; }
CUresult cuMemAlloc_v2(void **address, size_t size) { return allocate(address, size, true); }
CUresult cuMemHostAlloc(void **address, size_t size) { return allocate(address, size, false); }
CUresult cuMemFreeHost(void *address) { return cuMemFree_v2(address); }
CUresult cuLinkCreate_v2(void) { READY(); return 0; }
CUresult cuLinkComplete(void) { return 0; }
CUresult cuLinkDestroy(void) { return 0; }
CUresult cuModuleLoadData(void) { READY(); return 0; }
CUresult cuModuleUnload(void) { return 0; }
CUresult cuFuncSetAttribute(void) { return 0; }
CUresult cuTexObjectCreate(void) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuArray3DCreate_v2(void) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuArrayDestroy(void) { return 0; }
__attribute__((weak)) CUresult cuMemcpy3DAsync_v2(void) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuTexObjectDestroy(void) { return 0; }
