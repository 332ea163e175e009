/* Making kernels, and setting their arguments. */
#include "api/api.h"
#include "core/threads.h"

static struct routine *find_routine(const struct build *build, const char *name)
{
    for (size_t i = 0; i < build->binary->kernel_count; i++)
        if (strcmp(build->binary->kernels[i].name, name) == 0)
            return &build->executable->routines[i];
    return NULL;
}

static bool have_same_arguments(const struct kernel_info *a, const struct kernel_info *b)
{
    bool same = a->argument_count == b->argument_count && a->arguments_size == b->arguments_size;
    for (size_t i = 0; same && i < a->argument_count; i++) {
        const struct argument_info *x = &a->arguments[i], *y = &b->arguments[i];
        same = x->kind == y->kind && x->offset == y->offset && x->size == y->size &&
               x->is_integer == y->is_integer && x->image_type == y->image_type &&
               x->access_qualifier == y->access_qualifier;
    }
    return same;
}

static bool is_built(const struct build *build)
{
    return build->status == CL_BUILD_SUCCESS && build->executable;
}

/* Holds LOCK_PROGRAMS. The kernel may be left behind on failure, too. */
static cl_int gather_routines(cl_program program, const char *name, cl_kernel *kernel)
{
    bool has_executable = false, is_missing = false;
    for (size_t i = 0; i < program->device_count; i++) {
        if (!is_built(&program->builds[i]))
            continue;
        struct routine *routine = find_routine(&program->builds[i], name);
        has_executable = true;
        is_missing |= !routine;
        if (!routine)
            continue;
        if (!*kernel && !(*kernel = kernel_create(program, routine->info)))
            return CL_OUT_OF_HOST_MEMORY;
        is_missing |= !have_same_arguments((*kernel)->info, routine->info);
        (*kernel)->routines[i] = routine;
    }
    return !has_executable ? CL_INVALID_PROGRAM_EXECUTABLE
           : !*kernel      ? CL_INVALID_KERNEL_NAME
           : is_missing    ? CL_INVALID_KERNEL_DEFINITION
                           : CL_SUCCESS;
}

static cl_int create_kernel(cl_program program, const char *name, cl_kernel *result)
{
    TRY(check_handle(program, OBJECT_PROGRAM, NULL));
    cl_context context = program->object.context;
    REQUIRE(name, context, CL_INVALID_VALUE, "the kernel's name is null");
    cl_kernel kernel = NULL;
    lock(LOCK_PROGRAMS);
    cl_int status = gather_routines(program, name, &kernel);
    unlock(LOCK_PROGRAMS);
    if (status == CL_SUCCESS) {
        *result = kernel;
        return CL_SUCCESS;
    }
    object_release(kernel);
    return refuse(context, status, "kernel %s cannot be made: %s", name,
                  status == CL_INVALID_PROGRAM_EXECUTABLE  ? "the program is not built"
                  : status == CL_INVALID_KERNEL_NAME       ? "the program has none of that name"
                  : status == CL_INVALID_KERNEL_DEFINITION ? "it differs between the devices"
                                                           : "the host is out of memory");
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *errcode_ret)
{
    cl_kernel kernel = NULL;
    report(errcode_ret, create_kernel(program, name, &kernel));
    return kernel;
}

static cl_int create_all(cl_program program, const struct program_binary *binary, cl_uint room,
                         cl_kernel *kernels, cl_uint *count)
{
    REQUIRE(!kernels || room >= binary->kernel_count, program->object.context, CL_INVALID_VALUE,
            "there is room for %u of the %u kernels", room, binary->kernel_count);
    for (size_t i = 0; kernels && i < binary->kernel_count; i++) {
        cl_int status = create_kernel(program, binary->kernels[i].name, &kernels[i]);
        if (status != CL_SUCCESS) {
            while (i--)
                object_release(kernels[i]);
            return status;
        }
    }
    if (count)
        *count = binary->kernel_count;
    return CL_SUCCESS;
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels,
                                cl_uint *count)
{
    TRY(check_handle(program, OBJECT_PROGRAM, NULL));
    struct program_binary *binary;
    TRY(take_built_binary(program, &binary));
    cl_int status = create_all(program, binary, room, kernels, count);
    binary_release(binary);
    return status;
}

cl_kernel clCloneKernel(cl_kernel original, cl_int *errcode_ret)
{
    cl_kernel kernel = NULL;
    cl_int status = check_handle(original, OBJECT_KERNEL, NULL);
    if (status == CL_SUCCESS && !(kernel = kernel_clone(original)))
        status = out_of_memory(original->object.context);
    report(errcode_ret, status);
    return kernel;
}

cl_int clRetainKernel(cl_kernel kernel)
{
    return retain_handle(kernel, OBJECT_KERNEL);
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    return release_handle(kernel, OBJECT_KERNEL);
}

cl_int check_argument_index(cl_kernel kernel, cl_uint index)
{
    TRY(check_handle(kernel, OBJECT_KERNEL, NULL));
    REQUIRE(index < kernel->info->argument_count, kernel->object.context, CL_INVALID_ARG_INDEX,
            "kernel %s has %u arguments, so none has the index %u", kernel->info->name,
            kernel->info->argument_count, index);
    return CL_SUCCESS;
}

/* Like REQUIRE, and names the argument. It uses the variables `kernel` and `index`. */
#define REQUIRE_OF_ARGUMENT(condition, code, problem)                                              \
    REQUIRE(condition, kernel->object.context, code, "argument %u of kernel %s, %s %s: %s", index, \
            kernel->info->name, kernel->info->arguments[index].type_name,                          \
            kernel->info->arguments[index].name, problem)

static cl_int set_memory(cl_kernel kernel, cl_uint index, cl_mem memory)
{
    const struct argument_info *info = &kernel->info->arguments[index];
    bool is_image = info->kind == ARGUMENT_IMAGE;
    if (memory || is_image) {
        REQUIRE_OF_ARGUMENT(object_is(memory, OBJECT_MEMORY) &&
                                memory->object.context == kernel->object.context,
                            CL_INVALID_MEM_OBJECT, "it takes a memory object of the same context");
        REQUIRE_OF_ARGUMENT(memory->type == (is_image ? info->image_type : CL_MEM_OBJECT_BUFFER),
                            CL_INVALID_MEM_OBJECT, "the memory object is of another type");
        cl_uint access = info->access_qualifier;
        cl_mem_flags forbidding = access == CL_KERNEL_ARG_ACCESS_READ_ONLY    ? CL_MEM_WRITE_ONLY
                                  : access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY ? CL_MEM_READ_ONLY
                                                                              : 0;
        REQUIRE_OF_ARGUMENT(!is_image || !(memory->flags & forbidding), CL_INVALID_ARG_VALUE,
                            "the image's flags forbid this access");
    }
    kernel_set_memory(kernel, index, memory);
    return CL_SUCCESS;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    TRY(check_argument_index(kernel, index));
    const struct argument_info *info = &kernel->info->arguments[index];
    if (info->kind == ARGUMENT_LOCAL) {
        REQUIRE_OF_ARGUMENT(!value, CL_INVALID_ARG_VALUE, "local memory takes a size and no value");
        REQUIRE_OF_ARGUMENT(size, CL_INVALID_ARG_SIZE, "the size of local memory is 0");
        kernel_set_local(kernel, index, size);
        return CL_SUCCESS;
    }
    REQUIRE_OF_ARGUMENT(value || (info->kind != ARGUMENT_VALUE && info->kind != ARGUMENT_IMAGE),
                        CL_INVALID_ARG_VALUE, "the value is null");
    size_t wanted = info->kind == ARGUMENT_VALUE ? info->size : sizeof(void *);
    REQUIRE(size == wanted, kernel->object.context, CL_INVALID_ARG_SIZE,
            "argument %u of kernel %s, %s %s, has %zu bytes, not %zu", index, kernel->info->name,
            info->type_name, info->name, wanted, size);
    if (info->kind == ARGUMENT_VALUE) {
        kernel_set_value(kernel, index, value);
        return CL_SUCCESS;
    }
    void *handle = NULL;
    if (value)
        memcpy(&handle, value, sizeof handle);
    if (info->kind != ARGUMENT_SAMPLER)
        return set_memory(kernel, index, handle);
    REQUIRE_OF_ARGUMENT(object_is(handle, OBJECT_SAMPLER), CL_INVALID_SAMPLER,
                        "it takes a sampler");
    kernel_set_sampler(kernel, index, handle);
    return CL_SUCCESS;
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer)
{
    TRY(check_argument_index(kernel, index));
    enum argument_kind kind = kernel->info->arguments[index].kind;
    REQUIRE_OF_ARGUMENT(kind == ARGUMENT_GLOBAL || kind == ARGUMENT_CONSTANT, CL_INVALID_ARG_VALUE,
                        "it is no pointer to global or constant memory");
    kernel_set_svm(kernel, index, pointer);
    return CL_SUCCESS;
}

cl_int clSetKernelArgDevicePointerEXT(cl_kernel kernel, cl_uint index,
                                      cl_mem_device_address_ext address)
{
    return clSetKernelArgSVMPointer(kernel, index, (const void *)(uintptr_t)address);
}

cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info name, size_t size,
                           const void *value)
{
    TRY(check_handle(kernel, OBJECT_KERNEL, NULL));
    cl_context context = kernel->object.context;
    if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS || name == CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT) {
        REQUIRE((value || !size) && size % sizeof(void *) == 0, context, CL_INVALID_VALUE,
                "the value is no list of pointers");
        kernel->reaches_svm |= size != 0;
        return CL_SUCCESS;
    }
    REQUIRE(name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM && value && size == sizeof(cl_bool),
            context, CL_INVALID_VALUE, "0x%X is no setting of a kernel that takes this value",
            name);
    REQUIRE(!*(const cl_bool *)value, context, CL_INVALID_OPERATION,
            "kernels can share memory from clSVMAlloc, but not all of the system's");
    return CL_SUCCESS;
}
