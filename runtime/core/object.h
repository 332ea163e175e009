/* What every OpenCL handle starts with: the loader's dispatch table, a kind and a count. */
#ifndef MANYLANE_OBJECT_H
#define MANYLANE_OBJECT_H

#include <CL/opencl.h>
#include <stdatomic.h>
#include <stdbool.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(value, step) (((value) + (step) - 1) / (step))
#define ROUND_UP(value, step) (DIVIDE_UP(value, step) * (step))

/* Returns from the calling function unless `call` gives CL_SUCCESS. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        cl_int outcome = (call);                                                                   \
        if (outcome != CL_SUCCESS)                                                                 \
            return outcome;                                                                        \
    } while (0)

enum object_kind {
    OBJECT_RELEASED,
    OBJECT_PLATFORM,
    OBJECT_DEVICE,
    OBJECT_CONTEXT,
    OBJECT_QUEUE,
    OBJECT_MEMORY,
    OBJECT_SAMPLER,
    OBJECT_PROGRAM,
    OBJECT_KERNEL,
    OBJECT_EVENT,
    OBJECT_KIND_COUNT
};

struct object {
    const void *dispatch;
    _Atomic enum object_kind kind;
    atomic_uint references;
    _Atomic uint64_t serial; /* tells this object from a later one at the same address */
    cl_context context;      /* retained; null for platforms, devices and contexts */
    void (*destroy)(void *object);
    _Atomic(struct destructor *) destructors;
    struct object *next_released;
};

/* api/dispatch.c */
extern void (*const dispatch_table[])(void);

/* A zeroed object with one reference, or null. Objects of one kind all have the same size.
 * `destroy` frees what the object owns, and may be null. */
void *object_create(enum object_kind kind, size_t size, cl_context context,
                    void (*destroy)(void *object));

/* Both accept null. */
void *object_retain(void *object);
void object_release(void *object);

/* Released objects stay readable for a while, so that a stale handle is refused. */
static inline bool object_is(const void *handle, enum object_kind kind)
{
    const struct object *object = handle;
    return object && object->dispatch == (const void *)dispatch_table &&
           atomic_load_explicit(&object->kind, memory_order_relaxed) == kind;
}

/* Has `notify` called once a context or memory object is gone; the last one added runs first. */
cl_int object_add_destructor(void *object, void (*notify)(void), void *user_data);

/* They run after `destroy`, unless that has called this. */
void object_run_destructors(struct object *object, enum object_kind kind);

/* Gives the reason for an error to the context's callback (if `context` is not null) and to the
 * CL_LOG_ERRORS stream, and returns `code`. Call it with no lock held. */
__attribute__((format(printf, 3, 4), cold)) cl_int refuse(cl_context context, cl_int code,
                                                          const char *format, ...);

/* Refuses with CL_OUT_OF_HOST_MEMORY. */
cl_int out_of_memory(cl_context context);

/* For a kernel that fails after it was enqueued: like `refuse`, but if nobody listens to that, the
 * reason goes to the standard error stream. */
__attribute__((format(printf, 3, 4), cold)) cl_int complain(cl_context context, cl_int code,
                                                            const char *format, ...);

#endif
