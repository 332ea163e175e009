/* The copies of a buffer's bytes, and which of them is valid where. Validity is kept by range, so
 * that devices can write to different sub-buffers of one buffer at the same time. */
#include <stdlib.h>
#include <string.h>

#include "core/command.h"
#include "core/context.h"
#include "core/modes.h"
#include "core/pages.h"
#include "core/trace.h"

#define EVERYWHERE UINT32_MAX /* nothing was written yet, so any copy will do */
#define MOST_PINNED_FOR_A_MAP ((size_t)256 << 20)
#define PINNED_FLAGS (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_PERSISTENT_MEM_AMD)

static unsigned place_of(cl_device_id device)
{
    return device ? device->place : HOST_PLACE;
}

/* The CPU is the platform's first device, and every other one has the place of its position. */
static cl_device_id device_at(unsigned place)
{
    return platform_get()->devices[place];
}

static cl_int allocate_copy(struct storage *storage, unsigned place, bool pins)
{
    char **address = &storage->copies[place].address;
    if (*address)
        return CL_SUCCESS;
    if (place != HOST_PLACE)
        return device_at(place)->operations->allocate(device_at(place), storage);

    cl_device_id pinning = storage->context->pinning_device;
    if (pinning && (pins || storage->flags & PINNED_FLAGS) &&
        (*address = pinning->operations->allocate_pinned(pinning, storage->size)))
        storage->pinned_by = pinning;
    else if (!(*address = pages_allocate(storage->size, MEMORY_ALIGNMENT)))
        return refuse(storage->context, CL_MEM_OBJECT_ALLOCATION_FAILURE,
                      "the host has no room for %zu more bytes", storage->size);
    return CL_SUCCESS;
}

cl_int storage_create(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      struct storage **result)
{
    struct storage *storage = *result = calloc(1, sizeof *storage);
    if (!storage)
        return out_of_memory(context);
    storage->context = context;
    storage->size = size;
    storage->flags = flags;
    pthread_mutex_init(&storage->lock, NULL);
    if (flags & CL_MEM_USE_HOST_PTR) {
        storage->copies[HOST_PLACE].address = host;
        storage->is_svm = svm_extent(context, host) != 0;
    }
    bool has_contents = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    if (modes.check_folder && !has_contents && !(storage->initialised = calloc(size, 1)))
        return out_of_memory(context);
    if (!context->pinning_device)
        return allocate_copy(storage, HOST_PLACE, false);

    if (!(storage->spans = malloc(sizeof *storage->spans)))
        return out_of_memory(context);
    storage->spans[0] = (struct span){size, has_contents ? 1u << HOST_PLACE : EVERYWHERE};
    storage->span_count = 1;
    return has_contents ? allocate_copy(storage, HOST_PLACE, false) : CL_SUCCESS;
}

void storage_destroy(struct storage *storage)
{
    for (unsigned place = HOST_PLACE + 1; place < MAX_PLACES; place++)
        if (storage->copies[place].address || storage->copies[place].backend)
            device_at(place)->operations->free(device_at(place), storage);
    char *host = storage->copies[HOST_PLACE].address;
    if (storage->pinned_by)
        storage->pinned_by->operations->free_pinned(storage->pinned_by, host, storage->size);
    else if (!(storage->flags & CL_MEM_USE_HOST_PTR))
        pages_free(host);
    pthread_mutex_destroy(&storage->lock);
    free(storage->spans);
    free(storage->initialised);
    free(storage);
}

/* What a GPU's queue maps is likely to cross the bus again and again, so it is pinned. */
cl_int storage_map_address(struct storage *storage, cl_device_id device, char **address)
{
    if (!storage->context->pinning_device) {
        *address = storage->copies[HOST_PLACE].address;
        return CL_SUCCESS;
    }
    pthread_mutex_lock(&storage->lock);
    bool pins = device->place != HOST_PLACE && storage->size <= MOST_PINNED_FOR_A_MAP;
    cl_int status = allocate_copy(storage, HOST_PLACE, pins && !storage->is_lent);
    *address = storage->copies[HOST_PLACE].address;
    pthread_mutex_unlock(&storage->lock);
    return status;
}

/* Makes a span start at `offset`, and gives its index. There is room for one more. */
static size_t split_spans(struct storage *storage, size_t offset)
{
    struct span *spans = storage->spans;
    size_t i = 0, start = 0;
    while (i < storage->span_count && spans[i].end <= offset)
        start = spans[i++].end;
    if (start == offset)
        return i;
    memmove(&spans[i + 1], &spans[i], (storage->span_count++ - i) * sizeof *spans);
    spans[i].end = offset;
    return i + 1;
}

static void merge_spans(struct storage *storage)
{
    size_t last = 0;
    for (size_t i = 1; i < storage->span_count; i++) {
        last += storage->spans[i].places != storage->spans[last].places;
        storage->spans[last] = storage->spans[i];
    }
    storage->span_count = last + 1;
}

/* Brings a span to a place, by way of the host. */
static cl_int fetch(struct storage *storage, size_t index, unsigned place, struct command *command)
{
    struct span *span = &storage->spans[index];
    size_t start = index ? span[-1].end : 0, size = span->end - start;
    if (!(span->places & 1u << HOST_PLACE)) {
        cl_device_id holder = device_at((unsigned)__builtin_ctz(span->places));
        struct command *own = command && command->device == holder ? command : NULL;
        TRY(allocate_copy(storage, HOST_PLACE, false));
        uint64_t since = trace_clock();
        TRY(holder->operations->move(holder, own, storage, start, size, TO_HOST));
        trace_call("move to host", since, (uintptr_t)storage, size, 0);
        if (own)
            return CL_SUCCESS; /* the bytes are on their way: no other command may count on them */
        span->places |= 1u << HOST_PLACE;
    }
    if (place != HOST_PLACE) {
        cl_device_id device = device_at(place);
        uint64_t since = trace_clock();
        TRY(device->operations->move(device, command, storage, start, size, TO_DEVICE));
        trace_call("move to device", since, (uintptr_t)storage, size, 0);
        span->places |= 1u << place;
    }
    return CL_SUCCESS;
}

static cl_int acquire(struct storage *storage, unsigned place, struct command *command,
                      size_t offset, size_t size, enum access access)
{
    TRY(allocate_copy(storage, place, false));
    struct span *spans = realloc(storage->spans, (storage->span_count + 2) * sizeof *spans);
    if (!spans)
        return out_of_memory(storage->context);
    storage->spans = spans;
    size_t first = split_spans(storage, offset), end = split_spans(storage, offset + size);
    for (size_t i = first; i < end; i++) {
        if (access & ACCESS_READ && !(spans[i].places & 1u << place))
            TRY(fetch(storage, i, place, command));
        if (access & ACCESS_WRITE)
            spans[i].places = 1u << place;
    }
    merge_spans(storage);
    return CL_SUCCESS;
}

cl_int storage_acquire(struct storage *storage, cl_device_id device, struct command *command,
                       size_t offset, size_t size, enum access access)
{
    if (!storage->context->pinning_device)
        return CL_SUCCESS;
    if (access & ACCESS_WRITE)
        storage->writes++;
    pthread_mutex_lock(&storage->lock);
    cl_int status = acquire(storage, place_of(device), command, offset, size, access);
    pthread_mutex_unlock(&storage->lock);
    return status;
}

bool storage_is_resident(struct storage *storage, cl_device_id device, size_t offset, size_t size,
                         enum access access)
{
    if (!storage->context->pinning_device)
        return true;
    if (pthread_mutex_trylock(&storage->lock) != 0)
        return false; /* its holder may be in the middle of a long move */
    unsigned place = place_of(device);
    bool resident = storage->copies[place].address != NULL;
    for (size_t i = 0, start = 0; access & ACCESS_READ && start < offset + size; i++) {
        start = storage->spans[i].end;
        resident &= start <= offset || storage->spans[i].places & 1u << place;
    }
    pthread_mutex_unlock(&storage->lock);
    return resident;
}
