// The CPU's scan, in one pass over memory. A group is one work-item, which claims tiles in order.
// It scans a tile's RUNS runs side by side into the cache, waits for the tile before to pass on its
// prefix, and emits the results while it scans its next tile, so memory never idles.
//
// The order of combination depends on nothing but the position.

#define RUNS 4
#define TILE (RUNS * RUN) // A run is a whole number of STEPs, and a step of LINEs.
#define LINE 16 // A number of elements that fills cache lines.
#define CACHE_LINE 64
#define AHEAD 512 // Bytes.
#define PATIENCE (1 << 16) // How often to look for a prefix before working it out.

typedef struct {
    Item runs[RUNS][RUN];
    uint4 zero;
} Shared;

// What precedes each run of a scanned tile, and how many of a run's results precede a cache line.
typedef struct {
    Index start;
    Item prefixes[RUNS];
    int skew;
} Tile;

// Elements are taken straight from an array that has them. Others are first put in the tile, by a
// loop that is simple enough to be vectorised.
#if HAS_SOURCE
#define ELEMENT(run, at) state->source[start + (long)(run) * RUN + (at)]
#else
#define ELEMENT(run, at) shared->runs[run][at]
#endif

void stage(const State *state, __local Shared *shared, Index start, int first)
{
#pragma unroll 1
    for (int run = 0; run < RUNS * !HAS_SOURCE; run++) {
        Index from = start + run * RUN + first;
#pragma clang loop interleave_count(1)
        for (int at = 0; at < STEP; at++)
            shared->runs[run][first + at] = load(state, from + at);
    }
}

#if IS_WORD
typedef Item Totals __attribute__((ext_vector_type(RUNS)));

// Adding a `zero` that the optimiser cannot see keeps it from taking the vectors apart.
void transpose(uint4 *rows, uint4 zero)
{
    uint4 a = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
    uint4 b = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
    uint4 c = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
    uint4 d = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
    rows[0] = __builtin_shufflevector(a, b, 0, 1, 4, 5) ^ zero;
    rows[1] = __builtin_shufflevector(a, b, 2, 3, 6, 7) ^ zero;
    rows[2] = __builtin_shufflevector(c, d, 0, 1, 4, 5) ^ zero;
    rows[3] = __builtin_shufflevector(c, d, 2, 3, 6, 7) ^ zero;
}

// Turns four elements of each run so that a vector has one of each, and turns the results back.
void scan_step(const State *state, __local Shared *shared, Index start, int first, Totals *totals)
{
    typedef uint4 Unaligned __attribute__((aligned(4)));
    uint4 zero = *(volatile __local uint4 *)&shared->zero;
#pragma unroll 1
    for (long at = first; at < first + STEP; at += 4) {
        uint4 rows[RUNS];
#pragma unroll
        for (int run = 0; run < RUNS; run++)
            rows[run] = *(const Unaligned *)&ELEMENT(run, at);
        transpose(rows, zero);
#pragma unroll
        for (int row = 0; row < 4; row++) {
            Totals items = __builtin_astype(rows[row], Totals);
            if (row || at)
#pragma unroll
                for (int run = 0; run < RUNS; run++)
                    items[run] = combine(state, (*totals)[run], items[run]);
            rows[row] = as_uint4(*totals = items);
        }
        transpose(rows, 0);
#pragma unroll
        for (int run = 0; run < RUNS; run++)
            *(__local Unaligned *)&shared->runs[run][at] = rows[run];
    }
}
#else
typedef Item Totals[RUNS];

void scan_step(const State *state, __local Shared *shared, Index start, int first, Totals *totals)
{
#pragma unroll 1
    for (long at = first; at < first + STEP; at++)
#pragma unroll
        for (int run = 0; run < RUNS; run++) {
            Item item = ELEMENT(run, at);
            (*totals)[run] = at ? combine(state, (*totals)[run], item) : item;
            shared->runs[run][at] = (*totals)[run];
        }
}
#endif

bool has_prefix(Index position)
{
    return SEEDED || position > 0;
}

void emit_singly(const State *state, __local Shared *shared, const Tile *tile, int run, int first,
                 int end)
{
    Index start = tile->start + run * RUN;
#pragma clang loop vectorize(disable) unroll(disable)
    for (int at = first; at < end; at++) {
        Item result = tile->prefixes[run];
        if (at >= EXCLUSIVE) {
            Item own = shared->runs[run][at - EXCLUSIVE];
            result = has_prefix(start) ? combine(state, result, own) : own;
        }
        emit(state, start + at, result);
    }
}

// Emits results that fill cache lines. Those of a large `target` are stored around the cache.
void emit_line(const State *state, __local Shared *shared, const Tile *tile, int run, int first)
{
#if IS_NUMBER
    Index start = tile->start + run * RUN;
    typedef Item Line __attribute__((ext_vector_type(LINE)));
    Line line;
#pragma unroll
    for (int at = 0; at < LINE; at++)
        line[at] = shared->runs[run][first - EXCLUSIVE + at];
    if (has_prefix(start))
#pragma unroll
        for (int at = 0; at < LINE; at++)
            line[at] = combine(state, tile->prefixes[run], line[at]);
#if HAS_TARGET
    typedef Line Aligned __attribute__((aligned(CACHE_LINE)));
    if (state->streams) {
        __builtin_nontemporal_store(line, (__global Aligned *)(state->target + start + first));
        return;
    }
#endif
#ifdef COMPACTS
    // Listing the marked positions first leaves one branch to mispredict, not one for each.
    int marked[LINE], found = 0;
#pragma unroll
    for (int at = 0; at < LINE; at++) {
        marked[found] = at;
        found += is_marked(state, start + first + at);
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (int at = 0; at < found; at++)
        move(state, start + first + marked[at], line[LINE - 1] - found + at);
#else
#pragma unroll
    for (int at = 0; at < LINE; at++)
        emit(state, start + first + at, line[at]);
#endif
#else
    emit_singly(state, shared, tile, run, first, first + LINE);
#endif
}

// Emits what the step from `first` is about to overwrite, and on to the end of a cache line.
void emit_step(const State *state, __local Shared *shared, const Tile *tile, int first)
{
    int from = first + tile->skew;
    if (first > 0 && from + STEP <= RUN) {
        for (int run = 0; run < RUNS; run++)
            for (int at = 0; at < STEP; at += LINE)
                emit_line(state, shared, tile, run, from + at);
        return;
    }
#pragma unroll 1
    for (int run = 0; run < RUNS; run++)
        emit_singly(state, shared, tile, run, first ? from : 0, min(from + STEP, RUN));
}

// The first word of `progress` hands out the tiles. The others tell which have their `totals`: of
// everything up to their end.
__global atomic_int *flag_of(const State *state, int number)
{
    return (__global atomic_int *)state->progress + 1 + number;
}

bool is_known(const State *state, int number)
{
    return number < 0 ||
           atomic_load_explicit(flag_of(state, number), memory_order_acquire, memory_scope_device);
}

Item prefix_of(const State *state, int number)
{
#if SEEDED
    if (number == 0)
        return initial(state);
#endif
    return state->totals[max(number - 1, 0)];
}

// Sets a tile's prefixes from its predecessor's total and its runs' own, and publishes its total.
void pass_on(const State *state, int number, const Item *own, Tile *tile)
{
    Item total = prefix_of(state, number);
    tile->start = (Index)number * TILE;
#pragma unroll 1
    for (int run = 0; run < RUNS; run++) {
        tile->prefixes[run] = total;
        total = has_prefix(tile->start + run) ? combine(state, total, own[run]) : own[run];
    }
    state->totals[number] = total;
    atomic_store_explicit(flag_of(state, number), 1, memory_order_release, memory_scope_device);
}

// Publishes the total of another thread's tile, with the same bits, unless that thread gets there
// first. It publishes before it emits, so until then the input is intact.
void stand_in(const State *state, int number)
{
    Item own[RUNS];
    Tile tile;
#pragma unroll 1
    for (int at = 0; at < TILE; at++) {
        Item item = load(state, (Index)number * TILE + at);
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
        if (is_known(state, number))
            return;
        own[at / RUN] = at % RUN ? combine(state, own[at / RUN], item) : item;
    }
    pass_on(state, number, own, &tile);
}

// Tiles are claimed in order, so the total will come, but its thread may have lost its core.
void await_total(const State *state, int number)
{
    for (long looks = 0; !is_known(state, number); looks++)
        if (looks > PATIENCE && state->may_stand_in) {
            int first = number;
            while (!is_known(state, first - 1))
                first--;
            stand_in(state, first);
        }
}

// Takes the elements that fill no tile, one at a time.
void scan_rest(const State *state, int number)
{
    Index start = (Index)number * TILE;
    Item prefix = prefix_of(state, number), before = prefix, own;
#pragma unroll 1
    for (Index position = start; position < state->count; position++) {
        Item item = load(state, position);
        own = position > start ? combine(state, own, item) : item;
        Item result = has_prefix(start) ? combine(state, prefix, own) : own;
        emit(state, position, EXCLUSIVE ? before : result);
        before = result;
    }
}

void prefetch_step(const State *state, Index start, int first)
{
#if HAS_SOURCE && PREFETCHES
    for (int run = 0; run < RUNS && state->streams; run++)
        for (int at = 0; at < STEP * sizeof(Item); at += CACHE_LINE)
            __builtin_prefetch((__global const char *)&ELEMENT(run, first) + at + AHEAD, 0, 0);
#endif
}

void run(const State *state, __local Shared *shared)
{
    int tiles = state->count / TILE;
    Tile tile = {};
    shared->zero = 0;
#if HAS_TARGET
    tile.skew = -(size_t)state->target % CACHE_LINE / sizeof(Item);
#endif
    tile.skew = tile.skew ? tile.skew : EXCLUSIVE * LINE;
    for (int turn = 0;; turn++) {
        int number = turn < state->turns ? atomic_inc(state->progress) : INT_MAX;
        Totals totals;
#pragma unroll 1
        for (int first = 0; first < RUN && (turn > 0 || number < tiles); first += STEP) {
            if (turn > 0)
                emit_step(state, shared, &tile, first);
            if (number < tiles) {
                prefetch_step(state, (Index)number * TILE, first);
                stage(state, shared, (Index)number * TILE, first);
                scan_step(state, shared, (Index)number * TILE, first, &totals);
            }
        }
        if (number > tiles)
            return;
        await_total(state, number - 1);
        if (number == tiles) {
            scan_rest(state, number);
            return;
        }
        Item own[RUNS];
        for (int run = 0; run < RUNS; run++)
            own[run] = shared->runs[run][RUN - 1];
        pass_on(state, number, own, &tile);
    }
}
