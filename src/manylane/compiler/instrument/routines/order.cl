/* The clock, and whether barriers or atomics put one access before another. */

static uint tick(State *state)
{
    if (state->clock == UINT_MAX - 1)
        give_up(state, "a launch had too many barriers and atomics to look for races to its end");
    return state->clock += state->clock < UINT_MAX;
}

static uint clock_of(Stamp stamp)
{
    return stamp >> 32;
}

static uint item_of(Stamp stamp)
{
    return (uint)stamp >> (32 - ITEM_BITS);
}

static Team *sub_group_of(Item *item)
{
    return &item->state->sub_groups[item->own.item / item->state->lanes];
}

/* Whether program order or a barrier puts an access before what the item does now. */
static bool is_before(Item *item, Stamp stamp, uint space)
{
    State *state = item->state;
    uint clock = clock_of(stamp);
    if (clock < state->group_start)
        return !stamp || space == LOCAL;
    return item_of(stamp) == item->own.item || clock < state->team.fenced[space] ||
           ((item_of(stamp) ^ item->own.item) < state->lanes &&
            clock < sub_group_of(item)->fenced[space]);
}

static ulong group_at(State *state, uint clock)
{
    ulong low = 0, high = state->group;
    while (low < high) {
        ulong middle = high - (high - low) / 2;
        if (state->group_starts[middle] <= clock)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static uint *releases_of(State *state, ulong group)
{
    return state->released + group * (state->most_items + 1);
}

static uint later(uint first, uint second)
{
    return first > second ? first : second;
}

/* Whether atomics may have carried the order: the access was followed by an atomic write on its
 * side, and this side has since made an atomic read. Which variables those were is not tracked. */
static bool is_synchronised(Item *item, Stamp stamp)
{
    State *state = item->state;
    uint clock = clock_of(stamp);
    uint acquired = later(sub_group_of(item)->acquired, state->team.acquired);
    if (clock >= later(item->acquired, acquired))
        return false;
    uint *released = releases_of(state, group_at(state, clock));
    return clock < later(released[item_of(stamp)], released[state->most_items]);
}

static void synchronise(Item *item, Site *site)
{
    State *state = item->state;
    uint now = tick(state);
    if (site->flags & ACQUIRES)
        item->acquired = sub_group_of(item)->acquiring = state->team.acquiring = now;
    if (!(site->flags & WRITES) || !state->released)
        return;
    uint *released = releases_of(state, state->group), first = item->own.item & -state->lanes;
    uint *shared = sub_group_of(item)->fenced, sub_fenced = later(shared[LOCAL], shared[GLOBAL]);
    uint past = sub_fenced ? first + state->lanes : first;
    for (uint mate = first; mate < past && mate < state->items; mate++)
        released[mate] = later(released[mate], sub_fenced);
    released[item->own.item] = now;
    released[state->most_items] = later(state->team.fenced[LOCAL], state->team.fenced[GLOBAL]);
}
