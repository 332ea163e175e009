#include "core/object.h"

#include <stdlib.h>
#include <string.h>

#include "core/check.h"
#include "core/threads.h"

#define QUARANTINE 16    /* so many later objects are released before an address is used again */
#define SPARE_EVENTS 256 /* only events go back to malloc: kernels remember memory objects */

struct destructor {
    struct destructor *next;
    void (*notify)(void);
    void *user_data;
};

/* Guarded by LOCK_OBJECTS. */
static struct released {
    struct object *oldest, *newest;
    size_t count;
} released[OBJECT_KIND_COUNT];
static uint64_t last_serial;

static struct object *take_oldest(struct released *list, size_t keep)
{
    if (list->count <= keep)
        return NULL;
    struct object *object = list->oldest;
    list->oldest = object->next_released;
    list->count--;
    return object;
}

void *object_create(enum object_kind kind, size_t size, cl_context context,
                    void (*destroy)(void *object))
{
    lock(LOCK_OBJECTS);
    struct object *object = take_oldest(&released[kind], QUARANTINE);
    uint64_t serial = ++last_serial;
    unlock(LOCK_OBJECTS);
    if (!object) {
        if (!(object = malloc(size)))
            return NULL;
        object->dispatch = dispatch_table;
    }

    memset(object + 1, 0, size - sizeof *object);
    object->context = object_retain(context);
    object->destroy = destroy;
    atomic_store_explicit(&object->destructors, NULL, memory_order_relaxed);
    atomic_store_explicit(&object->references, 1, memory_order_relaxed);
    atomic_store_explicit(&object->serial, serial, memory_order_relaxed);
    atomic_store_explicit(&object->kind, kind, memory_order_relaxed);
    if (modes.check_folder && kind != OBJECT_DEVICE)
        check_hold(object, 1);
    return object;
}

void *object_retain(void *handle)
{
    struct object *object = handle;
    if (object)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

void object_run_destructors(struct object *object, enum object_kind kind)
{
    for (struct destructor *entry = object->destructors, *next; entry; entry = next) {
        if (kind == OBJECT_CONTEXT)
            ((void (*)(cl_context, void *))entry->notify)((cl_context)object, entry->user_data);
        else
            ((void (*)(cl_mem, void *))entry->notify)((cl_mem)object, entry->user_data);
        next = entry->next;
        free(entry);
    }
    atomic_store_explicit(&object->destructors, NULL, memory_order_relaxed);
}

void object_release(void *handle)
{
    struct object *object = handle;
    if (!object || atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) != 1)
        return;
    enum object_kind kind = object->kind;
    if (modes.check_folder)
        check_forget(object);
    atomic_store_explicit(&object->kind, OBJECT_RELEASED, memory_order_relaxed);
    if (object->destroy)
        object->destroy(object);
    object_run_destructors(object, kind);
    object_release(object->context);

    struct released *list = &released[kind];
    lock(LOCK_OBJECTS);
    *(list->count++ ? &list->newest->next_released : &list->oldest) = object;
    list->newest = object;
    struct object *surplus = kind == OBJECT_EVENT ? take_oldest(list, SPARE_EVENTS) : NULL;
    unlock(LOCK_OBJECTS);
    free(surplus);
}

cl_int object_add_destructor(void *handle, void (*notify)(void), void *user_data)
{
    struct object *object = handle;
    struct destructor *entry = malloc(sizeof *entry);
    if (!entry)
        return out_of_memory(object->context);
    *entry = (struct destructor){object->destructors, notify, user_data};
    while (!atomic_compare_exchange_weak(&object->destructors, &entry->next, entry))
        continue;
    return CL_SUCCESS;
}
