// The CPU's reduction with a commutative operator. The input is read as STREAMS parts of `rows`
// rows, since a core fetches several streams faster than one. Each group emits the total of `span`
// rows of every part. The order of combination is a tree that depends on nothing but the count.

#define STREAMS 4
#define AHEAD 512 // Bytes.
#define BLOCK 8 // The rows that are combined in turn, at the tree's leaves.
#define DEPTH 8 // A span has fewer than 2^DEPTH blocks.

typedef struct {
    Item totals[GROUP];
} Shared;

Item fold_row(const State *state, Index row)
{
    Index at = row * GROUP + (Index)get_local_id(0), part = (Index)state->rows * GROUP;
#if PREFETCHES
    if (state->streams)
#pragma unroll
        for (int stream = 0; stream < STREAMS; stream++)
            __builtin_prefetch((__global const char *)(state->source + at + stream * part) + AHEAD,
                               0, 0);
#endif
    Item first = combine(state, load(state, at), load(state, at + part));
    return combine(state, first,
                   combine(state, load(state, at + 2 * part), load(state, at + 3 * part)));
}

// Totals wait for others of their size as the digits of a binary counter do, until the last block.
Item fold_rows(const State *state, Index first, int rows)
{
    Item waiting[DEPTH], total;
    for (int block = 0; block * BLOCK < rows; block++) {
        int start = block * BLOCK, end = min(start + BLOCK, rows), level = 0;
        total = fold_row(state, first + start);
#pragma unroll 1
        for (int row = start + 1; row < end; row++)
            total = combine(state, total, fold_row(state, first + row));
#pragma unroll 1
        for (; end == rows ? block >> level : block >> level & 1; level++)
            if (block >> level & 1)
                total = combine(state, waiting[level], total);
        waiting[level] = total;
    }
    return total;
}

void run(const State *state, __local Shared *shared)
{
    int id = get_local_id(0), group = get_group_id(0);
    Index first = (Index)group * state->span, rest = (Index)state->rows * (STREAMS * GROUP);
    int rows = min(state->rows - first, (Index)state->span);
    Item total = fold_rows(state, first, rows);

    int left = group == 0 ? state->count - rest : 0;
#pragma unroll 1
    for (int start = 0; start < left; start += GROUP)
        if (start + id < left) {
            Item item = load(state, rest + start + id);
            total = rows || start ? combine(state, total, item) : item;
        }
    shared->totals[id] = total;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id == 0) {
        int busy = rows ? GROUP : min(left, GROUP);
#pragma unroll 1
        for (int distance = 1; distance < busy; distance *= 2)
#pragma unroll 1
            for (int at = 0; at + distance < busy; at += 2 * distance)
                shared->totals[at] =
                    combine(state, shared->totals[at], shared->totals[at + distance]);
        total = shared->totals[0];
#if SEEDED
        total = combine(state, initial(state), total);
#endif
        emit(state, group, total);
    }
}
