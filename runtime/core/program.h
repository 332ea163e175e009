/* Programs, kernels and samplers. */
#ifndef MANYLANE_PROGRAM_H
#define MANYLANE_PROGRAM_H

#include "core/variant.h"

/* What a program holds for one of its devices. */
struct build {
    cl_build_status status;
    char *options, *log;
    struct program_binary *binary;
    struct executable *executable; /* after a build or link that made one */

    /* The program-scope variables, made at the first launch under LOCK_GLOBALS. */
    cl_mem globals;
    struct command *filling_globals;
    atomic_bool has_globals; /* they are known to be filled */
};

/* LOCK_PROGRAMS guards the builds, which do not change while the program has kernels. */
struct _cl_program {
    struct object object;
    char *source; /* null unless it was made from source */
    size_t source_size;
    bool is_linked;
    cl_device_id *devices; /* retained */
    struct build *builds;
    size_t device_count;
    atomic_uint kernel_count;
};

/* Null if memory ran out. */
cl_program program_create(cl_context context, const cl_device_id *devices, size_t count);

/* Frees what a build holds. Hold no lock. */
void build_clear(struct build *build);

/* The bits of a sampler as kernels receive it. */
enum { SAMPLER_NORMALISED = 1, SAMPLER_ADDRESSING_STEP = 2, SAMPLER_FILTER_STEP = 0x10 };

struct _cl_sampler {
    struct object object;
    cl_bool normalised;
    cl_addressing_mode addressing;
    cl_filter_mode filter;
    cl_sampler_properties properties[7];
    size_t property_count;
};

/* What the argument block does not tell about an argument. */
struct argument {
    bool is_set;
    void *svm;
    cl_mem memory; /* not retained, as the specification demands; `serial` shows if it is gone */
    uint64_t serial;
    size_t local_bytes;
};

struct _cl_kernel {
    struct object object;
    cl_program program; /* retained */
    /* Only its name and arguments hold for every device: each may be built with other options. */
    const struct kernel_info *info;
    struct routine **routines; /* for each of the program's devices; null where it is not built */
    struct argument *arguments;
    char *block;       /* the argument block, and then `values` */
    size_t block_size; /* of both */
    uint64_t *values;  /* see struct launch */
    bool reaches_svm;  /* through pointers that are not arguments */
};

/* A kernel with no argument set and no routines filled in, or null. */
cl_kernel kernel_create(cl_program program, const struct kernel_info *info);
cl_kernel kernel_clone(cl_kernel original);

/* These take arguments of the right kind. A null `memory` gives a null pointer. */
void kernel_set_value(cl_kernel kernel, size_t index, const void *value);
void kernel_set_memory(cl_kernel kernel, size_t index, cl_mem memory);
void kernel_set_svm(cl_kernel kernel, size_t index, const void *pointer);
void kernel_set_sampler(cl_kernel kernel, size_t index, cl_sampler sampler);
void kernel_set_local(cl_kernel kernel, size_t index, size_t size);

/* The local memory that a launch would need now, arguments included. */
size_t kernel_local_bytes(cl_kernel kernel, const struct kernel_info *info);

#define PRIVATE_BYTES_OF_GROUP ((uint64_t)256 << 20)

/* launch.c. The largest work-group that the kernel can run with on the device. */
size_t kernel_group_limit(const struct kernel_info *info, cl_device_id device);

/* Fills in `grid->local` for a host that left the choice to us. */
void launch_choose_groups(const struct kernel_info *info, cl_device_id device, struct grid *grid);

/* A command that runs the kernel with its present arguments, or null if memory ran out. `index` is
 * that of the queue's device in the program. The command must wait for `*prerequisite`, if that is
 * set, which the caller releases. */
cl_int launch_create(cl_command_queue queue, cl_kernel kernel, size_t index,
                     const struct grid *grid, struct command **result,
                     struct command **prerequisite);

#endif
