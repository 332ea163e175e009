/* A command as a run of steps that threads share out: work-groups, or blocks of a copy or fill. */
#ifndef MANYLANE_CPU_JOB_H
#define MANYLANE_CPU_JOB_H

#include "core/command.h"
#include "cpu/abi.h"

/* The steps that one thread starts with. The padding gives each its own cache line. */
struct part {
    _Atomic uint64_t next;
    uint64_t end;
    char padding[48];
};

struct job {
    struct command *command;
    uint64_t steps;
    uint64_t granule; /* chunks are multiples of this many steps */
    float pace;       /* the nanoseconds that a step is expected to take; 0 if unknown */
    _Atomic uint64_t busy_time, reported_time; /* in all, and as far as the variant knows */
    _Atomic cl_int status;
    struct cpu_launch launch;
    struct code *racer; /* what this launch is timed on, if it is part of a race */
    uint64_t patience;  /* the busy time after which a rival is given up */
    atomic_bool has_laps; /* a thread has taken on the races within this launch */

    /* The pool's, guarded by LOCK_POOL. */
    struct job *previous, *next;
    uint64_t number, deadline;
    unsigned members;
    bool is_bound, is_shared, is_drained, has_first_seat, is_overdue;

    size_t part_count;
    struct part parts[];
};

/* `is_shared` says whether it is worth waking other threads for. Null if memory ran out. */
struct job *job_create(struct command *command);

/* Gets it ready to run; may block unless the command is resident. A failure goes to `status`. */
void job_bind(struct job *job);

/* Runs steps, first those of the seat's own part, and returns true once all are claimed. If `alone`
 * it returns false as soon as the job turns out to be worth sharing. */
bool job_work(struct job *job, unsigned seat, bool alone);

/* Finishes the command and frees the job. */
void job_finish(struct job *job);

/* transfer.c: how many steps a copy or fill has and how many bytes each, and running some. */
uint64_t transfer_split(struct transfer *transfer, size_t *step_bytes);
void transfer_run(const struct command *command, uint64_t first, uint64_t end);

#endif
