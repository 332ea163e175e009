/* Buffers and images, and the bytes behind them. */
#ifndef MANYLANE_MEMORY_H
#define MANYLANE_MEMORY_H

#include <pthread.h>

#include "core/device.h"

#define MEMORY_ALIGNMENT 128

enum access { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_BOTH = 3 };

/* The bytes from the previous span's end to `end` are valid in the places of the mask. */
struct span {
    size_t end;
    uint32_t places;
};

/* One allocation, shared by a buffer, its sub-buffers and the images made from them. */
struct storage {
    cl_context context;
    size_t size;
    cl_mem_flags flags;
    bool is_svm;            /* the host's copy is a part of shared virtual memory */
    bool is_lent;           /* a device's copy belongs to another library */
    bool is_addressed;      /* the host may know its address, and have stored that anywhere */
    cl_device_id pinned_by; /* whose `allocate_pinned` made the host's copy, if anyone's */
    struct gl_object *gl;   /* the OpenGL object that it stands for, if any */
    _Atomic uint64_t writes; /* tells a GPU when its rearranged copy is stale */
    pthread_mutex_t lock;   /* guards what follows */
    struct {
        char *address; /* made on first use; then it never changes */
        void *backend; /* the device's own */
    } copies[MAX_PLACES];
    struct span *spans; /* null where the context has only the host's memory */
    size_t span_count;

    /* Only under `manylane check`. */
    unsigned char *initialised; /* 0 for each byte that was never written; null if all were */
    struct mapping *mappings;   /* of every memory object that shares this */
};

/* Unused sizes are 1. A 1D array's layers are `slice_pitch` apart, like a 2D array's. */
struct image {
    cl_image_format format;
    size_t element_size;
    size_t width, height, depth, layers;
    size_t row_pitch, slice_pitch;
    void *backend[MAX_PLACES];
};

/* How kernels receive an image. */
struct image_argument {
    uint64_t data, row_pitch, slice_pitch, texture;
    int32_t width, height, depth, layers;
    uint64_t reserved[2];
};

struct mapping {
    struct mapping *next, *next_in_storage;
    void *pointer;
    size_t offset, size; /* within the storage */
    bool writes;
};

struct _cl_mem {
    struct object object;
    cl_mem_object_type type;
    cl_mem_flags flags;
    cl_mem_properties properties[3]; /* as given */
    size_t property_count;
    cl_mem parent; /* retained; the storage belongs to the ancestor that has none */
    struct storage *storage;
    size_t offset, size; /* within the storage */
    struct image image;
    struct mapping *mappings; /* guarded by the storage's lock */
};

/* A buffer. With CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, `host` is used or copied. */
cl_int memory_create(cl_context context, cl_mem_flags flags, size_t size, void *host,
                     cl_mem *result);

/* A buffer that shares a part of its parent's bytes, or null. */
cl_mem memory_view(cl_mem parent, cl_mem_flags flags, size_t origin, size_t size);

/* storage.c. `host` becomes the host's copy if the flags have CL_MEM_USE_HOST_PTR. */
cl_int storage_create(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      struct storage **result);
void storage_destroy(struct storage *storage);

/* The address of the host's copy, allocated if need be, for a map on a queue of `device`. */
cl_int storage_map_address(struct storage *storage, cl_device_id device, char **address);

/* Makes a range valid where `device` works (null: on the host) if `access` reads, and stale
 * everywhere else if it writes. `command` is passed to its own device's `move`; it may be null. */
cl_int storage_acquire(struct storage *storage, cl_device_id device, struct command *command,
                       size_t offset, size_t size, enum access access);

/* Whether `storage_acquire` would neither allocate nor move anything. */
bool storage_is_resident(struct storage *storage, cl_device_id device, size_t offset, size_t size,
                         enum access access);

#endif
