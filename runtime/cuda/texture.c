/* Texture objects: over a 2D image's own memory, or over a 3D one's copy in a CUDA array, as the
 * hardware takes no pitched volumes. A kernel that gets none filters in software. */
#include <stdlib.h>

#include "cuda/gpu.h"

/* A sampler's bits: normalised coordinates, then the addressing mode. */
#define SAMPLER_STATES 16

/* An image's `backend`. */
struct textures {
    uint64_t objects[SAMPLER_STATES];
    void *array;
    CUevent copied;  /* to the array */
    uint64_t writes; /* the storage's at that time, plus one */
};

static char *address_of(const struct gpu *gpu, cl_mem image)
{
    return image->storage->copies[gpu->device.place].address + image->offset;
}

static bool describe(struct gpu *gpu, cl_mem memory, struct textures *textures,
                     CUDA_RESOURCE_DESC *resource)
{
    static const int formats[][3] = {
        /* OpenCL's type, CUDA's, and the bytes of a channel */
        {CL_UNORM_INT8, 0x01, 1},
        {CL_UNORM_INT16, 0x02, 2},
        {CL_HALF_FLOAT, 0x10, 2},
        {CL_FLOAT, 0x20, 4},
    };
    const struct image *image = &memory->image;
    size_t i = 0;
    while (image->format.image_channel_data_type != (cl_channel_type)formats[i][0])
        if (++i == LENGTH(formats))
            return false;
    int format = formats[i][1], channels = (int)image->element_size / formats[i][2];
    if (memory->type != CL_MEM_OBJECT_IMAGE3D) {
        *resource = (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_PITCH2D, address_of(gpu, memory), format,
                                         channels, image->width, image->height,
                                         .pitch = image->row_pitch};
        return true;
    }
    CUDA_ARRAY3D_DESCRIPTOR shape = {image->width, image->height, image->depth, format, channels, 0};
    if (!textures->array && driver.cuArray3DCreate(&textures->array, &shape))
        textures->array = NULL;
    *resource = (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_ARRAY, .address = textures->array};
    return textures->array;
}

static uint64_t create(const CUDA_RESOURCE_DESC *resource, unsigned sampler)
{
    /* None, clamp to edge, clamp, repeat and mirror, as CUDA numbers them. */
    static const int address_modes[SAMPLER_STATES / 2] = {1, 1, 3, 0, 2};
    int mode = address_modes[sampler / 2];
    CUDA_TEXTURE_DESC sampling = {{mode, mode, mode}, CU_TR_FILTER_MODE_LINEAR,
                                  .flags = sampler % 2 ? CU_TRSF_NORMALIZED_COORDINATES : 0};
    uint64_t texture; /* The driver refuses rows that are not aligned for the hardware. */
    return driver.cuTexObjectCreate(&texture, resource, &sampling, NULL) ? 0 : texture;
}

CUresult array_copy(void *array, char *own, const struct image *image, bool to_array,
                    CUstream stream)
{
    struct side theirs = {.memory_type = CU_MEMORYTYPE_ARRAY, .array = array};
    struct side ours = {.memory_type = CU_MEMORYTYPE_DEVICE, .device = own,
                        .pitch = image->row_pitch, .height = image->slice_pitch / image->row_pitch};
    CUDA_MEMCPY3D copy = {to_array ? ours : theirs, to_array ? theirs : ours,
                          image->width * image->element_size, image->height, image->depth};
    return driver.cuMemcpy3DAsync(&copy, stream);
}

/* Earlier readers of the array need no wait: the write that made it stale has followed them. */
static CUresult refresh(struct gpu *gpu, cl_mem image, struct textures *textures, CUstream stream)
{
    uint64_t writes = image->storage->writes + 1;
    if (textures->writes == writes)
        return driver.cuStreamWaitEvent(stream, textures->copied, 0);
    if (!textures->copied)
        CUDA(cuEventCreate(&textures->copied, CU_EVENT_DISABLE_TIMING));
    TRY(array_copy(textures->array, address_of(gpu, image), &image->image, true, stream));
    CUDA(cuEventRecord(textures->copied, stream));
    textures->writes = writes;
    return 0;
}

uint64_t texture_for(struct gpu *gpu, cl_mem image, unsigned sampler, CUstream stream)
{
    void **backend = &image->image.backend[gpu->device.place];
    uint64_t texture = 0;
    pthread_mutex_lock(&gpu->memory_lock);
    struct textures *textures = *backend = *backend ? *backend : calloc(1, sizeof *textures);
    if (textures) {
        uint64_t *object = &textures->objects[sampler % SAMPLER_STATES];
        CUDA_RESOURCE_DESC resource;
        if (!*object && describe(gpu, image, textures, &resource))
            *object = create(&resource, sampler % SAMPLER_STATES);
        if (*object && !(textures->array && refresh(gpu, image, textures, stream)))
            texture = *object;
    }
    pthread_mutex_unlock(&gpu->memory_lock);
    return texture;
}

void gpu_forget_image(cl_device_id device, cl_mem image)
{
    struct textures *textures = image->image.backend[device->place];
    if (textures && gpu_enter_to_free(gpu_of(device))) {
        for (int sampler = 0; sampler < SAMPLER_STATES; sampler++)
            if (textures->objects[sampler])
                driver.cuTexObjectDestroy(textures->objects[sampler]);
        if (textures->array)
            driver.cuArrayDestroy(textures->array);
        if (textures->copied)
            driver.cuEventDestroy(textures->copied);
        gpu_leave();
    }
    free(textures);
}
