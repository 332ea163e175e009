// What the constructs become: calls of the runtime's __kmpc interface, which LLVM's kmp.h defines.
// These functions join a program only after its scalar optimisation, and are then inlined.

typedef struct {
    int reserved, flags, reserved_2, reserved_3;
    __constant char *source;
} Place;

__constant char nowhere[] = ";unknown;unknown;0;0;;";
__constant Place place = {0, 2, 0, 0, nowhere};

#define PLACE __constant Place *
#define THREAD __kmpc_global_thread_num(&place)
#define HERE &place, THREAD

int __kmpc_global_thread_num(PLACE);
void __kmpc_push_num_threads(PLACE, int, int);
void __kmpc_push_proc_bind(PLACE, int, int);
void __kmpc_fork_call(PLACE, int, void *, ...);
void __kmpc_for_static_init_8(PLACE, int, int, int *, long *, long *, long *, long, long);
void __kmpc_for_static_fini(PLACE, int);
void __kmpc_dispatch_init_8(PLACE, int, int, long, long, long, long);
int __kmpc_dispatch_next_8(PLACE, int, int *, long *, long *, long *);
void __kmpc_dispatch_fini_8(PLACE, int);
void __kmpc_doacross_init(PLACE, int, int, long *);
void __kmpc_doacross_wait(PLACE, int, long *);
void __kmpc_doacross_post(PLACE, int, long *);
void __kmpc_doacross_fini(PLACE, int);
void __kmpc_barrier(PLACE, int);
void __kmpc_flush(PLACE);
int __kmpc_single(PLACE, int);
void __kmpc_end_single(PLACE, int);
int __kmpc_master(PLACE, int);
void __kmpc_end_master(PLACE, int);
void __kmpc_critical(PLACE, int, void *);
void __kmpc_end_critical(PLACE, int, void *);
void __kmpc_ordered(PLACE, int);
void __kmpc_end_ordered(PLACE, int);
void __kmpc_taskgroup(PLACE, int);
void __kmpc_end_taskgroup(PLACE, int);
int __kmpc_cancel(PLACE, int, int);
int __kmpc_cancellationpoint(PLACE, int, int);
int __kmpc_cancel_barrier(PLACE, int);
long *__kmpc_omp_task_alloc(PLACE, int, int, long, long, void *);
int __kmpc_omp_task(PLACE, int, long *);
int __kmpc_omp_task_with_deps(PLACE, int, long *, int, void *, int, void *);
void __kmpc_omp_wait_deps(PLACE, int, int, void *, int, void *);
void __kmpc_omp_task_begin_if0(PLACE, int, long *);
void __kmpc_omp_task_complete_if0(PLACE, int, long *);
int __kmpc_omp_taskwait(PLACE, int);
int __kmpc_omp_taskyield(PLACE, int, int);
int omp_get_num_threads(void);

// Teams and tasks.

void __omp_fork(void *entry, void *frame, long condition, long threads, long binding)
{
    if (!condition || threads > 0)
        __kmpc_push_num_threads(HERE, condition ? min(threads, (long)INT_MAX) : 1);
    if (binding)
        __kmpc_push_proc_bind(HERE, binding);
    __kmpc_fork_call(&place, 1, entry, frame);
}

enum { TIED = 1, FINAL = 2, HAS_PRIORITY = 32, TASK_WORDS = 5, PRIORITY_WORD = 4 };

long *__omp_task_new(void *entry, long frame_size, long is_final, long priority)
{
    int flags = TIED | (is_final ? FINAL : 0) | (priority > 0 ? HAS_PRIORITY : 0);
    long *task = __kmpc_omp_task_alloc(HERE, flags, 8 * TASK_WORDS, frame_size, entry);
    *(int *)(task + PRIORITY_WORD) = clamp(priority, 0L, (long)INT_MAX);
    return task;
}

// Tells whether the caller must run the task itself, and then finish it.
bool __omp_task_start(long *task, long condition, long count, void *dependences)
{
    if (condition && count)
        __kmpc_omp_task_with_deps(HERE, task, count, dependences, 0, 0);
    else if (condition)
        __kmpc_omp_task(HERE, task);
    else if (count)
        __kmpc_omp_wait_deps(HERE, count, dependences, 0, 0);
    if (!condition)
        __kmpc_omp_task_begin_if0(HERE, task);
    return !condition;
}

void __omp_task_finish(long *task) { __kmpc_omp_task_complete_if0(HERE, task); }

// Loops.

enum { STATIC_CHUNKED = 33, STATIC = 34 };

typedef struct {
    long lower, upper;
    long next, size, stride, end; // The chunks to come, unless the runtime deals them out.
    long schedule, is_dealt;
} Loop;

static bool advance(Loop *loop)
{
    if (loop->next >= loop->end)
        return false;
    loop->lower = loop->next;
    loop->upper = loop->next + min(loop->size, loop->end - loop->next);
    loop->next += loop->stride;
    return true;
}

long __omp_loop_lower(Loop *loop) { return loop->lower; }

long __omp_loop_upper(Loop *loop) { return loop->upper; }

bool __omp_for_begin(Loop *loop, long first, long end, long schedule, long chunk)
{
    chunk = clamp(chunk, 1L, max(end - first, 1L));
    loop->schedule = schedule;
    loop->is_dealt = schedule != STATIC && schedule != STATIC_CHUNKED;
    if (loop->is_dealt) {
        __kmpc_dispatch_init_8(HERE, schedule, first, end - 1, 1, chunk);
        return loop->next = true;
    }
    int is_last;
    long lower = first, upper = end - 1, stride = 1;
    __kmpc_for_static_init_8(HERE, schedule, &is_last, &lower, &upper, &stride, 1, chunk);
    loop->next = lower;
    loop->size = upper - lower + 1; // LLVM's runtime gives a lone thread all its chunks as one.
    loop->stride = schedule == STATIC ? 0 : stride;
    loop->end = schedule == STATIC ? min(upper + 1, end) : end;
    return true;
}

bool __omp_for_chunk(Loop *loop)
{
    if (!loop->is_dealt) {
        bool has_chunk = advance(loop);
        loop->next = loop->schedule == STATIC ? loop->end : loop->next;
        return has_chunk;
    }
    int is_last;
    long lower, upper, stride;
    loop->next = __kmpc_dispatch_next_8(HERE, &is_last, &lower, &upper, &stride);
    if (!loop->next)
        return false;
    loop->lower = lower;
    loop->upper = upper + 1;
    return true;
}

void __omp_for_iterated(Loop *loop) { __kmpc_dispatch_fini_8(HERE); }

// The runtime's state is fit for another loop only once every thread has seen this one end.
void __omp_for_end(Loop *loop)
{
    if (!loop->is_dealt)
        __kmpc_for_static_fini(HERE);
    while (loop->is_dealt && loop->next)
        __omp_for_chunk(loop);
}

bool __omp_distribute_begin(Loop *loop, long first, long end, long chunk, long team, long teams)
{
    long count = end - first;
    loop->size = chunk > 0 ? min(chunk, max(count, 1L)) : (count + teams - 1) / teams;
    loop->next = first + team * loop->size;
    loop->stride = teams * loop->size;
    loop->end = end;
    return true;
}

bool __omp_distribute_chunk(Loop *loop) { return advance(loop); }

void __omp_distribute_end(Loop *loop) {}

enum { TASKS_PER_THREAD = 8 };

// `stride` counts the tasks that are left.
bool __omp_taskloop_begin(Loop *loop, long first, long end, long grainsize, long tasks)
{
    if (grainsize > 0)
        tasks = (end - first) / grainsize;
    else if (tasks <= 0)
        tasks = TASKS_PER_THREAD * omp_get_num_threads();
    loop->stride = min(max(tasks, 1L), end - first);
    loop->upper = first;
    loop->end = end;
    return true;
}

bool __omp_taskloop_chunk(Loop *loop)
{
    if (loop->stride <= 0)
        return false;
    loop->lower = loop->upper;
    loop->upper += (loop->end - loop->lower) / loop->stride--;
    return true;
}

void __omp_taskloop_end(Loop *loop) {}

enum { MOST_DOACROSS_LOOPS = 16 };

void __omp_doacross_init(long loops, long *counts)
{
    long ranges[3 * MOST_DOACROSS_LOOPS];
    for (long loop = 0; loop < loops; loop++) {
        ranges[3 * loop] = 0;
        ranges[3 * loop + 1] = max(counts[loop] - 1, 0L);
        ranges[3 * loop + 2] = 1;
    }
    __kmpc_doacross_init(HERE, loops, ranges);
}

void __omp_doacross_wait(long *iteration) { __kmpc_doacross_wait(HERE, iteration); }

void __omp_doacross_post(long *iteration) { __kmpc_doacross_post(HERE, iteration); }

void __omp_doacross_finish(void) { __kmpc_doacross_fini(HERE); }

// Blocks.

bool __omp_single_begin(void) { return __kmpc_single(HERE); }

void __omp_single_end(void) { __kmpc_end_single(HERE); }

bool __omp_master_begin(void) { return __kmpc_master(HERE); }

void __omp_master_end(void) { __kmpc_end_master(HERE); }

bool __omp_critical_begin(void *lock) { return __kmpc_critical(HERE, lock), true; }

void __omp_critical_end(void *lock) { __kmpc_end_critical(HERE, lock); }

bool __omp_ordered_begin(void) { return __kmpc_ordered(HERE), true; }

void __omp_ordered_end(void) { __kmpc_end_ordered(HERE); }

bool __omp_taskgroup_begin(void) { return __kmpc_taskgroup(HERE), true; }

void __omp_taskgroup_end(void) { __kmpc_end_taskgroup(HERE); }

bool __omp_team_begin(void) { return true; }

void __omp_team_end(void) {}

// Directives without a block.

void __omp_barrier(void) { __kmpc_barrier(HERE); }

void __omp_flush(void) { __kmpc_flush(&place); }

void __omp_taskwait(void) { __kmpc_omp_taskwait(HERE); }

void __omp_taskyield(void) { __kmpc_omp_taskyield(HERE, 0); }

bool __omp_cancel(long kind, bool is_requested)
{
    return is_requested ? __kmpc_cancel(HERE, kind) : __kmpc_cancellationpoint(HERE, kind);
}

void __omp_cancel_barrier(void) { __kmpc_cancel_barrier(HERE); }
