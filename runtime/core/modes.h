/* The modes in which kernels guard themselves. compiler/instrument/ writes the guards. */
#ifndef MANYLANE_MODES_H
#define MANYLANE_MODES_H

#include "core/program.h"

/* From the environment; constant once `modes_read` has run. */
extern struct modes {
    bool robust;
    uint64_t timeout;         /* nanoseconds; 0 for none */
    const char *check_folder; /* where findings go; null unless this is `manylane check` */
} modes;

void modes_read(void);

/* The rank that an MPI launcher gave this process, or -1. */
int process_rank(void);

static inline bool is_robust(const struct routine *routine)
{
    return (modes.robust || routine->executable->binary->robust) && !modes.check_folder;
}

/* The bytes that a pointer argument may reach, on either side of where it points. */
struct reach {
    uint64_t before, after;
};
#define UNBOUNDED ((uint64_t)1 << 62) /* an address of memory that is not ours */

struct reach reach_of(cl_kernel kernel, size_t index);

/* A robust launch has each pointer's `after` as its value. Each `before` follows the values, and
 * then whether pointers in memory may lead elsewhere. That takes this much room. */
static inline size_t bounds_room(cl_kernel kernel)
{
    return (kernel->info->argument_count + 1) * sizeof(uint64_t);
}
void bounds_describe(struct launch *launch);

#endif
