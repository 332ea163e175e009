/* Making images, and what they report. */
#include "api/api.h"
#include "core/pixel.h"

/* The largest width, height, depth and number of layers of each type; 0 where it has none. */
static const size_t size_limits[][4] = {
#define TYPE(name) CL_MEM_OBJECT_##name - CL_MEM_OBJECT_IMAGE2D
    [TYPE(IMAGE1D)] = {IMAGE_SIZE_LIMIT, 0, 0, 0},
    [TYPE(IMAGE1D_BUFFER)] = {IMAGE_BUFFER_LIMIT, 0, 0, 0},
    [TYPE(IMAGE1D_ARRAY)] = {IMAGE_SIZE_LIMIT, 0, 0, IMAGE_LAYER_LIMIT},
    [TYPE(IMAGE2D)] = {IMAGE_SIZE_LIMIT, IMAGE_SIZE_LIMIT, 0, 0},
    [TYPE(IMAGE2D_ARRAY)] = {IMAGE_SIZE_LIMIT, IMAGE_SIZE_LIMIT, 0, IMAGE_LAYER_LIMIT},
    [TYPE(IMAGE3D)] = {IMAGE_3D_SIZE_LIMIT, IMAGE_3D_SIZE_LIMIT, IMAGE_3D_SIZE_LIMIT, 0},
};

/* Null unless it is a type of image. */
static const size_t *limits_of(cl_mem_object_type type)
{
    size_t index = type - CL_MEM_OBJECT_IMAGE2D;
    return index < LENGTH(size_limits) ? size_limits[index] : NULL;
}

static cl_int take_sizes(cl_context context, const cl_image_desc *shape, struct image *image)
{
    static const char *const names[] = {"width", "height", "depth", "number of layers"};
    const size_t *limits = limits_of(shape->image_type);
    size_t given[] = {shape->image_width, shape->image_height, shape->image_depth,
                      shape->image_array_size};
    size_t *sizes[] = {&image->width, &image->height, &image->depth, &image->layers};
    for (size_t i = 0; i < LENGTH(given); i++) {
        REQUIRE(!limits[i] || (given[i] && given[i] <= limits[i]), context,
                given[i] ? CL_INVALID_IMAGE_SIZE : CL_INVALID_IMAGE_DESCRIPTOR,
                "the image's %s must be 1 to %zu, not %zu", names[i], limits[i], given[i]);
        *sizes[i] = limits[i] ? given[i] : 1;
    }
    return CL_SUCCESS;
}

static cl_int take_pitches(cl_context context, const cl_image_desc *shape, bool has_memory,
                           struct image *image)
{
    size_t row_pitch = shape->image_row_pitch, row_size = image->width * image->element_size;
    size_t slice_pitch = image_has_slices(shape->image_type) ? shape->image_slice_pitch : 0;
    REQUIRE(has_memory || !(row_pitch || slice_pitch), context, CL_INVALID_IMAGE_DESCRIPTOR,
            "pitches must be 0 when there is no host pointer");
    image->row_pitch = row_pitch = row_pitch ? row_pitch : row_size;
    REQUIRE(row_pitch >= row_size && row_pitch % image->element_size == 0 &&
                row_pitch <= UINT32_MAX,
            context, CL_INVALID_IMAGE_DESCRIPTOR,
            "a row pitch of %zu does not suit rows of %zu bytes", row_pitch, row_size);
    image->slice_pitch = slice_pitch = slice_pitch ? slice_pitch : row_pitch * image->height;
    REQUIRE(slice_pitch >= row_pitch * image->height && slice_pitch % row_pitch == 0 &&
                slice_pitch <= SIZE_MAX / 2 / IMAGE_LAYER_LIMIT,
            context, CL_INVALID_IMAGE_DESCRIPTOR,
            "a slice pitch of %zu does not suit %zu rows of %zu bytes", slice_pitch, image->height,
            row_pitch);
    return CL_SUCCESS;
}

static size_t size_of(const struct image *image)
{
    return image->slice_pitch * image->depth * image->layers;
}

static cl_int check_parent(cl_context context, const cl_image_desc *shape, struct image *image)
{
    cl_mem parent = shape->mem_object;
    bool is_2d = shape->image_type == CL_MEM_OBJECT_IMAGE2D;
    if (!parent && shape->image_type != CL_MEM_OBJECT_IMAGE1D_BUFFER)
        return CL_SUCCESS;
    REQUIRE(
        object_is(parent, OBJECT_MEMORY) && parent->object.context == context &&
            (is_2d || shape->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER),
        context, CL_INVALID_IMAGE_DESCRIPTOR,
        "a 1D buffer image needs a buffer of this context, and only a 2D image may have one too");
    if (parent->type == CL_MEM_OBJECT_BUFFER) {
        REQUIRE(size_of(image) <= parent->size, context, CL_INVALID_IMAGE_DESCRIPTOR,
                "an image of %zu bytes does not fit a buffer of %zu", size_of(image), parent->size);
        return CL_SUCCESS;
    }
    const struct image *other = &parent->image;
    REQUIRE(is_2d && parent->type == CL_MEM_OBJECT_IMAGE2D && other->width == image->width &&
                other->height == image->height,
            context, CL_INVALID_IMAGE_DESCRIPTOR,
            "only a 2D image can be made from another, and of the same size");
    REQUIRE(other->element_size == image->element_size &&
                other->format.image_channel_data_type == image->format.image_channel_data_type,
            context, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "an image that is made from another can differ only in the order of its channels");
    image->row_pitch = other->row_pitch;
    image->slice_pitch = other->slice_pitch;
    return CL_SUCCESS;
}

/* Unless the host's memory is used as it is, the image gets its own, without gaps. */
static cl_int allocate(cl_context context, cl_mem_flags flags, char *host, struct image *image,
                       cl_mem *result)
{
    struct image given = *image;
    if (!(flags & CL_MEM_USE_HOST_PTR)) {
        image->row_pitch = image->width * image->element_size;
        image->slice_pitch = image->row_pitch * image->height;
    }
    REQUIRE(size_of(image) <= context_allocation_limit(context), context,
            CL_MEM_OBJECT_ALLOCATION_FAILURE, "an image of %zu bytes is too large", size_of(image));
    bool copies = flags & CL_MEM_COPY_HOST_PTR;
    uint64_t start = trace_clock();
    TRY(memory_create(context, flags, size_of(image), copies ? NULL : host, result));
    char *own = (*result)->storage->copies[HOST_PLACE].address;
    for (size_t row = 0; copies && row < image->height * image->depth * image->layers; row++)
        memcpy(own + row * image->row_pitch,
               host + row % given.height * given.row_pitch + row / given.height * given.slice_pitch,
               image->row_pitch);
    trace_call("clCreateImage", start, (*result)->object.serial, size_of(image), flags);
    return CL_SUCCESS;
}

static cl_int create_image(cl_context context, const cl_mem_properties *properties,
                           cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_mem *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT, NULL));
    cl_mem parent = shape && object_is(shape->mem_object, OBJECT_MEMORY) ? shape->mem_object : NULL;
    TRY(check_memory_flags(context, properties, &flags, host, parent));
    REQUIRE(format && pixel_size(*format), context, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the format is null, or its channel order and type do not go together");
    REQUIRE(shape && limits_of(shape->image_type) && !shape->num_mip_levels && !shape->num_samples,
            context, CL_INVALID_IMAGE_DESCRIPTOR,
            "the descriptor is null, has no type of image, or asks for mipmaps or samples");
    REQUIRE(pixel_is_supported(shape->image_type, *format), context, CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "channel order 0x%X is not supported for this type of image",
            format->image_channel_order);

    struct image image = {.format = *format, .element_size = pixel_size(*format)};
    TRY(take_sizes(context, shape, &image));
    TRY(take_pitches(context, shape, host || parent, &image));
    TRY(check_parent(context, shape, &image));
    if (!parent)
        TRY(allocate(context, flags, host, &image, result));
    else if (!(*result = memory_view(parent, flags, 0, size_of(&image))))
        return out_of_memory(context);
    (*result)->type = shape->image_type;
    (*result)->image = image;
    (*result)->property_count = properties != NULL;
    return CL_SUCCESS;
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties,
                                   cl_mem_flags flags, const cl_image_format *format,
                                   const cl_image_desc *shape, void *host, cl_int *errcode_ret)
{
    cl_mem image = NULL;
    report(errcode_ret, create_image(context, properties, flags, format, shape, host, &image));
    return image;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                     const cl_image_desc *shape, void *host, cl_int *errcode_ret)
{
    return clCreateImageWithProperties(context, NULL, flags, format, shape, host, errcode_ret);
}

/* The calls of OpenCL 1.1 know no descriptor, so its faults are faults of size. */
static cl_mem create_old_image(cl_context context, cl_mem_flags flags,
                               const cl_image_format *format, cl_image_desc shape, void *host,
                               cl_int *errcode_ret)
{
    cl_mem image = NULL;
    cl_int status = create_image(context, NULL, flags, format, &shape, host, &image);
    report(errcode_ret, status == CL_INVALID_IMAGE_DESCRIPTOR ? CL_INVALID_IMAGE_SIZE : status);
    return image;
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       size_t width, size_t height, size_t row_pitch, void *host,
                       cl_int *errcode_ret)
{
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, width, height, .image_row_pitch = row_pitch};
    return create_old_image(context, flags, format, shape, host, errcode_ret);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       size_t width, size_t height, size_t depth, size_t row_pitch,
                       size_t slice_pitch, void *host, cl_int *errcode_ret)
{
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE3D,
                           width,
                           height,
                           depth > 1 ? depth : 0,
                           .image_row_pitch = row_pitch,
                           .image_slice_pitch = slice_pitch};
    return create_old_image(context, flags, format, shape, host, errcode_ret);
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags, cl_mem_object_type type,
                                  cl_uint room, cl_image_format *formats, cl_uint *count)
{
    TRY(check_handle(context, OBJECT_CONTEXT, NULL));
    flags &= ~(cl_mem_flags)(CL_MEM_KERNEL_READ_AND_WRITE | HOST_POINTER_FLAGS);
    TRY(check_memory_flags(context, NULL, &flags, NULL, NULL));
    REQUIRE(limits_of(type), context, CL_INVALID_VALUE, "0x%X is no type of image", type);
    REQUIRE(room || !formats, context, CL_INVALID_VALUE, "the list has no room");
    size_t found = pixel_formats(type, formats, formats ? room : 0);
    if (count)
        *count = (cl_uint)found;
    return CL_SUCCESS;
}

cl_int clGetImageInfo(cl_mem memory, cl_image_info name, size_t room, void *value, size_t *size)
{
    TRY(check_image(NULL, memory));
    struct query query = {memory->object.context, room, value, size};
    const struct image *image = &memory->image;
    const size_t *has = limits_of(memory->type);
    switch (name) {
    case CL_IMAGE_FORMAT: return ANSWER_LIST(&image->format, 1);
    case CL_IMAGE_ELEMENT_SIZE: return ANSWER(size_t, image->element_size);
    case CL_IMAGE_ROW_PITCH: return ANSWER(size_t, image->row_pitch);
    case CL_IMAGE_SLICE_PITCH:
        return ANSWER(size_t, image_has_slices(memory->type) ? image->slice_pitch : 0);
    case CL_IMAGE_WIDTH: return ANSWER(size_t, image->width);
    case CL_IMAGE_HEIGHT: return ANSWER(size_t, has[1] ? image->height : 0);
    case CL_IMAGE_DEPTH: return ANSWER(size_t, has[2] ? image->depth : 0);
    case CL_IMAGE_ARRAY_SIZE: return ANSWER(size_t, has[3] ? image->layers : 0);
    case CL_IMAGE_BUFFER: return ANSWER(cl_mem, memory->parent);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES: return ANSWER(cl_uint, 0);
    default: return unknown_query(&query, name);
    }
}
