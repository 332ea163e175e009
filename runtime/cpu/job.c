#include "cpu/job.h"

#include <stdlib.h>

#include "core/check.h"
#include "core/event.h"
#include "core/printf.h"
#include "core/variant.h"
#include "cpu/workspace.h"

/* All in nanoseconds. */
#define WORTH_SHARING 12000.0f
#define WORTH_REPORTING 500000
#define SHORTEST_CHUNK 4000.0f
#define LONGEST_CHUNK 1000000.0f /* so that better code is swapped in soon */
#define BYTE_PACE 0.06f
#define LONG_LAUNCH 200000000 /* on one thread */
#define LAP 10000000
#define LAPS_TO_SPARE 32 /* so that a slow rival cannot hold up the end */

#define PATIENCE 1.5f /* times the holder's last launch */
#define FUSED_ITEMS 64 /* the compiler fills its vectors from neighbouring groups */

static uint64_t items_of_group(const struct grid *grid)
{
    return grid->local[0] * grid->local[1] * grid->local[2];
}

static void plan_launch(struct job *job, unsigned units)
{
    const struct launch *launch = &job->command->launch;
    const struct grid *grid = &launch->grid;
    job->launch.work_dim = grid->dimensions;
    job->launch.local_bytes = launch->local_bytes;
    for (int d = 0; d < 3; d++) {
        job->launch.global_size[d] = grid->global[d];
        job->launch.local_size[d] = grid->local[d];
        job->launch.global_offset[d] = grid->offset[d];
        job->launch.group_count[d] = DIVIDE_UP(grid->global[d], grid->local[d]);
        job->steps *= job->launch.group_count[d];
    }
    uint64_t items = items_of_group(grid);
    while (job->granule * items < FUSED_ITEMS && 2 * job->granule * units <= job->steps)
        job->granule *= 2;
    if (modes.check_folder) /* one call runs every group, so that findings are repeatable */
        job->granule = LARGER(job->steps, 1);
    job->pace = launch->routine->pace * (float)items;
}

struct job *job_create(struct command *command)
{
    unsigned units = command->device->facts.compute_units;
    struct job plan = {.command = command, .steps = 1, .granule = 1, .pace = 1};
    if (command->operation == OPERATION_LAUNCH) {
        plan_launch(&plan, units);
    } else if (command->operation != OPERATION_NONE) {
        size_t step_bytes;
        plan.steps = transfer_split(&command->transfer, &step_bytes);
        plan.pace = 1 + BYTE_PACE * (float)step_bytes;
    }
    uint64_t granules = DIVIDE_UP(plan.steps, plan.granule);
    plan.is_shared = granules > 1 && units > 1 &&
                     (plan.pace == 0 || plan.pace * (float)plan.steps > WORTH_SHARING);
    plan.part_count = plan.is_shared ? SMALLER(units, granules) : 1;

    struct job *job = malloc(sizeof *job + plan.part_count * sizeof *job->parts);
    if (!job)
        return NULL;
    *job = plan;
    uint64_t each = granules / plan.part_count, longer = granules % plan.part_count, start = 0;
    for (size_t i = 0; i < plan.part_count; i++) {
        atomic_init(&job->parts[i].next, start);
        start += (each + (i < longer)) * plan.granule;
        job->parts[i].end = SMALLER(start, plan.steps);
    }
    return job;
}

void job_bind(struct job *job)
{
    struct command *command = job->command;
    cl_int status = command_bind(command);
    if (status == CL_SUCCESS && command->operation == OPERATION_LAUNCH) {
        float pace = 0, expected = job->pace * (float)job->steps / (float)job->part_count;
        if (expected < 4.0f * LONG_LAUNCH)
            job->racer = race_turn(command->launch.variant, &pace);
        if (job->racer)
            command->launch.code = job->racer;
        job->patience = (uint64_t)(PATIENCE * pace * (float)grid_items(&command->launch.grid));
        job->launch.globals = command->launch.globals;
        job->launch.stop = (const void *)&job->status;
        if (command->launch.prints && (job->launch.printf_buffer = calloc(1, PRINTF_BUFFER_SIZE)))
            printf_prepare(job->launch.printf_buffer, PRINTF_BUFFER_SIZE);
        else if (command->launch.prints)
            status = out_of_memory(command->object.context);
    } else if (modes.check_folder && status == CL_SUCCESS && command->operation != OPERATION_NONE) {
        check_transfer(command);
    }
    atomic_store_explicit(&job->status, status, memory_order_relaxed);
}

/* Takes a share of what the part has left, so that chunks start large and shrink towards the end,
 * within the limits that `pace` gives. */
static bool claim(const struct job *job, struct part *part, unsigned share, float pace,
                  uint64_t *first, uint64_t *end)
{
    uint64_t least = pace > 0 ? (uint64_t)(SHORTEST_CHUNK / pace) : 0;
    uint64_t most = pace > 0 ? (uint64_t)(LONGEST_CHUNK / pace) : 0;
    *first = atomic_load_explicit(&part->next, memory_order_relaxed);
    do {
        if (*first >= part->end)
            return false;
        uint64_t left = part->end - *first, size = SMALLER(left / share, most);
        size = share > 2 ? size : LARGER(size, least);
        size = LARGER(size & ~(job->granule - 1), job->granule);
        *end = *first + SMALLER(size, left);
    } while (!atomic_compare_exchange_weak_explicit(&part->next, first, *end, memory_order_relaxed,
                                                    memory_order_relaxed));
    return true;
}

/* A stretch of one thread's steps in a long launch, which takes a turn in a race if it has code. */
struct lap {
    bool is_mine;
    struct variant *variant;
    const struct code *code;
    uint64_t time, steps;
};

static void run_laps(struct job *job, struct lap *lap, uint64_t time, uint64_t steps, uint64_t left)
{
    const struct launch *launch = &job->command->launch;
    if (!lap->is_mine && (job->has_laps || atomic_exchange(&job->has_laps, true)))
        return;
    lap->is_mine = true;
    lap->steps += steps;
    if ((lap->time += time) < LAP)
        return;
    float pace = (float)lap->time / (float)(lap->steps * items_of_group(&launch->grid));
    if (lap->code)
        race_record(lap->variant, lap->code, pace);
    struct variant *variant = variant_to_race(launch, lap->time);
    bool has_room = left >= LAPS_TO_SPARE * lap->steps;
    const struct code *code = variant && has_room ? race_turn(variant, &pace) : NULL;
    *lap = (struct lap){true, variant, code && code->cut == launch->code->cut ? code : NULL, 0, 0};
}

/* `turn` may be null. */
static void run_steps(struct job *job, const struct code *turn, uint64_t first, uint64_t end)
{
    struct command *command = job->command;
    if (command->operation != OPERATION_LAUNCH) {
        if (command->operation != OPERATION_NONE)
            transfer_run(command, first, end);
        return;
    }
    const struct launch *launch = &command->launch;
    bool races = job->racer && job->reported_time <= job->patience;
    const struct code *code = races ? job->racer : turn ? turn : variant_code(launch);
    struct call call = {.kernel = code->handle,
                        .arguments = launch->arguments,
                        .launch = &job->launch,
                        .first = first,
                        .end = end,
                        .flushes_denormals = launch->flushes_denormals};
    if (!workspace_run(&call))
        job->status =
            complain(command->object.context, CL_OUT_OF_RESOURCES,
                     "there is no room for the private and local memory of kernel %s", code->name);
}

bool job_work(struct job *job, unsigned seat, bool alone)
{
    struct command *command = job->command;
    unsigned units = command->device->facts.compute_units;
    uint64_t now = clock_now(), first, end, busy = 0, reported = 0;
    cl_int submitted = CL_SUBMITTED;
    if (command->status == submitted &&
        atomic_compare_exchange_strong(&command->status, &submitted, CL_RUNNING)) {
        command->started = now;
        event_notify(command);
    }

    /* The pace is only that of the last launch. A thread on its own therefore tries a little first,
     * and leaves the others something to do if this one turns out to be far longer. */
    alone &= units > 1;
    unsigned share = alone ? 4 * units : units > 1 ? 2 : 1;
    float pace = job->pace;
    bool worth_sharing = false;
    struct lap lap = {0};
    for (size_t i = 0; i < job->part_count; i++) {
        struct part *part = &job->parts[(seat + i) % job->part_count];
        while (!worth_sharing && !job->status && claim(job, part, share, pace, &first, &end)) {
            run_steps(job, lap.code, first, end);
            uint64_t before = now;
            now = clock_now();
            busy += now - before;
            pace = (float)(now - before + 1) / (float)(end - first);
            if (command->operation == OPERATION_LAUNCH && busy - reported > WORTH_REPORTING) {
                variant_ran(&command->launch, busy - reported);
                job->reported_time += busy - reported;
                reported = busy;
            }
            if (reported > LONG_LAUNCH && !job->racer)
                run_laps(job, &lap, now - before, end - first, part->end - end);
            worth_sharing = alone && pace * (float)(job->steps - end) > 2 * WORTH_SHARING;
            share = alone ? 1 : share;
        }
    }
    job->busy_time += busy;
    return !worth_sharing;
}

void job_finish(struct job *job)
{
    struct command *command = job->command;
    cl_int status = job->status;
    if (command->profiled)
        command->ended = clock_now();
    if (command->operation == OPERATION_LAUNCH && status == CL_SUCCESS) {
        float pace = (float)(job->busy_time + 1) / (float)grid_items(&command->launch.grid);
        atomic_store_explicit(&command->launch.routine->pace, pace, memory_order_relaxed);
        variant_ran(&command->launch, job->busy_time - job->reported_time);
        if (job->racer)
            race_record(command->launch.variant, job->racer, pace);
    }
    if (job->is_overdue)
        complain(command->object.context, status,
                 "kernel %s was stopped after %g s, the limit in MANYLANE_TIMEOUT",
                 command->launch.code->name, (double)modes.timeout / 1e9);
    if (job->launch.printf_buffer)
        printf_flush(job->launch.printf_buffer, PRINTF_BUFFER_SIZE);
    free(job->launch.printf_buffer);
    free(job);
    command_finish(command, status);
}
