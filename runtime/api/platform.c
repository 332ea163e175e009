/* The platform, its list of devices, and the look-up of extension functions. */
#include "api/api.h"

#define ALL_TYPES                                                                                  \
    (CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |                            \
     CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM)

static cl_int check_platform(cl_platform_id platform)
{
    return platform ? check_handle(platform, OBJECT_PLATFORM, NULL) : CL_SUCCESS;
}

static cl_int check_list(cl_uint room, const void *list, const cl_uint *count)
{
    REQUIRE(list ? room > 0 : count != NULL, NULL, CL_INVALID_VALUE,
            "there is room for neither the list nor its length");
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    TRY(check_list(room, platforms, count));
    if (platforms)
        *platforms = platform_get();
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    return clGetPlatformIDs(room, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void *value,
                         size_t *size)
{
    TRY(check_platform(platform));
    struct query query = {NULL, room, value, size};
    switch (name) {
    case CL_PLATFORM_PROFILE: return answer_text(&query, "FULL_PROFILE");
    case CL_PLATFORM_VERSION: return answer_text(&query, "OpenCL 3.0 Manylane " MANYLANE_VERSION);
    case CL_PLATFORM_NUMERIC_VERSION: return ANSWER(cl_version, CL_MAKE_VERSION(3, 0, 0));
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR: return answer_text(&query, "Manylane");
    case CL_PLATFORM_EXTENSIONS: return answer_text(&query, common_extensions);
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
        return answer_versions(&query, common_extensions, CL_MAKE_VERSION(1, 0, 0));
    case CL_PLATFORM_HOST_TIMER_RESOLUTION: return ANSWER(cl_ulong, 1);
    case CL_PLATFORM_ICD_SUFFIX_KHR: return answer_text(&query, "MANYLANE");
    default: return unknown_query(&query, name);
    }
}

/* GPUs come first, and the first device is the default one. */
cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *devices, cl_uint *count)
{
    TRY(check_platform(platform));
    REQUIRE(type == CL_DEVICE_TYPE_ALL || (type && !(type & ~ALL_TYPES)), NULL,
            CL_INVALID_DEVICE_TYPE, "0x%lX is no device type", type);
    TRY(check_list(room, devices, count));

    platform = platform_get();
    size_t known = 1;
    if (type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) {
        platform_find_gpus();
        known = platform->device_count;
    }
    if ((platform->cpu_as_gpu || modes.check_folder) && type & CL_DEVICE_TYPE_GPU)
        type |= CL_DEVICE_TYPE_CPU;
    cl_uint found = 0;
    for (size_t i = 1; i <= known; i++) {
        cl_device_id device = platform->devices[i % known];
        if (!(type & device->facts.type) && !(type & CL_DEVICE_TYPE_DEFAULT && i == 1))
            continue;
        if (devices && found < room)
            devices[found] = device;
        found++;
    }
    if (count)
        *count = found;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

void *clGetExtensionFunctionAddress(const char *name)
{
#define NAMED(function)                                                                            \
    {                                                                                              \
        #function, (void (*)(void))function                                                        \
    }
    static const struct {
        const char *name;
        void (*address)(void);
    } functions[] = {
        NAMED(clIcdGetPlatformIDsKHR),
        NAMED(clGetPlatformInfo),
        NAMED(clCreateSubDevicesEXT),
        NAMED(clCreateCommandQueueWithPropertiesKHR),
        NAMED(clRetainDeviceEXT),
        NAMED(clReleaseDeviceEXT),
        NAMED(clGetKernelSubGroupInfoKHR),
        NAMED(clGetKernelSuggestedLocalWorkSizeKHR),
        NAMED(clSetKernelArgDevicePointerEXT),
        NAMED(clGetGLContextInfoKHR),
        NAMED(clCreateFromGLBuffer),
        NAMED(clCreateFromGLTexture),
        NAMED(clCreateFromGLTexture2D),
        NAMED(clCreateFromGLTexture3D),
        NAMED(clCreateFromGLRenderbuffer),
        NAMED(clGetGLObjectInfo),
        NAMED(clGetGLTextureInfo),
        NAMED(clEnqueueAcquireGLObjects),
        NAMED(clEnqueueReleaseGLObjects),
        NAMED(clCreateEventFromGLsyncKHR),
        NAMED(clLingerMANYLANE),
        NAMED(clTraceMANYLANE),
    };
    void (*found)(void) = name && cuda_extension_function ? cuda_extension_function(name) : NULL;
    for (size_t i = 0; name && i < LENGTH(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            found = functions[i].address;
    return __extension__(void *) found;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    return check_platform(platform) == CL_SUCCESS ? clGetExtensionFunctionAddress(name) : NULL;
}

/* The compiler is in another process, so there is nothing to unload. */
cl_int clUnloadCompiler(void)
{
    return CL_SUCCESS;
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform)
{
    return check_handle(platform, OBJECT_PLATFORM, NULL);
}
