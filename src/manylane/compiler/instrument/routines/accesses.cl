/* What reads, writes, atomics and copies call: bounds, permissions and initialisation. */

/* The object itself may be unaligned. A kernel that knows this aligns the address instead. */
static bool is_aligned(Site *site, Object *object, ulong offset)
{
    ulong low_bits = site->align - 1;
    return !(offset & low_bits) || !(((ulong)object->at.start + offset) & low_bits);
}

COLD static bool admit_slowly(Item *item, Site *site, Object *object, ulong offset, ulong size)
{
    ulong flags = object->at.flags;
    bool writes = site->flags & WRITES, reads = !writes || site->flags & ACQUIRES;
    if (offset > object->at.size || size > object->at.size - offset) {
        report(item, site, BOUNDS, "out-of-bounds", object, offset, size);
        return false;
    }
    if (!is_aligned(site, object, offset)) {
        report(item, site, MISALIGNED, "misaligned", object, offset, size);
        return false;
    }
    if (writes && flags & READ_ONLY) {
        report(item, site, DENIED, "read-only", object, offset, size);
        return false;
    }
    if (reads && flags & WRITE_ONLY && (site->lanes || !site->lane_size))
        report(item, site, DENIED, "write-only", object, offset, size);
    if (flags & MAPPED_TO_WRITE || (writes && flags & MAPPED_TO_READ))
        report(item, site, MAPPED, "mapped", object, offset, size);
    return true;
}

/* Whether an access may go ahead. */
static bool admit(Item *item, Site *site, Object *object, ulong offset, ulong size, uint flags)
{
    ulong harmless = flags & ATOMIC ? 0 : flags & WRITES ? WRITE_ONLY : READ_ONLY | MAPPED_TO_READ;
    bool is_plain = offset <= object->at.size && size <= object->at.size - offset &&
                    is_aligned(site, object, offset) && !(object->at.flags & ~(harmless | FOREIGN));
    return is_plain || admit_slowly(item, site, object, offset, size);
}

static bool is_filled(const uchar *bytes, uchar byte, ulong size)
{
    for (ulong at = 0; at < size; at++)
        if (bytes[at] != byte)
            return false;
    return true;
}

/* The marks for an asynchronous copy to carry along. It may move padding and unset fields, which
 * are told from a read of nothing by the set bytes near them. */
static uchar *marks_to_carry(Object *object, ulong offset)
{
    const ulong near = 32, start = offset & -near, left = object->at.size - start;
    uchar *marks = object->at.initialised;
    return marks && !is_filled(marks + start, 0, left < near ? left : near) ? marks + offset : 0;
}

static void require_initialised(Item *item, Site *site, Object *object, ulong offset)
{
    uchar *marks = object->at.initialised;
    if (!marks || (site->size == 4 && *(uint *)(marks + offset) == 0x01010101))
        return;
    for (uint at = 0; at < site->size; at++)
        if (!marks[offset + at] && counts(site, at))
            return report(item, site, UNINITIALISED, "uninitialised", object, offset, site->size);
}

static void mark_initialised(Site *site, Object *object, ulong offset)
{
    uchar *marks = object->at.initialised;
    if (marks && site->size == 4 && !site->lane_size)
        *(uint *)(marks + offset) = 0x01010101;
    else
        for (uint at = 0; marks && at < site->size; at++)
            marks[offset + at] |= counts(site, at);
}

COLD static uchar *zeros(State *state)
{
    __builtin_memset(state->spare, 0, state->spare_size);
    return state->spare;
}

/* Returns the address to read from. */
uchar *manylane_check_read(Item *item, Site *site, Object *object, uchar *address)
{
    ulong offset = (ulong)address - (ulong)object->at.start;
    item->carried = 0;
    if (!admit(item, site, object, offset, site->size, 0))
        return zeros(item->state);
    if (!item->is_copying || !(item->carried = marks_to_carry(object, offset)))
        require_initialised(item, site, object, offset);
    watch(item, site, object, offset, site->size, 0, 0);
    return address;
}

/* Also makes the write, so that the next lane of a sub-group sees it. */
void manylane_check_write(Item *item, Site *site, Object *object, uchar *address, uchar *bytes)
{
    ulong offset = (ulong)address - (ulong)object->at.start;
    if (!admit(item, site, object, offset, site->size, WRITES))
        return;
    watch(item, site, object, offset, site->size, WRITES, bytes);
    if (item->carried && object->at.initialised)
        __builtin_memmove(object->at.initialised + offset, item->carried, site->size);
    else
        mark_initialised(site, object, offset);
    if (site->size == 4)
        __builtin_memcpy(address, bytes, 4);
    else
        __builtin_memcpy(address, bytes, site->size);
}

/* Returns the address to work on. `reads` says whether the old contents matter. */
uchar *manylane_check_atomic(Item *item, Site *site, Object *object, uchar *address, uint reads)
{
    ulong offset = (ulong)address - (ulong)object->at.start;
    if (!admit(item, site, object, offset, site->size, ATOMIC))
        return zeros(item->state);
    if (reads)
        require_initialised(item, site, object, offset);
    watch(item, site, object, offset, site->size, site->flags, 0);
    if (site->flags & WRITES)
        mark_initialised(site, object, offset);
    synchronise(item, site);
    return address;
}

/* With no source, this fills with `byte`. */
void manylane_check_copy(Item *item, Site *site, Object *object, uchar *address, ulong size,
                         Site *source_site, Object *source, uchar *source_address, uint byte)
{
    ulong offset = (ulong)address - (ulong)object->at.start;
    uchar *marks = 0;
    if (source) {
        ulong source_offset = (ulong)source_address - (ulong)source->at.start;
        if (admit(item, source_site, source, source_offset, size, 0)) {
            watch(item, source_site, source, source_offset, size, 0, 0);
            marks = source->at.initialised ? source->at.initialised + source_offset : 0;
        } else {
            source_address = 0;
        }
        /* A struct may be copied with its padding and unset fields, but not with nothing else. */
        bool is_blank = marks && size && is_filled(marks, 0, size);
        if (is_blank && (source->space != UNSHARED || object->space != UNSHARED)) {
            report(item, source_site, UNINITIALISED, "uninitialised", source, source_offset, size);
            marks = 0;
        }
    }
    if (!admit(item, site, object, offset, size, WRITES))
        return;
    uchar *bytes = source_address ?: is_filled(address, byte, size) ? address : 0;
    watch(item, site, object, offset, size, WRITES, bytes);
    if (object->at.initialised && marks)
        __builtin_memmove(object->at.initialised + offset, marks, size);
    else if (object->at.initialised)
        __builtin_memset(object->at.initialised + offset, 1, size);
    if (source_address)
        __builtin_memmove(address, source_address, size);
    else
        __builtin_memset(address, byte, size);
}

/* An index into an array inside an object, or with no address a coordinate of an image. */
void manylane_check_index(Item *item, Site *site, Object *object, uchar *address, long index,
                          ulong count)
{
    ulong offset = address ? (ulong)address - (ulong)object->at.start : 0;
    if (index < count || offset >= object->at.size || !is_new(site, BOUNDS))
        return;
    void *file = begin_access(item, site, "out-of-bounds", object, offset, site->size);
    if (file) {
        fprintf(file, ",\"index\":%ld,\"count\":%lu", index, count);
        end(file);
    }
}

static Object *search(Object *list, uchar *address, ulong margin)
{
    for (Object *each = list; each; each = each->next)
        if ((ulong)address + margin - (ulong)each->at.start < each->at.size + 2 * margin &&
            !(each->at.flags & FOREIGN))
            return each;
    return 0;
}

/* The object for a pointer that has been through memory or an integer. One that lies in none is
 * blamed on an object that it has just missed. */
Object *manylane_check_find(Item *item, uchar *address)
{
    const ulong just_missed = 32, first_page = 4096;
    State *state = item->state;
    Object *found = search(state->objects, address, 0) ?: search(item->variables, address, 0);
    if (found || (ulong)address < first_page)
        return found ?: &state->nowhere;
    if (state->table->is_open)
        return &state->anywhere;
    return search(state->objects, address, just_missed) ?: &state->nowhere;
}
