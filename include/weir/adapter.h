/*
 * An adapter speaks one outside system's wire format and decides nothing. Retries, back-off,
 * settling and reaping are the scheduler's. Calls block, and run side by side in tasks.
 */
#pragma once

#include "weir/survey.h"

/* The installation, as its machines need to know it. */
struct host {
    const char *installation;
    const char *state_dir;
    const char *agent_program;
    const char *agent_url;      /* from a rented machine */
    const char *agent_url_here; /* from this host */
    const char *agent_pin;
};

struct call {
    struct arena arena; /* owns whatever the call hands back */
    struct target *target;
    const struct host *host;
    struct error err;
};

/* The same for every call about one attempt, so that a provider can tell a repeat. */
struct launch {
    const char *name; /* as by attempt_name */
    struct attempt attempt;
    const char *title; /* the user's text */
    int64_t nodes;
    int64_t cpus;
    int64_t memory_bytes;
    int64_t time_ms;
    int64_t max_time_ms; /* the target's, or 0 */
    const char *token;   /* opens this attempt, and nothing else */
    const char *order;   /* for an agent that cannot ask for it */
    const char *bundle;  /* path of the workdir's archive, or NULL */
};

struct adapter {
    const char *name;
    const struct type *settings; /* based on type_target */
    int64_t poll_ms;             /* between surveys while anything is going on */
    int64_t idle_poll_ms;

    /* Completes the target's facts and checks its settings, without touching the network. */
    int (*describe)(struct target *target, const struct site *site, struct arena *arena,
                    struct error *err);

    /* Unless the answer is LAUNCH_MADE, the call's error says why. */
    enum launch_answer (*launch)(struct call *call, const struct launch *launch,
                                 const char **machine_id);

    /* One batched look at everything that has this installation's tag. */
    int (*observe)(struct call *call, struct survey *survey);

    /* Only asks, or after a while insists. A machine is gone when a survey says so. */
    int (*stop)(struct call *call, const char *machine_id, bool insist);

    /*
     * For a queue: 1 if the attempt can now never start, 0 if it is too late. With a machine id, a
     * job that the queue has just started is left to run.
     */
    int (*withdraw)(struct call *call, const char *attempt_name, const char *machine_id);
};

extern const struct adapter adapter_slurm, adapter_aws, adapter_local;
extern const struct adapter *const adapters[]; /* ends with NULL */

/* weir-INSTALLATION-TARGET.42-1: what an attempt is called outside. */
char *call_tag(struct call *call, const char *attempt_name);
char *call_target_tag(struct call *call);

/* Adds a machine to a survey; NULL if `attempt_name` is not one. */
struct sighting *survey_sight(struct call *call, struct survey *survey, const char *machine_id,
                              const char *attempt_name);

/* Gives a setting that the site file left out its default. */
void default_to(int64_t *setting, int64_t value);
