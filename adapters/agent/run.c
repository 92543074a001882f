/* Runs setup and the job within the time limit, while a second thread passes the log on. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"
#include "weir/clock.h"
#include "weir/files.h"
#include "weir/process.h"

#define LOG_PERIOD_MS 250
#define HEARTBEAT_MS SECOND_MS
#define KILL_WAIT_MS (10 * SECOND_MS)
#define HURRIED_KILL_WAIT_MS (2 * SECOND_MS) /* whoever signalled us will not wait long */

enum { TIMEOUT_EXIT_CODE = 124 }; /* as timeout(1) gives */

struct run {
    struct agent *agent;
    int64_t limit_ms;
    const char *marker;
    bool timed_out;
    bool may_checkpoint;
    struct request request;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool over;
};

static int64_t log_size(const struct agent *agent)
{
    struct stat status;
    return fstat(agent->log_fd, &status) < 0 ? 0 : MIN(status.st_size, MAX_LOG_BYTES);
}

enum link_result send_log(struct agent *agent)
{
    return agent->link->send(agent, AGENT_LOG, agent->log_fd, log_size(agent));
}

/* Returns false once the run is over. */
static bool rest(struct run *run)
{
    int64_t until_ms = clock_steady_ms() + LOG_PERIOD_MS;
    struct timespec until = {.tv_sec = until_ms / 1000, .tv_nsec = until_ms % 1000 * 1000000};
    pthread_mutex_lock(&run->lock);
    if (!run->over)
        pthread_cond_clockwait(&run->changed, &run->lock, CLOCK_MONOTONIC, &until);
    bool going = !run->over;
    pthread_mutex_unlock(&run->lock);
    return going;
}

/* In a thread, so that a broker that does not answer cannot hold up the time limit. */
static void *pass_log_on(void *context)
{
    struct run *run = context;
    struct agent *agent = run->agent;
    int64_t heartbeat_ms = 0;
    bool failing = false;
    while (rest(run)) {
        if (clock_steady_ms() < heartbeat_ms && (failing || log_size(agent) <= agent->log_sent))
            continue;
        failing = send_log(agent) != LINK_DONE;
        heartbeat_ms = clock_steady_ms() + HEARTBEAT_MS;
        if (agent->told_to_stop || agent->asked_for_checkpoint)
            kill(getpid(), SIGUSR2);
    }
    return NULL;
}

/* Orphans come to us, and are reaped on the way. */
static bool has_ended(pid_t pid, int *code)
{
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
        if (ended == pid)
            *code = process_exit_code(status);
    return *code >= 0;
}

static void kill_all(struct agent *agent)
{
    int64_t until_ms = clock_steady_ms() + KILL_WAIT_MS;
    int ignored = -1;
    while (process_signal_descendants(SIGKILL) > 0 && clock_steady_ms() < until_ms) {
        agent_pause(agent, 10);
        has_ended(0, &ignored);
    }
}

static bool must_stop(struct run *run)
{
    run->timed_out = clock_steady_ms() >= run->limit_ms;
    return run->timed_out || run->agent->told_to_stop || run->agent->signalled_ms;
}

static bool wants_checkpoint(const struct run *run)
{
    struct agent *agent = run->agent;
    if (!agent->asked_for_checkpoint && !agent->warned)
        agent->cannot_move = false;
    return run->may_checkpoint && (agent->asked_for_checkpoint || agent->warned) &&
           !agent->cannot_move;
}

static int supervise(struct run *run, pid_t pid)
{
    struct agent *agent = run->agent;
    int code = -1;
    while (!has_ended(pid, &code) && !must_stop(run)) {
        if (request_step(&run->request, wants_checkpoint(run)))
            return CHECKPOINT_EXIT_CODE;
        agent_pause(agent, MIN(run->request.asked_ms ? LOG_PERIOD_MS : HEARTBEAT_MS,
                               MAX(0, run->limit_ms - clock_steady_ms())));
    }
    request_drop(&run->request);
    if (code >= 0)
        return code;
    int64_t kill_ms =
        clock_steady_ms() + (agent->signalled_ms ? HURRIED_KILL_WAIT_MS : KILL_WAIT_MS);
    process_signal_descendants(SIGTERM);
    while (!has_ended(pid, &code) && clock_steady_ms() < kill_ms)
        agent_pause(agent, MAX(0, kill_ms - clock_steady_ms()));
    return code >= 0 ? code : 128 + SIGKILL;
}

static int write_script(struct agent *agent, const char *name, const char *shell, struct error *err)
{
    const char *text = order_text(agent, name);
    AUTO_FREE char *script = xformat("%s%s\n", text_starts(text, "#!") ? "" : shell, text);
    return file_replace(agent_path(agent, name), script, strlen(script), 0700, err);
}

/* The job's own variables come last and reach only the job: the agent has settled its own needs. */
static const char **environment_of(const struct run *run)
{
    struct agent *agent = run->agent;
    json_t *variables = json_object_get(agent->order, "env");
    size_t count = 0;
    const char *name;
    json_t *value;
    while (environ[count])
        count++;
    const char **list =
        arena_alloc(&agent->arena, (count + json_object_size(variables) + 2) * sizeof *list);
    count = 0;
    for (char **entry = environ; *entry; entry++)
        if (!json_object_get(
                variables, arena_format(&agent->arena, "%.*s", (int)strcspn(*entry, "="), *entry)))
            list[count++] = *entry;
    json_object_foreach(variables, name, value)
        list[count++] = arena_format(&agent->arena, "%s=%s", name, json_string_value(value));
    list[count] = run->marker;
    return list;
}

static int run_script(struct run *run, const char *name, const char *launcher, struct error *err)
{
    struct agent *agent = run->agent;
    const char *shell = strcmp(name, "setup") == 0 ? "#!/bin/bash -e\n" : "#!/bin/bash\n";
    if (write_script(agent, name, shell, err) < 0)
        return -1;
    struct spawn spawn = {
        .argv = (const char *[]){"/bin/bash", "-c", text_or(launcher, "exec \"$1\""), "weir",
                                 agent_path(agent, name), NULL},
        .environment = environment_of(run),
        .folder = RESULTS_WORKDIR,
        .output_fd = agent->log_fd,
        .error_fd = agent->log_fd,
        .new_group = true,
    };
    pid_t pid = process_spawn(&spawn, err);
    return pid < 0 ? -1 : supervise(run, pid);
}

/* A checkpoint that cannot be carried away is still good here, so the job goes on from it. */
static int run_main_script(struct run *run, struct ending *ending)
{
    struct agent *agent = run->agent;
    run->may_checkpoint = json_is_true(json_object_get(agent->order, "checkpoint"));
    for (;;) {
        run->request = (struct request){0};
        int code = run_script(run, "run", ticket_text(agent, "launcher"), &ending->reason);
        if (!request_was_met(&run->request, code) || must_stop(run))
            return code;
        agent_pause(agent, LOG_PERIOD_MS); /* for a tee to write its last lines */
        kill_all(agent);
        arena_free(&run->request.arena);
        results_pack(agent, ending, true);
        if (!*ending->shortfall.text) {
            ending->outcome = "checkpointed";
            return CHECKPOINT_EXIT_CODE;
        }
        dprintf(agent->log_fd, "weir: the job cannot move, and resumes here: %s\n",
                ending->shortfall.text);
        results_replay_deletions();
        agent->cannot_move = true;
    }
}

static void run_scripts(struct run *run, struct ending *ending)
{
    struct agent *agent = run->agent;
    struct error *reason = &ending->reason;
    int code = order_text(agent, "setup") ? run_script(run, "setup", NULL, reason) : 0;
    if (code == 0 && workspace_begin(agent, reason) < 0)
        code = -1;
    bool ran = code == 0 && !must_stop(run);
    if (ran)
        code = run_main_script(run, ending);
    if (ending->outcome)
        return;
    kill_all(agent); /* what setup left running may have served the job until now */
    /* Slurm signals the job before us, and the job may have ended, even well, because of that. */
    for (int64_t until_ms = clock_steady_ms() + LOG_PERIOD_MS;
         (agent->link == &link_mailbox || code == 128 + SIGTERM) && !agent->signalled_ms &&
         clock_steady_ms() < until_ms;)
        agent_pause(agent, MAX(0, until_ms - clock_steady_ms()));
    ending->exit_code = run->timed_out ? TIMEOUT_EXIT_CODE : code;
    ending->outcome = ran && code >= 0 ? "exited" : "setup_failed";
    if (run->timed_out) {
        ending->outcome = "timed_out";
        fail(reason, "it reached its time limit of %s",
             format_duration(order_number(agent, "time_ms")).text);
    } else if (agent->signalled_ms || agent->told_to_stop) {
        ending->outcome = "lost";
        fail(reason, "its agent was told to stop");
    } else if (code > 0) {
        fail(reason, "%s with exit code %d", ran ? "it ended" : "setup failed", code);
    }
}

void run_job(struct agent *agent, struct ending *ending)
{
    int64_t began_ms = clock_steady_ms();
    struct run run = {
        .agent = agent,
        .limit_ms = began_ms + order_number(agent, "time_ms"),
        .marker = arena_format(&agent->arena, AGENT_MARKER "=%s/%s", ticket_text(agent, "attempt"),
                               text_or(agent->machine, agent->claimant.text)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    pthread_t thread;
    bool threaded = pthread_create(&thread, NULL, pass_log_on, &run) == 0;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    run_scripts(&run, ending);
    ending->ran_ms = clock_steady_ms() - began_ms;
    if (!text_equal(ending->outcome, "checkpointed"))
        results_pack(agent, ending, false);
    pthread_mutex_lock(&run.lock);
    run.over = true;
    pthread_cond_signal(&run.changed);
    pthread_mutex_unlock(&run.lock);
    if (threaded)
        pthread_join(thread, NULL);
}
