#include "core/modes.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"

#define LONGEST_TIMEOUT 1e9 /* seconds */

struct modes modes;

static uint64_t parse_timeout(const char *text)
{
    char *end = NULL;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    double seconds = plain ? strtod_l(text, &end, plain) : -1;
    if (plain)
        freelocale(plain);
    if (seconds >= 0 && !*end)
        return seconds ? (uint64_t)(SMALLER(seconds, LONGEST_TIMEOUT) * 1e9) + 1 : 0;
    complain(NULL, CL_INVALID_VALUE, "MANYLANE_TIMEOUT is '%s', which is no number of seconds",
             text);
    return 0;
}

void modes_read(void)
{
    const char *robust = getenv("MANYLANE_ROBUST"), *timeout = getenv("MANYLANE_TIMEOUT");
    const char *folder = secure_getenv("MANYLANE_FINDINGS");
    modes.robust = robust && *robust && strcmp(robust, "0") != 0;
    modes.timeout = timeout ? parse_timeout(timeout) : 0;
    modes.check_folder = folder && *folder ? strdup(folder) : NULL;
}

int process_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    const char *rank = NULL;
    for (size_t i = 0; !rank && i < LENGTH(names); i++)
        rank = getenv(names[i]);
    return rank ? atoi(rank) : -1;
}

struct reach reach_of(cl_kernel kernel, size_t index)
{
    const struct argument *argument = &kernel->arguments[index];
    if (!argument->svm)
        return (struct reach){0, argument->memory ? argument->memory->size : argument->local_bytes};
    size_t before, after = svm_locate(kernel->object.context, argument->svm, &before);
    return after ? (struct reach){before, after} : (struct reach){UNBOUNDED, UNBOUNDED};
}

void bounds_describe(struct launch *launch)
{
    const struct kernel_info *info = launch->kernel->info;
    uint64_t *befores = launch->values + info->argument_count;
    for (size_t i = 0; i < info->argument_count; i++) {
        struct reach reach = reach_of(launch->kernel, i);
        befores[i] = reach.before;
        if (is_pointer(&info->arguments[i]))
            launch->values[i] = reach.after;
    }
    befores[info->argument_count] = launch->reaches_svm;
}
