/* Finds NVIDIA's GPUs, and turns the driver's errors into OpenCL's. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/gpu.h"

#define OLDEST_ARCHITECTURE 70 /* the first with a memory model and independent threads */
#define NVIDIA_VENDOR_ID 0x10de

struct driver driver;
static char missing[256];
bool gpu_forked;

const char *gpu_missing_reason(void)
{
    return *missing ? missing : NULL;
}

static const char *describe(CUresult result)
{
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return text ? text : "unknown error";
}

static cl_int check(cl_device_id device, cl_context context)
{
    CUresult lost = gpu_of(device)->lost;
    if (gpu_forked)
        return refuse(context, CL_OUT_OF_RESOURCES,
                      "CUDA does not survive fork: use the GPU from a spawned process, or fork "
                      "before listing GPUs");
    if (lost)
        return refuse(context, CL_OUT_OF_RESOURCES, "%s is lost to this process: %s",
                      device->facts.name, describe(lost));
    return CL_SUCCESS;
}

cl_int gpu_explain(struct gpu *gpu, cl_context context, CUresult result, const char *action)
{
    if (!result)
        return CL_SUCCESS;
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return refuse(context, CL_MEM_OBJECT_ALLOCATION_FAILURE, "%s: %s is out of memory", action,
                      gpu->device.facts.name);
    /* After a fault the driver fails every call, even a harmless one. */
    CUresult probe = gpu->context ? driver.cuStreamQuery(gpu->timer) : 0;
    if (probe && probe != CUDA_ERROR_NOT_READY)
        gpu->lost = probe;
    return refuse(context, CL_OUT_OF_RESOURCES, "%s: %s", action, describe(result));
}

/* The context costs time and device memory, so it waits for the device's first use. */
static CUresult open_context(struct gpu *gpu)
{
    CUcontext context;
    CUDA(cuDevicePrimaryCtxRetain(&context, gpu->ordinal));
    CUDA(cuCtxPushCurrent(context));
    CUresult result = driver.cuStreamCreate(&gpu->timer, CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < LENGTH(gpu->staging) && !result; i++)
        result = driver.cuStreamCreate(&gpu->staging[i], CU_STREAM_NON_BLOCKING);
    gpu_leave();
    gpu->context = result ? NULL : context;
    return result;
}

cl_int gpu_enter(struct gpu *gpu, cl_context context)
{
    TRY(check(&gpu->device, context));
    CUresult result = 0;
    if (!gpu->context) {
        pthread_mutex_lock(&gpu->memory_lock);
        result = gpu->context ? 0 : open_context(gpu);
        pthread_mutex_unlock(&gpu->memory_lock);
    }
    return gpu_explain(gpu, context, result ? result : driver.cuCtxPushCurrent(gpu->context),
                       "opening the GPU");
}

bool gpu_enter_to_free(struct gpu *gpu)
{
    return !gpu_forked && !gpu->lost && !gpu_enter(gpu, NULL);
}

void gpu_leave(void)
{
    driver.cuCtxPopCurrent(&(CUcontext){0});
}

static cl_uint attribute(int ordinal, int name)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, name, ordinal);
    return (cl_uint)value;
}

static bool query(cl_device_id device, cl_device_info name, cl_uint *answer)
{
    static const int attributes[][2] = {
        {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {CL_DEVICE_REGISTERS_PER_BLOCK_NV, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
        {CL_DEVICE_WARP_SIZE_NV, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
        {CL_DEVICE_GPU_OVERLAP_NV, CU_DEVICE_ATTRIBUTE_GPU_OVERLAP},
        {CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT},
        {CL_DEVICE_INTEGRATED_MEMORY_NV, CU_DEVICE_ATTRIBUTE_INTEGRATED},
    };
    int ordinal = gpu_of(device)->ordinal;
    *answer = (cl_uint)ordinal;
    for (size_t i = 0; i < LENGTH(attributes); i++)
        if (name == (cl_device_info)attributes[i][0]) {
            *answer = attribute(ordinal, attributes[i][1]);
            return true;
        }
    return name == CL_DEVICE_CUDA_ORDINAL_MANYLANE;
}

static const struct device_operations operations = {
    .submit = gpu_submit,
    .help = gpu_help,
    .hurry = gpu_hurry,
    .load = gpu_load,
    .unload = gpu_unload,
    .allocate = gpu_allocate,
    .free = gpu_free,
    .move = gpu_move,
    .allocate_pinned = gpu_allocate_pinned,
    .free_pinned = gpu_free_pinned,
    .forget_queue = gpu_forget_queue,
    .forget_image = gpu_forget_image,
    .check = check,
    .query = query,
};

static bool add_gpu(int ordinal)
{
    cl_uint architecture = 10 * attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    struct gpu *gpu = architecture < OLDEST_ARCHITECTURE ? NULL : calloc(1, sizeof *gpu);
    if (!gpu)
        return false;
    size_t memory_size = 0;
    driver.cuDeviceTotalMem(&memory_size, ordinal);
    struct device_facts *facts = &gpu->device.facts;
    *facts = (struct device_facts){
        .type = CL_DEVICE_TYPE_GPU,
        .vendor = "NVIDIA Corporation",
        .extensions = "cl_nv_device_attribute_query cl_manylane_cuda_sharing",
        .vendor_id = NVIDIA_VENDOR_ID,
        .compute_units = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .megahertz = attribute(ordinal, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
        .sub_group_size = 32,
        .vector_bytes = 4,
        .cache_line_size = 128,
        .cache_size = attribute(ordinal, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .memory_size = memory_size,
        .local_memory_size = 48 << 10,
        .constant_buffer_size = 64 << 10,
        .max_group_size = 1024,
        .max_item_sizes = {1024, 1024, 1024},
        .svm = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
        .error_correction = attribute(ordinal, CU_DEVICE_ATTRIBUTE_ECC_ENABLED),
    };
    driver.cuDeviceGetName(facts->name, sizeof facts->name - 1, ordinal);
    snprintf(facts->target, sizeof facts->target, "sm_%u", architecture);
    gpu->device.operations = &operations;
    gpu->device.backend = gpu;
    gpu->device.pipelined = true;
    gpu->ordinal = ordinal;
    gpu->lock = gpu->memory_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    gpu->progress = gpu->alarm = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return platform_add_device(&gpu->device);
}

static void note_fork(void)
{
    gpu_forked = true;
}

/* Says what is wrong with the library, if anything. */
static const char *open_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
#define RESOLVE(name, version, ...) &&(*(void **)&driver.name = dlsym(library, #name version))
    return library CUDA_FUNCTIONS(RESOLVE) ? NULL : dlerror();
}

#define GIVE_UP(...) (void)snprintf(missing, sizeof missing, __VA_ARGS__)

void cuda_discover(void)
{
    const char *wanted = getenv("MANYLANE_GPU"), *problem;
    CUresult result;
    int count = 0, added = 0;
    if (wanted && !strcmp(wanted, "0"))
        GIVE_UP("MANYLANE_GPU is 0");
    else if ((problem = open_driver()))
        GIVE_UP("NVIDIA's driver cannot be loaded: %s", problem);
    else if ((result = driver.cuInit(0)) || (result = driver.cuDeviceGetCount(&count)))
        GIVE_UP("NVIDIA's driver does not start: %s", describe(result));
    for (int ordinal = 0; ordinal < count; ordinal++)
        added += add_gpu(ordinal);
    if (added)
        pthread_atfork(NULL, NULL, note_fork);
    else if (!*missing)
        GIVE_UP("none of the %d NVIDIA GPUs has compute capability 7.0 or later", count);
}
