#include "core/event.h"

#include <stdlib.h>

#include "core/context.h"
#include "core/threads.h"
#include "core/trace.h"

#define SLICE_NANOSECONDS 20000000 /* for which a host can leave its signals unanswered */

struct callback {
    struct callback *next;
    cl_int status;
    event_callback notify;
    void *user_data;
};

/* Unlinks the callback that has been due for longest. Statuses count down to CL_COMPLETE. */
static struct callback *take_due_callback(struct command *command)
{
    lock(LOCK_GRAPH);
    struct callback *first = command->callbacks, **best = NULL, *due = NULL;
    for (struct callback **link = &first; *link; link = &(*link)->next)
        if (command->status <= (*link)->status && (!best || (*link)->status >= (*best)->status))
            best = link;
    if (best) {
        due = *best;
        *best = due->next;
        command->callbacks = first;
    }
    unlock(LOCK_GRAPH);
    return due;
}

void event_notify(struct command *command)
{
    struct callback *due;
    while (command->callbacks && (due = take_due_callback(command))) {
        cl_int status = command->status;
        due->notify((cl_event)command, status < 0 ? status : due->status, due->user_data);
        free(due);
    }
}

void event_advance(struct command *command, cl_int status)
{
    command->status = status;
    event_notify(command);
}

cl_int event_add_callback(struct command *command, cl_int status, event_callback notify,
                          void *user_data)
{
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return out_of_memory(command->object.context);
    object_retain(command); /* the callback may release the host's last reference */
    lock(LOCK_GRAPH);
    *callback = (struct callback){command->callbacks, status, notify, user_data};
    command->callbacks = callback;
    unlock(LOCK_GRAPH);
    context_hurry(command->object.context);
    event_notify(command);
    object_release(command);
    return CL_SUCCESS;
}

void event_drop_callbacks(struct command *command)
{
    for (struct callback *callback = command->callbacks, *next; callback; callback = next) {
        next = callback->next;
        free(callback);
    }
}

void context_hurry(cl_context context)
{
    for (size_t i = 0; i < context->device_count; i++)
        context->devices[i]->operations->hurry(context->devices[i]);
}

static bool is_over(struct command *command, bool only_own_work)
{
    return command->status <= CL_COMPLETE || (only_own_work && command->finished);
}

/* Here and below, a deadline of 0 means none. */
static bool is_past(uint64_t deadline)
{
    return deadline && clock_now() >= deadline;
}

static void help_with(struct command *command, bool only_own_work, uint64_t deadline)
{
    struct spin spin = {0};
    while (command->device && !is_over(command, only_own_work) && !is_past(deadline)) {
        if (command->device->operations->help(command))
            spin = (struct spin){0};
        else if (!spin_again(&spin))
            break;
    }
}

static void sleep_through(struct command *command, bool only_own_work, uint64_t deadline)
{
    if (is_over(command, only_own_work))
        return;
    context_hurry(command->object.context);
    lock(LOCK_GRAPH);
    command->awaited = true;
    while (!is_over(command, only_own_work) && !is_past(deadline))
        sleep_until(SIGNAL_COMPLETE, LOCK_GRAPH, deadline ? SLICE_NANOSECONDS : 0);
    unlock(LOCK_GRAPH);
}

cl_int event_wait(struct command *command, bool only_own_work)
{
    help_with(command, only_own_work, 0);
    sleep_through(command, only_own_work, 0);
    cl_int status = command->status;
    return SMALLER(status, CL_COMPLETE);
}

static void destroy_queue(void *object)
{
    cl_command_queue queue = object;
    if (queue->backend)
        queue->device->operations->forget_queue(queue);
    object_release(queue->device);
}

cl_command_queue queue_create(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties)
{
    cl_command_queue queue = object_create(OBJECT_QUEUE, sizeof *queue, context, destroy_queue);
    if (queue) {
        queue->device = object_retain(device);
        queue->properties = properties;
    }
    return queue;
}

void queue_finish(cl_command_queue queue)
{
    lock(LOCK_GRAPH);
    uint64_t last = queue->sequence;
    while (queue->oldest && queue->oldest->sequence <= last) {
        bool in_order = queue_is_in_order(queue);
        struct command *command = object_retain(in_order ? queue->newest : queue->oldest);
        unlock(LOCK_GRAPH);
        event_wait(command, false);
        object_release(command);
        if (in_order)
            return;
        lock(LOCK_GRAPH);
    }
    unlock(LOCK_GRAPH);
}

/* Hold LOCK_GRAPH. */
static bool may_take_long(cl_command_queue queue)
{
    float time = 0;
    for (struct command *each = queue->oldest; each && time < SLICE_NANOSECONDS; each = each->later)
        time += each->expected_time;
    return time >= SLICE_NANOSECONDS;
}

cl_bool clLingerMANYLANE(cl_command_queue queue)
{
    if (!object_is(queue, OBJECT_QUEUE) || trace_session) /* a profile shows the host's own call */
        return CL_FALSE;
    lock(LOCK_GRAPH);
    struct command *last = may_take_long(queue) ? object_retain(queue->newest) : NULL;
    unlock(LOCK_GRAPH);
    if (!last)
        return CL_FALSE;
    /* To help the CPU is to run a kernel, from which there is no early return. */
    uint64_t deadline = clock_now() + SLICE_NANOSECONDS;
    if (queue->device->pipelined)
        help_with(last, false, deadline);
    sleep_through(last, false, deadline);
    bool is_pending = !is_over(last, false);
    object_release(last);
    return is_pending;
}
