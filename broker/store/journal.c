#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"
#include "weir/files.h"

/* A crash may have torn the last line. Redis still has that event. */
static int find_end(struct journal *journal, size_t size)
{
    const char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, journal->fd, 0);
    if (text == MAP_FAILED)
        return -1;
    const char *end = memrchr(text, '\n', size);
    for (; end; end = memrchr(text, '\n', (size_t)(end - text))) {
        const char *start = memrchr(text, '\n', (size_t)(end - text));
        start = start ? start + 1 : text;
        json_auto_t *event = json_loadb(start, (size_t)(end - start), 0, NULL);
        if ((journal->seq = json_integer_value(json_object_get(event, "seq"))))
            break;
    }
    off_t whole = end ? end + 1 - text : 0;
    munmap((void *)text, size);
    return (size_t)whole < size ? ftruncate(journal->fd, whole) : 0;
}

int journal_open(struct journal *journal, const char *state_dir, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/events.jsonl", state_dir);
    journal->backlog = must(evbuffer_new());
    journal->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int64_t size = file_size(path);
    if (journal->fd < 0 || (size > 0 && find_end(journal, (size_t)size) < 0))
        return fail_errno(err, "cannot open %s", path);
    return file_sync(path, err);
}

bool journal_complete(struct journal *journal)
{
    while (evbuffer_get_length(journal->backlog) > 0)
        if (evbuffer_write(journal->backlog, journal->fd) <= 0)
            return false;
    return true;
}

void journal_append(struct journal *journal, const char *lines, size_t size)
{
    evbuffer_add(journal->backlog, lines, size);
    journal_complete(journal);
}

void journal_close(struct journal *journal)
{
    close_pointee(&journal->fd);
    evbuffer_free(journal->backlog);
}
