#include "core/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/event.h"
#include "core/modes.h"
#include "core/threads.h"

#define FORMAT_VERSION 1
#define CHUNK_BYTES ((size_t)256 << 10)
#define LARGEST_FILE ((size_t)1 << 30)
#define LONGEST_TEXT 4096
#define MOST_LISTED 64 /* uses and prerequisites of one command */

enum kind { LOST = 1, PROCESS, QUEUE, KERNEL, COMMAND, FINISH, CALL, COMPILE };

atomic_uint trace_session;

/* Guarded by LOCK_TRACE. */
static char folder[PATH_MAX - 64], path[PATH_MAX];
static unsigned sessions, opened_in;
static size_t file_size;
static uint64_t *chunk, *next;

/* Changes whenever a new file is due, in which queues and kernels must be described again. */
static unsigned epoch(void)
{
    return trace_session + (process_generation << 20);
}

/* Space is reserved first, so that a full disk cannot end the host with SIGBUS. */
static void map_next_chunk(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *mapped = MAP_FAILED;
    if (file >= 0 && file_size + CHUNK_BYTES <= SMALLER(limit.rlim_cur, LARGEST_FILE) &&
        posix_fallocate(file, (off_t)file_size, CHUNK_BYTES) == 0)
        mapped = mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file,
                      (off_t)file_size);
    if (file >= 0)
        close(file);
    if (chunk && mapped == MAP_FAILED)
        *next = LOST;
    else if (mapped == MAP_FAILED)
        fprintf(stderr, "Manylane: no profile can be written to %s\n", path);
    if (chunk)
        munmap(chunk, CHUNK_BYTES);
    next = chunk = mapped == MAP_FAILED ? NULL : mapped;
    file_size += CHUNK_BYTES;
}

/* The head goes in last, so a record is either whole or absent. A chunk ends in a spare word. */
static void append(enum kind kind, const uint64_t *values, size_t count, const char *text)
{
    size_t length = strnlen(text, LONGEST_TEXT), size = 1 + count + DIVIDE_UP(length, 8);
    if (chunk && next + size >= chunk + CHUNK_BYTES / 8)
        map_next_chunk();
    if (!chunk)
        return;
    memcpy(next + 1, values, count * 8);
    memcpy(next + 1 + count, text, length);
    atomic_thread_fence(memory_order_release);
    *next = kind | count << 16 | size << 32;
    next += size;
}

static void close_file(void)
{
    if (chunk)
        munmap(chunk, CHUNK_BYTES);
    chunk = NULL;
    file_size = 0;
}

static void open_file(void)
{
    uint64_t rank = (uint64_t)process_rank(), now = clock_now();
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    uint64_t values[] = {FORMAT_VERSION, getpid(), rank, now,
                         (uint64_t)date.tv_sec * 1000000000 + date.tv_nsec};
    char host[HOST_NAME_MAX + 1] = "", names[256];
    gethostname(host, HOST_NAME_MAX);
    snprintf(names, sizeof names, "%s\n%s", host, program_invocation_short_name);
    snprintf(path, sizeof path, "%s/%d-%lx.records", folder, (int)getpid(), now);
    close_file();
    map_next_chunk();
    append(PROCESS, values, LENGTH(values), names);
    opened_in = epoch();
}

static void record(enum kind kind, const uint64_t *values, size_t count, const char *text)
{
    lock(LOCK_TRACE);
    if (trace_session && opened_in != epoch())
        open_file();
    append(kind, values, count, text);
    unlock(LOCK_TRACE);
}

#define RECORD(kind, text, ...)                                                                    \
    record(kind, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8, text)

void clTraceMANYLANE(const char *wanted)
{
    lock(LOCK_TRACE);
    close_file();
    trace_session = wanted && *wanted ? ++sessions : 0;
    /* The file is opened again for each chunk, and the host may change its directory meanwhile. */
    char *absolute = trace_session ? realpath(wanted, NULL) : NULL;
    snprintf(folder, sizeof folder, "%s", absolute ? absolute : wanted ? wanted : "");
    free(absolute);
    unlock(LOCK_TRACE);
}

static uint64_t this_thread(void)
{
    static _Thread_local unsigned number, known_in;
    if (known_in != process_generation)
        number = (unsigned)syscall(SYS_gettid);
    known_in = process_generation;
    return number;
}

void trace_call(const char *name, uint64_t start, uint64_t subject, uint64_t size, uint64_t flags)
{
    if (start)
        RECORD(CALL, name, this_thread(), start, clock_now(), subject, size, flags);
}

void trace_compile(uint64_t start, uint64_t key, bool was_cached, bool in_background,
                   const char *kind, const char *kernel, const char *variant, const char *log)
{
    char text[LONGEST_TEXT];
    if (start && snprintf(text, sizeof text, "%s\n%s\n%s\n%s", kind, kernel, variant, log) > 0)
        RECORD(COMPILE, text, this_thread(), start, clock_now(), key, was_cached, in_background);
}

static void describe_queue(cl_command_queue queue)
{
    const struct device_facts *facts = &queue->device->facts;
    RECORD(QUEUE, facts->name, queue->object.serial, queue->device->place, facts->compute_units,
           facts->sub_group_size);
    queue->traced_in = epoch();
}

/* The line before a generated kernel says where it comes from. */
static void describe_kernel(const struct launch *launch)
{
    const char *name = launch->routine->info->name, *source = launch->kernel->program->source;
    char text[LONGEST_TEXT];
    snprintf(text, sizeof text, "\n__kernel void %s(", name);
    const char *end = source ? strstr(source, text) : NULL, *start = end;
    while (end && start > source && start[-1] != '\n')
        start--;
    snprintf(text, sizeof text, "%s\n%.*s", name, end ? (int)(end - start) : 0, end ? start : "");
    RECORD(KERNEL, text, (uintptr_t)launch->routine);
    launch->routine->traced_in = epoch();
}

static uint64_t *put_use(uint64_t *out, const struct command *command, const struct use *use)
{
    cl_mem owner = use->memory;
    while (owner->parent)
        owner = owner->parent;
    const struct kernel_info *kernel = use->argument >= 0 ? command->launch.routine->info : NULL;
    bool is_const =
        kernel && kernel->arguments[use->argument].type_qualifier & CL_KERNEL_ARG_TYPE_CONST;
    *out++ = owner->object.serial << 2 | (is_const ? ACCESS_READ : use->access);
    *out++ = use->offset;
    *out++ = use->size;
    return out;
}

void trace_command(struct command *command, uint64_t start, const cl_event *events,
                   size_t event_count, bool blocks)
{
    size_t uses = SMALLER(command->use_count, MOST_LISTED);
    size_t waits = SMALLER(event_count, MOST_LISTED);
    uint64_t head[] = {this_thread(), start, command->object.serial, command->queue->object.serial,
                       command->type, blocks, uses, waits};
    uint64_t values[LENGTH(head) + 4 * MOST_LISTED + 8], *out = values + LENGTH(head);
    memcpy(values, head, sizeof head);
    for (size_t i = 0; i < uses; i++)
        out = put_use(out, command, &command->uses[i]);
    for (size_t i = 0; i < waits; i++)
        *out++ = command_of(events[i])->object.serial;
    if (command->queue->traced_in != epoch())
        describe_queue(command->queue);
    if (command->operation == OPERATION_LAUNCH) {
        const struct launch *launch = &command->launch;
        if (launch->routine->traced_in != epoch())
            describe_kernel(launch);
        *out++ = (uintptr_t)launch->routine;
        *out++ = launch->routine->info->local_bytes + launch->local_bytes;
        for (size_t d = 0; d < launch->grid.dimensions; d++) {
            *out++ = launch->grid.global[d];
            *out++ = launch->grid.local[d];
        }
    } else if (command->operation != OPERATION_NONE) {
        const struct transfer *transfer = &command->transfer;
        *out++ = transfer->region[0] * transfer->region[1] * transfer->region[2];
        *out++ = (uintptr_t)(transfer->source.address ? transfer->source.address
                                                      : transfer->target.address);
    }
    command->is_traced = true;
    record(COMMAND, values, (size_t)(out - values), "");
}

void trace_finish(const struct command *command, cl_int status)
{
    RECORD(FINISH, "", command->object.serial, command->started, command->ended, (uint64_t)-status);
}
