/* weir-agent [MACHINE] <TICKET: runs one attempt of one job, on any target. */
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent.h"
#include "weir/account.h"
#include "weir/clock.h"
#include "weir/digest.h"
#include "weir/files.h"

#define FIRST_RETRY_MS 50
#define LONGEST_RETRY_MS SECOND_MS
#define LAST_WORDS_MS (10 * SECOND_MS) /* how long it still tries after SIGTERM */

static const char usage[] = "weir-agent runs one job for a weir broker, which starts it.\n";

const char *ticket_text(const struct agent *agent, const char *key)
{
    return json_string_value(json_object_get(agent->ticket, key));
}

const char *order_text(const struct agent *agent, const char *key)
{
    return json_string_value(json_object_get(agent->order, key));
}

int64_t order_number(const struct agent *agent, const char *key)
{
    return json_integer_value(json_object_get(agent->order, key));
}

char *agent_path(struct agent *agent, const char *name)
{
    return arena_format(&agent->arena, "%s/%s", agent->folder, name);
}

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGUSR1, SIGUSR2, SIGPIPE};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

void agent_pause(struct agent *agent, int64_t ms)
{
    sigset_t signals = awaited_signals();
    struct timespec wait = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
    for (int number; (number = sigtimedwait(&signals, NULL, &wait)) > 0;
         wait = (struct timespec){0}) {
        if ((number == SIGTERM || number == SIGINT) && !agent->signalled_ms)
            agent->signalled_ms = clock_steady_ms();
        agent->warned |= number == SIGUSR1;
    }
}

/* The broker may be away for long. Only a refusal, the deadline or a signal ends the trying. */
static int persist(struct agent *agent, enum link_result (*step)(struct agent *, void *),
                   void *context, int64_t until_ms)
{
    for (int64_t pause_ms = FIRST_RETRY_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_RETRY_MS)) {
        enum link_result result = step(agent, context);
        if (result != LINK_AGAIN)
            return result == LINK_DONE ? 0 : -1;
        if (agent->signalled_ms)
            until_ms = MIN(until_ms, agent->signalled_ms + LAST_WORDS_MS);
        if (clock_steady_ms() >= until_ms)
            return -1;
        agent_pause(agent, pause_ms);
    }
}

static enum link_result claim(struct agent *agent, void *unused)
{
    (void)unused;
    agent_pause(agent, 0);
    if (!agent->signalled_ms)
        return agent->link->claim(agent);
    fail(&agent->link_error, "it was told to stop");
    return LINK_REFUSED;
}

static enum link_result fetch(struct agent *agent, void *object)
{
    const char *path = agent_path(agent, object);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct label digest;
    enum link_result result = agent->link->fetch(agent, object, fd);
    if (result != LINK_DONE || digest_file(path, &digest, &agent->link_error) < 0)
        return MAX(result, LINK_AGAIN);
    if (digest_equal(digest.text, order_text(agent, object)))
        return LINK_DONE;
    fail(&agent->link_error, "it does not match its checksum");
    return LINK_REFUSED;
}

static char *write_report(const struct ending *ending)
{
    json_auto_t *report =
        json_pack("{s:s, s:s*, s:I, s:I, s:s*}", "outcome", ending->outcome, "reason",
                  text_or(ending->reason.text, NULL), "ran_ms", (json_int_t)MAX(1, ending->ran_ms),
                  "results_bytes", (json_int_t)ending->results_bytes, "results_sha256",
                  text_or(ending->results_sha256.text, NULL));
    if (ending->exit_code >= 0)
        json_object_set_new(report, "exit_code", json_integer(ending->exit_code));
    return must(json_dumps(report, JSON_COMPACT));
}

static enum link_result deliver(struct agent *agent, void *context)
{
    const struct ending *ending = context;
    AUTO_FREE char *report = write_report(ending);
    enum link_result result = agent->folder ? send_log(agent) : LINK_DONE;
    if (result == LINK_DONE && ending->results_bytes) {
        AUTO_FREE char *path = xformat("%s/" AGENT_RESULTS, agent->folder);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        result = agent->link->send(agent, AGENT_RESULTS, fd, ending->results_bytes);
    }
    return result == LINK_DONE ? agent->link->report(agent, report) : result;
}

static int become_user(struct agent *agent, struct error *err)
{
    const char *name = ticket_text(agent, "user");
    struct account account = {.uid = geteuid()};
    bool known = name ? account_by_name(&agent->arena, name, &account)
                      : account_by_uid(&agent->arena, geteuid(), &account);
    if (!known && name && !text_equal(name, account_name(&agent->arena, geteuid())))
        return fail(err, "there is no unix account %s", name);
    if (account.uid != geteuid() && (initgroups(account.name, account.gid) < 0 ||
                                     setgid(account.gid) < 0 || setuid(account.uid) < 0))
        return fail_errno(err, "cannot become %s", name);
    setenv("HOME", text_or(account.home, "/"), true);
    setenv("USER", text_or(account.name, ""), true);
    setenv("LOGNAME", text_or(account.name, ""), true);
    return 0;
}

static int prepare(struct agent *agent, int64_t until_ms, struct error *err)
{
    if (workspace_create(agent, err) < 0)
        return -1;
    char *objects[] = {AGENT_BUNDLE, AGENT_RESUME};
    for (size_t i = 0; i < COUNT(objects); i++)
        if (order_text(agent, objects[i]) && persist(agent, fetch, objects[i], until_ms) < 0)
            return fail(err, "cannot fetch the %s: %s", i ? "checkpoint" : "workdir",
                        agent->link_error.text);
    return workspace_fill(agent, err);
}

/* What is missing from the results has its only copy in the job's folder, which is then kept. */
static void work(struct agent *agent, int64_t until_ms, struct ending *ending)
{
    if (prepare(agent, until_ms, &ending->reason) < 0) {
        ending->outcome = "setup_failed";
        return;
    }
    run_job(agent, ending);
    if (!*ending->shortfall.text)
        return;
    ending->outcome = "undelivered";
    ending->reason = ending->shortfall;
    if (ticket_text(agent, "scratch"))
        fail(&ending->reason, "%s; all of it is still in %s", ending->shortfall.text,
             agent->folder);
}

static int serve(struct agent *agent, struct error *err)
{
    struct ending ending = {.exit_code = -1};
    int64_t check_in_ms = json_integer_value(json_object_get(agent->ticket, "check_in_ms"));
    if (become_user(agent, err) < 0)
        return -1;
    if (persist(agent, claim, NULL, clock_steady_ms() + check_in_ms) < 0)
        return fail(err, "cannot claim the attempt: %s", agent->link_error.text);
    int64_t until_ms = clock_steady_ms() + order_number(agent, "lifetime_ms");
    work(agent, until_ms, &ending);
    if (persist(agent, deliver, &ending, until_ms) < 0 && !agent->told_to_stop)
        return fail(err, "cannot deliver, so the results stay in %s: %s",
                    text_or(agent->folder, "no folder"), agent->link_error.text);
    if (!*ending.shortfall.text && agent->folder)
        folder_remove(agent->folder);
    return ending.exit_code < 0 ? 1 : ending.exit_code; /* for a queue's own accounts */
}

int agent_serve(struct agent *agent)
{
    struct error err;
    int code = ticket_text(agent, "attempt") ? serve(agent, &err) : fail(&err, "got no ticket");
    if (code < 0)
        fprintf(stderr, "weir-agent: %s\n", err.text);
    return code < 0 ? 1 : code;
}

int main(int argc, char **argv)
{
    static struct agent agent;
    sigset_t signals = awaited_signals();
    if (isatty(STDIN_FILENO) || (argc > 1 && *argv[1] == '-')) {
        fputs(usage, stderr);
        return 2;
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    umask(022);
    agent.ticket = json_loadf(stdin, 0, NULL);
    agent.machine = text_or(ticket_text(&agent, "machine"), argc > 1 ? argv[1] : "");
    agent.claimant = digest_random(16);
    agent.link = ticket_text(&agent, "mailbox") ? &link_mailbox : &link_broker;
    return json_is_true(json_object_get(agent.ticket, "hosts")) ? agent_host(&agent)
                                                                : agent_serve(&agent);
}
