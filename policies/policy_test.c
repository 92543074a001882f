/* The tests that a policy file carries. They ask the policy alone, not what a target can run. */
#include <string.h>

#include "weir/policy.h"

struct trial {
    const struct policy *policy;
    const struct site *site;
    struct subject subject;
    struct error *err;
    enum test_result result;
};

/* The worst finding stands, and among equals the first. */
static void find(struct trial *trial, enum test_result result, const struct error *finding)
{
    if (result > trial->result) {
        trial->result = result;
        *trial->err = *finding;
    }
}

static void expect_verdicts(struct trial *trial, const struct word *names, bool allowed)
{
    const struct site *site = trial->site;
    EACH(word, names) {
        const struct target *target = item_find(site->targets, word->name);
        struct error finding;
        struct hint why;
        if (!target)
            fail(&finding, "unknown target \"%s\"; %s", word->name,
                 item_hint(site->targets, word->name).text);
        else if (policy_permits_target(trial->policy, site, &trial->subject, target, &why) ==
                 allowed)
            continue;
        else if (allowed)
            fail(&finding, "%s should be allowed but is denied: %s", word->name, why.text);
        else
            fail(&finding, "%s should be denied but is allowed", word->name);
        find(trial, target && !allowed ? TEST_TOO_PERMISSIVE : TEST_FAILED, &finding);
    }
}

enum test_result policy_run_test(const struct policy *policy, const struct site *site,
                                 const struct policy_test *test, int64_t now_ms, struct error *err)
{
    struct principal who = {.user = text_or(test->user, "admin"), .admin = !test->user};
    struct job job = {.spec = test->job, .submitted_ms = now_ms};
    struct trial trial = {.policy = policy, .site = site, .err = err};
    if (policy_admit(policy, site, &who, &job, err) != ADMITTED) {
        trial.result = TEST_FAILED;
    } else {
        trial.subject = policy_subject(policy, &job);
        if (test->expect.class && strcasecmp(test->expect.class, job.class) != 0) {
            fail(err, "its class is %s, not %s", job.class, test->expect.class);
            trial.result = TEST_FAILED;
        }
        expect_verdicts(&trial, test->expect.allow, true);
        expect_verdicts(&trial, test->expect.deny, false);
    }
    if (trial.result != TEST_PASSED)
        fail_within(err, "%s:%d: test \"%s\"", policy->path, test->line, test->name);
    arena_free(&job.arena);
    return trial.result;
}
