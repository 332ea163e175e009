/* Which variants a kernel gets, and when.
 *
 * A launch uses a plain variant, made for its facts. Those are TIER_BEST if that is in the cache;
 * else the CPU starts on TIER_QUICK, and asks for better code once the kernel has had some use.
 * A kernel that keeps running also gets hot variants in the background, which take as constant the
 * integers and the global size that have stayed the same. Both kinds are limited in number.
 * Hot variants then race other plans (race.c). */
#include "core/variant.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/modes.h"
#include "core/threads.h"

#define QUICK_NANOSECONDS 2000000
#define LONE_LAUNCH_NANOSECONDS 20000000
#define SETTLED_NANOSECONDS 1000000000
#define LONGEST_WAIT_NANOSECONDS 10000000000 /* in case the hot variant does not compile */
#define WINDOW_NANOSECONDS 10000000 /* doubles with each of the first few hot variants */
#define WINDOW_DOUBLINGS 6
#define MOST_HOT 16
#define MOST_WITH_LOCAL_SIZE 6 /* later plain variants serve every local size */
#define MOST_WITH_FACTS 10     /* and later ones still, every launch */

/* A GPU's launches are not timed, so they count for a typical cost. */
#define GPU_LAUNCH_NANOSECONDS 20000
#define GPU_ITEMS_IN_NANOSECOND 4

static enum { ADAPTIVE, FORCE_TIER, FORCE_HOT } mode;
static enum tier first_tier = TIER_BEST;

static void read_mode(void)
{
    const char *name = getenv("MANYLANE_TIER");
    mode = name && strcmp(name, "hot") == 0 ? FORCE_HOT : ADAPTIVE;
    for (enum tier tier = 0; name && tier < TIER_COUNT; tier++)
        if (strcmp(name, tier_names[tier]) == 0)
            mode = tier < FIRST_RIVAL ? FORCE_TIER : FORCE_HOT, first_tier = tier;
}

static bool adapts(const struct routine *routine)
{
    return mode == ADAPTIVE && routine->executable->binary->optimise;
}

static bool has_other_size(const struct variant *variant, const struct launch *launch)
{
    return variant->global[0] &&
           memcmp(variant->global, launch->grid.global, sizeof variant->global);
}

static bool fits(const struct variant *variant, const struct facts *facts,
                 const struct launch *launch)
{
    if (memcmp(&variant->facts, facts, sizeof *facts) != 0 || has_other_size(variant, launch))
        return false;
    for (size_t i = 0; i < variant->constant_count; i++)
        if (launch->values[variant->constants[i].argument] != variant->constants[i].value)
            return false;
    return true;
}

static size_t constants_of(const struct variant *variant)
{
    return variant->constant_count + (variant->global[0] != 0);
}

enum wanted { PLAIN, HOT, HOT_WITH_CODE };

/* Of those that fit, the one that knows most. */
static struct variant *find(const struct launch *launch, const struct facts *facts,
                            enum wanted wanted)
{
    struct variant *found = NULL;
    for (struct variant *variant = launch->routine->variants; variant; variant = variant->next)
        if (variant->is_hot == (wanted != PLAIN) && (wanted != HOT_WITH_CODE || variant->code) &&
            fits(variant, facts, launch) && (!found || constants_of(variant) > constants_of(found)))
            found = variant;
    return found;
}

/* Images' formats and samplers are always constant. A hot variant, which is one with `changes`,
 * adds all that is not among those. */
static struct variant *create(const struct launch *launch, const struct facts *facts,
                              const struct changes *changes)
{
    struct routine *routine = launch->routine;
    size_t count = routine->info->argument_count;
    struct variant *variant = calloc(1, sizeof *variant + count * sizeof(struct constant));
    if (!variant)
        return NULL;
    variant->routine = routine;
    variant->facts = *facts;
    variant->is_hot = changes != NULL;
    if (changes && !changes->global)
        memcpy(variant->global, launch->grid.global, sizeof variant->global);
    for (size_t i = 0; i < count; i++) {
        const struct argument_info *info = &routine->info->arguments[i];
        bool has_value = info->is_integer || (is_pointer(info) && is_robust(routine));
        bool steady = changes && has_value && i < 64 && !(changes->arguments >> i & 1);
        if (steady || info->kind == ARGUMENT_IMAGE || info->kind == ARGUMENT_SAMPLER)
            variant->constants[variant->constant_count++] = (struct constant){i, launch->values[i]};
    }
    return variant;
}

static struct variant *add(struct variant *variant)
{
    if (variant) {
        struct routine *routine = variant->routine;
        variant->next = routine->variants;
        routine->variants = variant;
        ++*(variant->is_hot ? &routine->hot_count : &routine->plain_count);
    }
    return variant;
}

static struct variant *plain_variant(const struct launch *launch, struct facts facts)
{
    unsigned count = launch->routine->plain_count;
    struct variant *variant = find(launch, &facts, PLAIN);
    if (!variant && count >= MOST_WITH_LOCAL_SIZE) {
        memset(facts.local, 0, sizeof facts.local);
        variant = find(launch, &facts, PLAIN);
    }
    if (!variant && count >= MOST_WITH_FACTS) {
        facts = (struct facts){0};
        variant = find(launch, &facts, PLAIN);
    }
    return variant ? variant : add(create(launch, &facts, NULL));
}

static uint64_t window_length(const struct routine *routine)
{
    return (uint64_t)WINDOW_NANOSECONDS << SMALLER(routine->hot_count, WINDOW_DOUBLINGS);
}

static void open_window(struct routine *routine)
{
    routine->window_launches = 0;
    routine->window_time = 0;
    routine->changes = (struct changes){0};
}

/* Notes what differs from the last launch, and says whether this one closes a window. */
static bool watch(const struct launch *launch, const struct facts *facts)
{
    struct routine *routine = launch->routine;
    size_t count = SMALLER(routine->info->argument_count, 64);
    if (!routine->last_values && !(routine->last_values = calloc(count + 1, sizeof(uint64_t))))
        return false;
    if (memcmp(facts, &routine->last_facts, sizeof *facts) != 0)
        open_window(routine);
    if (routine->window_launches++) {
        for (size_t i = 0; i < count; i++)
            routine->changes.arguments |= (uint64_t)(launch->values[i] != routine->last_values[i])
                                          << i;
        routine->changes.global |=
            memcmp(launch->grid.global, routine->last_global, sizeof routine->last_global) != 0;
    }
    routine->last_facts = *facts;
    memcpy(routine->last_global, launch->grid.global, sizeof routine->last_global);
    memcpy(routine->last_values, launch->values, count * sizeof(uint64_t));

    /* Two launches that agree are weak evidence, which will do only if they are long. */
    unsigned launches = routine->window_launches;
    return launches > 1 && routine->window_time >= window_length(routine) * (launches > 2 ? 1 : 4);
}

/* Asks for a hot variant, if it would know more than what this launch has or is about to get. */
static void heat(const struct launch *launch, const struct facts *facts, struct changes changes)
{
    struct variant *known = find(launch, facts, HOT), *hot = create(launch, facts, &changes);
    known = known ? known : find(launch, facts, PLAIN);
    if (hot && (!known || constants_of(hot) > constants_of(known)))
        variant_improve(add(hot), TIER_BEST);
    else
        free(hot);
}

/* Once half of the hot variants are spent, no more go to what has differed between them. */
static struct changes with_slow_changes(const struct launch *launch)
{
    const struct routine *routine = launch->routine;
    struct changes changes = routine->changes;
    if (routine->hot_count < MOST_HOT / 2)
        return changes;
    for (const struct variant *old = routine->variants; old; old = old->next) {
        changes.global |= has_other_size(old, launch);
        for (const struct constant *c = old->constants; c < old->constants + old->constant_count;
             c++)
            if (c->argument < 64 && c->value != launch->values[c->argument])
                changes.arguments |= (uint64_t)1 << c->argument;
    }
    return changes;
}

static void adapt(const struct launch *launch, const struct facts *facts)
{
    struct routine *routine = launch->routine;
    struct variant *used = launch->variant;
    if (watch(launch, facts)) {
        heat(launch, facts, with_slow_changes(launch));
        open_window(routine);
    } else if (used->time >= window_length(routine) && memcmp(&used->facts, facts, sizeof *facts)) {
        /* Launches that came too late for plain variants of their own can still earn them. */
        heat(launch, facts, (struct changes){UINT64_MAX, true});
        used->time = 0;
    }
}

static struct variant *choose(struct command *command)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_mode);
    struct launch *launch = &command->launch;
    struct routine *routine = launch->routine;
    if (launch->variant)
        return launch->variant;

    struct facts facts = modes.check_folder ? (struct facts){0} : facts_of(command);
    lock(LOCK_VARIANTS);
    bool may_add_hot = routine->hot_count < MOST_HOT && routine->executable->binary->optimise;
    struct variant *variant = find(launch, &facts, mode == FORCE_HOT ? HOT : HOT_WITH_CODE);
    /* Robust code needs constants to prove its accesses safe, even if there is but one launch. */
    bool starts_hot = mode == ADAPTIVE && !routine->variants && is_robust(routine);
    if (!variant && may_add_hot && (mode == FORCE_HOT || starts_hot))
        variant = add(create(launch, &facts, &routine->changes));
    launch->variant = variant = variant ? variant : plain_variant(launch, facts);
    if (variant && may_add_hot && mode == ADAPTIVE)
        adapt(launch, &facts);
    if (variant && variant->is_hot && mode == ADAPTIVE)
        race_consider(variant);
    unlock(LOCK_VARIANTS);

    if (variant && command->device->pipelined)
        variant_ran(launch,
                    GPU_LAUNCH_NANOSECONDS + grid_items(&launch->grid) / GPU_ITEMS_IN_NANOSECOND);
    return variant;
}

/* An earlier process may have left the hot variant that this launch is heading for. */
static void adopt_cached_hot(struct command *command)
{
    struct launch *launch = &command->launch;
    struct facts facts = facts_of(command);
    lock(LOCK_VARIANTS);
    bool wanted = launch->routine->hot_count < MOST_HOT;
    struct variant *hot = wanted ? create(launch, &facts, &launch->routine->changes) : NULL;
    unlock(LOCK_VARIANTS);
    if (!hot || variant_compile(hot, TIER_BEST, NATIVE_IF_CACHED, NULL, NULL) != CL_SUCCESS) {
        free(hot);
        return;
    }
    lock(LOCK_VARIANTS);
    launch->variant = add(hot);
    unlock(LOCK_VARIANTS);
}

static cl_int compile_first(struct command *command, struct variant *variant)
{
    cl_context context = command->object.context;
    enum tier tier = first_tier;
    if (!variant->routine->executable->binary->optimise)
        tier = TIER_SCALAR;
    if (adapts(variant->routine)) {
        if (!variant->is_hot)
            adopt_cached_hot(command);
        if (command->launch.variant != variant ||
            variant_compile(variant, TIER_BEST, NATIVE_IF_CACHED, context, NULL) == CL_SUCCESS)
            return CL_SUCCESS;
        if (!command->device->pipelined)
            tier = TIER_QUICK;
    }
    char *log = NULL;
    cl_int status = variant_compile(variant, tier, NATIVE_NOW, context, &log);
    if (log) {
        /* A fault in the vectoriser need not stop the host. */
        if (tier == TIER_QUICK && mode == ADAPTIVE)
            status = variant_compile(variant, TIER_SCALAR, NATIVE_NOW, context, NULL);
        complain(context, CL_OUT_OF_RESOURCES, "kernel %s %s: %s", variant->routine->info->name,
                 status == CL_SUCCESS ? "runs without vectors" : "cannot run", log);
    }
    free(log);
    return status;
}

bool variant_is_ready(struct command *command)
{
    struct variant *variant = choose(command);
    return variant && variant->code;
}

cl_int variant_bind(struct command *command)
{
    struct variant *variant = choose(command);
    if (!variant)
        return out_of_memory(command->object.context);
    if (!variant->code) {
        lock(LOCK_VARIANTS);
        while (variant->compiling_in == process_generation)
            sleep_until(SIGNAL_COMPILED, LOCK_VARIANTS, 0);
        variant->compiling_in = process_generation;
        unlock(LOCK_VARIANTS);

        cl_int status = variant->code ? CL_SUCCESS : compile_first(command, variant);
        lock(LOCK_VARIANTS);
        variant->compiling_in = 0;
        wake_all(SIGNAL_COMPILED);
        unlock(LOCK_VARIANTS);
        TRY(status);
    }
    command->launch.code = command->launch.variant->code;
    return CL_SUCCESS;
}

static const struct code *code_for(const struct launch *launch, const struct variant *variant)
{
    const struct code *code = variant ? variant->code : NULL;
    return code && code->cut == launch->code->cut ? code : NULL;
}

const struct code *variant_code(const struct launch *launch)
{
    const struct code *code = code_for(launch, launch->heir);
    code = code ? code : code_for(launch, launch->variant);
    return code ? code : launch->code;
}

struct variant *variant_to_race(const struct launch *launch, uint64_t nanoseconds)
{
    struct variant *variant = launch->heir;
    if (code_for(launch, variant))
        variant->time += nanoseconds; /* `variant_ran` counts it for the plain one */
    else
        variant = launch->variant;
    if (mode != ADAPTIVE || !variant->is_hot || !code_for(launch, variant))
        return NULL;
    lock(LOCK_VARIANTS);
    race_consider(variant);
    unlock(LOCK_VARIANTS);
    return variant;
}

static bool is_quick(const struct variant *variant)
{
    return variant->code == &variant->tiers[TIER_QUICK] && adapts(variant->routine);
}

/* A kernel's first better code is hot, since most kernels would soon want that as well, and two
 * compilers hold each other up. It waits to see what a second launch changes, but not for long. */
static void leave_quick(struct launch *launch)
{
    struct variant *variant = launch->variant;
    struct routine *routine = variant->routine;
    if (!routine->hot_count && routine->plain_count == 1) {
        if (routine->window_launches < 2 && variant->time < LONE_LAUNCH_NANOSECONDS)
            return;
        heat(launch, &variant->facts, routine->changes);
    }
    struct variant *heir = variant->is_hot ? NULL : find(launch, &variant->facts, HOT);
    if (heir) {
        heir->forerunner = variant;
        launch->heir = heir;
    }
    const struct code *code = heir ? heir->code : NULL;
    bool is_late = !code && variant->time > LONGEST_WAIT_NANOSECONDS;
    if (!heir || is_late || (code && code->cut != variant->code->cut))
        variant_improve(variant, TIER_BEST);
}

void variant_ran(struct launch *launch, uint64_t nanoseconds)
{
    struct variant *variant = launch->variant, *forerunner = variant->forerunner;
    variant->routine->window_time += nanoseconds;
    uint64_t time = variant->time += nanoseconds;
    if (time >= QUICK_NANOSECONDS && is_quick(variant)) {
        lock(LOCK_VARIANTS);
        leave_quick(launch);
        unlock(LOCK_VARIANTS);
    } else if (time >= SETTLED_NANOSECONDS && forerunner && is_quick(forerunner)) {
        lock(LOCK_VARIANTS); /* for other arguments, also in later processes */
        variant_improve(forerunner, TIER_BEST);
        variant->forerunner = NULL;
        unlock(LOCK_VARIANTS);
    }
}
