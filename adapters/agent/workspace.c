/* The job's private folder: what goes in before the run, and what comes home after it. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent.h"
#include "weir/digest.h"
#include "weir/files.h"
#include "weir/process.h"

static const char *const subfolders[][2] = {
    {RESULTS_WORKDIR, "WEIR_WORKDIR"},
    {RESULTS_OUTPUT, "WEIR_OUTPUT"},
    {"inputs", "WEIR_INPUTS"},
    {"checkpoint", "WEIR_CHECKPOINT"},
};

int workspace_create(struct agent *agent, struct error *err)
{
    const char *scratch = text_or(ticket_text(agent, "scratch"), "/var/tmp");
    agent->folder = mkdtemp(
        arena_format(&agent->arena, "%s/weir-%s.XXXXXX", scratch, ticket_text(agent, "attempt")));
    if (!agent->folder)
        return fail_errno(err, "cannot make the job's folder in %s", scratch);
    agent->log_fd =
        open(agent_path(agent, AGENT_LOG), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (agent->log_fd < 0 || chdir(agent->folder) < 0)
        return fail_errno(err, "cannot use %s", agent->folder);
    for (size_t i = 0; i < COUNT(subfolders); i++) {
        if (folder_make(subfolders[i][0], 0700, err) < 0)
            return -1;
        setenv(subfolders[i][1], agent_path(agent, subfolders[i][0]), true);
    }
    return 0;
}

/* tar's own words go to the job's log. */
static int run_tar(const struct agent *agent, const char *const *argv, struct error *err)
{
    int code = process_run(&(struct spawn){.argv = argv, .error_fd = agent->log_fd}, err);
    return code > 0 ? fail(err, "tar ended with exit code %d; see the log", code) : code;
}

/* Calls `visit` for each file, link and folder under the top folders, which are not followed. */
static int walk(struct agent *agent, void (*visit)(struct agent *, const FTSENT *, void *),
                void *context, struct error *err)
{
    char *tops[] = {RESULTS_OUTPUT, RESULTS_WORKDIR, NULL};
    FTS *tree = must(fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    int result = 0;
    for (const FTSENT *entry; result == 0 && (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        errno = entry->fts_errno;
        if ((kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) && errno != ENOENT)
            result = fail_errno(err, "cannot read %s", entry->fts_path);
        else if (entry->fts_level > 0 && (kind == FTS_F || kind == FTS_SL || kind == FTS_D))
            visit(agent, entry, context);
    }
    fts_close(tree);
    return result;
}

/* A folder counts as changed only if it is new. */
static json_t *signature_of(const FTSENT *entry)
{
    const struct stat *status = entry->fts_statp;
    if (entry->fts_info == FTS_D)
        return json_true();
    return json_sprintf("%ld %ld.%ld %ld.%ld", status->st_size, status->st_mtim.tv_sec,
                        status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static void remember(struct agent *agent, const FTSENT *entry, void *unused)
{
    (void)unused;
    json_object_set_new_nocheck(agent->sent_along, entry->fts_path, signature_of(entry));
}

int workspace_fill(struct agent *agent, struct error *err)
{
    static const char *const unpack[] = {
        "tar", "-xf", AGENT_BUNDLE, "-C", RESULTS_WORKDIR, "--no-same-owner", "--warning=none",
        NULL};
    const char *name;
    json_t *path;
    if (order_text(agent, "bundle") && run_tar(agent, unpack, err) < 0)
        return fail_within(err, "cannot unpack the workdir");
    unlink(AGENT_BUNDLE);
    json_object_foreach(json_object_get(agent->order, "inputs"), name, path) {
        const char *link = arena_format(&agent->arena, "inputs/%s", name);
        if (symlink(json_string_value(path), link) < 0)
            return fail_errno(err, "cannot link the dataset %s", name);
    }
    agent->sent_along = json_object();
    return walk(agent, remember, NULL, err);
}

struct packing {
    FILE *list;
    int64_t files;
    int64_t bytes;
};

static void list_if_changed(struct agent *agent, const FTSENT *entry, void *context)
{
    struct packing *packing = context;
    json_auto_t *signature = signature_of(entry);
    if (json_equal(signature, json_object_get(agent->sent_along, entry->fts_path)))
        return;
    fwrite(entry->fts_path, 1, entry->fts_pathlen + 1U, packing->list);
    packing->files++;
    packing->bytes += entry->fts_info == FTS_F ? entry->fts_statp->st_size : 0;
}

static int list_results(struct agent *agent, struct packing *packing, struct error *err)
{
    if (!(packing->list = fopen("changes", "we")))
        return fail_errno(err, "cannot list the results");
    int result = walk(agent, list_if_changed, packing, err);
    if (fclose(packing->list) != 0)
        return fail_errno(err, "cannot list the results");
    return result;
}

int workspace_pack(struct agent *agent, struct ending *ending, struct error *err)
{
    static const char *const pack[] = {
        "tar", "-cf",     AGENT_RESULTS, "--hard-dereference", "--no-recursion", "--null",
        "-T",  "changes", NULL};
    struct packing packing = {0};
    int64_t limit = order_number(agent, "max_output");
    if (list_results(agent, &packing, err) < 0)
        return -1;
    if (packing.files == 0)
        return 0;
    if (packing.bytes <= limit && run_tar(agent, pack, err) < 0)
        return fail_within(err, "cannot pack the results");
    if (packing.bytes > limit || file_size(AGENT_RESULTS) > RESULTS_LIMIT(limit))
        return fail(err, "the results (%s in %ld files) are over max_output of %s",
                    format_size(packing.bytes).text, packing.files, format_size(limit).text);
    if (digest_file(AGENT_RESULTS, &ending->results_sha256, err) < 0)
        return -1;
    ending->results_bytes = file_size(AGENT_RESULTS);
    return 0;
}
