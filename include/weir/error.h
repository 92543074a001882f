/* Errors are sentences for people: where, what, and what to do next. */
#pragma once

#include "weir/memory.h"

struct error {
    char text[640];
    char field[32]; /* the job field at fault, so that a client can point at its line */
};

/* Each returns -1, for `return fail(...)`. The text is made safe to print. */
int fail(struct error *err, const char *format, ...) PRINTF(2);
int fail_errno(struct error *err, const char *format, ...) PRINTF(2); /* appends strerror */
int fail_within(struct error *err, const char *format, ...) PRINTF(2)
    __attribute__((nonnull(1))); /* prefixes the text */
int fail_field(struct error *err, const char *field);

/* One timestamped line on standard error. */
void log_line(const char *format, ...) PRINTF(1);
