// What generated code calls, besides the markers and the kernels' support.cl.

#define HELPER static __attribute__((nodebug))
#define RARE static __attribute__((nodebug, noinline))
#define WORDS __private long *

// A thread that fails leaves at once, so it needs no flag of its own.
#define ml_failed ((__private bool[1]){false})

HELPER bool py_failed(__global ulong *log)
{
    return __atomic_load_n((__global uint *)log + 1, __ATOMIC_RELAXED);
}

void py_keep_branch(void) __asm__("llvm.sideeffect");

HELPER long py_wrap_long(long index, long size)
{
    if (__builtin_expect(index < 0, false)) {
        py_keep_branch();
        index += size;
    }
    return index;
}

// What the threads of a team share. The outer levels are those around `target` or `teams`.
enum {
    PY_STOP, PY_AGREED, PY_BROADCAST, PY_TEAM, PY_TEAMS, PY_OUTER_LEVELS, PY_OUTER_ACTIVE,
    PY_THREAD_LIMIT, PY_TEAM_WORDS
};

HELPER WORDS py_new_team(WORDS team, long number, long count, long levels, long active, long limit)
{
    team[PY_STOP] = team[PY_AGREED] = 0;
    team[PY_TEAM] = number;
    team[PY_TEAMS] = count;
    team[PY_OUTER_LEVELS] = levels;
    team[PY_OUTER_ACTIVE] = active;
    team[PY_THREAD_LIMIT] = limit;
    return team;
}

// A barrier in a region that threads may leave early; each that does comes to one at its end.
// Nobody asks to stop between the two waits, so all get the same answer.
HELPER bool py_barrier(WORDS team, __global ulong *log)
{
    if (__atomic_load_n(team + PY_AGREED, __ATOMIC_RELAXED))
        return true;
    if (py_failed(log))
        __atomic_store_n(team + PY_STOP, 1, __ATOMIC_RELAXED);
    __omp_barrier();
    bool stops = team[PY_STOP];
    if (stops)
        __atomic_store_n(team + PY_AGREED, 1, __ATOMIC_RELAXED);
    __omp_barrier();
    return stops;
}

// Allocated memory is in lists. Each function and construct has one, and ARENA outlives the call.

typedef struct {
    ulong following, size, start, allocation;
} py_header;

#define HEADER(address) ((__global py_header *)(address))
enum { PY_ALIGNMENT = 64, PY_PAGE = 4096, PY_HUGE = 4 << 20, PY_HUGE_PAGES = 14 };

ulong py_malloc(ulong) __asm__("malloc");
ulong py_calloc(ulong, ulong) __asm__("calloc");
void py_free(ulong) __asm__("free");
int py_madvise(ulong, ulong, int) __asm__("madvise");
int py_clock(int, WORDS) __asm__("clock_gettime");
int py_yield(void) __asm__("sched_yield");

RARE __global void *py_allocate(WORDS list, long size, bool is_zeroed)
{
    ulong padded = size + sizeof(py_header) + PY_ALIGNMENT;
    ulong allocation = size < 0 ? 0 : is_zeroed ? py_calloc(padded, 1) : py_malloc(padded);
    if (!allocation)
        return 0;
    ulong start = (allocation + sizeof(py_header) + PY_ALIGNMENT - 1) & -PY_ALIGNMENT;
    if (size >= PY_HUGE)
        py_madvise((start | (PY_PAGE - 1)) + 1, size - PY_PAGE, PY_HUGE_PAGES);
    *HEADER(start - sizeof(py_header)) = (py_header){*list, size, start, allocation};
    *list = start - sizeof(py_header);
    return (__global void *)start;
}

// Multiplies sizes, giving -1 if one is negative or the product is too large.
HELPER long py_times(long a, long b)
{
    long product;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? -1 : product;
}

__attribute__((nodebug)) void FREE(ulong header) { py_free(HEADER(header)->allocation); }

// Frees the blocks of a list that none of some addresses points into.
RARE void py_collect(WORDS list, long count, WORDS addresses)
{
    ulong block = *list;
    for (*list = 0; block;) {
        py_header header = *HEADER(block);
        bool is_used = false;
        for (long at = 0; at < count; at++)
            is_used |= addresses[at] - header.start <= header.size;
        if (is_used) {
            HEADER(block)->following = *list;
            *list = block;
        } else {
            py_free(header.allocation);
        }
        block = header.following;
    }
}

// Moves the blocks of a list to the one at an address, which other threads may be adding to.
RARE void py_hand_over(ulong block, ulong list)
{
    while (block) {
        ulong following = HEADER(block)->following;
        HEADER(block)->following = __atomic_exchange_n((__global ulong *)list, block, __ATOMIC_RELAXED);
        block = following;
    }
}

// Finds the strides that show an array in another shape, and tells whether there are any.
// From the last axis, a new axis takes its elements from a run of old ones that are evenly spaced.
HELPER bool py_restride(int old, WORDS shape, WORDS strides, int count, WORDS extents, WORDS steps)
{
    long run = 1, step = 1;
    bool is_possible = true, is_empty = false;
    for (int axis = count - 1; axis >= 0; axis--) {
        long extent = extents[axis];
        while (extent && run % extent && old) {
            old--;
            if (run == 1)
                step = strides[old];
            is_possible &= shape[old] == 1 || strides[old] == run * step;
            run *= shape[old];
        }
        is_empty |= !extent;
        steps[axis] = step;
        run /= extent ? extent : 1;
        step *= extent;
    }
    return is_possible || is_empty;
}

// Threadprivate variables.

ulong py_get_specific(uint) __asm__("pthread_getspecific");
int py_set_specific(uint, ulong) __asm__("pthread_setspecific");
ulong py_aligned_alloc(ulong, ulong) __asm__("aligned_alloc");

enum { PY_KEY, PY_FIRST_VALUE, PY_SIZE };

RARE __global void *py_own_copy(__global ulong *record)
{
    ulong copy = py_get_specific(record[PY_KEY]);
    if (!copy) {
        copy = py_aligned_alloc(PY_ALIGNMENT, (record[PY_SIZE] + PY_ALIGNMENT) & -PY_ALIGNMENT);
        __builtin_memcpy((__global void *)copy, (__global void *)record[PY_FIRST_VALUE], record[PY_SIZE]);
        py_set_specific(record[PY_KEY], copy);
    }
    return (__global void *)copy;
}

HELPER long py_new_stamp(void)
{
    static __global long latest;
    return __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED);
}

HELPER double py_seconds(void)
{
    long time[2];
    py_clock(1, time); // CLOCK_MONOTONIC
    return time[0] + time[1] * 1e-9;
}

void omp_get_schedule(__private int *, __private int *);
void omp_get_place_proc_ids(int, __global int *), omp_get_partition_place_nums(__global int *);
void omp_init_lock(__global ulong *), omp_init_nest_lock(__global ulong *);
void omp_init_lock_with_hint(__global ulong *, ulong);
void omp_init_nest_lock_with_hint(__global ulong *, ulong);
void omp_destroy_lock(__global ulong *), omp_destroy_nest_lock(__global ulong *);
void omp_set_lock(__global ulong *), omp_set_nest_lock(__global ulong *);
void omp_unset_lock(__global ulong *), omp_unset_nest_lock(__global ulong *);
int omp_test_lock(__global ulong *), omp_test_nest_lock(__global ulong *);
