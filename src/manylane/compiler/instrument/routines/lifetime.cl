/* Makes the records of a launch, its work-items and its objects, and frees them. */

COLD static State *create_state(Table *table, uint object_count, ulong spare_size, uint lanes,
                                constant char *kernel_text, uint *has_run)
{
    State *state = calloc(1, sizeof(State) + object_count * sizeof(Object) + spare_size + 128);
    if (!state)
        return state;
    state->table = table;
    state->lanes = lanes;
    state->spare = (uchar *)(((ulong)((Object *)(state + 1) + object_count) + 127) & -128);
    state->spare_size = spare_size;
    state->group = -1;
    state->group_count = state->most_items = 1;
    for (uint axis = 0; axis < 3; axis++) {
        ulong size = table->local_size[axis];
        state->group_count *= (table->global_size[axis] + size - 1) / size;
        state->most_items *= size;
    }
    state->group_starts = reserve(state, state->group_count * (state->most_items + 2) * 4);
    state->released = state->group_starts ? state->group_starts + state->group_count : 0;
    state->nowhere.text = state->anywhere.text = "\"variable\":null";
    state->nowhere.space = state->anywhere.space = UNSHARED;
    state->anywhere.at.size = -1;
    void *file = *has_run ? 0 : fopen(table->findings, "ae");
    if (file) {
        fprintf(file, "{\"kind\":\"launch\",%s", kernel_text);
        end(file);
    }
    *has_run = true;
    return state;
}

/* A work-item starts. Returns false if there is no room to check it. */
uint manylane_check_enter(Item *item, Table *table, ulong group, uint number, uint items,
                          uint object_count, ulong spare_size, uint lanes,
                          constant char *kernel_text, uint *has_run)
{
    if (!table->state)
        table->state = create_state(table, object_count, spare_size, lanes, kernel_text, has_run);
    State *state = table->state;
    if (!state)
        return false;
    if (state->group != group) {
        state->group = group;
        state->items = items;
        state->group_start = tick(state);
        state->phase = state->arrived = state->is_split = 0;
        __builtin_memset(&state->team, 0, sizeof(Team) * (1 + (items + lanes - 1) / lanes));
        if (state->group_starts)
            state->group_starts[group] = state->group_start;
    }
    *item = (Item){.state = state, .own.item = number, .fences = 1 << LOCAL | 1 << GLOBAL};
    return true;
}

/* An object that work-items share. It is `size` bytes at `start`, unless the table's `entry`, if
 * that is not negative, says otherwise; then `start` is a program-scope variable's offset. */
Object *manylane_check_object(Item *item, uint number, constant char *text, int entry, uchar *start,
                              ulong size, uint space, uint granule_bits, uint flags)
{
    State *state = item->state;
    Object *object = (Object *)(state + 1) + number;
    if (!object->text) {
        Entry at = {start, start, size, size};
        if (entry >= 0 && space == LOCAL) {
            at.size = at.storage_size = state->table->entries[entry].size;
        } else if (entry >= 0) {
            at = state->table->entries[entry];
            at.start = size ? start : at.start;
            at.size = size ? size : at.size;
        }
        if (space == LOCAL)
            at.initialised = calloc(at.size + 1, 1);
        *object = (Object){at, text, state->objects, 0, space, granule_bits};
        object->is_shared = space != UNSHARED && !(at.flags & FOREIGN) ? 1 | flags : 0;
        state->objects = object;
    }
    if (space == LOCAL && object->at.initialised && object->group_start != state->group_start) {
        __builtin_memset(object->at.initialised, 0, object->at.size);
        object->group_start = state->group_start;
    }
    return object;
}

void manylane_check_variable(Item *item, Object *object, constant char *text, uchar *start,
                             ulong size, uchar *initialised)
{
    *object = (Object){{start, start, size, size, initialised}, text, item->variables, 0, UNSHARED};
    item->variables = object;
}

void manylane_check_finish(Table *table)
{
    State *state = table->state;
    if (!state)
        return;
    for (Object *object = state->objects; object; object = object->next) {
        if (object->mapped_size)
            munmap(object->cells, object->mapped_size);
        if (object->space == LOCAL)
            free(object->at.initialised);
    }
    if (state->group_starts)
        munmap(state->group_starts, state->group_count * (state->most_items + 2) * 4);
    free(state);
    table->state = 0;
}
