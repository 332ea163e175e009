// Counts the keys in each cell of a range. A group is one work-item, with a chunk of the keys and a
// row of `counts`.

typedef struct {
    Counter counts[CELLS];
} Shared;

void run(const State *state, __local Shared *shared)
{
    long chunk = get_group_id(0), first = chunk * state->chunk;
    long end = min(first + state->chunk, (long)state->count);
    Digit digit = {state->lowest, state->shift, CELLS - 1};
    for (int cell = 0; cell < CELLS; cell++)
        shared->counts[cell] = 0;
    for (long at = first; at < end; at += BLOCK) {
        prefetch_block(state->keys + at + 2 * BLOCK);
        count_digits(state->keys + at, min(end - at, (long)BLOCK), digit, shared->counts);
    }
    for (int cell = 0; cell < CELLS; cell++)
        state->counts[chunk * CELLS + cell] = shared->counts[cell];
}
