#include "weir/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "weir/files.h"
#include "weir/units.h"

enum { STAT_FIELDS_FROM_STATE_TO_BIRTH = 19, LARGEST_ENVIRONMENT = 4 << 20 };

static void plan_descriptors(posix_spawn_file_actions_t *actions, const struct spawn *spawn)
{
    const int sources[] = {spawn->input_fd, spawn->output_fd, spawn->error_fd, spawn->keep_fd};
    int count = spawn->keep_fd ? 4 : 3;
    for (int fd = 0; fd < count; fd++) {
        if (sources[fd])
            posix_spawn_file_actions_adddup2(actions, sources[fd], fd);
        else
            posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    }
    posix_spawn_file_actions_addclosefrom_np(actions, count);
}

static void plan_signals(posix_spawnattr_t *attributes, const struct spawn *spawn)
{
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                 (spawn->new_session ? POSIX_SPAWN_SETSID : 0) |
                                                 (spawn->new_group ? POSIX_SPAWN_SETPGROUP : 0)));
}

pid_t process_spawn(const struct spawn *spawn, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    plan_descriptors(&actions, spawn);
    plan_signals(&attributes, spawn);
    if (spawn->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spawn->folder);
    int cause = posix_spawnp(&pid, spawn->argv[0], &actions, &attributes, (char **)spawn->argv,
                             spawn->environment ? (char **)spawn->environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause ? fail_errno(err, "cannot run %s", spawn->argv[0]) : pid;
}

int process_exit_code(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_run(const struct spawn *spawn, struct error *err)
{
    int status;
    pid_t pid = process_spawn(spawn, err);
    if (pid < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(err, "cannot wait for %s", spawn->argv[0]);
    return process_exit_code(status);
}

int64_t process_birth(pid_t pid)
{
    struct error ignored;
    AUTO_FREE char *path = xformat("/proc/%d/stat", pid);
    AUTO_FREE char *text = file_read(path, 4096, NULL, &ignored);
    char *rest = text ? strrchr(text, ')') : NULL; /* the name before it may hold anything */
    int64_t birth;
    if (!rest || rest[2] == 'Z')
        return -1;
    rest += 2;
    for (int i = 0; i < STAT_FIELDS_FROM_STATE_TO_BIRTH; i++)
        strsep(&rest, " ");
    return rest && parse_count(strsep(&rest, " "), &birth, &ignored) == 0 ? birth : -1;
}

static bool is_marked(const char *pid, const char *marker)
{
    struct error ignored;
    size_t size = 0;
    AUTO_FREE char *path = xformat("/proc/%s/environ", pid);
    AUTO_FREE char *variables = file_read(path, LARGEST_ENVIRONMENT, &size, &ignored);
    for (size_t at = 0; at < size; at += strlen(variables + at) + 1)
        if (strcmp(variables + at, marker) == 0)
            return true;
    return false;
}

int process_signal_marked(const char *marker, int signal)
{
    AUTO_ARENA struct arena arena = {0};
    struct error ignored;
    struct word *names;
    int count = 0;
    folder_list(&arena, "/proc", &names, &ignored);
    EACH(entry, names) {
        int64_t pid;
        if (isdigit((unsigned char)*entry->name) && parse_count(entry->name, &pid, &ignored) == 0 &&
            is_marked(entry->name, marker))
            count += kill((pid_t)pid, signal) == 0;
    }
    return count;
}

static bool handles(const char *pid, int signal)
{
    struct error ignored;
    AUTO_FREE char *path = xformat("/proc/%s/status", pid);
    AUTO_FREE char *status = file_read(path, LARGEST_ENVIRONMENT, NULL, &ignored);
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
    if (!line)
        return false;
    char digit = strchrnul(line + 1, '\n')[-1 - (signal - 1) / 4]; /* of a mask in hex */
    return (isdigit((unsigned char)digit) ? digit - '0' : digit - 'a' + 10) >> (signal - 1) % 4 & 1;
}

static void list_children(struct arena *arena, const char *pid, struct word ***tail)
{
    struct error ignored;
    struct word *threads;
    folder_list(arena, arena_format(arena, "/proc/%s/task", pid), &threads, &ignored);
    EACH(thread, threads) {
        const char *path = arena_format(arena, "/proc/%s/task/%s/children", pid, thread->name);
        AUTO_FREE char *children = file_read(path, LARGEST_ENVIRONMENT, NULL, &ignored);
        char *rest = children;
        for (const char *child; (child = strsep(&rest, " ")) && *child; *tail = &(**tail)->next)
            word_add(arena, *tail, child);
    }
}

/* All are listed before any is signalled, since an orphan moves to another parent. */
int process_signal_descendants(int signal, bool only_if_handled)
{
    AUTO_ARENA struct arena arena = {0};
    struct word self = {.name = "self"};
    struct word **tail = &self.next;
    struct error ignored;
    int count = 0;
    EACH(process, &self)
        list_children(&arena, process->name, &tail);
    EACH(process, self.next) {
        int64_t pid;
        if (parse_count(process->name, &pid, &ignored) == 0 &&
            (!only_if_handled || handles(process->name, signal)))
            count += kill((pid_t)pid, signal) == 0;
    }
    return count;
}
