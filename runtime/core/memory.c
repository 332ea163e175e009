#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

#include "core/check.h"
#include "core/context.h"
#include "core/event.h"
#include "core/trace.h"

#define WORTH_A_QUEUE ((size_t)4 << 20)

static void destroy_memory(void *object)
{
    cl_mem memory = object;
    for (unsigned place = HOST_PLACE + 1; place < MAX_PLACES; place++) {
        if (memory->image.backend[place]) {
            cl_device_id device = platform_get()->devices[place];
            device->operations->forget_image(device, memory);
        }
    }
    for (struct mapping *mapping = memory->mappings, *next; mapping; mapping = next) {
        next = mapping->next;
        if (modes.check_folder) {
            pthread_mutex_lock(&memory->storage->lock);
            check_mapping(memory->storage, mapping, false);
            pthread_mutex_unlock(&memory->storage->lock);
        }
        free(mapping);
    }
    if (memory->storage && !memory->parent) {
        uint64_t start = trace_clock();
        storage_destroy(memory->storage);
        trace_call("clReleaseMemObject", start, memory->object.serial, memory->size, 0);
    }
    if (memory->parent) /* its destructors may free the memory that this object's still use */
        object_run_destructors(object, OBJECT_MEMORY);
    object_release(memory->parent);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size)
{
    cl_mem memory = object_create(OBJECT_MEMORY, sizeof *memory, context, destroy_memory);
    if (memory) {
        memory->type = CL_MEM_OBJECT_BUFFER;
        memory->flags = flags;
        memory->size = size;
    }
    return memory;
}

/* A large copy is a job for every core, the more so as it faults new pages in. */
static void copy_on_host(cl_context context, char *target, char *source, size_t size)
{
    cl_command_queue queue =
        size >= WORTH_A_QUEUE ? queue_create(context, platform_get()->devices[0], 0) : NULL;
    struct command *copy = queue ? command_create(queue, CL_COMMAND_WRITE_BUFFER, 0, 0) : NULL;
    if (copy) {
        copy->operation = OPERATION_COPY;
        copy->transfer = (struct transfer){
            .target.address = target, .source.address = source, .region = {size, 1, 1}};
    }
    if (!copy || command_enqueue(copy, NULL, 0, NULL) || event_wait(copy, false))
        memcpy(target, source, size);
    object_disown(copy);
    object_disown(queue);
}

cl_int memory_create(cl_context context, cl_mem_flags flags, size_t size, void *host,
                     cl_mem *result)
{
    cl_mem memory = create_buffer(context, flags, size);
    if (!memory)
        return out_of_memory(context);
    cl_int status = storage_create(context, flags, size, host, &memory->storage);
    if (status != CL_SUCCESS) {
        object_release(memory);
        return status;
    }
    if (host && flags & CL_MEM_COPY_HOST_PTR)
        copy_on_host(context, memory->storage->copies[HOST_PLACE].address, host, size);
    *result = memory;
    return CL_SUCCESS;
}

cl_mem memory_view(cl_mem parent, cl_mem_flags flags, size_t origin, size_t size)
{
    cl_mem view = create_buffer(parent->object.context, flags, size);
    if (view) {
        view->parent = object_retain(parent);
        view->storage = parent->storage;
        view->offset = parent->offset + origin;
    }
    return view;
}
