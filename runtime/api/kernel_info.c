/* What kernels report about themselves, their arguments and their work-groups. */
#include "api/api.h"

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info name, size_t room, void *value,
                       size_t *size)
{
    TRY(check_handle(kernel, OBJECT_KERNEL, NULL));
    struct query query = {kernel->object.context, room, value, size};
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return answer_text(&query, kernel->info->name);
    case CL_KERNEL_NUM_ARGS: return ANSWER(cl_uint, kernel->info->argument_count);
    case CL_KERNEL_REFERENCE_COUNT: return ANSWER(cl_uint, kernel->object.references);
    case CL_KERNEL_CONTEXT: return ANSWER(cl_context, query.context);
    case CL_KERNEL_PROGRAM: return ANSWER(cl_program, kernel->program);
    case CL_KERNEL_ATTRIBUTES: return answer_text(&query, kernel->info->attributes);
    default: return unknown_query(&query, name);
    }
}

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name, size_t room,
                          void *value, size_t *size)
{
    TRY(check_argument_index(kernel, index));
    struct query query = {kernel->object.context, room, value, size};
    const struct argument_info *info = &kernel->info->arguments[index];
    switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER: return ANSWER(cl_uint, info->address_qualifier);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return ANSWER(cl_uint, info->access_qualifier);
    case CL_KERNEL_ARG_TYPE_QUALIFIER: return ANSWER(cl_bitfield, info->type_qualifier);
    case CL_KERNEL_ARG_TYPE_NAME: return answer_text(&query, info->type_name);
    case CL_KERNEL_ARG_NAME: return answer_text(&query, info->name);
    default: return unknown_query(&query, name);
    }
}

/* The device may be left out if there is only one. */
static cl_int check_kernel_and_device(cl_kernel kernel, cl_device_id *device)
{
    TRY(check_handle(kernel, OBJECT_KERNEL, NULL));
    cl_program program = kernel->program;
    if (!*device && program->device_count == 1)
        *device = program->devices[0];
    return check_devices(kernel->object.context, 1, device, program->devices,
                         program->device_count);
}

/* What the build for that device says, if it has one. */
static const struct kernel_info *info_on(cl_kernel kernel, cl_device_id device)
{
    int index = device_index(kernel->program->devices, kernel->program->device_count, device);
    return kernel->routines[index] ? kernel->routines[index]->info : kernel->info;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void *value,
                                size_t *size)
{
    TRY(check_kernel_and_device(kernel, &device));
    struct query query = {kernel->object.context, room, value, size};
    const struct kernel_info *info = info_on(kernel, device);
    const uint32_t *required = info->required_size;
    switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE: return ANSWER(size_t, kernel_group_limit(info, device));
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
        return ANSWER(size_t, required[0], required[1], required[2]);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return ANSWER(size_t, device->facts.sub_group_size);
    case CL_KERNEL_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, kernel_local_bytes(kernel, info));
    case CL_KERNEL_PRIVATE_MEM_SIZE: return ANSWER(cl_ulong, info->private_bytes);
    default: return unknown_query(&query, name);
    }
}

/* The local size that gives exactly `count` sub-groups; zeros if there is none. */
static cl_int answer_local_size(struct query query, const struct kernel_info *info,
                                cl_device_id device, size_t count)
{
    size_t lanes = device->facts.sub_group_size, limit = kernel_group_limit(info, device);
    size_t dimensions = query.value ? SMALLER(query.room / sizeof(size_t), 3) : 3, local[3] = {0};
    const uint32_t *required = info->required_size;
    bool is_possible =
        required[0] ? count == DIVIDE_UP(limit, lanes) : count && count <= DIVIDE_UP(limit, lanes);
    for (size_t d = 0; is_possible && d < 3; d++) {
        local[d] = required[0] ? required[d] : d ? 1 : SMALLER(count * lanes, limit);
        is_possible = d < dimensions || local[d] == 1;
    }
    return ANSWER_LIST(is_possible ? local : (size_t[3]){0}, LARGER(dimensions, 1));
}

cl_int clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info name,
                               size_t input_size, const void *input, size_t room, void *value,
                               size_t *size)
{
    TRY(check_kernel_and_device(kernel, &device));
    struct query query = {kernel->object.context, room, value, size};
    const struct kernel_info *info = info_on(kernel, device);
    size_t lanes = device->facts.sub_group_size, count = input_size / sizeof(size_t), product = 1;
    if (name == CL_KERNEL_MAX_NUM_SUB_GROUPS)
        return ANSWER(size_t, DIVIDE_UP(kernel_group_limit(info, device), lanes));
    if (name == CL_KERNEL_COMPILE_NUM_SUB_GROUPS)
        return ANSWER(size_t, 0);

    size_t most = name == CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT ? 1 : 3;
    REQUIRE(input && input_size % sizeof(size_t) == 0 && count >= 1 && count <= most, query.context,
            CL_INVALID_VALUE, "the input must be 1 to %zu values of size_t", most);
    for (size_t i = 0; i < count; i++)
        product *= ((const size_t *)input)[i];
    switch (name) {
    case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: return ANSWER(size_t, SMALLER(lanes, product));
    case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE: return ANSWER(size_t, DIVIDE_UP(product, lanes));
    case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT:
        return answer_local_size(query, info, device, product);
    default: return unknown_query(&query, name);
    }
}

cl_int clGetKernelSubGroupInfoKHR(cl_kernel kernel, cl_device_id device,
                                  cl_kernel_sub_group_info name, size_t input_size,
                                  const void *input, size_t room, void *value, size_t *size)
{
    return clGetKernelSubGroupInfo(kernel, device, name, input_size, input, room, value, size);
}
