/* Reaches OpenGL's objects through CUDA's graphics interop, so that their bytes stay on the GPU. */
#include <dlfcn.h>

#include "core/context.h"
#include "cuda/gpu.h"
#include "gl/gl.h"

#define CU_GL_DEVICE_LIST_ALL 1

#define GRAPHICS_FUNCTIONS(X)                                                                      \
    X(cuGLGetDevices, "_v2", unsigned *, int *, unsigned, int)                                     \
    X(cuGraphicsGLRegisterBuffer, "", void **, int, unsigned)                                      \
    X(cuGraphicsGLRegisterImage, "", void **, int, int, unsigned)                                  \
    X(cuGraphicsUnregisterResource, "", void *)                                                    \
    X(cuGraphicsMapResources, "", unsigned, void **, CUstream)                                     \
    X(cuGraphicsUnmapResources, "", unsigned, void **, CUstream)                                   \
    X(cuGraphicsResourceGetMappedPointer, "_v2", char **, size_t *, void *)                        \
    X(cuGraphicsSubResourceGetMappedArray, "", void **, void *, unsigned, unsigned)

static struct {
    GRAPHICS_FUNCTIONS(CUDA_MEMBER)
} graphics;
static bool is_resolved;

static void resolve(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
#define RESOLVE(name, version, ...) &&(*(void **)&graphics.name = dlsym(library, #name version))
    is_resolved = library GRAPHICS_FUNCTIONS(RESOLVE);
}

static bool has_interop(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, resolve);
    return is_resolved;
}

static CUresult copy_mapped(struct gl_object *object, void *resource, char *own, bool to_gl,
                            CUstream stream)
{
    if (object->buffer) {
        char *shared;
        size_t size;
        TRY(graphics.cuGraphicsResourceGetMappedPointer(&shared, &size, resource));
        shared += object->offset;
        return driver.cuMemcpyAsync(to_gl ? shared : own, to_gl ? own : shared, object->size,
                                    stream);
    }
    /* Each layer, and each face of a cube, is an array of its own. */
    const struct image *image = &object->memory->image;
    for (unsigned layer = 0; layer < image->layers; layer++, own += image->slice_pitch) {
        void *array;
        TRY(graphics.cuGraphicsSubResourceGetMappedArray(&array, resource, layer + object->face,
                                                         object->level));
        TRY(array_copy(array, own, image, to_gl, stream));
    }
    return 0;
}

static CUresult copy(struct gl_object *object, cl_device_id device, bool to_gl)
{
    void *resource = object->resources[device->place];
    if (!resource && object->buffer)
        TRY(graphics.cuGraphicsGLRegisterBuffer(&resource, object->buffer, 0));
    else if (!resource)
        TRY(graphics.cuGraphicsGLRegisterImage(&resource, object->name, object->binding, 0));
    object->resources[device->place] = resource;

    CUstream stream = gpu_of(device)->staging[to_gl ? TO_HOST : TO_DEVICE];
    char *own = object->memory->storage->copies[device->place].address;
    TRY(graphics.cuGraphicsMapResources(1, &resource, stream));
    CUresult copied = copy_mapped(object, resource, own, to_gl, stream);
    CUresult unmapped = graphics.cuGraphicsUnmapResources(1, &resource, stream);
    CUDA(cuStreamSynchronize(stream));
    return copied ? copied : unmapped;
}

const char *cuda_gl_copy(struct gl_object *object, cl_device_id device, bool to_gl)
{
    const char *obstacle = "CUDA has no graphics interop";
    if (object->level)
        return "CUDA's interop has given wrong texels for mipmap levels above 0";
    if (!has_interop() || gpu_enter(gpu_of(device), object->memory->object.context))
        return obstacle;
    CUresult result = copy(object, device, to_gl);
    gpu_leave();
    driver.cuGetErrorString(result, &obstacle);
    return !result ? NULL : obstacle ? obstacle : "unknown error";
}

cl_int cuda_gl_forget(__attribute__((unused)) struct gl_link *link, void *object)
{
    void **resources = ((struct gl_object *)object)->resources;
    for (size_t place = 0; place < MAX_PLACES; place++) {
        if (resources[place] && gpu_enter_to_free(gpu_of(platform_get()->devices[place]))) {
            graphics.cuGraphicsUnregisterResource(resources[place]);
            gpu_leave();
        }
    }
    return CL_SUCCESS;
}

cl_int cuda_gl_device(__attribute__((unused)) struct gl_link *link, void *device)
{
    cl_platform_id platform = platform_get();
    unsigned count = 0;
    int ordinal;
    if (platform->device_count > 1 && has_interop() &&
        !graphics.cuGLGetDevices(&count, &ordinal, 1, CU_GL_DEVICE_LIST_ALL) && count)
        for (size_t i = 1; i < platform->device_count; i++)
            if (gpu_of(platform->devices[i])->ordinal == ordinal)
                *(cl_device_id *)device = platform->devices[i];
    return CL_SUCCESS;
}
