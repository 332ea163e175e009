/* Copies and fills. */
#include <string.h>

#include "cuda/gpu.h"

int pointer_attribute(const void *address, int name)
{
    int value = 0;
    driver.cuPointerGetAttributes(1, &name, (void *[]){&value}, address);
    return value;
}

bool is_pageable(const void *address)
{
    return !pointer_attribute(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
}

static bool is_flat(const struct area *area, const size_t *region)
{
    return (region[1] == 1 || area->row_pitch == region[0]) &&
           (region[2] == 1 || area->slice_pitch == region[0] * region[1]);
}

size_t transfer_flat_size(const struct transfer *transfer)
{
    const size_t *region = transfer->region;
    bool flat = is_flat(&transfer->target, region) && is_flat(&transfer->source, region);
    return flat ? region[0] * region[1] * region[2] : 0;
}

static CUresult copy_region(const struct transfer *copy, CUstream stream)
{
    const struct area *source = &copy->source, *target = &copy->target;
    size_t width = copy->region[0], rows = copy->region[1], slices = copy->region[2];
    if (transfer_flat_size(copy))
        return driver.cuMemcpyAsync(target->address, source->address, transfer_flat_size(copy),
                                    stream);
    if (source->slice_pitch == rows * source->row_pitch &&
        target->slice_pitch == rows * target->row_pitch) {
        rows *= slices;
        slices = 1;
    }
    for (size_t z = 0; z < slices; z++) {
        CUDA_MEMCPY2D slice = {
            {.memory_type = CU_MEMORYTYPE_UNIFIED,
             .device = source->address + z * source->slice_pitch,
             .pitch = LARGER(source->row_pitch, width)},
            {.memory_type = CU_MEMORYTYPE_UNIFIED,
             .device = target->address + z * target->slice_pitch,
             .pitch = LARGER(target->row_pitch, width)},
            width,
            rows,
        };
        CUDA(cuMemcpy2DAsync(&slice, stream));
    }
    return 0;
}

/* Writes the pattern once, and then doubles what has been written, one dimension after another. */
static CUresult fill(const struct transfer *fill, CUstream stream)
{
    const struct area *target = &fill->target;
    const unsigned char *pattern = fill->pattern;
    size_t period = fill->pattern_size, region[3];
    while (period > 1 && !memcmp(pattern, pattern + period / 2, period / 2))
        period /= 2;
    memcpy(region, fill->region, sizeof region);
    if (is_flat(target, region)) {
        region[0] *= region[1] * region[2];
        region[1] = region[2] = 1;
    }

    struct transfer copy = {*target, *target, .region = {region[0], 1, 1}};
    uint32_t word;
    memcpy(&word, pattern, sizeof word);
    if (target->memory && period == 1)
        CUDA(cuMemsetD8Async(target->address, *pattern, region[0], stream));
    else if (target->memory && period == 4 && (uintptr_t)target->address % 4 == 0)
        CUDA(cuMemsetD32Async(target->address, word, region[0] / 4, stream));
    else
        CUDA(cuMemcpyAsync(target->address, pattern, copy.region[0] = period, stream));

    size_t pitches[] = {1, target->row_pitch, target->slice_pitch};
    for (int axis = 0; axis < 3; axis++) {
        for (size_t done = copy.region[axis]; done < region[axis]; done *= 2) {
            copy.target.address = target->address + done * pitches[axis];
            copy.region[axis] = SMALLER(done, region[axis] - done);
            TRY(copy_region(&copy, stream));
        }
        copy.region[axis] = region[axis];
    }
    return 0;
}

CUresult transfer_enqueue(const struct command *command, CUstream stream)
{
    return (command->operation == OPERATION_FILL ? fill : copy_region)(&command->transfer, stream);
}
