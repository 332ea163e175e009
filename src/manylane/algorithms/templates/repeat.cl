// Writes out sorted integers of which each cell has one value, given where each cell `ends`.

typedef struct {
    int cell;
} Shared;

void run(const State *state, __local Shared *shared)
{
    long at = (long)get_group_id(0) * state->chunk;
    long end = min(at + state->chunk, (long)state->count);
    for (shared->cell = 0; at < end; shared->cell++) {
        // The ordinal of an integer's ordinal is that integer.
        Key key = ordinal(state->lowest + shared->cell);
        for (long stop = min((long)state->ends[shared->cell], end); at < stop; at++)
            state->sorted_keys[at] = key;
    }
}
