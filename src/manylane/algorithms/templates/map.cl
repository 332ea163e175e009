// Emits each loaded element. Loading a batch first keeps several requests in flight, which the
// compiler could not arrange by itself when the output is also an input. The first `lead` items do
// nothing, so that the others' stores fill whole cache lines.

#define AHEAD 1024 // Bytes.

bool exists(const State *state, Index position)
{
    return position >= 0 && position < state->count;
}

void run(const State *state)
{
    Index first = (Index)get_group_id(0) * (GROUP * BATCH) + (Index)get_local_id(0) - state->lead;
#if PREFETCHES
    if (state->streams)
        __builtin_prefetch((__global const char *)(state->source + first) + AHEAD, 0, 0);
#endif
    Item items[BATCH];
#pragma unroll
    for (int row = 0; row < BATCH; row++)
        if (exists(state, first + row * GROUP))
            items[row] = load(state, first + row * GROUP);
#pragma unroll
    for (int row = 0; row < BATCH; row++)
        if (exists(state, first + row * GROUP))
            emit(state, first + row * GROUP, items[row]);
}
