/* Each test works in a folder of its own, through the shell, as a user would. */
#pragma once

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/types.h>

#include "weir/text.h"

extern const char *here;   /* the test's folder, and its working directory */
extern char output[65536]; /* of the last command, both streams, without the last newline */

void enter_folder(void);
void leave_folder(void);

/* Gives the exit code. Stays quiet about failures. */
int sh(const char *format, ...) PRINTF(1);
char *keep(const char *format, ...) PRINTF(1); /* lives until the folder is left */
void put_file(const char *name, const char *format, ...) PRINTF(2);

/* In its own session, with its output appended to NAME.log. */
pid_t start_process(const char *name, const char *command);
int stop_process(pid_t pid, int signal); /* the exit code */
int free_ports(void);                    /* the first of 30 */

/* On a user's machine a missing tool skips the test. In CI it fails it. */
void need(bool present, const char *what);

const char *checked(const char *file, int line, int expected_code, const char *command);
void checked_text(const char *file, int line, const char *text, const char *expected, bool whole);
void awaited(const char *file, int line, const char *command);

#define RUN(...) checked(__FILE__, __LINE__, 0, keep(__VA_ARGS__))
#define RUN_EXITS(code, ...) checked(__FILE__, __LINE__, code, keep(__VA_ARGS__))
#define IS(text, expected) checked_text(__FILE__, __LINE__, text, expected, true)
#define HAS(text, expected) checked_text(__FILE__, __LINE__, text, expected, false)
#define AWAIT(...) awaited(__FILE__, __LINE__, keep(__VA_ARGS__))
