/* Puts commands into streams. The enqueueing thread does that itself unless it would block. */
#include <stdlib.h>

#include "core/variant.h"
#include "cuda/gpu.h"

/* The driver copies a pageable upload of this size into the stream before it returns. */
#define INLINE_UPLOAD_SIZE (64 << 10)

CUresult queue_stream(cl_command_queue queue, enum lane_kind kind, CUstream *stream)
{
    struct gpu *gpu = gpu_of(queue->device);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_lock(&gpu->lock);
    struct lanes *lanes = queue->backend;
    if (!lanes && (lanes = queue->backend = calloc(1, sizeof *lanes))) {
        lanes->next = gpu->queues;
        gpu->queues = lanes;
    }
    if (lanes) {
        CUstream *own = &lanes->lane[kind].stream;
        result = *own ? 0 : driver.cuStreamCreate(own, CU_STREAM_NON_BLOCKING);
        *stream = *own;
    }
    pthread_mutex_unlock(&gpu->lock);
    return result;
}

void gpu_forget_queue(cl_command_queue queue)
{
    struct gpu *gpu = gpu_of(queue->device);
    struct lanes *lanes = queue->backend, **link = &gpu->queues;
    if (!lanes || !gpu_enter_to_free(gpu))
        return;
    pthread_mutex_lock(&gpu->lock);
    while (*link != lanes)
        link = &(*link)->next;
    *link = lanes->next;
    pthread_mutex_unlock(&gpu->lock);
    for (int kind = 0; kind < LANE_COUNT; kind++)
        if (lanes->lane[kind].stream)
            driver.cuStreamDestroy(lanes->lane[kind].stream);
    gpu_leave();
    free(lanes);
}

static CUresult follow(const struct task *task, const struct touch *touches, size_t count,
                       CUstream stream, bool may_block)
{
    struct gpu *gpu = gpu_of(task->job.command->device);
    CUresult result;
    pthread_mutex_lock(&gpu->lock);
    while ((result = task_follow(task, touches, count, stream)) == CUDA_ERROR_NOT_READY &&
           may_block)
        gpu_await_progress(gpu);
    pthread_mutex_unlock(&gpu->lock);
    return result;
}

static struct placement *placement_of(struct storage *storage, cl_device_id device)
{
    return storage->copies[device->place].backend;
}

/* Waits, or has a stream wait, for what must precede the moves that binding will start. That is
 * done beforehand because a move holds its storage's lock. */
static CUresult prepare_moves(const struct task *task, bool may_block)
{
    struct command *command = task->job.command;
    for (struct use *use = command->uses; use < command->uses + command->use_count; use++) {
        struct storage *storage = use->memory->storage;
        if (storage_is_resident(storage, use->on_host ? NULL : command->device, use->offset,
                                use->size, use->access))
            continue;
        size_t host = (uintptr_t)storage->copies[HOST_PLACE].address + use->offset;
        struct touch touches[] = {{storage, use->offset, use->offset + use->size, !use->on_host},
                                  {NULL, host, host + use->size, use->on_host}};
        CUstream stream = NULL;
        if (storage->pinned_by)
            TRY(queue_stream(command->queue, use->on_host ? DOWNLOAD : UPLOAD, &stream));
        TRY(follow(task, touches, LENGTH(touches), stream, may_block));
    }
    return 0;
}

/* A move from or to pinned memory is left to a stream. The core counts its bytes as valid at once,
 * so every later use of the storage waits for the `arrival`. */
static CUresult move(cl_device_id device, struct command *command, struct storage *storage,
                     size_t offset, size_t size, enum direction direction)
{
    struct placement *placement = placement_of(storage, device);
    char *host = storage->copies[HOST_PLACE].address + offset;
    char *own = storage->copies[device->place].address + offset;
    char *target = direction == TO_HOST ? host : own, *source = direction == TO_HOST ? own : host;
    if (storage->is_svm)
        return 0;
    if (!storage->pinned_by)
        return transfer_staged(gpu_of(device), target, source, size, direction);

    CUstream stream = gpu_of(device)->staging[direction];
    if (command)
        TRY(queue_stream(command->queue, direction == TO_HOST ? DOWNLOAD : UPLOAD, &stream));
    CUevent arrival = placement->arrival;
    if (arrival)
        CUDA(cuStreamWaitEvent(stream, arrival, 0));
    else
        CUDA(cuEventCreate(&arrival, CU_EVENT_DISABLE_TIMING));
    placement->arrival = arrival;
    CUDA(cuMemcpyAsync(target, source, size, stream));
    CUDA(cuEventRecord(arrival, stream));
    return command ? 0 : driver.cuEventSynchronize(arrival);
}

cl_int gpu_move(cl_device_id device, struct command *command, struct storage *storage,
                size_t offset, size_t size, enum direction direction)
{
    TRY(gpu_enter(gpu_of(device), storage->context));
    CUresult result = move(device, command, storage, offset, size, direction);
    gpu_leave();
    return gpu_explain(gpu_of(device), storage->context, result, "moving a buffer");
}

/* Makes the stream wait for moves of the command's buffers; tells whether any is under way. */
static bool follow_arrivals(struct command *command, CUstream stream)
{
    bool any = false;
    for (size_t i = 0; i < command->use_count; i++) {
        struct placement *placement = placement_of(command->uses[i].memory->storage,
                                                   command->device);
        CUevent arrival = placement ? placement->arrival : NULL;
        if (arrival && driver.cuEventQuery(arrival)) {
            driver.cuStreamWaitEvent(stream, arrival, 0);
            any = true;
        }
    }
    return any;
}

static bool is_small_upload(const struct task *task)
{
    const struct transfer *copy = &task->job.command->transfer;
    struct touch host = {NULL, (uintptr_t)copy->source.address, 0, false};
    host.end = host.begin + copy->region[0];
    return copy->region[0] <= INLINE_UPLOAD_SIZE && copy->region[1] * copy->region[2] == 1 &&
           !follow(task, &host, 1, NULL, false);
}

static enum lane_kind choose_lane(const struct task *task)
{
    const struct command *command = task->job.command;
    const struct area *source = &command->transfer.source, *target = &command->transfer.target;
    if (command->operation == OPERATION_NONE && command->use_count)
        return command->uses[command->use_count - 1].on_host ? DOWNLOAD : UPLOAD;
    if (command->operation == OPERATION_NONE || command->operation == OPERATION_LAUNCH)
        return COMPUTE;
    if (!target->memory)
        return is_pageable(target->address) ? STAGED_DOWNLOAD : DOWNLOAD;
    if (command->operation == OPERATION_FILL || source->memory)
        return COMPUTE;
    return is_pageable(source->address) && !is_small_upload(task) ? STAGED_UPLOAD : UPLOAD;
}

static CUresult enqueue_operation(struct task *task, CUstream stream)
{
    struct command *command = task->job.command;
    if (command->operation == OPERATION_LAUNCH)
        return launch_enqueue(task, stream);
    return command->operation == OPERATION_NONE ? 0 : transfer_enqueue(command, stream);
}

/* A command of no operation is timed by the moves that binding it starts. */
static CUresult start_timer(struct task *task, CUstream stream)
{
    if (!task->job.command->profiled || task->begin || task->kind >= STAGED_UPLOAD)
        return 0;
    CUDA(cuEventCreate(&task->begin, 0));
    return driver.cuEventRecord(task->begin, stream);
}

/* On success the task is in its lane, or has nothing left to do and no lane. */
static CUresult enqueue(struct task *task, bool may_move, bool may_block, bool *in_lane)
{
    struct command *command = task->job.command;
    CUstream stream;
    TRY(queue_stream(command->queue, COMPUTE, &stream));
    if ((task->kind = choose_lane(task)) != COMPUTE)
        TRY(queue_stream(command->queue, task->kind, &stream));
    /* A barrier always takes its place in the stream, which may be waiting for a foreign one. */
    bool is_idle = command->operation == OPERATION_NONE && !may_move &&
                   command->type != CL_COMMAND_BARRIER &&
                   !follow(task, task->touches, task->touch_count, NULL, false);
    if (task->kind < STAGED_UPLOAD && !is_idle)
        TRY(follow(task, task->touches, task->touch_count, stream, may_block));
    if (command->operation == OPERATION_NONE && !is_idle)
        TRY(start_timer(task, stream));

    if (may_move)
        TRY(prepare_moves(task, may_block));
    task->status = command_bind(command);
    if (task->status || (!follow_arrivals(command, stream) && is_idle))
        return 0;
    TRY(start_timer(task, stream));
    if (task->kind < STAGED_UPLOAD)
        TRY(enqueue_operation(task, stream));
    TRY(task_issue(task, stream));
    *in_lane = true;
    return 0;
}

/* False if the task needs a thread that may block. */
static bool start(struct task *task, bool may_move, bool may_block)
{
    struct command *command = task->job.command;
    struct gpu *gpu = gpu_of(command->device);
    bool in_lane = false;
    cl_int status = gpu_enter(gpu, command->object.context);
    if (!status) {
        CUresult result = enqueue(task, may_move, may_block, &in_lane);
        gpu_leave();
        if (result == CUDA_ERROR_NOT_READY)
            return false;
        status = gpu_explain(gpu, command->object.context, result, "starting a command");
    }
    if (in_lane) {
        bool is_staged = task->kind >= STAGED_UPLOAD;
        command_issued(command);
        task->issued = true;
        if (is_staged)
            gpu_advance(gpu);
    } else {
        task_finish(task, status ? status : task->status);
    }
    return true;
}

static void start_blocking(struct job *job)
{
    start((struct task *)job, true, true);
}

/* Whether all that binding has left to do is to put copies of pinned memory into streams. */
static bool moves_by_dma(struct command *command)
{
    for (struct use *use = command->uses; use < command->uses + command->use_count; use++) {
        struct storage *storage = use->memory->storage;
        if (pthread_mutex_trylock(&storage->lock) != 0)
            return false;
        bool by_dma = storage->pinned_by;
        for (unsigned place = HOST_PLACE + 1; place < MAX_PLACES; place++)
            by_dma &= !storage->copies[place].address == (place != command->device->place);
        pthread_mutex_unlock(&storage->lock);
        if (!by_dma && !storage_is_resident(storage, use->on_host ? NULL : command->device,
                                            use->offset, use->size, use->access))
            return false;
    }
    return command->operation != OPERATION_LAUNCH || variant_is_ready(command);
}

void gpu_submit(struct command *command)
{
    struct task *task = task_create(command);
    if (!task) {
        command_finish(command, CL_OUT_OF_HOST_MEMORY);
        return;
    }
    bool is_resident = command_is_resident(command);
    if (!(is_resident || moves_by_dma(command)) || !start(task, !is_resident, false)) {
        task->job.run = start_blocking;
        job_post(&task->job);
    }
}
