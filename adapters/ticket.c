#include "ticket.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { LONGEST_COMPLAINT = 200 };

char *ticket_write(struct call *call, const struct launch *launch, const struct ticket *ticket)
{
    const struct attempt *attempt = &launch->attempt;
    json_auto_t *object =
        json_pack("{s:s, s:s*, s:s*, s:s*, s:s*, s:s*, s:s*, s:s*, s:s*, s:s*, s:I}", "attempt",
                  launch->name, "url", ticket->url, "token", ticket->url ? launch->token : NULL,
                  "pin", ticket->url ? call->host->agent_pin : NULL, "mailbox", ticket->mailbox,
                  "proxy", ticket->proxy, "machine", ticket->machine, "user", ticket->user,
                  "scratch", ticket->scratch, "launcher", ticket->launcher, "check_in_ms",
                  (json_int_t)(attempt->queued ? call->target->check_in_ms
                                               : attempt->check_in_by_ms - attempt->opened_ms));
    if (attempt->hosts)
        json_object_set_new(object, "hosts", json_true());
    AUTO_FREE char *text = must(json_dumps(object, JSON_COMPACT));
    return arena_copy(&call->arena, text);
}

const char *agent_complaint(struct arena *arena, int log_fd)
{
    char *text = arena_alloc(arena, LONGEST_COMPLAINT + 1);
    off_t size = lseek(log_fd, 0, SEEK_END);
    ssize_t length = pread(log_fd, text, LONGEST_COMPLAINT, MAX(0, size - LONGEST_COMPLAINT));
    if (length <= 1)
        return NULL;
    text[length - 1] = '\0';
    char *last = strrchr(text, '\n');
    return text_clean(last ? last + 1 : text);
}
