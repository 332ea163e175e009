/* Remembers the accesses to shared bytes, and reports those that nothing orders. */

COLD static void suspect(Item *item, Site *site, Object *object, ulong offset, ulong size,
                         Stamp stamp)
{
    State *state = item->state;
    uint number = (uint)stamp >> 1 & ((1 << SITE_BITS) - 1);
    ulong bit = 1ul << number % 64;
    if (site->rivals & bit || state->clock == UINT_MAX || is_synchronised(item, stamp))
        return;
    site->rivals |= bit;
    void *file = begin_access(item, site, "race", object, offset, size);
    if (file) {
        add_other(file, site - site->number + number, group_at(state, clock_of(stamp)),
                  item_of(stamp));
        end(file);
    }
}

/* Arguments may share their storage, and then they share cells. */
COLD static void give_cells(State *state, Object *object)
{
    uint bits = object->granule_bits, is_written = false;
    for (Object *other = state->objects; other; other = other->next) {
        if (other->at.storage == object->at.storage && other->space == object->space) {
            bits = other->granule_bits < bits ? other->granule_bits : bits;
            while ((other->at.start - other->at.storage) & ((1 << bits) - 1))
                bits--;
            is_written |= other->is_shared & WRITES;
        }
    }
    ulong size = ((object->at.storage_size >> bits) + 1) * sizeof(Cell);
    Cell *cells = is_written && state->released ? reserve(state, size) : 0;
    object->mapped_size = cells ? size : 0;
    for (Object *other = state->objects; other; other = other->next) {
        if (other->at.storage == object->at.storage && other->space == object->space) {
            other->cells = cells;
            other->granule_bits = bits;
            other->is_shared = cells != 0;
        }
    }
}

static bool is_same(const uchar *first, const uchar *second, ulong size)
{
    for (ulong at = 0; at < size; at++)
        if (first[at] != second[at])
            return false;
    return true;
}

static bool counts(Site *site, uint byte)
{
    return !site->lane_size || site->lanes >> (byte / site->lane_size) & 1;
}

/* `bytes` is what a plain write stores: two that store the same cannot disagree. */
__attribute__((always_inline)) static void watch(Item *item, Site *site, Object *object,
                                                 ulong offset, ulong size, uint flags,
                                                 const uchar *bytes)
{
    if (object->is_shared && !object->cells)
        give_cells(item->state, object);
    if (!object->is_shared)
        return;
    uint space = object->space, bits = object->granule_bits;
    Stamp own = (ulong)item->state->clock << 32 | item->own.item << (32 - ITEM_BITS) |
                site->number << 1 | (flags & ATOMIC);
    Cell *cell = object->cells + ((object->at.start - object->at.storage + offset) >> bits);
    for (ulong at = 0; at < size; at += 1 << bits, cell++) {
#define COMPARE_WITH(stamp, is_harmless)                                                           \
    if (!is_before(item, stamp, space) && !(is_harmless))                                          \
    suspect(item, site, object, offset, size, stamp)

        /* A read drops a vector's other elements. A write puts them back, so it only reads them. */
        bool is_other = site->lanes && !counts(site, at), writes = flags & WRITES && !is_other;
        if (is_other && !(flags & WRITES))
            continue;
        COMPARE_WITH(cell->write,
                     writes && bytes &&
                         is_same(bytes + at, object->at.start + offset + at, 1 << bits));
        if (!(flags & ATOMIC)) {
            COMPARE_WITH(cell->atomic, false);
        }
        if (!writes) {
            if (is_before(item, cell->first_read, space) || cell->first_read & ~flags & ATOMIC)
                cell->first_read = own;
            else
                cell->last_read = own;
            continue;
        }
        COMPARE_WITH(cell->first_read, cell->first_read & flags & ATOMIC);
        COMPARE_WITH(cell->last_read, cell->last_read & flags & ATOMIC);
        if (!(flags & ATOMIC))
            cell->write = own;
        else if (is_before(item, cell->atomic, space))
            cell->atomic = own;
    }
}
