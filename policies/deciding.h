/* What the scheduler's own files share. */
#pragma once

#include "weir/scheduler.h"

/* An agent that has lost the broker calls again within this time. */
#define RECONNECT_MS (30 * SECOND_MS)

/* agenda.c: which job to look at next */
void agenda_wake(struct agenda *agenda, struct job *job, int64_t wake_ms); /* only ever earlier */
struct job *agenda_take(struct agenda *agenda, int64_t now_ms);
int64_t agenda_next_ms(const struct agenda *agenda);
void agenda_remove(struct agenda *agenda, struct job *job);

/* cost.c */
int64_t egress_cost(int64_t price_per_gb, int64_t bytes);
int64_t machine_cost(const struct machine *machine, int64_t now_ms);
int64_t target_lifetime_ms(const struct target *target, const struct job *job);
void choice_set_cost(struct choice *choice, const struct scheduler *scheduler,
                     const struct job *job);

/* fit.c: whether a target can run a job at all, and on what */
bool choice_fit(struct choice *choice, const struct scheduler *scheduler, const struct job *job);

/* pool.c: what a target has free */
struct pool *pool_new(void);
void pool_configure(struct pool *pool, struct state *state, struct target *target, size_t index);
bool pool_take_inventory(struct pool *pool, const struct survey *survey); /* true if it differs */
void pool_free(struct pool *pool);
bool pool_has_slots(struct pool *pool, int64_t gpus, int64_t nodes);
struct slot *pool_pick_slots(struct pool *pool, struct arena *arena, int64_t gpus, int64_t nodes);
enum room pool_room(const struct pool *pool, struct hint *why); /* for any job at all */

struct waiter {
    struct waiter *prev, *next;
    int64_t job_id;
};

void pool_join_line(struct pool *pool, struct job *job);
void pool_leave_line(struct pool *pool, struct waiter *waiter, struct job *job);

/* attempts.c: the steps of an attempt */
void attempt_begin(struct scheduler *scheduler, struct job *job, const struct plan *plan,
                   const struct choice *choice);
void attempt_post(struct scheduler *scheduler, const struct attempt *attempt, struct event *event);
void attempt_end(struct scheduler *scheduler, struct attempt *attempt, const struct report *report);

/* Ends it if that is safe, and otherwise asks for it to stop. */
void attempt_close(struct scheduler *scheduler, struct attempt *attempt, enum outcome outcome,
                   const char *reason);

/* scheduler.c */
void scheduler_wake_all(struct scheduler *scheduler);

/* decide.c: moves a job on. Returns whether it still wants room in `asking`, which may be NULL. */
bool job_decide(struct scheduler *scheduler, struct job *job, const struct pool *asking);
