// What the CPU's radix passes share. Each takes a BLOCK of keys at a time: a loop that vectorises
// finds their digits, and a scalar one acts on them a BATCH at a time. A batch's loads come before
// its stores, as a processor that may not speculate past a store would otherwise wait for each.

#define CACHE_LINE 64
#define BLOCK 128
#define BATCH 8

typedef __typeof__((Key)0 + 0u) Wide;

// A digit is some bits of an ordinal's distance above `lowest`. If it SATURATES, ordinals outside
// its range count as its ends.
typedef struct {
    Key lowest;
    int shift;
    uint mask;
} Digit;

void find_digits(__global const Key *keys, int size, Digit digit, uint *digits)
{
#pragma clang loop interleave_count(2)
    for (int at = 0; at < size; at++) {
        Key rank = ordinal(keys[at]);
        Key above = (SATURATES ? max(rank, digit.lowest) : rank) - digit.lowest;
        above >>= digit.shift;
        digits[at] = SATURATES ? min((Wide)above, (Wide)digit.mask) : above & digit.mask;
    }
}

void prefetch_block(__global const Key *keys)
{
#if PREFETCHES
    for (int at = 0; at < BLOCK; at += CACHE_LINE / sizeof(Key))
        __builtin_prefetch(keys + at, 0, 0);
#endif
}

void count_digits(__global const Key *keys, int size, Digit digit, __local Counter *counts)
{
    uint digits[BLOCK];
    find_digits(keys, size, digit, digits);
    long at = 0;
#pragma unroll 1
    for (; at + BATCH <= size; at += BATCH) {
        uint batch[BATCH];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = ((volatile uint *)digits)[at + each];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            counts[batch[each]]++;
    }
#pragma unroll 1
    for (; at < size; at++)
        counts[digits[at]]++;
}
