/* The graph of commands. Each counts its `blockers` down to being submitted, and what is
 * `unfinished` down to being complete. On a pipelined device a prerequisite stops blocking when it
 * is issued, and counts as unfinished instead, which keeps the events in order. */
#include <math.h>
#include <stdlib.h>

#include "core/event.h"
#include "core/threads.h"
#include "core/trace.h"
#include "core/variant.h"

#define EARLY_LAUNCHES 3 /* may be a warm-up, whose pace says little of the next launch */

struct list {
    struct command *first, *last;
};

/* What became due under the lock, to be acted on outside it. */
struct due {
    struct list ready, complete;
    bool handed_over; /* a command was freed by a user event or by another device */
};

/* Submitting one command can make the next one ready. While this is set, those are added to it
 * instead of being submitted by recursion, which a long queue would overflow the stack with. */
static _Thread_local struct list *being_submitted;

static void push(struct list *list, struct command *command)
{
    command->next_due = NULL;
    *(list->first ? &list->last->next_due : &list->first) = command;
    list->last = command;
}

static struct command *pop(struct list *list)
{
    struct command *command = list->first;
    if (command)
        list->first = command->next_due;
    return command;
}

static void submit(struct command *command)
{
    cl_device_id device = command->device;
    cl_int failure = command->failure;
    if (failure) {
        command_finish(command, failure);
        return;
    }
    if (command->profiled)
        command->submitted = clock_now();
    event_advance(command, CL_SUBMITTED);
    if (command->operation == OPERATION_NONE && !device->pipelined && command_is_resident(command))
        command_finish(command, command_bind(command));
    else
        device->operations->submit(command);
}

static void act_on(struct due *due)
{
    struct list *outer = being_submitted;
    struct command *command;
    if (outer) {
        while ((command = pop(&due->ready)))
            push(outer, command);
    } else {
        being_submitted = &due->ready;
        while ((command = pop(&due->ready)))
            submit(command);
    }
    if (due->handed_over)
        context_hurry(due->complete.first->object.context);

    being_submitted = outer;
    while ((command = pop(&due->complete))) {
        event_notify(command);
        object_release(command);
    }
}

static void unblock(struct command *follower, struct command *leader, struct due *due)
{
    if (--follower->blockers == 0) {
        push(&due->ready, follower);
        due->handed_over |= follower->device != leader->device;
    }
}

static void mark_issued(struct command *command, struct due *due)
{
    if (command->issued)
        return;
    command->issued = true;
    for (struct edge *edge = command->followers; edge; edge = edge->next)
        if (edge->early)
            unblock(edge->follower, command, due);
}

static void leave_queue(struct command *command, cl_command_queue queue)
{
    *(command->earlier ? &command->earlier->later : &queue->oldest) = command->later;
    *(command->later ? &command->later->earlier : &queue->newest) = command->earlier;
    if (queue->barrier == command)
        queue->barrier = NULL;
}

static void mark_complete(struct command *command, struct due *due)
{
    if (command->queue)
        leave_queue(command, command->queue);
    command->status = command->failure;
    if (command->awaited)
        wake_all(SIGNAL_COMPLETE);
    for (struct edge *edge = command->followers; edge; edge = edge->next) {
        struct command *follower = edge->follower;
        if (command->failure && edge->poisons && !follower->failure)
            follower->failure = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        if (!edge->early)
            unblock(follower, command, due);
        else if (--follower->unfinished == 0)
            push(&due->complete, follower);
    }
}

void command_issued(struct command *command)
{
    struct due due = {0};
    lock(LOCK_GRAPH);
    mark_issued(command, &due);
    unlock(LOCK_GRAPH);
    act_on(&due);
}

/* Fills in the times that the device left out, and keeps them in order. */
static void settle_times(struct command *command)
{
    if (!command->ended)
        command->started = command->ended = clock_now();
    command->submitted = LARGER(command->submitted, command->queued);
    command->started = LARGER(command->started, command->submitted);
    command->ended = LARGER(command->ended, command->started);
}

void command_finish(struct command *command, cl_int status)
{
    if (command->finalise && status == CL_COMPLETE)
        command->finalise(command);
    if (command->profiled) {
        settle_times(command);
        if (command->is_traced)
            trace_finish(command, status);
    }
    if (command->queue && status < 0 && status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        command->queue->failure = status;
    command_let_go(command);

    struct due due = {0};
    lock(LOCK_GRAPH);
    if (status < 0)
        command->failure = status;
    mark_issued(command, &due);
    if (--command->unfinished == 0) {
        push(&due.complete, command);
    } else if (!command->failure) {
        command->finished = true;
        if (command->awaited)
            wake_all(SIGNAL_COMPLETE);
    }
    for (struct command *done = due.complete.first; done; done = done->next_due)
        mark_complete(done, &due);
    unlock(LOCK_GRAPH);
    act_on(&due);
}

enum bond { AFTER_PREDECESSOR, AFTER_OTHER, AFTER_SUCCESS };

/* Uses up an edge, unless the leader is complete already. */
static void follow(struct command *command, struct command *leader, enum bond bond,
                   struct edge **edge)
{
    if (!leader)
        return;
    if (leader->status <= CL_COMPLETE) {
        if (leader->status < 0 && bond == AFTER_SUCCESS)
            command->failure = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        return;
    }
    bool early = command->device->pipelined && leader->device == command->device;
    **edge = (struct edge){leader->followers, command, early, bond == AFTER_SUCCESS};
    leader->followers = (*edge)++;
    command->blockers += !(early && leader->issued);
    command->unfinished += early;
    if (early && bond != AFTER_PREDECESSOR)
        command->waits[command->wait_count++] = object_retain(leader);
}

/* Going back through a queue, what comes before such a command is covered by waiting for it. */
static struct command *still_earlier(const struct command *command)
{
    return command->follows_all ? NULL : command->earlier;
}

static bool link_command(struct command *command, const cl_event *events, size_t event_count,
                         struct command *extra)
{
    cl_command_queue queue = command->queue;
    bool in_order = queue_is_in_order(queue), is_barrier = command->type == CL_COMMAND_BARRIER;
    bool after_all =
        !in_order && !event_count && (is_barrier || command->type == CL_COMMAND_MARKER);

    size_t others = event_count + (extra != NULL) + (!in_order && queue->barrier);
    for (struct command *other = queue->newest; after_all && other; other = still_earlier(other))
        others++;
    if (others && !(command->edges = calloc(others + 1, sizeof *command->edges)))
        return false;
    if (others && command->device->pipelined &&
        !(command->waits = calloc(others, sizeof *command->waits)))
        return false;

    struct edge *edge = others ? command->edges : &command->only_edge;
    for (size_t i = 0; i < event_count; i++)
        follow(command, command_of(events[i]), AFTER_SUCCESS, &edge);
    follow(command, extra, AFTER_SUCCESS, &edge);
    if (in_order)
        follow(command, queue->newest, AFTER_PREDECESSOR, &edge);
    else
        follow(command, queue->barrier, AFTER_OTHER, &edge);
    for (struct command *other = queue->newest; after_all && other; other = still_earlier(other))
        follow(command, other, AFTER_OTHER, &edge);

    command->follows_all = after_all;
    command->sequence = ++queue->sequence;
    command->earlier = queue->newest;
    *(queue->newest ? &queue->newest->later : &queue->oldest) = command;
    queue->newest = command;
    if (is_barrier)
        queue->barrier = command;
    object_retain(command); /* until it is complete */
    return true;
}

static float expected_time(const struct launch *launch)
{
    struct routine *routine = launch->routine;
    float pace = routine->pace;
    bool is_early = routine->early_launches < EARLY_LAUNCHES;
    if (is_early)
        routine->early_launches++;
    return is_early || pace == 0 ? INFINITY : pace * (float)grid_items(&launch->grid);
}

cl_int command_enqueue(struct command *command, const cl_event *events, size_t event_count,
                       struct command *extra)
{
    command->shows_times = command->queue->properties & CL_QUEUE_PROFILING_ENABLE;
    command->profiled = command->shows_times | command->is_traced;
    if (command->profiled)
        command->queued = clock_now();
    if (command->operation == OPERATION_LAUNCH)
        command->expected_time = expected_time(&command->launch);

    struct due due = {0};
    lock(LOCK_GRAPH);
    bool linked = link_command(command, events, event_count, extra);
    if (linked && command->blockers == 0)
        push(&due.ready, command);
    unlock(LOCK_GRAPH);
    if (!linked)
        return out_of_memory(command->object.context);

    /* A callback that enqueues may go on to wait, so this is not left for later. */
    struct list *outer = being_submitted;
    being_submitted = NULL;
    act_on(&due);
    being_submitted = outer;
    return CL_SUCCESS;
}
