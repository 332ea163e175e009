/* The part of the CUDA driver API that we use. The library is opened at run time, so nothing of
 * NVIDIA's is needed to build. Device addresses are spelled as pointers: addressing is unified. */
#ifndef MANYLANE_CUDA_DRIVER_H
#define MANYLANE_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef int CUresult;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUlinkState_st *CUlinkState;

enum {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_NOT_READY = 600,
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_MEMHOSTALLOC_PORTABLE = 1,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEMORYTYPE_ARRAY = 3,
    CU_MEMORYTYPE_UNIFIED = 4,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_JIT_INPUT_PTX = 1,
    CU_JIT_ERROR_LOG_BUFFER = 5,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    CU_JIT_GENERATE_LINE_INFO = 13,
    CU_RESOURCE_TYPE_ARRAY = 0,
    CU_RESOURCE_TYPE_PITCH2D = 3,
    CU_TR_FILTER_MODE_LINEAR = 1,
    CU_TRSF_NORMALIZED_COORDINATES = 2,
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
    CU_DEVICE_ATTRIBUTE_GPU_OVERLAP = 15,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT = 17,
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
    CU_DEVICE_ATTRIBUTE_ECC_ENABLED = 32,
    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
};

typedef struct {
    struct {
        size_t x, y;
        int memory_type;
        const void *host, *device, *array;
        size_t pitch;
    } source, target;
    size_t width, height;
} CUDA_MEMCPY2D;

struct side {
    size_t x, y, z, level;
    int memory_type;
    void *host, *device, *array, *reserved;
    size_t pitch, height;
};

typedef struct {
    struct side source, target;
    size_t width, height, depth;
} CUDA_MEMCPY3D;

typedef struct {
    size_t width, height, depth;
    int format, channels, flags;
} CUDA_ARRAY3D_DESCRIPTOR;

typedef struct {
    int type;
    void *address; /* or the array, which needs nothing after it */
    int format, channels;
    size_t width, height, pitch;
    int reserved[24];
} CUDA_RESOURCE_DESC;

typedef struct {
    int address_modes[3], filter_mode, flags;
    int reserved[21];
} CUDA_TEXTURE_DESC;

/* The name, the suffix of the symbol's version, and the parameters. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit, "", unsigned)                                                                        \
    X(cuGetErrorString, "", CUresult, const char **)                                               \
    X(cuDeviceGetCount, "", int *)                                                                 \
    X(cuDeviceGetName, "", char *, int, int)                                                       \
    X(cuDeviceGetAttribute, "", int *, int, int)                                                   \
    X(cuDeviceTotalMem, "_v2", size_t *, int)                                                      \
    X(cuDevicePrimaryCtxRetain, "", CUcontext *, int)                                              \
    X(cuCtxPushCurrent, "_v2", CUcontext)                                                          \
    X(cuCtxPopCurrent, "_v2", CUcontext *)                                                         \
    X(cuStreamCreate, "", CUstream *, unsigned)                                                    \
    X(cuStreamDestroy, "_v2", CUstream)                                                            \
    X(cuStreamQuery, "", CUstream)                                                                 \
    X(cuStreamSynchronize, "", CUstream)                                                           \
    X(cuStreamWaitEvent, "", CUstream, CUevent, unsigned)                                          \
    X(cuEventCreate, "", CUevent *, unsigned)                                                      \
    X(cuEventDestroy, "_v2", CUevent)                                                              \
    X(cuEventRecord, "", CUevent, CUstream)                                                        \
    X(cuEventQuery, "", CUevent)                                                                   \
    X(cuEventSynchronize, "", CUevent)                                                             \
    X(cuEventElapsedTime, "", float *, CUevent, CUevent)                                           \
    X(cuMemAlloc, "_v2", void **, size_t)                                                          \
    X(cuMemFree, "_v2", void *)                                                                    \
    X(cuMemHostAlloc, "", void **, size_t, unsigned)                                               \
    X(cuMemFreeHost, "", void *)                                                                   \
    X(cuMemcpyAsync, "", void *, const void *, size_t, CUstream)                                   \
    X(cuMemcpy2DAsync, "_v2", const CUDA_MEMCPY2D *, CUstream)                                     \
    X(cuMemcpy3DAsync, "_v2", const CUDA_MEMCPY3D *, CUstream)                                     \
    X(cuArray3DCreate, "_v2", void **, const CUDA_ARRAY3D_DESCRIPTOR *)                            \
    X(cuArrayDestroy, "", void *)                                                                  \
    X(cuMemsetD8Async, "", void *, unsigned char, size_t, CUstream)                                \
    X(cuMemsetD32Async, "", void *, unsigned, size_t, CUstream)                                    \
    X(cuPointerGetAttributes, "", unsigned, int *, void **, const void *)                          \
    X(cuLinkCreate, "_v2", unsigned, int *, void **, CUlinkState *)                                \
    X(cuLinkAddData, "_v2", CUlinkState, int, const void *, size_t, const char *, unsigned, int *, \
      void **)                                                                                     \
    X(cuLinkComplete, "", CUlinkState, void **, size_t *)                                          \
    X(cuLinkDestroy, "", CUlinkState)                                                              \
    X(cuModuleLoadData, "", CUmodule *, const void *)                                              \
    X(cuModuleUnload, "", CUmodule)                                                                \
    X(cuModuleGetFunction, "", CUfunction *, CUmodule, const char *)                               \
    X(cuFuncSetAttribute, "", CUfunction, int, int)                                                \
    X(cuLaunchKernel, "", CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      unsigned, CUstream, void **, void **)                                                        \
    X(cuTexObjectCreate, "", uint64_t *, const CUDA_RESOURCE_DESC *, const CUDA_TEXTURE_DESC *,    \
      const void *)                                                                                \
    X(cuTexObjectDestroy, "", uint64_t)

#define CUDA_MEMBER(name, version, ...) CUresult (*name)(__VA_ARGS__);
extern struct driver {
    CUDA_FUNCTIONS(CUDA_MEMBER)
} driver;

/* Calls the driver, and returns from the calling function if that fails. */
#define CUDA(call) TRY(driver.call)

#endif
