/* Checksums, signatures and random names, as lower-case hex. */
#pragma once

#include "weir/error.h"
#include "weir/text.h"

enum { DIGEST_LENGTH = 64 };

struct label digest_bytes(const void *data, size_t size);    /* SHA-256 */
struct label digest_sign(const char *key, const char *text); /* HMAC-SHA-256 */
struct label digest_random(size_t bytes);                    /* at most 32 */
int digest_fd(int fd, struct label *digest, struct error *err);
int digest_file(const char *path, struct label *digest, struct error *err);
char *base64_text(struct arena *arena, const void *data, size_t size);
bool digest_valid(const char *text);
bool digest_equal(const char *a, const char *b); /* in constant time */
