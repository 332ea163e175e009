/* Moves pageable memory through a ring of pinned pieces. One core cannot copy as fast as the bus
 * can, so several copy slices. Only the first calls the driver, whose lock would stall the rest. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/context.h"
#include "cuda/gpu.h"

#define MOST_THREADS 8
#define RING 8
#define SLICE ((size_t)256 << 10)
#define LARGEST_PIECE ((size_t)2 << 20)
#define LEAST_SHARE (2 * SLICE) /* that pays for waking a thread */
#define LEAST_UNCACHED ((size_t)32 << 20)
#define LINE 64

struct staging {
    char *pageable, *own, *ring;
    size_t size, piece;
    bool uploads;
    atomic_size_t allowed, taken; /* the bytes that threads may copy, and have started on */
    atomic_size_t copied[RING];   /* in each place of the ring, over all its turns */
    atomic_size_t owners;         /* a helper may wake when the transfer is over */
    struct helper {
        struct job job;
        struct staging *staging;
    } helpers[MOST_THREADS];
};

static void let_go(struct staging *staging)
{
    if (--staging->owners == 0)
        free(staging);
}

/* Unlike memcpy of so small a piece, this does not read the target's lines before it fills them. */
static void copy_past_cache(char *target, const char *source, size_t size)
{
    size_t at = 0;
#ifdef __SSE2__
    memcpy(target, source, at = SMALLER(size, -(uintptr_t)target % LINE));
    for (; at + LINE <= size; at += LINE)
        for (size_t part = at; part < at + LINE; part += sizeof(__m128i))
            _mm_stream_si128((void *)(target + part), _mm_loadu_si128((void *)(source + part)));
    _mm_sfence();
#endif
    memcpy(target + at, source + at, size - at);
}

static void copy_or_yield(struct staging *staging)
{
    size_t at = staging->taken;
    if (at >= staging->allowed || at >= staging->size) {
        sched_yield();
    } else if (atomic_compare_exchange_strong(&staging->taken, &at, at + SLICE)) {
        char *pageable = staging->pageable + at;
        char *pinned = staging->ring + at % (RING * staging->piece);
        size_t size = SMALLER(SLICE, staging->size - at);
        if (staging->uploads)
            memcpy(pinned, pageable, size);
        else if (staging->size < LEAST_UNCACHED)
            memcpy(pageable, pinned, size);
        else
            copy_past_cache(pageable, pinned, size);
        staging->copied[at / staging->piece % RING] += SLICE;
    }
}

static void help(struct job *job)
{
    struct staging *staging = ((struct helper *)job)->staging;
    while (staging->taken < staging->size)
        copy_or_yield(staging);
    let_go(staging);
}

static size_t size_of(const struct staging *staging, size_t number)
{
    return SMALLER(staging->piece, staging->size - number * staging->piece);
}

/* An upload's piece must be filled first; a download's place must have been emptied. */
static bool may_send(const struct staging *staging, size_t number)
{
    size_t earlier_turns = number / RING * staging->piece;
    return staging->copied[number % RING] >=
           earlier_turns + (staging->uploads ? size_of(staging, number) : 0);
}

static CUresult send(const struct staging *staging, size_t number, CUstream stream, CUevent *event)
{
    char *own = staging->own + number * staging->piece;
    char *pinned = staging->ring + number % RING * staging->piece;
    if (!*event)
        CUDA(cuEventCreate(event, CU_EVENT_DISABLE_TIMING));
    CUDA(cuMemcpyAsync(staging->uploads ? own : pinned, staging->uploads ? pinned : own,
                       size_of(staging, number), stream));
    return driver.cuEventRecord(*event, stream);
}

static CUresult drive(struct staging *staging, CUstream stream, CUevent *events)
{
    size_t count = DIVIDE_UP(staging->size, staging->piece), lead = staging->uploads ? RING : 0;
    for (size_t sent = 0, arrived = 0; arrived < count || staging->taken < staging->size;) {
        staging->allowed = (arrived + lead) * staging->piece;
        for (; sent < count && may_send(staging, sent); sent++)
            TRY(send(staging, sent, stream, &events[sent % RING]));
        CUresult result = arrived < sent ? driver.cuEventQuery(events[arrived % RING])
                                         : CUDA_ERROR_NOT_READY;
        if (result == CUDA_ERROR_NOT_READY)
            copy_or_yield(staging);
        else if (result)
            return result;
        else
            arrived++;
    }
    return 0;
}

/* Hands out no more slices, and waits for those that are being copied. */
static void stop(struct staging *staging)
{
    size_t taken = atomic_exchange(&staging->taken, staging->size);
    for (;; sched_yield()) {
        size_t copied = 0;
        for (size_t place = 0; place < RING; place++)
            copied += staging->copied[place];
        if (copied == taken)
            return;
    }
}

static CUresult stage(struct staging *staging, size_t threads, CUstream stream)
{
    CUevent events[RING] = {0};
    staging->owners += threads - 1;
    for (struct helper *each = staging->helpers; each < staging->helpers + threads - 1; each++) {
        *each = (struct helper){{.run = help}, staging};
        job_post(&each->job);
    }
    CUresult result = drive(staging, stream, events);
    stop(staging);
    if (result)
        driver.cuStreamSynchronize(stream);
    for (size_t place = 0; place < RING && events[place]; place++)
        driver.cuEventDestroy(events[place]);
    return result;
}

CUresult transfer_staged(struct gpu *gpu, char *target, const char *source, size_t size,
                         enum direction direction)
{
    CUstream stream = gpu->staging[direction];
    struct staging *staging = size >= 2 * LEAST_SHARE ? malloc(sizeof *staging) : NULL;
    if (!staging) {
        CUDA(cuMemcpyAsync(target, source, size, stream));
        return driver.cuStreamSynchronize(stream);
    }
    bool uploads = direction == TO_DEVICE;
    size_t piece = SMALLER(ROUND_UP(size / RING, SLICE), LARGEST_PIECE);
    *staging = (struct staging){uploads ? (char *)source : target,
                                uploads ? target : (char *)source, .size = size, .piece = piece,
                                .uploads = uploads, .owners = 1};
    /* The other half of the cores is for the other direction. */
    size_t cores = DIVIDE_UP(platform_get()->devices[0]->facts.compute_units, 2);
    size_t threads = SMALLER(SMALLER(size / LEAST_SHARE, cores), MOST_THREADS);
    void *ring;
    CUresult result = recycler_take(gpu, &gpu->pinned_memory, RING * LARGEST_PIECE, &ring);
    if (!result) {
        staging->ring = ring;
        result = stage(staging, threads, stream);
        recycler_give(gpu, &gpu->pinned_memory, RING * LARGEST_PIECE, ring);
    }
    let_go(staging);
    return result;
}
