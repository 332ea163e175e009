#include "core/check.h"

#include <limits.h>
#include <link.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/threads.h"
#include "cpu/job.h"

enum { READ_ONLY = 1, WRITE_ONLY = 2, MAPPED_TO_READ = 4, MAPPED_TO_WRITE = 8, FOREIGN = 16 };

/* The name tells the process's host, id and MPI rank. */
static const char *findings_path(void)
{
    static char path[PATH_MAX];
    static unsigned made_in;
    lock(LOCK_CHECK);
    if (made_in != process_generation) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        snprintf(path, sizeof path, "%s/%s.%d.%d.jsonl", modes.check_folder, host, (int)getpid(),
                 process_rank());
        made_in = process_generation;
    }
    unlock(LOCK_CHECK);
    return path;
}

__attribute__((format(printf, 2, 3))) static void record(const char *path, const char *format, ...)
{
    FILE *file = fopen(path, "ae");
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

void check_mapping(struct storage *storage, struct mapping *mapping, bool is_mapped)
{
    struct mapping **link = &storage->mappings;
    while (*link && *link != mapping)
        link = &(*link)->next_in_storage;
    *link = is_mapped ? mapping : mapping->next_in_storage;
    /* What the host writes there is not seen, so all of it counts. This is repeated at the end,
     * since an earlier copy may still be on its way when a map that does not block returns. */
    if (mapping->writes && storage->initialised)
        memset(storage->initialised + mapping->offset, 1, mapping->size);
}

/* Kernels may write through a stored address, and OpenGL writes unseen. */
static unsigned char *marks_of(cl_mem memory, size_t offset)
{
    const struct storage *storage = memory ? memory->storage : NULL;
    bool is_tracked = storage && storage->initialised && !storage->is_addressed && !storage->gl;
    return is_tracked ? storage->initialised + offset : NULL;
}

static uint64_t how_mapped(const struct use *use)
{
    struct storage *storage = use->memory->storage;
    uint64_t flags = 0;
    pthread_mutex_lock(&storage->lock);
    for (struct mapping *each = storage->mappings; each; each = each->next_in_storage)
        if (each->offset < use->offset + use->size && use->offset < each->offset + each->size)
            flags |= each->writes ? MAPPED_TO_WRITE : MAPPED_TO_READ;
    pthread_mutex_unlock(&storage->lock);
    return flags;
}

static void describe_launch(struct command *command)
{
    struct launch *launch = &command->launch;
    size_t count = launch->kernel->info->argument_count;
    struct check_table *table = (void *)(launch->values + count);
    *table = (struct check_table){findings_path(), launch->reaches_svm, NULL, launch->grid};
    table->entries[count] = (struct check_entry){0};
    for (size_t i = 0; i < count; i++) {
        struct reach reach = reach_of(launch->kernel, i);
        char *start = (char *)((uintptr_t)launch->kernel->arguments[i].svm - reach.before);
        uint64_t size = reach.before + reach.after;
        uint64_t flags = reach.after == UNBOUNDED ? FOREIGN : 0;
        table->entries[i] = (struct check_entry){start, start, size, size, NULL, flags};
    }
    for (const struct use *use = command->uses; use < command->uses + command->use_count; use++) {
        struct storage *storage = use->memory->storage;
        cl_mem_flags flags = use->memory->flags;
        table->entries[use->argument < 0 ? count : (size_t)use->argument] = (struct check_entry){
            storage->copies[HOST_PLACE].address,
            use_address(command, use),
            storage->size,
            use->size,
            marks_of(use->memory, use->offset),
            how_mapped(use) | (flags & CL_MEM_READ_ONLY ? READ_ONLY : 0) |
                (flags & CL_MEM_WRITE_ONLY ? WRITE_ONLY : 0)};
    }
}

void check_command(struct command *command)
{
    if (command->operation == OPERATION_LAUNCH)
        describe_launch(command);
    if (command->operation != OPERATION_COPY && command->operation != OPERATION_FILL)
        return;
    for (const struct use *use = command->uses; use < command->uses + command->use_count; use++) {
        uint64_t mapped = how_mapped(use);
        /* Reading into the very mapping is the specification's way to refresh the host's bytes. */
        bool is_in_place = !command->transfer.source.memory != !command->transfer.target.memory &&
                           (command->transfer.source.address == use_address(command, use) ||
                            command->transfer.target.address == use_address(command, use));
        if (!is_in_place && (mapped & MAPPED_TO_WRITE || (mapped && use->access & ACCESS_WRITE)))
            record(findings_path(),
                   "{\"kind\":\"mapped\",\"command\":%u,\"access\":\"%s\",\"offset\":%zu,"
                   "\"size\":%zu,\"object_size\":%zu}\n",
                   command->type, use->access & ACCESS_WRITE ? "write" : "read",
                   use->offset - use->memory->offset, use->size, use->memory->size);
    }
}

/* Does to the bytes' marks what the transfer does to the bytes. */
void check_transfer(const struct command *command)
{
    struct command shadow = {.operation = OPERATION_COPY, .transfer = command->transfer};
    struct transfer *transfer = &shadow.transfer;
    struct area *target = &transfer->target, *source = &transfer->source;
    if (!(target->address = (char *)marks_of(target->memory, target->offset)))
        return;
    if (!(source->address = (char *)marks_of(source->memory, source->offset))) {
        shadow.operation = OPERATION_FILL;
        transfer->pattern[0] = transfer->pattern_size = 1;
    }
    size_t step_bytes;
    transfer_run(&shadow, 0, transfer_split(transfer, &step_bytes));
}

struct holding {
    struct object *object;
    int count;
    unsigned made_in; /* a forked child need not release what its parent made */
};

static void *holdings; /* a search tree, guarded by LOCK_CHECK */

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    return ((uintptr_t)a->object > (uintptr_t)b->object) -
           ((uintptr_t)a->object < (uintptr_t)b->object);
}

void check_hold(void *object, int change)
{
    struct holding key = {object, 0, process_generation}, *holding;
    lock(LOCK_CHECK);
    struct holding **found = tfind(&key, &holdings, compare_holdings);
    if (!(holding = found ? *found : NULL) && change > 0 && (holding = malloc(sizeof key))) {
        *holding = key;
        tsearch(holding, &holdings, compare_holdings);
    }
    if (holding && (holding->count += change) <= 0) {
        tdelete(holding, &holdings, compare_holdings);
        free(holding);
    }
    unlock(LOCK_CHECK);
}

void check_forget(void *object)
{
    check_hold(object, INT_MIN);
}

static const char *leaks_path;

static void report_leak(const void *node, VISIT visit, int depth)
{
    (void)depth;
    const struct holding *holding = *(struct holding *const *)node;
    enum object_kind kind = holding->object->kind;
    if ((visit == postorder || visit == leaf) && holding->made_in == process_generation)
        record(leaks_path, "{\"kind\":\"leak\",\"object\":%d,\"size\":%zu,\"name\":\"%s\"}\n", kind,
               kind == OBJECT_MEMORY ? ((cl_mem)holding->object)->size : 0,
               kind == OBJECT_KERNEL ? ((cl_kernel)holding->object)->info->name : "");
}

static int is_pyopencl(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "/pyopencl/_cl.") != NULL;
}

/* pyopencl releases whatever is no longer used, but Python need not free the rest at its exit. */
__attribute__((destructor)) static void report_leaks(void)
{
    if (!modes.check_folder || dl_iterate_phdr(is_pyopencl, NULL))
        return;
    leaks_path = findings_path();
    lock(LOCK_CHECK);
    twalk(holdings, report_leak);
    unlock(LOCK_CHECK);
}
