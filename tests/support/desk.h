/* The deciding core with a site and a policy, and no server around it. */
#pragma once

#include "../../broker/base/config.h"
#include "shell.h"
#include "weir/scheduler.h"

#define DESK_SUITE(name) TestSuite(name, .init = enter_folder, .fini = leave_desk, .timeout = 300)
#define START_MS INT64_C(1893456000000) /* 2030-01-01 */

extern struct config *config;
extern struct state state;
extern struct scheduler scheduler;
extern struct error desk_error;

void configure(const char *site, const char *policy); /* also as a reload */
void clear_desk(void);
void leave_desk(void);

/* A job from YAML, for an admin unless `who` is given. NULL if it is not admitted. */
struct job *draft_job(const struct principal *who, const char *yaml);
struct job *submit_job(const char *yaml);
void run_scheduler(void);

/* The same sequence for the same seed. */
void seed_random(uint64_t seed);
int64_t random_below(int64_t bound);
