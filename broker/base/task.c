#include "task.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "weir/memory.h"

struct tasks {
    int ends[2]; /* finished tasks come back through this pipe */
    struct event *finished;
    int running;
};

struct task {
    int report_fd;
    void (*work)(void *context);
    void (*done)(void *context);
    void *context;
};

static void *run_task(void *argument)
{
    const struct task *task = argument;
    task->work(task->context);
    if (TEMP_FAILURE_RETRY(write(task->report_fd, &argument, sizeof argument)) < 0)
        abort();
    return NULL;
}

static void collect(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct tasks *tasks = context;
    void *finished[64];
    ssize_t size = read(fd, finished, sizeof finished);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *finished; i++) {
        struct task *task = finished[i];
        tasks->running--;
        task->done(task->context);
        free(task);
    }
}

struct tasks *tasks_new(struct event_base *base)
{
    struct tasks *tasks = xalloc(sizeof *tasks);
    must(pipe2(tasks->ends, O_CLOEXEC) == 0 ? tasks : NULL);
    tasks->finished = must(event_new(base, tasks->ends[0], EV_READ | EV_PERSIST, collect, tasks));
    event_add(tasks->finished, NULL);
    return tasks;
}

void task_start(struct tasks *tasks, void (*work)(void *context), void (*done)(void *context),
                void *context)
{
    struct task *task = xalloc(sizeof *task);
    pthread_t thread;
    *task = (struct task){tasks->ends[1], work, done, context};
    tasks->running++;
    if (pthread_create(&thread, NULL, run_task, task) == 0)
        pthread_detach(thread);
    else /* a stalled loop is better than a lost call */
        run_task(task);
}

int tasks_running(const struct tasks *tasks)
{
    return tasks->running;
}

void tasks_free(struct tasks *tasks)
{
    event_free(tasks->finished);
    close(tasks->ends[0]);
    close(tasks->ends[1]);
    free(tasks);
}

void timer_set(struct event *timer, int64_t delay_ms)
{
    delay_ms = MAX(0, delay_ms);
    event_add(timer,
              &(struct timeval){.tv_sec = delay_ms / 1000, .tv_usec = delay_ms % 1000 * 1000});
}

static void nothing(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

void loop_turn(struct event_base *base, int64_t wait_ms)
{
    struct event *limit = must(evtimer_new(base, nothing, NULL));
    timer_set(limit, wait_ms);
    event_base_loop(base, EVLOOP_ONCE);
    event_free(limit);
}
