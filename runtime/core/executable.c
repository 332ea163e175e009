/* Gets variants compiled and loaded, at once or in the background, and owns their code. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/threads.h"
#include "core/variant.h"

static const struct kernel_info initialiser = {.name = INITIALISER_KERNEL, .attributes = ""};

struct executable *executable_create(struct program_binary *binary, cl_device_id device)
{
    size_t count = binary->kernel_count + 1;
    struct executable *executable = calloc(1, sizeof *executable + count * sizeof(struct routine));
    if (!executable)
        return NULL;
    executable->references = 1;
    executable->binary = binary_retain(binary);
    executable->device = device->root;
    for (size_t i = 0; i < count; i++) {
        executable->routines[i].executable = executable;
        executable->routines[i].info =
            i < binary->kernel_count ? &binary->kernels[i] : &initialiser;
    }
    return executable;
}

void executable_release(struct executable *executable)
{
    if (!executable || --executable->references)
        return;
    cl_device_id device = executable->device;
    for (size_t i = 0; i <= executable->binary->kernel_count; i++) {
        struct routine *routine = &executable->routines[i];
        for (struct variant *variant = routine->variants, *next; variant; variant = next) {
            for (int tier = 0; tier < TIER_COUNT; tier++) {
                if (variant->tiers[tier].handle)
                    device->operations->unload(device, &variant->tiers[tier]);
                free(variant->refusals[tier]);
            }
            next = variant->next;
            free(variant);
        }
        free(routine->last_values);
    }
    binary_release(executable->binary);
    free(executable);
}

void variant_trace(const char *kernel, const char *description, const char *remarks)
{
    const char *wanted = getenv("MANYLANE_TRACE");
    if (wanted && strcmp(wanted, "1") == 0)
        fprintf(stderr, "Manylane: kernel %s: %s\n%s%s", kernel, description,
                remarks ? remarks : "", remarks && *remarks ? "\n" : "");
}

cl_int variant_compile(struct variant *variant, enum tier tier, enum native_urgency urgency,
                       cl_context context, char **log)
{
    struct executable *executable = variant->routine->executable;
    cl_device_id device = executable->device;
    if (variant->refusals[tier]) {
        if (log)
            *log = strdup(variant->refusals[tier]);
        return CL_OUT_OF_RESOURCES;
    }
    char *description = variant_describe(variant, tier);
    if (!description)
        return CL_OUT_OF_HOST_MEMORY;

    struct native_code native = {0};
    struct code *code = &variant->tiers[tier];
    *code = (struct code){.name = variant->routine->info->name, .native = &native};
    cl_int status = CL_OUT_OF_RESOURCES;
    if (compiler_native(executable->binary, code->name, device->facts.target, description, urgency,
                        &native))
        status = device->operations->load(device, context, code);
    else if (log && native.log)
        *log = strdup(native.log);
    if (native.is_refused && native.log)
        variant->refusals[tier] = strdup(native.log);
    code->native = NULL;
    if (status == CL_SUCCESS) {
        variant_trace(code->name, description, native.log);
        *(tier >= FIRST_RIVAL && variant->code ? &variant->rival : &variant->code) = code;
    }
    native_code_free(&native);
    free(description);
    return status;
}

/* Variants that wait for a tier, each with a reference to its executable. The newest goes first,
 * as it is the likeliest to be still in use. Guarded by LOCK_VARIANTS. */
static struct variant *to_improve;
static unsigned improvers, improvers_in; /* how many threads work on them, in which generation */

static void *improve_variants(void *unused)
{
    lock(LOCK_VARIANTS);
    for (struct variant *variant; (variant = to_improve);) {
        to_improve = variant->next_to_improve;
        unlock(LOCK_VARIANTS);
        struct executable *executable = variant->routine->executable;
        if (executable->references > 1)
            variant_compile(variant, variant->improvement, NATIVE_BACKGROUND, NULL, NULL);
        executable_release(executable);
        lock(LOCK_VARIANTS);
    }
    improvers--;
    unlock(LOCK_VARIANTS);
    return unused;
}

void variant_improve(struct variant *variant, enum tier tier)
{
    if (variant->improving_in == process_generation)
        return;
    if (improvers_in != process_generation) {
        to_improve = NULL; /* what the parent of a fork left is asked for again if it is needed */
        improvers = 0;
        improvers_in = process_generation;
    }
    if (improvers < 2 + platform_get()->devices[0]->facts.compute_units / 8)
        improvers += thread_start(improve_variants, NULL, "manylane-build");
    if (!improvers)
        return;
    variant->improving_in = process_generation;
    variant->improvement = tier;
    variant->routine->executable->references++;
    variant->next_to_improve = to_improve;
    to_improve = variant;
}
