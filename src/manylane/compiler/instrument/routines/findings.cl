/* Writes findings to the process's file, as lines of JSON. */

enum Kind { BOUNDS, MISALIGNED, RACE, UNINITIALISED, DENIED, MAPPED, DIVERGENCE, COPY, UNAWAITED };

static void *begin(Item *item, Site *site, constant char *kind)
{
    Table *table = item->state->table;
    void *file = fopen(table->findings, "ae");
    if (!file)
        return file;
    fprintf(file, "{\"kind\":\"%s\",\"site\":{%s},\"item\":[%lu,%u],\"grid\":[", kind, site->text,
            item->state->group, item->own.item);
    for (ulong axis = 0; axis < table->dimensions; axis++)
        fprintf(file, "%s[%lu,%lu,%lu]", axis ? (constant char *)"," : (constant char *)"",
                table->global_size[axis], table->local_size[axis], table->offset[axis]);
    fprintf(file, "]");
    return file;
}

static void end(void *file)
{
    fprintf(file, "}\n");
    fclose(file);
}

static bool is_new(Site *site, enum Kind kind)
{
    bool was_reported = site->reported >> kind & 1;
    site->reported |= 1u << kind;
    return !was_reported;
}

static void *begin_access(Item *item, Site *site, constant char *kind, Object *object, ulong offset,
                          ulong size)
{
    void *file = begin(item, site, kind);
    if (file)
        fprintf(file, ",%s,\"offset\":%ld,\"size\":%lu,\"object_size\":%lu", object->text, offset,
                size, object->at.size);
    return file;
}

COLD static void report(Item *item, Site *site, enum Kind kind, constant char *name, Object *object,
                        ulong offset, ulong size)
{
    void *file = is_new(site, kind) ? begin_access(item, site, name, object, offset, size) : 0;
    if (file)
        end(file);
}

static void add_other(void *file, Site *site, ulong group, uint item)
{
    fprintf(file, ",\"other_site\":{%s},\"other_item\":[%lu,%u]", site->text, group, item);
}

COLD static void give_up(State *state, constant char *what)
{
    void *file = fopen(state->table->findings, "ae");
    if (file) {
        fprintf(file, "{\"kind\":\"unchecked\",\"reason\":\"%s\"", what);
        end(file);
    }
}

/* Zeros, which take room only where they are touched. */
static void *reserve(State *state, ulong size)
{
    const int read_and_write = 3, private_anonymous_unreserved = 0x4022, huge_pages = 14;
    void *memory = mmap(0, size, read_and_write, private_anonymous_unreserved, -1, 0);
    if ((long)memory == -1) {
        give_up(state, "there was no room to look for races");
        return 0;
    }
    madvise(memory, size, huge_pages);
    return memory;
}
