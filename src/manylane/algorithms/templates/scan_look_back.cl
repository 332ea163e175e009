// A scan in one pass over memory: Merrill and Garland's decoupled look-back.
//
// A group scans a tile that it holds in registers, or on a CPU in the cache. It publishes the
// tile's total, gathers what precedes the tile from its predecessors, and publishes that prefix.

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define SUB_GROUPS (GROUP / LANES)
#define TILE (GROUP * ROWS)
#define SECTOR 64 // The bytes that a GPU's memory delivers at once.
#define WORDS ((int)(sizeof(Item) + 3) / 4)

enum { NOTHING, TOTAL, PREFIX };

typedef union {
    uint words[WORDS];
    Item item;
} Words;

typedef struct {
    Item totals[SUB_GROUPS], window[GROUP], prefix;
    int tile, nearest;
} Shared;

Item from_lane(Item item, uint lane)
{
    Words parts = {{0}};
    parts.item = item;
#pragma unroll
    for (int at = 0; at < WORDS; at++)
        parts.words[at] = sub_group_shuffle(parts.words[at], lane);
    return parts.item;
}

// The first SLOT words of `progress` hand out the tiles, and then each tile has as many. A word
// holds 32 bits of the tile's value beside a status, so that values of any size need no fence.
__global atomic_ulong *progress_of(const State *state, int tile)
{
    return (__global atomic_ulong *)state->progress + (tile + 1L) * SLOT;
}

void publish(const State *state, int tile, Item item, ulong status)
{
    Words parts = {{0}};
    parts.item = item;
#pragma unroll
    for (int at = 0; at < WORDS; at++)
        atomic_store_explicit(progress_of(state, tile) + at, status << 32 | parts.words[at],
                              memory_order_relaxed, memory_scope_device);
}

// Returns the status, which is NOTHING too for a value that is caught half written.
uint inspect(const State *state, int tile, Item *item)
{
    Words parts;
    uint status = TOTAL | PREFIX;
#pragma unroll
    for (int at = 0; at < WORDS; at++) {
        ulong word = atomic_load_explicit(progress_of(state, tile) + at, memory_order_relaxed,
                                          memory_scope_device);
        parts.words[at] = word;
        status &= word >> 32;
    }
    *item = parts.item;
    return status;
}

// Fills the window with the predecessors' values, and returns how far back the nearest prefix is.
// Tiles are claimed in order, so every predecessor is running.
int look_back(const State *state, __local Shared *shared, int tile)
{
    int id = get_local_id(0), nearest;
    do {
        uint status = NOTHING;
        if (id < tile) {
            Item item;
            while (status == NOTHING)
                status = inspect(state, tile - 1 - id, &item);
            shared->window[id] = item;
        }
        uint finished = sub_group_ballot(status == PREFIX).x;
        if (finished && get_sub_group_local_id() == 0)
            atomic_min(&shared->nearest, id + (int)ctz(finished));
        barrier(CLK_LOCAL_MEM_FENCE);
        nearest = shared->nearest;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (nearest == GROUP);
    return nearest;
}

// Turns the sub-groups' totals into running ones, and sets the prefix unless there is none.
void exchange(const State *state, __local Shared *shared, int tile)
{
    if (get_local_id(0) == 0) {
        Item total = shared->totals[0];
        for (int at = 1; at < SUB_GROUPS; at++)
            shared->totals[at] = total = combine(state, total, shared->totals[at]);
#if SEEDED
        if (tile == 0) {
            shared->prefix = initial(state);
            total = combine(state, shared->prefix, total);
        }
#endif
        publish(state, tile, total, tile ? TOTAL : PREFIX);
    }
    if (tile == 0)
        return;
    int nearest = look_back(state, shared, tile);
    if (get_local_id(0) == 0) {
        // From left to right, the bits are the same whichever prefix happened to be ready.
        Item prefix = shared->window[nearest];
#pragma unroll 16
        for (int at = nearest - 1; at >= 0; at--)
            prefix = combine(state, prefix, shared->window[at]);
        publish(state, tile, combine(state, prefix, shared->totals[SUB_GROUPS - 1]), PREFIX);
        shared->prefix = prefix;
    }
}

Item scan_lanes(const State *state, Item item)
{
    uint lane = get_sub_group_local_id();
#pragma unroll
    for (uint distance = 1; distance < LANES; distance *= 2) {
        Item earlier = from_lane(item, lane - distance);
        if (lane >= distance)
            item = combine(state, earlier, item);
    }
    return item;
}

// Lanes take turns at runs of RUN elements, which they can move whole and add up without shuffles.
Index position_of(int tile, int start, int at)
{
    int in_tile = get_sub_group_id() * (LANES * ROWS) + get_sub_group_local_id() * RUN;
    return (Index)tile * TILE + in_tile + start * LANES + (at / RUN * (LANES * RUN) + at % RUN);
}

// Tells whether a batch of the last tile has to run. Only a lone sub-group takes several.
bool has_batch(const State *state, int tile, int start)
{
    return start < ROWS && (start == 0 || start * LANES < state->count - (Index)tile * TILE);
}

// Scans a run in each lane, and returns the total. Nothing comes `before` the first ones.
Item scan_runs(const State *state, Item *run, Item before, bool is_first)
{
    uint lane = get_sub_group_local_id();
#pragma unroll
    for (int at = 1; at < RUN; at++)
        run[at] = combine(state, run[at - 1], run[at]);
    Item running = scan_lanes(state, run[RUN - 1]);
    Item total = from_lane(running, LANES - 1), prefix = from_lane(running, lane - 1);
    if (!is_first) {
        total = combine(state, before, total);
        prefix = lane ? combine(state, before, prefix) : before;
    }
#pragma unroll
    for (int at = RUN - 1; at >= EXCLUSIVE; at--) {
        Item own = run[at - EXCLUSIVE];
        run[at] = is_first && lane == 0 ? own : combine(state, prefix, own);
    }
    if (EXCLUSIVE)
        run[0] = prefix;
    return total;
}

// Scans a sub-group's rows, and returns their total. Lanes past the end repeat the last element.
Item scan_rows(const State *state, int tile, bool is_full, Item *rows)
{
    Item total = {};
    for (int start = 0; is_full ? start < ROWS : has_batch(state, tile, start); start += BATCH) {
        Item batch[BATCH];
#pragma unroll
        for (int at = 0; at < BATCH; at++) {
            Index position = position_of(tile, start, at);
            batch[at] = load(state, is_full ? position : min(position, state->count - 1));
        }
#if FETCHES_TARGET
        __builtin_prefetch(state->target + position_of(tile, start, 0), 1, 2);
#endif
#pragma unroll
        for (int at = 0; at < BATCH; at += RUN)
            total = scan_runs(state, batch + at, total, start + at == 0);
#pragma unroll
        for (int at = 0; at < BATCH; at++)
            rows[start + at] = batch[at];
    }
    return total;
}

void emit_rows(const State *state, __local Shared *shared, bool is_full, const Item *rows)
{
    int tile = shared->tile, sub_group = SUB_GROUPS > 1 ? get_sub_group_id() : 0;
    bool has_prefix = SEEDED || tile > 0;
    Item before = shared->totals[max(sub_group - 1, 0)];
    if (has_prefix)
        before = sub_group ? combine(state, shared->prefix, before) : shared->prefix;
    for (int start = 0; is_full ? start < ROWS : has_batch(state, tile, start); start += BATCH) {
#pragma unroll
        for (int at = 0; at < BATCH; at++) {
            int row = start + at;
            Item running = rows[row];
            if (EXCLUSIVE && row == 0 && get_sub_group_local_id() == 0)
                running = before;
            else if (has_prefix || sub_group > 0)
                running = combine(state, before, running);
            if (is_full || position_of(tile, start, at) < state->count)
                emit(state, position_of(tile, start, at), running);
        }
#if TILES_AHEAD && !HAS_PTX
        __builtin_prefetch(state->source + position_of(tile, start, 0) + TILES_AHEAD * TILE, 0, 2);
#endif
    }
}

// A group spends most of its life waiting for others, so memory would idle. Asking for a later
// tile keeps it busy, and lets that tile's loads all return from the cache at about the same time.
void prefetch_tile(const State *state, int tile)
{
#if TILES_AHEAD && HAS_PTX
    const long size = TILE * sizeof *state->source, own = get_local_id(0) * SECTOR;
    __global const char *start = (__global const char *)state->source + tile * size;
    if ((tile + 1L) * TILE <= state->count)
#pragma unroll
        for (int at = 0; at < size; at += GROUP * SECTOR)
            if (at + own < size)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(start + at + own));
#endif
}

// NVIDIA's GPUs start groups in the order of their ids, as CUB's scan assumes too.
int claim_tile(const State *state, __local Shared *shared)
{
    if (get_local_id(0) == 0) {
        shared->tile = HAS_PTX ? get_group_id(0) : atomic_inc((__global uint *)state->progress);
        shared->nearest = GROUP;
    }
    if (HAS_PTX)
        return get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared->tile;
}

void run(const State *state, __local Shared *shared)
{
    prefetch_tile(state, get_group_id(0) + TILES_AHEAD);
    int tile = claim_tile(state, shared);
    bool is_full = tile < state->count / TILE;
    Item rows[ROWS], total = is_full ? scan_rows(state, tile, true, rows)
                                     : scan_rows(state, tile, false, rows);
    if (get_sub_group_local_id() == 0)
        shared->totals[get_sub_group_id()] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    exchange(state, shared, shared->tile);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // The output may replace the last input.
    if (shared->tile < state->count / TILE)
        emit_rows(state, shared, true, rows);
    else
        emit_rows(state, shared, false, rows);
}
