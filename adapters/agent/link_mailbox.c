/* Through a folder on a shared file system, which works while the broker is away. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"
#include "weir/files.h"

/* The caller frees it. It holds the mailbox's secret name, so it goes into no message. */
static char *path_of(const struct agent *agent, const char *object)
{
    return xformat("%s/%s", ticket_text(agent, "mailbox"), object);
}

static enum link_result failed(struct agent *agent, const char *object)
{
    bool final = errno == ENOENT || errno == EEXIST; /* swept away, or claimed by another */
    fail_errno(&agent->link_error, "the mailbox's %s", object);
    return final ? LINK_REFUSED : LINK_AGAIN;
}

/* A job that is moving in claims first, and gets its order once its checkpoint is here. */
static enum link_result claim(struct agent *agent)
{
    static bool claimed;
    AUTO_FREE char *order = path_of(agent, AGENT_ORDER);
    AUTO_FREE char *link = path_of(agent, AGENT_CLAIM);
    AUTO_FREE char *folder = path_of(agent, "");
    if (!claimed && symlink(agent->machine, link) < 0)
        return failed(agent, AGENT_CLAIM);
    claimed = true;
    AUTO_CLOSE int fresh = open(folder, O_RDONLY | O_CLOEXEC); /* makes NFS look again */
    if ((agent->order = json_load_file(order, 0, NULL)))
        return LINK_DONE;
    return failed(agent, AGENT_ORDER) == LINK_REFUSED && fresh < 0 ? LINK_REFUSED : LINK_AGAIN;
}

static enum link_result fetch(struct agent *agent, const char *object, int fd)
{
    AUTO_FREE char *path = path_of(agent, object);
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    return from < 0 || file_copy_rest(from, fd, INT64_MAX) < 0 ? failed(agent, object) : LINK_DONE;
}

static enum link_result send_object(struct agent *agent, const char *object, int fd, int64_t size)
{
    AUTO_FREE char *path = path_of(agent, object);
    AUTO_CLOSE int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (to < 0 || file_copy_rest(fd, to, size) < 0 || fsync(to) < 0)
        return failed(agent, object);
    if (text_equal(object, AGENT_LOG))
        agent->log_sent = size;
    AUTO_FREE char *request = path_of(agent, AGENT_CHECKPOINT);
    agent->asked_for_checkpoint = access(request, F_OK) == 0;
    return LINK_DONE;
}

static enum link_result report(struct agent *agent, const char *text)
{
    AUTO_FREE char *path = path_of(agent, AGENT_REPORT);
    struct error ignored;
    return file_replace(path, text, strlen(text), 0644, &ignored) < 0 ? failed(agent, AGENT_REPORT)
                                                                      : LINK_DONE;
}

const struct link link_mailbox = {claim, fetch, send_object, report};
