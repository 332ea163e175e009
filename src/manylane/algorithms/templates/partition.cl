// Moves keys to the buckets of their cells. A group is one work-item, with a chunk of the keys and
// a row of `starts`. Stores to so many streams would each miss the cache, so a bucket's keys gather
// in a tray of SLOTS, which goes to memory whole.

#define SLOTS (1 << SLOT_BITS)
#define ONE_SLOT (1u << (32 - SLOT_BITS))

// A cursor has its bucket in the low bits and the next slot in the top ones, where that wraps by
// itself. One rotation makes it an index into the trays.
typedef struct {
    uint cursors[BUCKETS];
    Counter bases[BUCKETS]; // The place of each tray's first slot.
    ushort bucket_of[CELLS];
} Shared;

// A key's slot is its place modulo SLOTS. Places are ahead of positions by `skew`, which makes a
// tray match whole cache lines.
typedef struct {
    long chunk;
    int skew;
    __global Key *keys;
    __global Value *values;
} Trays;

void copy_lines(const State *state, __global void *target, __global const void *tray, int size)
{
#if IS_OWN
    if (state->streams && size % CACHE_LINE == 0 && (size_t)target % CACHE_LINE == 0) {
#pragma unroll
        for (int at = 0; at < size / CACHE_LINE; at++)
            __builtin_nontemporal_store(((__global uint16 *)tray)[at],
                                        (__global uint16 *)target + at);
        return;
    }
#endif
#pragma unroll
    for (int at = 0; at < size / 16; at++)
        vstore16(vload16(at, (__global uchar *)tray), at, (__global uchar *)target);
}

// Empties a tray that has the places from `base` to `end`, but for those of other chunks.
void empty_tray(const State *state, Trays trays, long bucket, long base, long end)
{
    long start = state->starts[trays.chunk * state->buckets + bucket] + trays.skew;
    long tray = bucket * SLOTS;
    if (base >= start && end - base == SLOTS) {
        base -= trays.skew;
        copy_lines(state, state->sorted_keys + base, trays.keys + tray, SLOTS * sizeof(Key));
#if HAS_VALUES
        copy_lines(state, state->sorted_values + base, trays.values + tray, SLOTS * sizeof(Value));
#endif
        return;
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (long place = max(base, start); place < end; place++) {
        state->sorted_keys[place - trays.skew] = trays.keys[tray + place - base];
#if HAS_VALUES
        state->sorted_values[place - trays.skew] = trays.values[tray + place - base];
#endif
    }
}

void put(const State *state, __local Shared *shared, Trays trays, long position, uint cursor)
{
    uint index = rotate(cursor, (uint)SLOT_BITS);
    trays.keys[index] = state->keys[position];
#if HAS_VALUES
    trays.values[index] = state->values[position];
#endif
    if (__builtin_expect(cursor >= -ONE_SLOT, false)) {
        long bucket = index / SLOTS, base = shared->bases[bucket];
        shared->bases[bucket] = base + SLOTS;
        empty_tray(state, trays, bucket, base, base + SLOTS);
    }
}

uint advance(__local Shared *shared, uint bucket)
{
    uint cursor = shared->cursors[bucket];
    shared->cursors[bucket] = cursor + ONE_SLOT;
    return cursor;
}

void move_block(const State *state, __local Shared *shared, Trays trays, long first, int size)
{
    uint cells[BLOCK];
    Digit digit = {state->lowest, state->shift, CELLS - 1};
    prefetch_block(state->keys + first + 2 * BLOCK);
    find_digits(state->keys + first, size, digit, cells);
    long at = 0;
#pragma unroll 1
    for (; at + BATCH <= size; at += BATCH) {
        uint batch[BATCH];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = shared->bucket_of[cells[at + each]];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = advance(shared, batch[each]);
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            put(state, shared, trays, first + at + each, batch[each]);
    }
#pragma unroll 1
    for (; at < size; at++)
        put(state, shared, trays, first + at, advance(shared, shared->bucket_of[cells[at]]));
}

void run(const State *state, __local Shared *shared)
{
    long chunk = get_group_id(0), first = chunk * state->chunk;
    long end = min(first + state->chunk, (long)state->count);
    Trays trays = {chunk, (size_t)state->sorted_keys / sizeof(Key) % SLOTS};
    trays.keys = state->key_trays + chunk * state->buckets * SLOTS;
#if HAS_VALUES
    trays.values = state->value_trays + chunk * state->buckets * SLOTS;
#endif
    for (int cell = 0; cell < CELLS; cell++)
        shared->bucket_of[cell] = state->bucket_of[cell];
    for (int bucket = 0; bucket < state->buckets; bucket++) {
        Counter place = state->starts[chunk * state->buckets + bucket] + trays.skew;
        shared->bases[bucket] = place - place % SLOTS;
        shared->cursors[bucket] = (uint)place * ONE_SLOT + bucket;
    }

    for (long at = first; at < end; at += BLOCK)
        move_block(state, shared, trays, at, min(end - at, (long)BLOCK));
    for (int bucket = 0; bucket < state->buckets; bucket++) {
        long base = shared->bases[bucket];
        empty_tray(state, trays, bucket, base, base + shared->cursors[bucket] / ONE_SLOT);
    }
}
