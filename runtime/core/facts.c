/* What a launch lets the compiler assume, and how that is spelt (compiler/variant.py reads it). */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/modes.h"

#define SMALL ((size_t)1 << 31)
#define IDLE_REACH ((size_t)1 << 20) /* how far past a buffer an idle lane's offset may lie */
#define ITEMS_TO_FILL_A_GPU ((size_t)1 << 19)
#define LARGEST_CACHE ((size_t)32 << 20) /* a larger one is shared with too many other cores */

const char *const tier_names[] = {"quick", "best", "scalar", "opposite", "wide", "narrow"};

static bool overlap(const struct command *command, const struct use *a, const struct use *b)
{
    uintptr_t a_start = (uintptr_t)use_address(command, a);
    uintptr_t b_start = (uintptr_t)use_address(command, b);
    return a_start < b_start + b->size && b_start < a_start + a->size;
}

static void add_memory_facts(struct facts *facts, const struct command *command)
{
    const struct launch *launch = &command->launch;
    bool small = !launch->reaches_svm, aligned = !launch->misaligned_svm;
    size_t total = 0, margin = command->device->place == HOST_PLACE ? IDLE_REACH : 0;
    for (size_t i = 0; i < command->use_count; i++) {
        const struct use *use = &command->uses[i];
        bool alone = true, counted = false;
        for (size_t j = 0; j < command->use_count; j++) {
            if (j != i && overlap(command, use, &command->uses[j])) {
                alone = false;
                counted |= j < i;
            }
        }
        if (alone && !launch->reaches_svm && use->argument >= 0 && use->argument < 64)
            facts->disjoint |= (uint64_t)1 << use->argument;
        small &= use->size < SMALL - margin;
        aligned &= (uintptr_t)use_address(command, use) % MEMORY_ALIGNMENT == 0;
        total += counted ? 0 : use->size;
    }
    bool streaming = total > SMALLER(command->device->facts.cache_size, LARGEST_CACHE);
    facts->flags |= small * SMALL_BUFFERS | aligned * ALIGNED | streaming * STREAMING;
}

struct facts facts_of(const struct command *command)
{
    const struct grid *grid = &command->launch.grid;
    struct facts facts = {.dimensions = (uint32_t)grid->dimensions};
    bool full = true, no_offset = true, small = true;
    for (int d = 0; d < 3; d++) {
        full &= grid->global[d] % grid->local[d] == 0;
        no_offset &= grid->offset[d] == 0;
        small &= grid->offset[d] + grid->global[d] < SMALL;
    }
    for (int d = 0; full && d < 3; d++)
        facts.local[d] = (uint32_t)grid->local[d];
    facts.flags = no_offset * NO_OFFSET | small * SMALL_IDS;
    if (command->device->place != HOST_PLACE && grid_items(grid) >= ITEMS_TO_FILL_A_GPU)
        facts.flags |= MANY_ITEMS;
    add_memory_facts(&facts, command);
    return facts;
}

static void describe_constant(FILE *text, const struct argument_info *info,
                              struct constant constant)
{
    size_t index = constant.argument;
    uint64_t value = constant.value;
    if (info->kind == ARGUMENT_IMAGE) {
        fprintf(text, " image%zu=%" PRIu64 ",%" PRIu32, index, value >> 32, (uint32_t)value);
    } else if (info->kind == ARGUMENT_SAMPLER) {
        fprintf(text, " sampler%zu=%" PRIu64, index, value);
    } else {
        fprintf(text, " arg%zu=", index);
        for (uint32_t byte = 0; byte < info->size; byte++, value >>= 8)
            fprintf(text, "%02x", (unsigned)(value & 0xff));
    }
}

char *variant_describe(const struct variant *variant, enum tier tier)
{
    static const char *const flags[] = {"no-offset", "small-ids", "small-buffers",
                                        "aligned",   "streaming", "many-items"};
    const struct facts *facts = &variant->facts;
    const size_t *global = variant->global;
    char *description = NULL;
    size_t size;
    FILE *text = open_memstream(&description, &size);
    if (!text)
        return NULL;

    fprintf(text, "tier=%s", tier_names[tier]);
    fputs(modes.check_folder ? " checked" : is_robust(variant->routine) ? " robust" : "", text);
    if (modes.timeout && variant->routine->executable->device->place == HOST_PLACE)
        fputs(" watched", text);
    if (facts->dimensions)
        fprintf(text, " dims=%u", facts->dimensions);
    if (facts->local[0])
        fprintf(text, " local=%u,%u,%u", facts->local[0], facts->local[1], facts->local[2]);
    if (global[0])
        fprintf(text, " global=%zu,%zu,%zu", global[0], global[1], global[2]);
    for (size_t bit = 0; bit < LENGTH(flags); bit++)
        if (facts->flags >> bit & 1)
            fprintf(text, " %s", flags[bit]);
    for (uint64_t rest = facts->disjoint; rest; rest &= rest - 1)
        fprintf(text, "%s%d", rest == facts->disjoint ? " disjoint=" : ",", __builtin_ctzll(rest));
    for (size_t i = 0; i < variant->constant_count; i++) {
        struct constant constant = variant->constants[i];
        describe_constant(text, &variant->routine->info->arguments[constant.argument], constant);
    }
    bool failed = ferror(text);
    if (fclose(text) == 0 && !failed)
        return description;
    free(description);
    return NULL;
}
