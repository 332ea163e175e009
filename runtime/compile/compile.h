/* The compiler as the runtime sees it. Each call looks in the disk cache, and on a miss asks the
 * compile server, which it starts if need be. All calls block, are thread-safe, run in parallel,
 * need no set-up or tear-down, and work after fork. */
#ifndef MANYLANE_COMPILE_COMPILE_H
#define MANYLANE_COMPILE_COMPILE_H

#include "binary.h"

/* A source text need not end in NUL. Only embedded headers have a name. */
struct source {
    const char *name;
    const char *text;
    size_t size;
};

/* The caller frees `log` and releases `binary`. */
struct build_result {
    int32_t status;                /* CL_SUCCESS, or the code for the API call to return */
    char *log;                     /* null only if memory ran out */
    struct program_binary *binary; /* null on failure; it serves every device */
};

/* clBuildProgram, clCompileProgram and clLinkProgram. `options` may be null. */
struct build_result compiler_build(struct source source, const char *options);
struct build_result compiler_compile(struct source source, const char *options,
                                     const struct source *headers, size_t header_count);
struct build_result compiler_link(struct program_binary *const *inputs, size_t input_count,
                                  const char *options);

/* clBuildProgram for a program made from a binary: checks the options, and gives an executable
 * back as it is, or links an object or a library into one. Only -manylane-robust has an effect. */
struct build_result compiler_rebuild(struct program_binary *binary, const char *options);

enum native_urgency {
    NATIVE_IF_CACHED,  /* never starts or asks the server */
    NATIVE_NOW,        /* someone is waiting */
    NATIVE_BACKGROUND, /* blocks as well, but compiles at a lower scheduling priority */
};

struct native_code {
    char *data; /* a shared object or PTX, followed by a NUL that `size` does not count */
    size_t size;
    char *path; /* A cache file with this code, for dlopen; no other code ever has this path. It is
                 * null without a cache, and may be evicted or noexec: then load `data`. */
    char *log;  /* the reason for a failure, else the remarks; may be null */
    bool is_refused; /* the compiler answered with a failure, so to ask again is of no use */
};

/* Returns whether there is code. Either way, the caller passes `code` to native_code_free. */
bool compiler_native(const struct program_binary *binary, const char *kernel, const char *target,
                     const char *variant, enum native_urgency urgency, struct native_code *code);

void native_code_free(struct native_code *code);

#endif
