/* Program binaries: checked, and parsed into what the runtime needs to know about each kernel.
 * compiler/binary.py writes them, and docs/formats.md describes the bytes. */
#ifndef MANYLANE_COMPILE_BINARY_H
#define MANYLANE_COMPILE_BINARY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hash.h"

/* Fills the program-scope variables. It is not listed among a binary's kernels. */
#define INITIALISER_KERNEL "__manylane_initialise"

enum argument_kind {
    ARGUMENT_VALUE,
    ARGUMENT_GLOBAL,
    ARGUMENT_CONSTANT,
    ARGUMENT_LOCAL,
    ARGUMENT_IMAGE,
    ARGUMENT_SAMPLER,
};

struct argument_info {
    const char *name;
    const char *type_name;
    enum argument_kind kind;
    uint32_t offset, size;      /* within the argument block */
    uint32_t address_qualifier; /* CL_KERNEL_ARG_ADDRESS_* */
    uint32_t access_qualifier;  /* CL_KERNEL_ARG_ACCESS_* */
    uint32_t type_qualifier;    /* CL_KERNEL_ARG_TYPE_* bits */
    uint32_t image_type;        /* CL_MEM_OBJECT_IMAGE*, or 0 */
    bool is_integer;            /* a scalar integer passed by value */
};

static inline bool is_pointer(const struct argument_info *argument)
{
    return argument->kind >= ARGUMENT_GLOBAL && argument->kind <= ARGUMENT_LOCAL;
}

struct kernel_info {
    const char *name;
    const char *attributes; /* as CL_KERNEL_ATTRIBUTES reports them */
    struct argument_info *arguments;
    uint32_t argument_count;
    uint32_t arguments_size;
    uint32_t required_size[3]; /* zeros without reqd_work_group_size */
    uint64_t local_bytes;      /* of __local variables, not arguments */
    uint64_t private_bytes;    /* for each work-item, before optimisation */
    bool prints;
    bool uniform_groups; /* the local size must divide the global size */
};

/* Immutable, so any thread that holds a reference may read it. It owns all that it points to. */
struct program_binary {
    atomic_uint references;
    unsigned char *data; /* what CL_PROGRAM_BINARIES returns */
    size_t size;
    struct digest digest;
    uint32_t type;       /* CL_PROGRAM_BINARY_TYPE_* */
    const char *options; /* those that it was compiled with; empty if it was linked */
    bool denormals_are_zero;
    bool robust;
    bool optimise;         /* false after -cl-opt-disable */
    uint64_t globals_size; /* if not 0, run INITIALISER_KERNEL on a zeroed block of this size */
    struct kernel_info *kernels; /* in source order; only executables have any */
    uint32_t kernel_count;
};

/* Copies the bytes. Returns one reference, or null if they are foreign or damaged. */
struct program_binary *binary_parse(const void *data, size_t size);

/* Returns one reference to the same program in robust mode, or null if memory ran out. */
struct program_binary *binary_as_robust(const struct program_binary *binary);

struct program_binary *binary_retain(struct program_binary *binary);

/* Accepts null. */
void binary_release(struct program_binary *binary);

#endif
