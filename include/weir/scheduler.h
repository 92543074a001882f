/*
 * The deciding core: (state, what happened, now) -> events. It has no socket, store or clock. The
 * caller sets now_ms, tells it what the world said, and carries out what the state then asks for.
 */
#pragma once

#include "weir/policy.h"
#include "weir/state.h"
#include "weir/survey.h"

/* A target together with what has been learned about it since the start. */
struct pool {
    struct target *target;
    struct holding *holding;
    size_t index;

    bool surveyed;
    struct hint trouble; /* why the last survey failed */
    struct arena inventory;
    struct offer *offers;
    int64_t max_time_ms;  /* 0: no limit */
    struct offer unknown; /* stands in for nodes not yet known, and for the whole target's stock */
    struct hint shortage; /* why the last launch found nothing */

    uint32_t *used; /* of each node's slots */
    int64_t used_version;

    struct waiter *line; /* jobs that want room here, oldest first */
    int64_t line_version;
    int64_t line_ms;      /* when to go through the line even if nothing has changed */
    int64_t reserved_for; /* an overdue job that others may no longer overtake */

    struct lane *lane; /* belongs to whoever carries out the calls */
};

enum room {
    ROOM_NONE,
    ROOM_SOON, /* only our own calls are in the way */
    ROOM_NOW,
};

/* How one target would run a job. Only `pool` and `reason` are set for one that is denied. */
struct choice {
    struct pool *pool;
    bool allowed;
    struct hint reason; /* for a denial, or for there being no room */
    struct offer *offer;
    const struct gpu_request *gpus;
    const char *account;
    struct billing billing;
    int64_t cost;
    int64_t hold;
    enum room room;
    bool idle;        /* it would start without waiting for other jobs */
    int64_t leave_ms; /* the last safe moment to launch here */
};

struct plan {
    struct choice choices[MOST_TARGETS];
    size_t count;
    bool possible;
    const struct choice *core;  /* the best private target, with room or not */
    const struct choice *burst; /* the best cloud target, with room or not */
    int64_t burst_ms;
};

struct agenda {
    struct job **jobs; /* a heap, by wake_ms and then id */
    size_t count;
    size_t room;
};

struct scheduler {
    struct state *state;
    const struct site *site;
    const struct policy *policy;
    int64_t now_ms;
    void (*record)(void *context, struct event *event); /* sees each event before it applies */
    void *context;

    struct pool *pools[MOST_TARGETS];
    size_t pool_count;
    struct agenda agenda;
    struct plan plan; /* the last one made */
    int64_t since_ms;
};

/* Refuses a site that would lose sight of something still running. */
int scheduler_check_site(const struct state *state, const struct site *site, struct error *err);
void scheduler_configure(struct scheduler *scheduler, const struct site *site,
                         const struct policy *policy);
void scheduler_free(struct scheduler *scheduler);
struct pool *scheduler_pool(const struct scheduler *scheduler, const char *target);

/* Records an event and applies it. */
void scheduler_post(struct scheduler *scheduler, struct event *event);

/* Decides for a bounded number of jobs that are due, and says when to come back. */
int64_t scheduler_run(struct scheduler *scheduler);

/* Valid until the next plan or run. */
const struct plan *scheduler_plan(struct scheduler *scheduler, const struct job *job);

/* What the world said. */
void scheduler_launched(struct scheduler *scheduler, struct attempt *attempt,
                        const struct launch_result *result);
void scheduler_withdrew(struct scheduler *scheduler, struct attempt *attempt, bool withdrawn);
void scheduler_surveyed(struct scheduler *scheduler, struct pool *pool,
                        const struct survey *survey);
void scheduler_survey_failed(struct pool *pool, const char *why);
void scheduler_reported(struct scheduler *scheduler, struct attempt *attempt,
                        const struct report *report);

enum claim { CLAIM_GRANTED, CLAIM_PENDING, CLAIM_REFUSED };

enum claim scheduler_claim(struct scheduler *scheduler, struct attempt *attempt,
                           const char *claimant, const char *machine_id);

/* What the state asks for. */
struct survey *survey_prepare(struct arena *arena, const struct scheduler *scheduler,
                              const struct pool *pool);
bool attempt_wants_launch(const struct attempt *attempt);
bool attempt_wants_withdrawal(const struct attempt *attempt);
bool machine_wants_stop(const struct machine *machine);

/* Costs */
int64_t billing_cost(const struct billing *billing, int64_t elapsed_ms);
int64_t attempt_cost(const struct attempt *attempt, int64_t now_ms); /* so far */

/* Where a job on this target finds a dataset; NULL if nowhere. */
const struct entry *dataset_copy_for(const struct dataset *dataset, const struct target *target);
