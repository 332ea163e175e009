// Sorts buckets in place, with radix passes that stay in the cache. A group is one work-item, which
// takes buckets until none is left, and has its own part of the spare arrays.
//
// Sorting networks, or else two passes, order a stretch by the top bits in which its keys differ.
// However wide the keys are, that leaves few out of order, in short runs that are then sorted in
// the same way.

#define MOST_DIGIT_BITS 11
#define FEW_KEYS 24
#define CACHED_KEYS ((256 << 10) / (int)(sizeof(Key) + HAS_VALUES * sizeof(Value)))
#define FEWEST_DEALT 256
#define STRETCHES_TO_REST 8
#define SPLITTING_BITS 6
#define MOST_LEVELS (KEY_BITS / SPLITTING_BITS + 1)

typedef struct {
    Counter places[2][1 << MOST_DIGIT_BITS];
    uint cursors[MOST_PILES];
    int resting; // Keys that crowd one stretch's piles mostly crowd those of the next few too.
} Shared;

typedef struct {
    __global Key *keys;
    __global Value *values;
} Columns;

// Keys that are in order but for their lowest `shift` bits, and entirely so up to `next`.
typedef struct {
    long start, next, end;
    Key lowest;
    int shift;
} Stretch;

Columns from_row(Columns columns, long row)
{
    return (Columns){columns.keys + row, columns.values + HAS_VALUES * row};
}

void copy_row(Columns from, long source, Columns to, long target)
{
    to.keys[target] = from.keys[source];
    if (HAS_VALUES)
        to.values[target] = from.values[source];
}

void sort_by_insertion(Columns rows, long size)
{
#pragma unroll 1
    for (long next = 1; next < size; next++) {
        Key key = rows.keys[next];
        Value value = HAS_VALUES ? rows.values[next] : 0;
        long at = next;
#pragma unroll 1
        for (; at > 0 && ordinal(key) < ordinal(rows.keys[at - 1]); at--)
            copy_row(rows, at - 1, rows, at);
        rows.keys[at] = key;
        if (HAS_VALUES)
            rows.values[at] = value;
    }
}

void move_block(Columns from, Columns to, int size, Digit digit, __local Counter *places)
{
    uint digits[BLOCK];
    find_digits(from.keys, size, digit, digits);
    long at = 0;
#pragma unroll 1
    for (; at + BATCH <= size; at += BATCH) {
        ulong batch[BATCH];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = ((volatile uint *)digits)[at + each];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = places[batch[each]]++;
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            copy_row(from, at + each, to, batch[each]);
    }
#pragma unroll 1
    for (; at < size; at++)
        copy_row(from, at, to, places[digits[at]]++);
}

void move_by_digit(Columns from, Columns to, long size, Digit digit, __local Counter *places)
{
    Counter start = 0;
#pragma unroll 4
    for (long value = 0; value <= digit.mask; value++) {
        Counter count = places[value];
        places[value] = start;
        start += count;
    }
    for (long at = 0; at < size; at += BLOCK)
        move_block(from_row(from, at), to, min(size - at, (long)BLOCK), digit, places);
}

// Sorts by `passes` digits, of which the first is given.
void sort_by_digits(__local Shared *shared, Columns rows, Columns spare, long size, Digit first,
                    int passes)
{
    Digit digits[2] = {first, first};
    digits[1].shift += popcount(first.mask);
    for (int pass = 0; pass < passes; pass++)
        for (long value = 0; value <= first.mask; value++)
            shared->places[pass][value] = 0;
    for (long at = 0; at < size; at += BLOCK)
#pragma unroll 1
        for (int pass = 0; pass < passes; pass++)
            count_digits(rows.keys + at, min(size - at, (long)BLOCK), digits[pass],
                         shared->places[pass]);
#pragma unroll 1
    for (int pass = 0; pass < passes; pass++)
        move_by_digit(pass ? spare : rows, pass ? rows : spare, size, digits[pass],
                      shared->places[pass]);
    for (long at = 0; passes == 1 && at < size; at++)
        copy_row(spare, at, rows, at);
}

bool sort_by_networks(__local Shared *shared, Columns rows, Columns spare, __global uint *room,
                      int size, Deal deal)
{
    if (shared->resting-- > 0)
        return false;
    bool is_ordered = order_tickets(rows.keys, size, deal, shared->cursors, room);
    shared->resting = is_ordered ? 0 : STRETCHES_TO_REST;
    if (is_ordered && IS_OWN_TICKET) {
        for (int at = 0; at < size; at++)
            rows.keys[at] = ordinal(room[at]); // For integers, it is its own inverse.
    } else if (is_ordered) {
        for (int at = 0; at < size; at++)
            copy_row(rows, room[at] & ((1 << deal.index_bits) - 1), spare, at);
        for (int at = 0; at < size; at++)
            copy_row(spare, at, rows, at);
    }
    return is_ordered;
}

// Sorts a stretch as far as one step can, and notes how far that is.
void sort_roughly(__local Shared *shared, Columns bucket, Columns spare, __global uint *room,
                  Stretch *stretch)
{
    Columns rows = from_row(bucket, stretch->start);
    long size = stretch->end - stretch->start;
    stretch->shift = 0;
    if (size <= FEW_KEYS) {
        sort_by_insertion(rows, size);
        return;
    }
    Key least = ordinal(rows.keys[0]), greatest = least;
    int descents = 0;
    for (long at = 1; at < size; at++) {
        Key rank = ordinal(rows.keys[at]);
        least = min(least, rank);
        greatest = max(greatest, rank);
        descents |= rank < ordinal(rows.keys[at - 1]);
    }
    if (!descents)
        return;

    stretch->lowest = least;
    if (size >= FEWEST_DEALT && size <= MOST_DEALT && (Key)(greatest - least) >= size) {
        Deal deal = plan_deal(size, least, greatest);
        stretch->shift = IS_OWN_TICKET ? 0 : deal.shift;
        if (sort_by_networks(shared, rows, spare, room, size, deal))
            return;
    }

    // A digit should not have more values than there are keys. A stretch that overflows the cache
    // is only split, into as many streams as the cache can follow.
    int bits = KEY_BITS - clz((Key)(greatest - least));
    int widest = size > CACHED_KEYS ? SPLITTING_BITS : min(63 - (int)clz(size), MOST_DIGIT_BITS);
    int passes = size > CACHED_KEYS || bits <= widest ? 1 : 2;
    int width = min((bits + passes - 1) / passes, widest);
    stretch->shift = max(bits - passes * width, 0);
    sort_by_digits(shared, rows, spare, size, (Digit){least, stretch->shift, (1 << width) - 1},
                   passes);
}

Key rough_rank(const Stretch *stretch, Key key)
{
    return (Key)(ordinal(key) - stretch->lowest) >> stretch->shift;
}

// Finds the next run of a stretch that is out of order, if there is one.
bool find_disorder(__global const Key *keys, Stretch *stretch, Stretch *run)
{
    long at = stretch->shift ? stretch->next + 1 : stretch->end;
    while (at < stretch->end && ordinal(keys[at]) >= ordinal(keys[at - 1]))
        at++;
    if (at >= stretch->end)
        return false;
    Key rank = rough_rank(stretch, keys[at]);
    long start = at - 1, end = at + 1;
    while (start > stretch->start && rough_rank(stretch, keys[start - 1]) == rank)
        start--;
    while (end < stretch->end && rough_rank(stretch, keys[end]) == rank)
        end++;
    stretch->next = end;
    *run = (Stretch){start, start, end};
    return true;
}

void sort_bucket(__local Shared *shared, Columns bucket, Columns spare, __global uint *room,
                 long size)
{
    Stretch stretches[MOST_LEVELS + 1];
    stretches[0] = (Stretch){0, 0, size};
    for (int level = 0;; level++) {
        sort_roughly(shared, bucket, spare, room, &stretches[level]);
        while (!find_disorder(bucket.keys, &stretches[level], &stretches[level + 1]))
            if (--level < 0)
                return;
    }
}

void run(const State *state, __local Shared *shared)
{
#if HAS_VALUES
    Columns all = {state->keys, state->values}, spare = {state->sorted_keys, state->sorted_values};
#else
    Columns all = {state->keys}, spare = {state->sorted_keys};
#endif
    spare = from_row(spare, (long)get_group_id(0) * state->largest);
    __global uint *room = state->rooms + (long)get_group_id(0) * state->room_size;
    shared->resting = 0;
    // Without `buckets`, all the keys are one.
    for (int next; (next = atomic_inc(state->claimed)) < max(state->buckets, 1);) {
        long start = state->buckets ? state->bounds[2 * next] : 0;
        long size = state->buckets ? state->bounds[2 * next + 1] : state->count;
        sort_bucket(shared, from_row(all, start), spare, room, size);
    }
}
