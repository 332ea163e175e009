#include "compile/compile.h"

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compile/cache.h"
#include "compile/client.h"
#include "compile/installation.h"
#include "core/trace.h"

/* One question to the compiler, from its request to its answer. */
struct job {
    struct request request;
    struct digest key;
    char entry[PATH_MAX];
    struct reply reply;
    char *log;
    bool is_stored;
    const char *kind, *kernel, *variant; /* for the profiler */
};

static void job_begin(struct job *job, const char *kind)
{
    *job = (struct job){.kind = kind, .kernel = "", .variant = ""};
    request_add_text(&job->request, installation()->compiler_version);
    request_add_text(&job->request, kind);
}

static void add_build_options(struct request *request, const char *options)
{
    char *all;
    if (asprintf(&all, "%s%s", options ? options : "", installation()->added_options) < 0) {
        request->failed = true;
        return;
    }
    request_add_text(request, all);
    free(all);
}

/* The fields so far make the cache key. `attachment` is bulk that they already identify.
 * Returns whether there is a reply, and leaves it and the log for the caller to free. */
static bool job_run(struct job *job, const struct program_binary *attachment,
                    enum native_urgency urgency)
{
    struct request *request = &job->request;
    uint64_t start = trace_clock(), key;
    if (!request->failed) {
        job->key = digest_of(request->data, request->size);
        cache_path(job->entry, &job->key);
        job->is_stored = cache_load(&job->reply, job->entry, &job->key);
    }
    if (!job->is_stored && urgency != NATIVE_IF_CACHED) {
        char here[PATH_MAX];
        if (attachment)
            request_add(request, attachment->data, attachment->size);
        request_add(request, &job->key, sizeof job->key);
        request_add_text(request, job->entry);
        request_add_text(request, getcwd(here, sizeof here));
        request_add_text(request, urgency == NATIVE_BACKGROUND ? "background" : "");
        if (!request->failed)
            client_ask(&job->reply, request, &job->key, &job->log);
    }
    free(request->data);
    if (job->reply.data)
        job->log = strdup(job->reply.log);
    memcpy(&key, &job->key, sizeof key);
    if (job->reply.data)
        trace_compile(start, key, job->is_stored, urgency == NATIVE_BACKGROUND, job->kind,
                      job->kernel, job->variant, job->reply.log);
    return job->reply.data;
}

/* `executable`, if given, is the result of a job that only checks options. */
static struct build_result job_build(struct job *job, struct program_binary *executable,
                                     cl_int bad_options, cl_int failure)
{
    struct build_result result = {.status = failure};
    if (!job_run(job, NULL, NATIVE_NOW)) {
        result.status = job->log ? failure : CL_OUT_OF_HOST_MEMORY;
    } else if (job->reply.status == REPLY_BAD_OPTIONS) {
        result.status = bad_options;
    } else if (job->reply.status == REPLY_DONE) {
        result.binary = executable ? binary_retain(executable)
                                   : binary_parse(job->reply.data, job->reply.payload_size);
        result.status = result.binary ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    }
    result.log = job->log;
    free(job->reply.data);
    return result;
}

struct build_result compiler_build(struct source source, const char *options)
{
    struct job job;
    job_begin(&job, "build");
    add_build_options(&job.request, options);
    request_add(&job.request, source.text, source.size);
    return job_build(&job, NULL, CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE);
}

struct build_result compiler_compile(struct source source, const char *options,
                                     const struct source *headers, size_t header_count)
{
    struct job job;
    job_begin(&job, "compile");
    add_build_options(&job.request, options);
    request_add(&job.request, source.text, source.size);
    for (size_t i = 0; i < header_count; i++) {
        request_add_text(&job.request, headers[i].name);
        request_add(&job.request, headers[i].text, headers[i].size);
    }
    return job_build(&job, NULL, CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE);
}

struct build_result compiler_link(struct program_binary *const *inputs, size_t input_count,
                                  const char *options)
{
    struct job job;
    job_begin(&job, "link");
    request_add_text(&job.request, options);
    for (size_t i = 0; i < input_count; i++)
        request_add(&job.request, inputs[i]->data, inputs[i]->size);
    return job_build(&job, NULL, CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE);
}

static struct build_result complete(struct program_binary *binary, const char *options)
{
    bool is_executable = binary->type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    /* Clients with a cache of their own repeat the options, and should not start Python for it. */
    if (is_executable && (!options || !*options || !strcmp(options, binary->options)))
        return (struct build_result){CL_SUCCESS, strdup(""), binary_retain(binary)};
    struct job job;
    job_begin(&job, "rebuild");
    request_add_text(&job.request, options);
    if (!is_executable)
        request_add(&job.request, binary->data, binary->size);
    return job_build(&job, is_executable ? binary : NULL, CL_INVALID_BUILD_OPTIONS,
                     CL_BUILD_PROGRAM_FAILURE);
}

static bool asks_for_robust(const char *options)
{
    static const char word[] = "-manylane-robust", edges[] = " \t\n\v\f\r\"'";
    for (const char *at = options; at && (at = strstr(at, word)); at++)
        if ((at == options || strchr(edges, at[-1])) && strchr(edges, at[sizeof word - 1]))
            return true;
    return false;
}

struct build_result compiler_rebuild(struct program_binary *binary, const char *options)
{
    struct build_result result = complete(binary, options);
    struct program_binary *plain = result.binary;
    if (plain && !plain->robust &&
        (asks_for_robust(options) || asks_for_robust(installation()->added_options))) {
        result.binary = binary_as_robust(plain);
        result.status = result.binary ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
        binary_release(plain);
    }
    return result;
}

bool compiler_native(const struct program_binary *binary, const char *kernel, const char *target,
                     const char *variant, enum native_urgency urgency, struct native_code *code)
{
    struct job job;
    job_begin(&job, "native");
    job.kind = target;
    job.kernel = kernel;
    job.variant = variant;
    request_add_text(&job.request, kernel);
    request_add_text(&job.request, target);
    request_add_text(&job.request, variant);
    request_add(&job.request, &binary->digest, sizeof binary->digest);
    bool done = job_run(&job, binary, urgency) && job.reply.status == REPLY_DONE;
    *code = (struct native_code){.log = job.log, .is_refused = !done && job.reply.data};
    if (!done) {
        free(job.reply.data);
        return false;
    }
    /* The server may have failed to replace a bad entry, so only one that checks out is named. */
    struct reply stored = {0};
    if (job.is_stored || cache_load(&stored, job.entry, &job.key))
        code->path = strdup(job.entry);
    free(stored.data);
    code->data = job.reply.data;
    code->size = job.reply.payload_size;
    return true;
}

void native_code_free(struct native_code *code)
{
    free(code->data);
    free(code->path);
    free(code->log);
}
