/* What the files of the CUDA device share. docs/gpu.md explains the design.
 *
 * Functions that return a CUresult expect the device's context to be current. */
#ifndef MANYLANE_CUDA_GPU_H
#define MANYLANE_CUDA_GPU_H

#include "core/command.h"
#include "cuda/driver.h"

/* Work for another thread. */
struct job {
    void (*run)(struct job *job);
    struct command *command; /* whose waiters may do the job themselves; may be null */
    struct job *next;
};

/* Bytes that a command reads or writes: of a storage, or of the host if that is null. */
struct touch {
    const struct storage *storage;
    size_t begin, end;
    bool writes;
};

/* The tasks of a lane run in order. A stream runs those of the first three; transfers of pageable
 * memory need a thread of ours to drive them. */
enum lane_kind { COMPUTE, UPLOAD, DOWNLOAD, STAGED_UPLOAD, STAGED_DOWNLOAD, LANE_COUNT };

struct lane {
    CUstream stream; /* made on first use */
    struct task *oldest, *newest;
};

/* A queue's `backend`. */
struct lanes {
    struct lane lane[LANE_COUNT];
    struct lanes *next;
};

/* A command from its submission until it finishes. */
struct task {
    struct job job;
    enum lane_kind kind;
    struct task *older, *newer;
    bool holds_back; /* nothing overtakes it */
    atomic_bool issued;
    cl_int status;
    CUevent begin, end;
    void *printed;
    size_t touch_count;
    struct touch touches[];
};

/* A storage's `backend`. Shared virtual memory has none, nor has what another library lent. */
struct placement {
    _Atomic(CUevent) arrival; /* of the latest move that was left to a stream */
};

/* Released blocks, the newest last. */
struct recycler {
    struct block {
        void *address;
        size_t size;
    } blocks[256];
    size_t count, bytes;
};

struct gpu {
    struct _cl_device_id device;
    int ordinal;
    _Atomic(CUcontext) context;
    _Atomic CUresult lost; /* the error after which the context refuses all work */
    CUstream staging[2], timer; /* the first by direction */

    pthread_mutex_t memory_lock; /* guards the recyclers and images' textures */
    struct recycler device_memory, pinned_memory;

    pthread_mutex_t lock; /* guards what follows, and the lanes */
    pthread_cond_t progress, alarm;
    struct lanes *queues;
    atomic_size_t unfinished;
    _Atomic uint64_t active, hurried; /* when a task last came or went; when the host last asked */
    struct job watcher;
    bool watcher_sleeps;
    CUevent epoch, spare_events[1024];
    uint64_t epoch_time;
    size_t spare_count;
};

static inline struct gpu *gpu_of(cl_device_id device)
{
    return device->backend;
}

/* device.c. Makes the primary context current until `gpu_leave`, if the device can be used. */
cl_int gpu_enter(struct gpu *gpu, cl_context context);
/* The same without a complaint: a device that cannot be used has nothing left to free. */
bool gpu_enter_to_free(struct gpu *gpu);
void gpu_leave(void);
/* OpenCL's code for a result, whose reason it reports. Hold no lock of the device. */
cl_int gpu_explain(struct gpu *gpu, cl_context context, CUresult result, const char *action);
/* Whether this is a child of the process that started the driver. */
extern bool gpu_forked;
const char *gpu_missing_reason(void);

/* jobs.c. Has another thread run the job. */
void job_post(struct job *job);
/* Runs a posted job that `command` waits for, if there is one. */
bool job_steal(struct command *command);

/* hazards.c */
struct task *task_create(struct command *command);
/* Makes `stream` wait for every task that must precede these touches of `task`. With no stream,
 * or where a thread drives such a task, the result is CUDA_ERROR_NOT_READY. Hold the lock. */
CUresult task_follow(const struct task *task, const struct touch *touches, size_t count,
                     CUstream stream);

/* schedule.c */
void gpu_submit(struct command *command);
cl_int gpu_move(cl_device_id device, struct command *command, struct storage *storage,
                size_t offset, size_t size, enum direction direction);
void gpu_forget_queue(cl_command_queue queue);
/* One of the queue's streams, which it makes if need be. */
CUresult queue_stream(cl_command_queue queue, enum lane_kind kind, CUstream *stream);

/* completion.c */
bool gpu_help(struct command *command);
void gpu_hurry(cl_device_id device);
/* Finishes the tasks that are done, and starts the staged ones that are due. False if none is. */
bool gpu_advance(struct gpu *gpu);
/* Puts a task at the end of its lane, from where it will be finished. */
CUresult task_issue(struct task *task, CUstream stream);
void task_finish(struct task *task, cl_int status);
/* Sleeps until some task has come or gone. Hold the lock. */
void gpu_await_progress(struct gpu *gpu);

/* memory.c */
CUresult recycler_take(struct gpu *gpu, struct recycler *recycler, size_t size, void **address);
void recycler_give(struct gpu *gpu, struct recycler *recycler, size_t size, void *address);
cl_int gpu_allocate(cl_device_id device, struct storage *storage);
void gpu_free(cl_device_id device, struct storage *storage);
void *gpu_allocate_pinned(cl_device_id device, size_t size);
void gpu_free_pinned(cl_device_id device, void *memory, size_t size);

/* transfer.c */
int pointer_attribute(const void *address, int name);
bool is_pageable(const void *address);
/* The number of bytes if they are contiguous on both sides; otherwise 0. */
size_t transfer_flat_size(const struct transfer *transfer);
CUresult transfer_enqueue(const struct command *command, CUstream stream);

/* staging.c. Copies between pageable and device memory, and waits for the bytes. */
CUresult transfer_staged(struct gpu *gpu, char *target, const char *source, size_t size,
                         enum direction direction);

/* assembler.c */
CUresult assemble(CUmodule *module, const char *ptx, char *log, size_t log_size);

/* launch.c */
cl_int gpu_load(cl_device_id device, cl_context context, struct code *code);
void gpu_unload(cl_device_id device, struct code *code);
CUresult launch_enqueue(struct task *task, CUstream stream);
/* Writes out and frees what the task printed. */
void launch_conclude(struct task *task);

/* texture.c. An object with which the stream can filter the image linearly, or 0 if none can. */
uint64_t texture_for(struct gpu *gpu, cl_mem image, unsigned sampler, CUstream stream);
/* Copies between one layer of an image, at `own`, and a CUDA array of the same shape. */
CUresult array_copy(void *array, char *own, const struct image *image, bool to_array,
                    CUstream stream);
void gpu_forget_image(cl_device_id device, cl_mem image);

#endif
