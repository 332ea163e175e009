/* Loads PTX and launches it. compiler/cuda/abi.py is the other side of this agreement. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/printf.h"
#include "core/variant.h"
#include "cuda/gpu.h"

#define MOST_TEXTURES 16
#define INVERSE_SHIFT 20

/* A kernel's first parameter; the argument block is its second. */
struct geometry {
    uint64_t global_size[3], global_offset[3], group_count[3], first_group[3];
    void *printf_buffer, *globals;
    uint32_t enqueued_size[3], local_size[3], local_inverse[3], work_dim;
    uint32_t zero; /* which no compiler can see */
};

struct module {
    CUmodule module;
    CUfunction function;
    unsigned items_per_thread;
    size_t texture_count;
    struct {
        int argument;
        unsigned sampler;
    } textures[MOST_TEXTURES];
};

/* The compiler's notes for us are the first lines of the PTX. */
static CUresult load(struct module *module, const char *ptx, char *log, size_t log_size)
{
    char entry[1024];
    int length = 0;
    if (sscanf(ptx, "// entry %1023s // items-per-thread %u %n", entry, &module->items_per_thread,
               &length) != 2)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t *count = &module->texture_count; *count < MOST_TEXTURES; ++*count)
        if (sscanf(ptx += length, "// texture %d %u %n", &module->textures[*count].argument,
                   &module->textures[*count].sampler, &length) != 2)
            break;
    TRY(assemble(&module->module, ptx, log, log_size));
    return driver.cuModuleGetFunction(&module->function, module->module, entry);
}

cl_int gpu_load(cl_device_id device, cl_context context, struct code *code)
{
    TRY(gpu_enter(gpu_of(device), context));
    char log[2048] = "";
    struct module *module = calloc(1, sizeof *module);
    CUresult result = module ? load(module, code->native->data, log, sizeof log)
                             : CUDA_ERROR_OUT_OF_MEMORY;
    gpu_leave();
    if (result)
        free(module);
    else
        code->handle = module;
    return gpu_explain(gpu_of(device), context, result, *log ? log : code->name);
}

void gpu_unload(cl_device_id device, struct code *code)
{
    struct module *module = code->handle;
    if (module && gpu_enter_to_free(gpu_of(device))) {
        driver.cuModuleUnload(module->module);
        gpu_leave();
    }
    free(module);
}

/* Blocks are one-dimensional, and the kernel works out its local ids. A range takes several grids
 * where it has more groups than CUDA allows, or a smaller group at the end of a dimension. */
static CUresult launch_grids(const struct launch *launch, struct geometry *geometry,
                             unsigned *blocks, int axis, CUstream stream)
{
    if (axis < 0) {
        const struct module *module = launch->code->handle;
        const uint32_t *local = geometry->local_size;
        return driver.cuLaunchKernel(module->function, blocks[0], blocks[1], blocks[2],
                                     local[0] * local[1] * local[2] / module->items_per_thread, 1,
                                     1, (unsigned)launch->local_bytes, stream,
                                     (void *[]){geometry, launch->arguments}, NULL);
    }
    size_t global = launch->grid.global[axis], local = launch->grid.local[axis];
    size_t full = global / local, limit = axis ? UINT16_MAX : INT32_MAX;
    for (size_t first = 0; first < geometry->group_count[axis]; first += blocks[axis]) {
        uint32_t size = (uint32_t)(first < full ? local : global % local);
        blocks[axis] = first < full ? (unsigned)SMALLER(full - first, limit) : 1;
        geometry->first_group[axis] = first;
        geometry->local_size[axis] = size;
        geometry->local_inverse[axis] = DIVIDE_UP(1u << INVERSE_SHIFT, size);
        TRY(launch_grids(launch, geometry, blocks, axis - 1, stream));
    }
    return 0;
}

static void bind_textures(struct gpu *gpu, const struct command *command, CUstream stream)
{
    const struct launch *launch = &command->launch;
    const struct module *module = launch->code->handle;
    for (size_t i = 0; i < module->texture_count; i++)
        for (struct use *use = command->uses; use < command->uses + command->use_count; use++)
            if (use->argument == module->textures[i].argument) {
                size_t offset = launch->routine->info->arguments[use->argument].offset;
                ((struct image_argument *)(launch->arguments + offset))->texture =
                    texture_for(gpu, use->memory, module->textures[i].sampler, stream);
            }
}

CUresult launch_enqueue(struct task *task, CUstream stream)
{
    const struct launch *launch = &task->job.command->launch;
    const struct grid *grid = &launch->grid;
    const struct module *module = launch->code->handle;
    struct gpu *gpu = gpu_of(task->job.command->device);
    if (launch->prints) {
        TRY(recycler_take(gpu, &gpu->pinned_memory, PRINTF_BUFFER_SIZE, &task->printed));
        printf_prepare(memset(task->printed, 0, PRINTF_BUFFER_SIZE), PRINTF_BUFFER_SIZE);
    }
    /* Padding can take a kernel past the 48 kB that it gets without asking. */
    if (launch->local_bytes > gpu->device.facts.local_memory_size / 2)
        driver.cuFuncSetAttribute(module->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  (int)LARGER(launch->local_bytes, 48 << 10));
    bind_textures(gpu, task->job.command, stream);
    struct geometry geometry = {.printf_buffer = task->printed,
                                .globals = launch->globals,
                                .work_dim = (uint32_t)grid->dimensions};
    for (int axis = 0; axis < 3; axis++) {
        geometry.global_size[axis] = grid->global[axis];
        geometry.global_offset[axis] = grid->offset[axis];
        geometry.group_count[axis] = DIVIDE_UP(grid->global[axis], grid->local[axis]);
        geometry.enqueued_size[axis] = (uint32_t)grid->local[axis];
    }
    return launch_grids(launch, &geometry, (unsigned[3]){0}, 2, stream);
}

void launch_conclude(struct task *task)
{
    struct gpu *gpu = gpu_of(task->job.command->device);
    if (task->printed) {
        printf_flush(task->printed, PRINTF_BUFFER_SIZE);
        recycler_give(gpu, &gpu->pinned_memory, PRINTF_BUFFER_SIZE, task->printed);
    }
}
