/* Has the driver turn PTX into a module. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/gpu.h"

static pthread_rwlock_t in_use = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_closed;

/* `exit` destroys the globals of the driver's compiler, even under a thread that is using it. */
static void close_assembler(void)
{
    is_closed = true;
    if (!gpu_forked && !pthread_rwlock_wrlock(&in_use))
        pthread_rwlock_unlock(&in_use);
}

/* A module could be loaded straight from PTX, but the driver would then hold up every launch of
 * the process for as long as it compiles. */
static CUresult link_and_load(CUmodule *module, const char *ptx, char *log, size_t log_size)
{
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                     CU_JIT_GENERATE_LINE_INFO};
    void *values[] = {log, (void *)log_size, (void *)(uintptr_t) !!strstr(ptx, "\t.loc\t")};
    CUlinkState link;
    void *binary;
    size_t size = strlen(ptx) + 1;
    CUDA(cuLinkCreate(LENGTH(options), options, values, &link));
    CUresult result = driver.cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, size, NULL, 0, NULL, NULL);
    result = result ? result : driver.cuLinkComplete(link, &binary, &size);
    result = result ? result : driver.cuModuleLoadData(module, binary);
    driver.cuLinkDestroy(link);
    return result;
}

/* Exit handlers run last first, so ours must be added after the compiler's own. */
static void open_assembler(void)
{
    dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_LAZY | RTLD_LOCAL);
}

CUresult assemble(CUmodule *module, const char *ptx, char *log, size_t log_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_rwlock_rdlock(&in_use);
    pthread_once(&once, open_assembler);
    /* Earlier work may have added more. This fails once `exit` has run all its handlers. */
    bool is_open = !is_closed && !atexit(close_assembler);
    CUresult result = CUDA_ERROR_DEINITIALIZED;
    if (is_open)
        result = link_and_load(module, ptx, log, log_size);
    pthread_rwlock_unlock(&in_use);
    return result;
}
