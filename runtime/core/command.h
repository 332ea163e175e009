/* Commands as devices see them, and what a device calls while it runs one:
 *
 *     submit -> command_bind -> command_issued (pipelined devices only) -> command_finish
 */
#ifndef MANYLANE_COMMAND_H
#define MANYLANE_COMMAND_H

#include "core/memory.h"

enum operation {
    OPERATION_NONE, /* markers, barriers, maps and migrations: binding the uses is all there is */
    OPERATION_COPY,
    OPERATION_FILL,
    OPERATION_LAUNCH,
};

#define NO_ARGUMENT (-1)
#define GLOBALS_ARGUMENT (-2)

/* A range of a memory object's storage that a command touches. */
struct use {
    cl_mem memory; /* retained */
    size_t offset, size;
    enum access access; /* ACCESS_WRITE alone means that every byte is replaced */
    bool on_host;       /* a map: it is the host's copy that is needed */
    int argument;       /* the index of the kernel's argument that it is, if not negative */
};

/* One side of a copy or fill. */
struct area {
    cl_mem memory; /* null for the host's own memory and for shared virtual memory */
    size_t offset; /* within the storage */
    char *address; /* of the first byte; where `memory` is set, `command_bind` fills it in */
    size_t row_pitch, slice_pitch;
};

struct transfer {
    struct area target, source;
    size_t region[3]; /* bytes, rows, slices */
    size_t pattern_size;
    unsigned char pattern[128];
};

/* Unused dimensions have sizes of 1. The last group of a dimension may be smaller than `local`. */
struct grid {
    size_t dimensions;
    size_t global[3], local[3], offset[3];
};

static inline size_t grid_items(const struct grid *grid)
{
    return grid->global[0] * grid->global[1] * grid->global[2];
}

/* One kernel's native code. It lives as long as its program. */
struct code {
    const char *name;
    struct native_code *native; /* the compiler's output; only during `load` */
    void *handle, *library;     /* the device's own; `handle` is not null once it is loaded */
    unsigned rivals;            /* a bit for each other plan that might be faster */
    /* Which items a group's number stands for: 0 for the host's groups, else the compiler's name
     * for another cut. All parts of a launch must run on code with the same. */
    uint64_t cut;
};

struct launch {
    cl_kernel kernel; /* retained */
    struct routine *routine;
    struct variant *variant;
    _Atomic(struct variant *) heir; /* a hot variant to change to, once that has code */
    struct code *code; /* what it starts on; set by `command_bind` */
    struct grid grid;
    char *arguments; /* aligned to MEMORY_ALIGNMENT */
    size_t arguments_size;
    uint64_t *values;   /* of each argument, what a variant may take as constant */
    size_t local_bytes; /* of the __local arguments together */
    void *globals;      /* the program-scope variables on this device; set by `command_bind` */
    bool prints;
    bool flushes_denormals;
    bool reaches_svm;
    bool misaligned_svm;
};

/* Says that `follower` waits for the command in whose list this is. */
struct edge {
    struct edge *next;
    struct command *follower;
    bool early;   /* the follower may be submitted once the command is issued */
    bool poisons; /* the follower fails if the command does */
};

/* A command is its own event: cl_event points at one of these. */
struct command {
    struct object object;
    cl_command_queue queue; /* retained */
    cl_device_id device;
    cl_command_type type;
    enum operation operation;
    union {
        struct transfer transfer;
        struct launch launch;
    };
    struct use *uses;
    size_t use_count;

    /* For pipelined devices. `waits` are the prerequisites on the same device, all issued and
     * retained until this command finishes, apart from its predecessor in an in-order queue. That
     * one may be overtaken as far as the uses allow, unless either command `is_fence`: it reaches
     * memory that its uses do not list, prints, or is a marker or barrier. */
    struct command **waits;
    size_t wait_count;
    bool is_fence;

    bool profiled; /* the device sets `started` and `ended`, by `clock_now`'s clock */
    bool shows_times, is_traced; /* why it is profiled: for the host, or for trace.h */
    uint64_t queued, submitted, started, ended;
    void *backend;        /* the device's own */
    struct command *next; /* the device's own from `submit` to `command_finish` */

    /* Runs when the work is done, before anyone is told. */
    void (*finalise)(struct command *command);
    void *payload; /* room that was asked of `command_create` */

    /* The rest belongs to schedule.c and event.c, and changes under LOCK_GRAPH. */
    _Atomic cl_int status;
    atomic_bool finished; /* its own work is done, though an earlier command's may not be */
    _Atomic(struct callback *) callbacks;
    _Atomic cl_int failure;
    bool issued, awaited;
    bool follows_all; /* it waits for all that is before it in an out-of-order queue */
    float expected_time; /* of a launch, in nanoseconds; infinite if there is no telling */
    uint64_t sequence;
    size_t blockers;   /* what must happen before it is submitted */
    size_t unfinished; /* what must happen before it is complete */
    struct edge *followers, *edges, only_edge;
    struct command *earlier, *later; /* the queue's incomplete commands */
    struct command *next_due;
};

struct _cl_command_queue {
    struct object object;
    cl_device_id device; /* retained */
    _Atomic cl_command_queue_properties properties;
    void *backend;                        /* the device's own */
    cl_queue_properties property_list[3]; /* as given */
    size_t property_count;
    _Atomic cl_int failure; /* of a command, until a blocking call has reported it */
    atomic_uint traced_in;  /* trace.c's own */

    /* Guarded by LOCK_GRAPH. */
    uint64_t sequence;
    struct command *oldest, *newest, *barrier; /* incomplete commands */
};

/* A command with room for `use_room` uses and an aligned payload, or null. */
struct command *command_create(cl_command_queue queue, cl_command_type type, size_t use_room,
                               size_t payload_size);

/* Adds a use of `size` bytes at `offset` within the memory object. */
struct use *command_use(struct command *command, cl_mem memory, size_t offset, size_t size,
                        enum access access);

/* Where a use's bytes are on the command's device, once it is resident or bound. */
static inline char *use_address(const struct command *command, const struct use *use)
{
    return use->memory->storage->copies[command->device->place].address + use->offset;
}

/* Lets go of the memory objects, the kernel and the prerequisites. */
void command_let_go(struct command *command);

/* Whether `command_bind` would return at once: nothing to compile, allocate or move. */
bool command_is_resident(struct command *command);

/* Gets a launch's code, brings each use to the device and fills in every address. May block. */
cl_int command_bind(struct command *command);

/* The command is in a stream, so those that follow it on this device may be submitted, which may
 * happen inside this call. Hold no lock that `submit` takes. It must return before the command's
 * `command_finish` is called, and may be left out for a command that finishes at once. */
void command_issued(struct command *command);

/* The work is done (CL_COMPLETE) or has failed (negative). This runs the host's callbacks, submits
 * other commands and frees objects, so hold no lock. The command may be gone afterwards. */
void command_finish(struct command *command, cl_int status);

#endif
