/* Native code for kernels. A variant is a kernel compiled for what is known about some launches:
 * facts.c finds that out, variant.c decides which variants to have, and executable.c makes them. */
#ifndef MANYLANE_VARIANT_H
#define MANYLANE_VARIANT_H

#include "compile/compile.h"
#include "core/command.h"

enum fact_flag {
    NO_OFFSET = 1,
    SMALL_IDS = 2,
    SMALL_BUFFERS = 4,
    ALIGNED = 8,
    STREAMING = 16,
    MANY_ITEMS = 32,
};

/* Zero stands for what is not known. There is no padding, so memcmp compares these. */
struct facts {
    uint32_t dimensions;
    uint32_t local[3];
    uint64_t flags;
    uint64_t disjoint; /* a bit for each argument */
};

/* The last three are TIER_BEST on other plans, in the order of the bits of `code.rivals`. */
enum tier { TIER_QUICK, TIER_BEST, TIER_SCALAR, TIER_OPPOSITE, TIER_WIDE, TIER_NARROW, TIER_COUNT };
#define FIRST_RIVAL TIER_OPPOSITE
extern const char *const tier_names[TIER_COUNT];

struct race {
    bool is_on;
    unsigned tried; /* a bit for each tier */
    unsigned turns, wins;
    float paces[2]; /* the latest of the holder, and of the rival */
};

struct constant {
    size_t argument;
    uint64_t value;
};

struct variant {
    struct variant *next;
    struct routine *routine;
    struct facts facts;
    size_t global[3]; /* zeros unless it is for one global size */
    bool is_hot;      /* it takes integer arguments or the global size as constant */
    struct code tiers[TIER_COUNT];
    char *refusals[TIER_COUNT]; /* the compiler's log, for each tier that it failed on */
    _Atomic(struct code *) code; /* the best so far; null until there is any */
    _Atomic(struct code *) rival; /* what is being timed against it, if anything */
    _Atomic(struct variant *) forerunner; /* the plain variant that this left on TIER_QUICK */
    _Atomic uint64_t time;       /* nanoseconds that were spent in it */

    /* Guarded by LOCK_VARIANTS. */
    unsigned compiling_in, improving_in; /* the process_generation that took it on */
    struct variant *next_to_improve;
    enum tier improvement;
    struct race race;

    size_t constant_count;
    struct constant constants[];
};

struct changes {
    uint64_t arguments; /* a bit for each */
    bool global;
};

/* One kernel of an executable. All the cl_kernels of that name share it. */
struct routine {
    struct executable *executable;
    const struct kernel_info *info;
    _Atomic float pace; /* nanoseconds for a work-item in the last launch; 0 before the first */
    atomic_uint early_launches; /* schedule.c's own */
    _Atomic uint64_t window_time;
    atomic_uint traced_in; /* trace.c's own */

    /* Guarded by LOCK_VARIANTS. A window is the run of launches that hot variants are judged on. */
    struct variant *variants; /* the newest first */
    unsigned plain_count, hot_count;
    unsigned window_launches;
    struct facts last_facts;
    size_t last_global[3];
    uint64_t *last_values;
    struct changes changes; /* in this window */
};

/* A linked binary on one device. */
struct executable {
    atomic_uint references;
    struct program_binary *binary;
    cl_device_id device;
    struct routine routines[]; /* the binary's kernels, and then its initialiser */
};

/* One reference, or null. */
struct executable *executable_create(struct program_binary *binary, cl_device_id device);

/* Accepts null. */
void executable_release(struct executable *executable);

/* Compiles and loads one tier, and makes it the variant's code or rival. If the compiler fails and
 * `log` is not null, that gets the reason, which the caller frees. */
cl_int variant_compile(struct variant *variant, enum tier tier, enum native_urgency urgency,
                       cl_context context, char **log);

/* Prints under MANYLANE_TRACE. `remarks` may be null. */
void variant_trace(const char *kernel, const char *description, const char *remarks);

/* Has a tier compiled in the background. Hold LOCK_VARIANTS. */
void variant_improve(struct variant *variant, enum tier tier);

/* Has the next rival compiled, if the variant has earned that. Hold LOCK_VARIANTS. */
void race_consider(struct variant *variant);

/* The code that a launch, or a stretch of one, is to be timed on, or null if there is no race; and
 * its result. A pace is the nanoseconds for a work-item. */
struct code *race_turn(struct variant *variant, float *holder_pace);
void race_record(struct variant *variant, const struct code *code, float pace);

/* What holds for a launch whose uses are resident. */
struct facts facts_of(const struct command *command);

/* The variant as the compiler takes it. The caller frees it. Null if memory ran out. */
char *variant_describe(const struct variant *variant, enum tier tier);

/* Both choose `launch.variant` if that is not yet done. Only the second may compile. */
bool variant_is_ready(struct command *command);
cl_int variant_bind(struct command *command);

/* The code for the next part of a running launch. */
const struct code *variant_code(const struct launch *launch);

/* The hot variant that a launch has been running for a further while, or null. Its next rival is
 * asked for. */
struct variant *variant_to_race(const struct launch *launch, uint64_t nanoseconds);

/* Counts time that a launch has spent. The CPU reports it while the launch is still running. */
void variant_ran(struct launch *launch, uint64_t nanoseconds);

#endif
