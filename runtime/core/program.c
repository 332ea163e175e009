#include "core/program.h"

#include <stdlib.h>
#include <string.h>

void build_clear(struct build *build)
{
    free(build->options);
    free(build->log);
    binary_release(build->binary);
    executable_release(build->executable);
    object_release(build->globals);
    object_release(build->filling_globals);
}

static void destroy_program(void *object)
{
    cl_program program = object;
    for (size_t i = 0; i < program->device_count; i++) {
        build_clear(&program->builds[i]);
        object_release(program->devices[i]);
    }
    free(program->builds);
    free(program->devices);
    free(program->source);
}

cl_program program_create(cl_context context, const cl_device_id *devices, size_t count)
{
    cl_program program = object_create(OBJECT_PROGRAM, sizeof *program, context, destroy_program);
    if (!program || !(program->devices = calloc(count, sizeof *devices)) ||
        !(program->builds = calloc(count, sizeof *program->builds))) {
        object_release(program);
        return NULL;
    }
    program->device_count = count;
    for (size_t i = 0; i < count; i++) {
        program->devices[i] = object_retain(devices[i]);
        program->builds[i].status = CL_BUILD_NONE;
    }
    return program;
}

static void destroy_kernel(void *object)
{
    cl_kernel kernel = object;
    free(kernel->routines);
    free(kernel->arguments);
    free(kernel->block);
    kernel->program->kernel_count--;
    object_release(kernel->program);
}

cl_kernel kernel_create(cl_program program, const struct kernel_info *info)
{
    cl_kernel kernel =
        object_create(OBJECT_KERNEL, sizeof *kernel, program->object.context, destroy_kernel);
    if (!kernel)
        return NULL;
    kernel->program = object_retain(program);
    program->kernel_count++;
    kernel->info = info;
    size_t values_offset = ROUND_UP((size_t)info->arguments_size, sizeof(uint64_t));
    kernel->block_size = values_offset + info->argument_count * sizeof(uint64_t);
    kernel->block = calloc(1, kernel->block_size + 1);
    kernel->arguments = calloc(info->argument_count + 1, sizeof *kernel->arguments);
    kernel->routines = calloc(program->device_count, sizeof *kernel->routines);
    if (!kernel->block || !kernel->arguments || !kernel->routines) {
        object_release(kernel);
        return NULL;
    }
    kernel->values = (void *)(kernel->block + values_offset);
    return kernel;
}

cl_kernel kernel_clone(cl_kernel original)
{
    cl_kernel kernel = kernel_create(original->program, original->info);
    if (!kernel)
        return NULL;
    memcpy(kernel->block, original->block, kernel->block_size);
    memcpy(kernel->arguments, original->arguments,
           kernel->info->argument_count * sizeof *kernel->arguments);
    memcpy(kernel->routines, original->routines,
           kernel->program->device_count * sizeof *kernel->routines);
    kernel->reaches_svm = original->reaches_svm;
    return kernel;
}

void kernel_set_value(cl_kernel kernel, size_t index, const void *value)
{
    const struct argument_info *info = &kernel->info->arguments[index];
    memcpy(kernel->block + info->offset, value, info->size);
    if (info->is_integer || info->kind == ARGUMENT_SAMPLER)
        memcpy(&kernel->values[index], value, SMALLER(info->size, sizeof(uint64_t)));
    kernel->arguments[index] = (struct argument){.is_set = true};
}

void kernel_set_memory(cl_kernel kernel, size_t index, cl_mem memory)
{
    struct image_argument bytes = {0}; /* for a buffer, only its null address is taken */
    if (memory && memory->type != CL_MEM_OBJECT_BUFFER) {
        const struct image *image = &memory->image;
        bytes = (struct image_argument){.row_pitch = image->row_pitch,
                                        .slice_pitch = image->slice_pitch,
                                        .width = (int32_t)image->width,
                                        .height = (int32_t)image->height,
                                        .depth = (int32_t)image->depth,
                                        .layers = (int32_t)image->layers};
        kernel->values[index] = (uint64_t)image->format.image_channel_order << 32 |
                                image->format.image_channel_data_type;
    }
    kernel_set_value(kernel, index, &bytes);
    kernel->arguments[index].memory = memory;
    kernel->arguments[index].serial = memory ? memory->object.serial : 0;
}

void kernel_set_svm(cl_kernel kernel, size_t index, const void *pointer)
{
    kernel_set_value(kernel, index, &pointer);
    kernel->arguments[index].svm = (void *)pointer;
}

void kernel_set_sampler(cl_kernel kernel, size_t index, cl_sampler sampler)
{
    uint64_t bits = (sampler->normalised ? SAMPLER_NORMALISED : 0) |
                    (sampler->addressing - CL_ADDRESS_NONE) * SAMPLER_ADDRESSING_STEP |
                    (sampler->filter - CL_FILTER_NEAREST + 1) * SAMPLER_FILTER_STEP;
    kernel_set_value(kernel, index, &bits);
}

void kernel_set_local(cl_kernel kernel, size_t index, size_t size)
{
    /* The limit is far above any device's memory, and keeps sums from overflowing. */
    kernel->arguments[index] =
        (struct argument){.is_set = true, .local_bytes = SMALLER(size, (size_t)1 << 40)};
}

size_t kernel_local_bytes(cl_kernel kernel, const struct kernel_info *info)
{
    size_t bytes = info->local_bytes;
    for (size_t i = 0; i < info->argument_count; i++)
        bytes += kernel->arguments[i].local_bytes;
    return bytes;
}
