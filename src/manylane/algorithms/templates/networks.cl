// Orders keys that are spread evenly over their range. One pass deals a ticket for each key to a
// pile of about PILE_MEAN. A sorting network then orders eight piles at once, one in each lane.
//
// A ticket is the key's place within its pile's range, followed by its index, so the order is
// stable. Short integers without values are their own tickets.

#define PILE_MEAN 9
#define NETWORK_ROWS 16
#define PILE_ROWS 32
// Eight piles lie side by side. The odd cache line spreads their rows over the cache's sets.
#define PILES_PITCH (8 * PILE_ROWS + 16)
#define MOST_PILES (MOST_DEALT / PILE_MEAN + 8)
#define IS_OWN_TICKET (!HAS_VALUES && !MANTISSA_BITS && KEY_BITS <= 32)

// A key's place is `((ordinal - lowest) >> shift) * scale`. Its pile is what lies above the
// place's lowest `32 - index_bits` bits.
typedef struct {
    Key lowest;
    int shift, index_bits, piles;
    uint scale;
} Deal;

Deal plan_deal(int size, Key least, Key greatest)
{
    Deal deal = {least, 0, 32 - clz(size - 1), (size / PILE_MEAN + 7) & -8};
    uint places = (uint)deal.piles << (32 - deal.index_bits);
    Key range = greatest - least;
    // A scale of 8 or more leaves few piles unused.
    deal.shift = max(KEY_BITS - (int)clz(range) - (28 - (int)clz(places)), 0);
    deal.scale = places / ((uint)(range >> deal.shift) + 1);
    return deal;
}

void deal_block(__global const Key *keys, int first, int size, Deal deal, __local uint *cursors,
                __global uint *table)
{
    uint piles[BLOCK], tickets[BLOCK];
#pragma clang loop interleave_count(2)
    for (int at = 0; at < size; at++) {
        Key rank = ordinal(keys[first + at]);
        uint place = (uint)((Key)(rank - deal.lowest) >> deal.shift) * deal.scale;
        piles[at] = place >> (32 - deal.index_bits);
        tickets[at] = IS_OWN_TICKET ? rank : place << deal.index_bits | (first + at);
    }
    long at = 0;
#pragma unroll 1
    for (; at + BATCH <= size; at += BATCH) {
        ulong batch[BATCH];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = ((volatile uint *)piles)[at + each];
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            batch[each] = cursors[batch[each]] += 8;
#pragma unroll
        for (int each = 0; each < BATCH; each++)
            (table - 8)[batch[each]] = ((volatile uint *)tickets)[at + each];
    }
#pragma unroll 1
    for (; at < size; at++)
        (table - 8)[cursors[piles[at]] += 8] = tickets[at];
}

// Batcher's odd-even merge sort, spelt out so that even quickly compiled code keeps the rows in
// registers. A merge takes every `step`th row, and two halves that are in order.
void order_two(uint8 *rows, int step)
{
    // `min` and `max` come apart into lanes, which makes quick code slow.
    uint8 first = rows[0], second = rows[step];
    rows[0] = first < second ? first : second;
    rows[step] = first < second ? second : first;
}

void merge_four(uint8 *rows, int step)
{
    order_two(rows, 2 * step);
    order_two(rows + step, 2 * step);
    order_two(rows + step, step);
}

void merge_eight(uint8 *rows, int step)
{
    merge_four(rows, 2 * step);
    merge_four(rows + step, 2 * step);
    order_two(rows + step, step);
    order_two(rows + 3 * step, step);
    order_two(rows + 5 * step, step);
}

void sort_four(uint8 *rows)
{
    order_two(rows, 1);
    order_two(rows + 2, 1);
    merge_four(rows, 1);
}

void sort_eight(uint8 *rows)
{
    sort_four(rows);
    sort_four(rows + 4);
    merge_eight(rows, 1);
}

void sort_rows(uint8 *rows)
{
    sort_eight(rows);
    sort_eight(rows + 8);
    merge_eight(rows, 2);
    merge_eight(rows + 1, 2);
#pragma unroll
    for (int row = 1; row < NETWORK_ROWS - 1; row += 2)
        order_two(rows + row, 1);
}

void transpose_rows(uint8 *rows)
{
    uint8 pairs[8], quads[8];
#pragma unroll
    for (int at = 0; at < 8; at += 2) {
        uint16 both = (uint16)(rows[at], rows[at + 1]);
        pairs[at] = both.s08194c5d;
        pairs[at + 1] = both.s2a3b6e7f;
    }
#pragma unroll
    for (int at = 0; at < 8; at += 2) {
        int from = (at & 4) + (at >> 1 & 1);
        uint16 both = (uint16)(pairs[from], pairs[from + 2]);
        quads[at] = both.s018945cd;
        quads[at + 1] = both.s23ab67ef;
    }
#pragma unroll
    for (int at = 0; at < 4; at++) {
        rows[at] = (uint8)(quads[at].lo, quads[at + 4].lo);
        rows[at + 4] = (uint8)(quads[at].hi, quads[at + 4].hi);
    }
}

// Adds the tickets that lie beyond the network's rows to those of a pile that are in order.
void insert_rest(__global const uint *pile, int size, __global uint *order)
{
#pragma unroll 1
    for (int next = NETWORK_ROWS; next < size; next++) {
        int at = next;
#pragma unroll 1
        for (; at > 0 && pile[8 * next] < order[at - 1]; at--)
            order[at] = order[at - 1];
        order[at] = pile[8 * next];
    }
}

uint8 starts_of_piles(int eighth)
{
    return (uint8)(0, 1, 2, 3, 4, 5, 6, 7) + (uint)(eighth * PILES_PITCH);
}

// Puts the tickets in order at the start of `room`. It fails if some pile overflows, which then
// runs on through the others, and at worst 8 * `size` words past them.
bool order_tickets(__global const Key *keys, int size, Deal deal, __local uint *cursors,
                   __global uint *room)
{
    __global uint *order = room, *table = room + (size + 2 * NETWORK_ROWS & -16);
    for (int eighth = 0; eighth < deal.piles / 8; eighth++) {
        vstore8(starts_of_piles(eighth), eighth, cursors);
#pragma unroll
        for (int row = 0; row < NETWORK_ROWS; row++)
            vstore8((uint8)UINT_MAX, row, table + eighth * PILES_PITCH);
    }
    for (int at = 0; at < size; at += BLOCK)
        deal_block(keys, at, min(size - at, BLOCK), deal, cursors, table);

    uint8 largest = 0;
    for (int eighth = 0; eighth < deal.piles / 8; eighth++) {
        uint8 sizes = (vload8(eighth, cursors) - starts_of_piles(eighth)) / 8;
        vstore8(sizes, eighth, cursors);
        largest = sizes > largest ? sizes : largest;
    }
    if (any(largest > PILE_ROWS))
        return false;

#pragma unroll 1
    for (int eighth = 0; eighth < deal.piles / 8; eighth++, table += PILES_PITCH) {
        uint8 rows[NETWORK_ROWS];
#pragma unroll
        for (int row = 0; row < NETWORK_ROWS; row++)
            rows[row] = vload8(row, table);
        sort_rows(rows);
        transpose_rows(rows);
        transpose_rows(rows + 8);
        __global uint *places[8];
#pragma unroll
        for (int lane = 0; lane < 8; lane++) {
            places[lane] = order;
            order += cursors[8 * eighth + lane];
        }
#pragma unroll
        for (int lane = 0; lane < 8; lane++) {
            vstore8(rows[lane], 0, places[lane]);
            vstore8(rows[8 + lane], 1, places[lane]);
        }
        if (any(vload8(eighth, cursors) > NETWORK_ROWS))
#pragma unroll 1
            for (int lane = 7, back = 0; lane >= 0; lane--) {
                back += cursors[8 * eighth + lane];
                insert_rest(table + lane, cursors[8 * eighth + lane], order - back);
            }
    }
    return true;
}
