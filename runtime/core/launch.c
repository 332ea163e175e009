/* Turns a kernel and its arguments into a command. */
#include <string.h>

#include "core/check.h"
#include "core/event.h"
#include "core/program.h"
#include "core/threads.h"

/* The shape of the work-groups that we choose. */
#define MOST_ITEMS_ON_CPU 1024
#define MOST_ITEMS_ON_GPU 256
#define WIDEST_ROW 256
#define MOST_ROWS 8
#define GROUPS_FOR_EACH_UNIT 4
#define BLOCK_WIDTH 64
#define BLOCK_HEIGHT 32
#define BLOCKS_FOR_EACH_UNIT 16

size_t kernel_group_limit(const struct kernel_info *info, cl_device_id device)
{
    const uint32_t *required = info->required_size;
    uint64_t fitting = PRIVATE_BYTES_OF_GROUP / LARGER(info->private_bytes, 1);
    if (required[0])
        fitting = (uint64_t)required[0] * required[1] * required[2];
    return SMALLER(device->facts.max_group_size, LARGER(fitting, 1));
}

/* The largest divisor up to `limit`, preferring those that fill whole vectors. */
static size_t widest_divisor(size_t size, size_t limit)
{
    static const size_t steps[] = {64, 16, 1};
    for (size_t i = 0; i < LENGTH(steps); i++)
        for (size_t width = SMALLER(limit, size) / steps[i] * steps[i]; width; width -= steps[i])
            if (size % width == 0)
                return width;
    return 1;
}

/* Kernels walk memory along either dimension, and a CPU's lanes need room along that one. */
static bool choose_blocks(cl_device_id device, size_t limit, struct grid *grid)
{
    const size_t *global = grid->global;
    size_t blocks = (size_t)device->facts.compute_units * BLOCKS_FOR_EACH_UNIT;
    size_t budget = SMALLER(SMALLER(limit, grid_items(grid) / blocks), BLOCK_WIDTH * BLOCK_HEIGHT);
    size_t width = global[0] % BLOCK_WIDTH ? widest_divisor(global[0], WIDEST_ROW) : BLOCK_WIDTH;
    size_t height = BLOCK_HEIGHT;
    while (height && (width * height > budget || global[1] % height))
        height -= MOST_ROWS;
    if (!height)
        return false;
    memcpy(grid->local, (size_t[]){width, height, 1}, sizeof grid->local);
    return true;
}

static void choose_groups(cl_device_id device, size_t limit, bool uniform, struct grid *grid)
{
    const size_t *global = grid->global;
    size_t *local = grid->local, lanes = LARGER(device->facts.sub_group_size, 16);
    bool on_cpu = device->place == HOST_PLACE;
    if (on_cpu && choose_blocks(device, limit, grid))
        return;

    /* A power of two, so that similar launches share a variant. */
    size_t budget = on_cpu ? MOST_ITEMS_ON_CPU : MOST_ITEMS_ON_GPU;
    size_t groups = (size_t)device->facts.compute_units * (on_cpu ? GROUPS_FOR_EACH_UNIT : 1);
    while (budget > limit || (budget > lanes && budget * groups > grid_items(grid)))
        budget /= 2;

    size_t widest = !on_cpu && global[1] >= MOST_ROWS ? 2 * lanes : WIDEST_ROW;
    widest = SMALLER(widest, budget);
    local[0] = widest_divisor(global[0], widest);
    if (!on_cpu && !uniform && local[0] < lanes)
        local[0] = LARGER(SMALLER(global[0], widest), 1); /* a GPU cannot fuse small groups */

    /* Narrow rows are made up for by more of them. */
    size_t wanted = SMALLER(budget, LARGER(local[0] * MOST_ROWS, 4 * lanes));
    local[1] = widest_divisor(global[1], wanted / local[0]);
    local[2] = widest_divisor(global[2], SMALLER(budget, 4 * lanes) / (local[0] * local[1]));
}

void launch_choose_groups(const struct kernel_info *info, cl_device_id device, struct grid *grid)
{
    /* Finding divisors can take longer than the rest of a launch, so remember the last answer. */
    static _Thread_local struct question {
        size_t global[3], limit, uniform, place, units;
    } last;
    static _Thread_local size_t answer[3];

    struct question question = {{grid->global[0], grid->global[1], grid->global[2]},
                                kernel_group_limit(info, device),
                                info->uniform_groups,
                                device->place,
                                device->facts.compute_units};
    if (memcmp(&question, &last, sizeof last) != 0) {
        choose_groups(device, question.limit, question.uniform, grid);
        memcpy(answer, grid->local, sizeof answer);
        last = question;
    }
    memcpy(grid->local, answer, sizeof answer);
}

static enum access access_of(const struct argument_info *info, cl_mem memory)
{
    bool only_reads = info->kind == ARGUMENT_CONSTANT || memory->flags & CL_MEM_READ_ONLY ||
                      info->access_qualifier == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    return only_reads ? ACCESS_READ : ACCESS_BOTH;
}

static void take_arguments(struct command *command, cl_kernel kernel)
{
    struct launch *launch = &command->launch;
    launch->arguments = memcpy(command->payload, kernel->block, kernel->block_size);
    launch->arguments_size = kernel->info->arguments_size;
    launch->values = (void *)(launch->arguments + ((char *)kernel->values - kernel->block));
    launch->reaches_svm = kernel->reaches_svm;
    for (size_t i = 0; i < kernel->info->argument_count; i++) {
        const struct argument_info *info = &kernel->info->arguments[i];
        const struct argument *argument = &kernel->arguments[i];
        cl_mem memory = argument->memory;
        if (memory) {
            command_use(command, memory, 0, memory->size, access_of(info, memory))->argument =
                (int)i;
            launch->reaches_svm |= memory->storage->is_svm || memory->storage->is_addressed;
        } else if (argument->svm) {
            launch->reaches_svm = true;
            launch->misaligned_svm |= (uintptr_t)argument->svm % MEMORY_ALIGNMENT != 0;
        } else if (info->kind == ARGUMENT_LOCAL) {
            uint64_t offset = ROUND_UP(launch->local_bytes, MEMORY_ALIGNMENT);
            memcpy(launch->arguments + info->offset, &offset, sizeof offset);
            launch->local_bytes = offset + argument->local_bytes;
        }
    }
}

static struct command *create_command(cl_command_queue queue, cl_kernel kernel, size_t index,
                                      const struct grid *grid)
{
    bool robust = is_robust(kernel->routines[index]);
    size_t room = modes.check_folder ? check_room(kernel) : robust ? bounds_room(kernel) : 0;
    struct command *command =
        command_create(queue, CL_COMMAND_NDRANGE_KERNEL, kernel->info->argument_count + 1,
                       kernel->block_size + room);
    if (!command)
        return NULL;
    const struct build *build = &kernel->program->builds[index];
    struct launch *launch = &command->launch;
    command->operation = OPERATION_LAUNCH;
    launch->kernel = object_retain(kernel);
    launch->routine = kernel->routines[index];
    launch->grid = *grid;
    launch->prints = launch->routine->info->prints;
    launch->flushes_denormals = build->binary->denormals_are_zero;
    take_arguments(command, kernel);
    if (robust)
        bounds_describe(launch);
    if (build->globals)
        command_use(command, build->globals, 0, build->globals->size, ACCESS_BOTH)->argument =
            GLOBALS_ARGUMENT;
    command->is_fence = launch->prints || launch->reaches_svm;
    return command;
}

/* The initialiser gets a queue of its own, as the host's might be held up by a user event. */
static cl_int fill_globals(cl_program program, size_t index)
{
    static const struct grid one_item = {1, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    cl_context context = program->object.context;
    struct build *build = &program->builds[index];
    size_t size = build->binary->globals_size;
    if (!build->globals) {
        TRY(memory_create(context, CL_MEM_COPY_HOST_PTR, size, NULL, &build->globals));
        memset(build->globals->storage->copies[HOST_PLACE].address, 0, size);
        object_disown(object_retain(build->globals));
    }
    struct routine *routine = &build->executable->routines[build->binary->kernel_count];
    cl_command_queue queue = queue_create(context, program->devices[index], 0);
    cl_kernel kernel = kernel_create(program, routine->info);
    struct command *command = NULL;
    if (queue && kernel) {
        kernel->routines[index] = routine;
        command = create_command(queue, kernel, index, &one_item);
    }
    cl_int status = command ? command_enqueue(command, NULL, 0, NULL) : out_of_memory(context);
    if (status == CL_SUCCESS) {
        object_release(build->filling_globals);
        build->filling_globals = object_retain(command);
    }
    object_disown(command);
    object_disown(kernel);
    object_disown(queue);
    return status;
}

/* An initialiser that has failed is tried again. */
static cl_int await_globals(cl_program program, size_t index, struct command **prerequisite)
{
    struct build *build = &program->builds[index];
    lock(LOCK_GLOBALS);
    cl_int status = CL_SUCCESS;
    if (!build->filling_globals || build->filling_globals->status < 0)
        status = fill_globals(program, index);
    if (status == CL_SUCCESS) {
        *prerequisite = object_retain(build->filling_globals);
        build->has_globals = build->filling_globals->status == CL_COMPLETE;
    }
    unlock(LOCK_GLOBALS);
    return status;
}

cl_int launch_create(cl_command_queue queue, cl_kernel kernel, size_t index,
                     const struct grid *grid, struct command **result,
                     struct command **prerequisite)
{
    const struct build *build = &kernel->program->builds[index];
    if (build->binary->globals_size && !build->has_globals)
        TRY(await_globals(kernel->program, index, prerequisite));
    *result = create_command(queue, kernel, index, grid);
    return CL_SUCCESS;
}
