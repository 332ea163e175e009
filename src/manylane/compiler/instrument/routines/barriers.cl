/* Checks that a group meets at the same barriers, and makes the same asynchronous copies. */

/* Reports what `first` did and `other` did not. */
COLD static void report_split(Item *item, Site *site, enum Kind kind, uint first, Site *other_site,
                              uint other, uint count)
{
    Item witness = *item;
    witness.own.item = first;
    constant char *name = kind == UNAWAITED ? (constant char *)"unawaited-copy"
                                            : (constant char *)"divergence";
    void *file = is_new(site, kind) ? begin(&witness, site, name) : 0;
    if (!file)
        return;
    if (other_site)
        add_other(file, other_site, item->state->group, other);
    else if (other != first)
        fprintf(file, ",\"other_item\":[%lu,%u]", item->state->group, other);
    if (count)
        fprintf(file, ",\"count\":%u", count);
    end(file);
}

/* The flags of the barrier that follows. Without this, it orders both spaces. */
void manylane_check_fences(Item *item, uint flags)
{
    item->fences = (flags & CLK_LOCAL_MEM_FENCE ? 1 << LOCAL : 0) |
                   (flags & (CLK_GLOBAL_MEM_FENCE | CLK_IMAGE_MEM_FENCE) ? 1 << GLOBAL : 0);
}

static void pass(Item *item, Team *team)
{
    uint now = tick(item->state);
    for (uint space = LOCAL; space <= GLOBAL; space++)
        if (item->fences >> space & 1)
            team->fenced[space] = now;
    team->acquired = team->acquiring;
}

void manylane_check_arrive(Item *item, Site *site)
{
    State *state = item->state;
    Arrival *own = &item->own, *first = &state->first;
    own->barrier = site;
    if (!state->arrived++) {
        *first = *own;
    } else if (site != first->barrier) {
        state->is_split = true;
        report_split(item, first->barrier, DIVERGENCE, first->item, site, own->item, 0);
    } else if (own->copies != first->copies) {
        Arrival *maker = first->copy ? first : own, *other = first->copy ? own : first;
        report_split(item, maker->copy, COPY, maker->item, other->copy, other->item, 0);
    }
}

/* Returns true if the group cannot go on, because its work-items wait at different barriers. */
uint manylane_check_depart(Item *item)
{
    State *state = item->state;
    if (item->phase++ == state->phase) {
        if (state->arrived != state->items && !state->is_split)
            report_split(item, state->first.barrier, DIVERGENCE, state->first.item, 0,
                         state->leaver, state->arrived);
        state->phase++;
        state->arrived = 0;
        pass(item, &state->team);
    }
    item->fences = 1 << LOCAL | 1 << GLOBAL;
    item->own.copy = 0;
    item->own.copies = 0;
    return state->is_split;
}

/* `present` has a bit for each lane that is here. */
void manylane_check_sub_group_barrier(Item *item, Site *site, uint present)
{
    State *state = item->state;
    uint first = item->own.item & -state->lanes, absent = first + __builtin_ctz(~present);
    if (absent < first + state->lanes && absent < state->items)
        report_split(item, site, DIVERGENCE, item->own.item, 0, absent,
                     __builtin_popcount(present));
    pass(item, sub_group_of(item));
    item->fences = 1 << LOCAL | 1 << GLOBAL;
}

/* An asynchronous copy, with a hash of its arguments; or with no site, a wait. */
void manylane_check_async(Item *item, Site *site, ulong arguments)
{
    item->unawaited = site;
    if (site) {
        item->is_copying = true;
        item->own.copy = site;
        item->own.copies = (item->own.copies ^ arguments) * 0x9e3779b97f4a7c15 + site->number + 1;
    }
}

void manylane_check_copied(Item *item)
{
    item->is_copying = false;
    item->carried = 0;
}

void manylane_check_leave(Item *item)
{
    item->state->leaver = item->own.item;
    if (item->unawaited)
        report_split(item, item->unawaited, UNAWAITED, item->own.item, 0, item->own.item, 0);
}
