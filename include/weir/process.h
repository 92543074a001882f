/* Starting and finding processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "weir/error.h"

/* A descriptor left 0 means /dev/null. Nothing else is inherited. */
struct spawn {
    const char *const *argv;
    const char *const *environment; /* NULL: ours */
    const char *folder;             /* NULL: ours */
    int input_fd;
    int output_fd;
    int error_fd;
    int keep_fd; /* becomes descriptor 3 */
    bool new_session;
    bool new_group;
};

pid_t process_spawn(const struct spawn *spawn, struct error *err);
int process_exit_code(int wait_status); /* as a shell gives it: 128 + signal */
int process_run(const struct spawn *spawn, struct error *err); /* the exit code, or -1 */

/* With the pid, this names a process for good. -1 once it has ended. */
int64_t process_birth(pid_t pid);

/* Signals all that descend from this process, or only those with a handler; returns how many. */
int process_signal_descendants(int signal, bool only_if_handled);

/* Signals each process that has `NAME=value` in its environment; returns how many. */
int process_signal_marked(const char *marker, int signal);
