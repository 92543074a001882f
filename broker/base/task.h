/* Work that blocks runs in a thread of its own, and hands its result back to the event loop. */
#pragma once

#include <event2/event.h>

struct tasks *tasks_new(struct event_base *base);

/* `work` may touch only what `context` owns or what never changes. `done` runs on the loop. */
void task_start(struct tasks *tasks, void (*work)(void *context), void (*done)(void *context),
                void *context);
int tasks_running(const struct tasks *tasks);
void tasks_free(struct tasks *tasks); /* once none is running */

void timer_set(struct event *timer, int64_t delay_ms);

/* Runs one turn of the loop, waiting at most this long for something to happen. */
void loop_turn(struct event_base *base, int64_t wait_ms);
