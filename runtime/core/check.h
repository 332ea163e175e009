/* The host's share of `manylane check`: what is initialised, mapped and still held. Kernels check
 * their own accesses. Call these only if `modes.check_folder` is set; then there is no GPU. */
#ifndef MANYLANE_CHECK_H
#define MANYLANE_CHECK_H

#include "core/modes.h"

/* What follows the values in a launch's argument block, for compiler/instrument/routines/. */
struct check_table {
    const char *findings; /* the path of this process's file */
    uint64_t is_open;     /* pointers in memory may lead to more than the arguments */
    void *state;          /* the kernel's own */
    struct grid grid;
    struct check_entry {
        char *storage, *start;
        uint64_t storage_size, size;
        unsigned char *initialised; /* for `start`; null if every byte is */
        uint64_t flags;
    } entries[]; /* one for each argument, and then the program-scope variables */
};

static inline size_t check_room(cl_kernel kernel)
{
    return sizeof(struct check_table) +
           (kernel->info->argument_count + 1) * sizeof(struct check_entry);
}

/* A command is being enqueued; and a transfer is about to run. */
void check_command(struct command *command);
void check_transfer(const struct command *command);

/* A range has been mapped, or is no longer. Hold the storage's lock. */
void check_mapping(struct storage *storage, struct mapping *mapping, bool is_mapped);

/* Counts the host's references to an object, and drops the count, as for one of our own. */
void check_hold(void *object, int change);
void check_forget(void *object);

/* Releases an object that the host never saw, or was not given. */
static inline void object_disown(void *object)
{
    if (modes.check_folder)
        check_forget(object);
    object_release(object);
}

#endif
