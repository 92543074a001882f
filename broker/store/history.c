/* history.jsonl has a line for each job; history.index has, at 16 x its id, where that line is. */
#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"
#include "weir/files.h"

enum { LARGEST_RECORD = 256 << 20 };

struct extent {
    uint64_t offset_le;
    uint64_t size_le;
};

static int open_file(const char *state_dir, const char *name, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/%s", state_dir, name);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    if (file_sync(path, err) == 0)
        return fd;
    close(fd);
    return -1;
}

int history_open(struct history *history, const char *state_dir, struct error *err)
{
    history->records_fd = open_file(state_dir, "history.jsonl", err);
    history->index_fd = open_file(state_dir, "history.index", err);
    return history->records_fd < 0 || history->index_fd < 0 ? -1 : 0;
}

int history_add(const struct history *history, const struct job *job)
{
    json_auto_t *record =
        json_pack("{s:i, s:o}", "format", STATE_FORMAT, "job", schema_write(&type_job, job));
    AUTO_FREE char *line = must(json_dumps(record, JSON_COMPACT));
    size_t length = strlen(line);
    off_t offset = lseek(history->records_fd, 0, SEEK_END);
    struct extent extent = {htole64((uint64_t)offset), htole64(length)};
    line[length] = '\n';
    if (file_write_at(history->records_fd, line, length + 1, offset) < 0)
        return -1;
    return file_write_at(history->index_fd, &extent, sizeof extent,
                         job->id * (int64_t)sizeof extent);
}

struct job *store_history(const struct store *store, int64_t job_id)
{
    const struct history *history = &store->history;
    struct extent extent = {0};
    struct error err;
    if (job_id > store->state->last_job_id ||
        pread(history->index_fd, &extent, sizeof extent, job_id * (int64_t)sizeof extent) <= 0)
        return NULL;
    size_t size = le64toh(extent.size_le);
    if (size == 0 || size > LARGEST_RECORD)
        return NULL;
    AUTO_FREE char *line = xalloc(size);
    if (pread(history->records_fd, line, size, (off_t)le64toh(extent.offset_le)) < 0)
        return NULL;
    json_auto_t *record = json_loadb(line, size, 0, NULL);
    struct job *job = job_restore(json_object_get(record, "job"), &err);
    if (!job)
        log_line("the history of job %ld cannot be read: %s", job_id, err.text);
    return job;
}

void history_close(const struct history *history)
{
    close_pointee(&history->records_fd);
    close_pointee(&history->index_fd);
}
