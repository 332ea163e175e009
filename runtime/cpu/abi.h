/* What the runtime and compiled CPU kernels agree on. compiler/cpu/abi.py is the other side. */
#ifndef MANYLANE_CPU_ABI_H
#define MANYLANE_CPU_ABI_H

#include <stdint.h>

#define CPU_KERNEL_ABI 3
#define CPU_KERNEL_SYMBOL "manylane_kernel"
#define CPU_MEMORY_ALIGNMENT 128

/* Constant while a launch runs. Unused dimensions have sizes of 1 and an offset of 0. */
struct cpu_launch {
    uint64_t global_size[3];
    uint64_t local_size[3];  /* as enqueued: the last group of a dimension may be smaller */
    uint64_t group_count[3]; /* rounded up */
    uint64_t global_offset[3];
    uint64_t work_dim;
    uint64_t local_bytes; /* the size of the area that holds the __local arguments */
    void *printf_buffer;  /* null unless the kernel prints */
    void *globals;        /* the program-scope variables; null if there are none */
    const void *stop;     /* an int32_t. Under the watchdog, kernels return once it is not 0. */
};

/* Each kernel's shared object exports one of these, as CPU_KERNEL_SYMBOL. */
struct cpu_kernel {
    uint64_t abi;

    /* How many bytes `run` needs as `scratch`. */
    uint64_t (*scratch_size)(const struct cpu_launch *launch);

    /* Runs the groups first <= g < end, numbered with dimension 0 changing fastest. Longer runs are
     * faster, because neighbouring groups may share vectors. `local` and `scratch` belong to the
     * calling thread and hold nothing between calls. They and `arguments` are aligned to
     * CPU_MEMORY_ALIGNMENT. */
    void (*run)(const void *arguments, const struct cpu_launch *launch, void *local, void *scratch,
                uint64_t first, uint64_t end);

    uint64_t rivals, cut; /* as in `struct code` */
};

#endif
