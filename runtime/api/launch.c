/* Launching kernels. */
#include "api/api.h"

static cl_int check_arguments(cl_kernel kernel, const struct kernel_info *info, cl_device_id device)
{
    cl_context context = kernel->object.context;
    for (size_t i = 0; i < info->argument_count; i++) {
        const struct argument *argument = &kernel->arguments[i];
        REQUIRE(argument->is_set, context, CL_INVALID_KERNEL_ARGS,
                "argument %zu of kernel %s, %s, is not set", i, info->name,
                info->arguments[i].name);
        REQUIRE(!argument->memory || (object_is(argument->memory, OBJECT_MEMORY) &&
                                      argument->memory->object.serial == argument->serial),
                context, CL_INVALID_MEM_OBJECT,
                "argument %zu of kernel %s, %s, has been released since it was set", i, info->name,
                info->arguments[i].name);
    }
    REQUIRE(kernel_local_bytes(kernel, info) <= device->facts.local_memory_size, context,
            CL_OUT_OF_RESOURCES,
            "kernel %s needs %zu bytes of local memory, and the device has %lu", info->name,
            kernel_local_bytes(kernel, info), device->facts.local_memory_size);
    REQUIRE(info->private_bytes <= PRIVATE_BYTES_OF_GROUP, context, CL_OUT_OF_RESOURCES,
            "kernel %s needs %lu bytes of private memory, over the limit of %lu MiB for a group",
            info->name, info->private_bytes, PRIVATE_BYTES_OF_GROUP >> 20);
    return CL_SUCCESS;
}

static cl_int check_groups(cl_context context, const struct kernel_info *info, cl_device_id device,
                           const struct grid *grid)
{
    size_t items = 1, limit = kernel_group_limit(info, device);
    for (int d = 0; d < 3; d++) {
        size_t local = grid->local[d], widest = device->facts.max_item_sizes[d];
        REQUIRE(!info->required_size[0] || local == info->required_size[d], context,
                CL_INVALID_WORK_GROUP_SIZE, "kernel %s requires a local size of %u in dimension %d",
                info->name, info->required_size[d], d);
        REQUIRE(local && local <= widest, context,
                local ? CL_INVALID_WORK_ITEM_SIZE : CL_INVALID_WORK_GROUP_SIZE,
                "the local size in dimension %d must be 1 to %zu, not %zu", d, widest, local);
        REQUIRE(
            !info->uniform_groups || grid->global[d] % local == 0, context,
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size %zu does not divide the global size %zu in dimension %d, as it must "
            "without -cl-std=CL3.0",
            local, grid->global[d], d);
        items *= local;
    }
    REQUIRE(items <= limit, context, CL_INVALID_WORK_GROUP_SIZE,
            "a work-group of kernel %s can have %zu work-items, not %zu", info->name, limit, items);
    return CL_SUCCESS;
}

/* Gives the position of the queue's device in the kernel's program, and the grid. */
static cl_int plan(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                   const size_t *offset, const size_t *global, const size_t *local, int *index,
                   struct grid *grid)
{
    cl_context context = queue->object.context;
    TRY(check_handle(kernel, OBJECT_KERNEL, context));
    *index = device_index(kernel->program->devices, kernel->program->device_count, queue->device);
    REQUIRE(*index >= 0 && kernel->routines[*index], context, CL_INVALID_PROGRAM_EXECUTABLE,
            "kernel %s is not built for %s", kernel->info->name, queue->device->facts.name);
    REQUIRE(dimensions >= 1 && dimensions <= 3, context, CL_INVALID_WORK_DIMENSION,
            "a launch has 1 to 3 dimensions, not %u", dimensions);
    const struct kernel_info *info = kernel->routines[*index]->info;
    TRY(check_arguments(kernel, info, queue->device));

    const uint32_t *required = info->required_size;
    *grid = (struct grid){dimensions, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    size_t items = 1;
    for (cl_uint d = 0; d < dimensions; d++) {
        grid->global[d] = global ? global[d] : 0;
        grid->offset[d] = offset ? offset[d] : 0;
        grid->local[d] = local ? local[d] : required[d];
        REQUIRE(grid->offset[d] <= SIZE_MAX - grid->global[d], context, CL_INVALID_GLOBAL_OFFSET,
                "the global offset and size in dimension %u add up to more than size_t holds", d);
        REQUIRE(!__builtin_mul_overflow(items, grid->global[d], &items) && items <= SIZE_MAX / 2,
                context, CL_INVALID_GLOBAL_WORK_SIZE, "there are 2^63 work-items or more");
    }
    if (local || required[0])
        return items ? check_groups(context, info, queue->device, grid) : CL_SUCCESS;
    launch_choose_groups(info, queue->device, grid);
    return CL_SUCCESS;
}

static cl_int launch(struct request *request, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *global, const size_t *local)
{
    int index;
    struct grid grid;
    struct command *command;
    TRY(check_request(request));
    TRY(plan(request->queue, kernel, dimensions, offset, global, local, &index, &grid));
    if (grid_items(&grid) == 0)
        return enqueue_fence(request);
    TRY(launch_create(request->queue, kernel, (size_t)index, &grid, &command, &request->extra));
    cl_int status = enqueue(request, command);
    object_release(request->extra);
    return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local,
                              WAITS_AND_EVENT)
{
    return launch(REQUEST(CL_COMMAND_NDRANGE_KERNEL, false), kernel, dimensions, offset, global,
                  local);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, WAITS_AND_EVENT)
{
    const size_t one = 1;
    return launch(REQUEST(CL_COMMAND_TASK, false), kernel, 1, NULL, &one, &one);
}

cl_int clGetKernelSuggestedLocalWorkSizeKHR(cl_command_queue queue, cl_kernel kernel,
                                            cl_uint dimensions, const size_t *offset,
                                            const size_t *global, size_t *local)
{
    int index;
    struct grid grid;
    TRY(check_handle(queue, OBJECT_QUEUE, NULL));
    TRY(plan(queue, kernel, dimensions, offset, global, NULL, &index, &grid));
    cl_context context = queue->object.context;
    REQUIRE(grid_items(&grid), context, CL_INVALID_GLOBAL_WORK_SIZE, "there are no work-items");
    REQUIRE(local, context, CL_INVALID_VALUE, "there is nowhere to put the local size");
    memcpy(local, grid.local, dimensions * sizeof *local);
    return CL_SUCCESS;
}
