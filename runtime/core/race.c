/* Times a hot variant's code against the compiler's other plans for it, and keeps the fastest.
 *
 * The two take turns, and each launch is compared with its neighbour, so that neither a busy
 * machine nor changing data favours a side. In a long launch, stretches of it stand for launches.
 * All plans give the same bits. */
#include "core/threads.h"
#include "core/variant.h"

#define NANOSECONDS_FOR_EACH 80000000 /* of use, to earn the compiling of one more rival */
#define WINS_NEEDED 5
#define LOSSES_ALLOWED 1
#define MARGIN 0.96f

void race_consider(struct variant *variant)
{
    struct race *race = &variant->race;
    const struct code *code = variant->code;
    if (!code || code == &variant->tiers[TIER_QUICK]) /* the best tier is still being written */
        return;
    unsigned left = variant->tiers[TIER_BEST].rivals << FIRST_RIVAL & ~race->tried;
    uint64_t price = NANOSECONDS_FOR_EACH * (uint64_t)(1 + __builtin_popcount(race->tried));
    if (!left || race->is_on || variant->time < price)
        return;
    *race = (struct race){.is_on = true, .tried = race->tried | (left & -left)};
    variant->improving_in = 0;
    variant_improve(variant, __builtin_ctz(left));
}

struct code *race_turn(struct variant *variant, float *holder_pace)
{
    struct race *race = &variant->race;
    if (!variant->rival)
        return NULL;
    lock(LOCK_VARIANTS);
    /* The side that ended a pair begins the next. */
    bool is_rivals = (race->turns + 1) & 2;
    struct code *code = !variant->rival ? NULL : is_rivals ? variant->rival : variant->code;
    *holder_pace = race->paces[0];
    unlock(LOCK_VARIANTS);
    return code;
}

void race_record(struct variant *variant, const struct code *code, float pace)
{
    struct race *race = &variant->race;
    lock(LOCK_VARIANTS);
    bool is_rivals = code == variant->rival;
    /* Launches on other queues may have taken the same turn. */
    if (variant->rival && is_rivals == !!((race->turns + 1) & 2)) {
        race->paces[is_rivals] = pace;
        if (++race->turns % 2 == 0)
            race->wins += race->paces[1] < MARGIN * race->paces[0];
        if (race->wins == WINS_NEEDED) {
            variant->code = variant->rival;
            variant_trace(code->name, tier_names[variant->improvement], "is faster, and stays");
        }
        if (race->wins == WINS_NEEDED || race->turns / 2 - race->wins > LOSSES_ALLOWED) {
            variant->rival = NULL;
            race->is_on = false;
        }
    }
    unlock(LOCK_VARIANTS);
}
