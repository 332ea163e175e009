/* The CPU device, and the loading of its kernels' shared objects. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compile/compile.h"
#include "cpu/abi.h"
#include "cpu/pool.h"
#include "cpu/topology.h"

#define MAX_GROUP_SIZE 4096
#define OPEN_FLAGS (RTLD_NOW | RTLD_LOCAL)

/* dlopen knows libraries by their paths, and descriptors' numbers come round again. So the path
 * spells out a count as well, in steps that lead nowhere: "./" for a set bit, "/" for the others.
 */
static void *open_from_memory(const struct native_code *native)
{
    static _Atomic uint64_t count;
    int file = memfd_create("manylane-kernel", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    char path[200];
    int length = sprintf(path, "/proc/%d/fd/", (int)getpid());
    for (uint64_t bits = ++count; bits; bits >>= 1)
        length += sprintf(path + length, bits & 1 ? "./" : "/");
    sprintf(path + length, "%d", file);
    bool written = write(file, native->data, native->size) == (ssize_t)native->size;
    void *library = written ? dlopen(path, OPEN_FLAGS) : NULL;
    close(file);
    return library;
}

static cl_int load(cl_device_id device, cl_context context, struct code *code)
{
    (void)device;
    void *library = code->native->path ? dlopen(code->native->path, OPEN_FLAGS) : NULL;
    library = library ? library : open_from_memory(code->native);
    struct cpu_kernel *kernel = library ? dlsym(library, CPU_KERNEL_SYMBOL) : NULL;
    if (kernel && kernel->abi == CPU_KERNEL_ABI) {
        code->handle = kernel;
        code->library = library;
        code->rivals = (unsigned)kernel->rivals;
        code->cut = kernel->cut;
        return CL_SUCCESS;
    }
    const char *reason = dlerror();
    complain(context, CL_OUT_OF_RESOURCES, "kernel %s does not load: %s", code->name,
             reason ? reason : "its code is unusable");
    if (library)
        dlclose(library);
    return CL_OUT_OF_RESOURCES;
}

static void unload(cl_device_id device, struct code *code)
{
    (void)device;
    dlclose(code->library);
}

void cpu_discover(void)
{
    static const struct device_operations operations = {.submit = pool_submit,
                                                        .help = pool_help,
                                                        .hurry = pool_hurry,
                                                        .load = load,
                                                        .unload = unload};
    static struct _cl_device_id cpu = {
        .operations = &operations,
        .facts = {.type = CL_DEVICE_TYPE_CPU,
                  .extensions = "cl_ext_device_fission cl_ext_buffer_device_address",
                  .local_memory_size = 512 << 10,
                  .constant_buffer_size = 4 << 20,
                  .max_group_size = MAX_GROUP_SIZE,
                  .max_item_sizes = {MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE},
                  .svm = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER |
                         CL_DEVICE_SVM_ATOMICS}};
    topology_describe(&cpu.facts);
    platform_add_device(&cpu);
}
