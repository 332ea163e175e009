/* Commands as the host sees them: queued in order, watched and waited for. */
#ifndef MANYLANE_EVENT_H
#define MANYLANE_EVENT_H

#include "core/command.h"

static inline struct command *command_of(cl_event event)
{
    return (struct command *)event;
}

static inline bool queue_is_in_order(cl_command_queue queue)
{
    return !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

/* command.c: an event that belongs to no queue, or null. `command_finish` ends a user event. */
struct command *event_create(cl_context context, cl_command_type type, cl_int status);

/* schedule.c: puts a command in its queue, to run after the events and after `extra` (which may be
 * null). The caller keeps its reference. */
cl_int command_enqueue(struct command *command, const cl_event *events, size_t event_count,
                       struct command *extra);

/* Null if memory ran out. */
cl_command_queue queue_create(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties);

/* Waits for all that is in the queue now. */
void queue_finish(cl_command_queue queue);

/* For a host that answers signals between calls. If an in-order queue has work that may take long,
 * this waits for a moment. Once it returns false, a blocking call can be expected to be brief. */
cl_bool clLingerMANYLANE(cl_command_queue queue);

/* The error of a command that has failed since the last call, so that a host that never looks at
 * events hears of it too. */
static inline cl_int queue_take_failure(cl_command_queue queue)
{
    return queue->failure ? atomic_exchange(&queue->failure, CL_SUCCESS) : CL_SUCCESS;
}

/* Returns the status: CL_COMPLETE or an error. With `only_own_work`, it does not wait for earlier
 * commands that this one has overtaken. */
cl_int event_wait(struct command *command, bool only_own_work);

/* Tells the devices that nobody is going to help them. */
void context_hurry(cl_context context);

typedef void (*event_callback)(cl_event event, cl_int status, void *user_data);
cl_int event_add_callback(struct command *command, cl_int status, event_callback notify,
                          void *user_data);

/* Moves on to CL_SUBMITTED or CL_RUNNING. */
void event_advance(struct command *command, cl_int status);

/* Runs the callbacks whose status has been reached. */
void event_notify(struct command *command);
void event_drop_callbacks(struct command *command);

#endif
