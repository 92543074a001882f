/* Nettle rather than OpenSSL, because the agent links these few functions statically. */
#include "weir/digest.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir/files.h"

static struct label to_hex(const uint8_t *bytes, size_t size)
{
    struct label label = {""};
    base16_encode_update(label.text, size, bytes);
    return label;
}

static struct label finish(struct sha256_ctx *context)
{
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_digest(context, sizeof sum, sum);
    return to_hex(sum, sizeof sum);
}

struct label digest_bytes(const void *data, size_t size)
{
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, size, data);
    return finish(&context);
}

struct label digest_sign(const char *key, const char *text)
{
    struct hmac_sha256_ctx context;
    uint8_t sum[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&context, strlen(key), (const uint8_t *)key);
    hmac_sha256_update(&context, strlen(text), (const uint8_t *)text);
    hmac_sha256_digest(&context, sizeof sum, sum);
    return to_hex(sum, sizeof sum);
}

struct label digest_random(size_t bytes)
{
    uint8_t random[SHA256_DIGEST_SIZE];
    if (bytes > sizeof random || getentropy(random, bytes) < 0)
        abort();
    return to_hex(random, bytes);
}

int digest_fd(int fd, struct label *digest, struct error *err)
{
    struct sha256_ctx context;
    uint8_t block[65536];
    ssize_t size;
    sha256_init(&context);
    for (off_t offset = 0; (size = pread(fd, block, sizeof block, offset)) > 0; offset += size)
        sha256_update(&context, (size_t)size, block);
    *digest = finish(&context);
    return size < 0 ? fail_errno(err, "cannot read the file") : 0;
}

int digest_file(const char *path, struct label *digest, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || digest_fd(fd, digest, err) < 0 ? fail_errno(err, "cannot read %s", path) : 0;
}

char *base64_text(struct arena *arena, const void *data, size_t size)
{
    char *text = arena_alloc(arena, BASE64_ENCODE_RAW_LENGTH(size) + 1);
    base64_encode_raw(text, size, data);
    return text;
}

bool digest_valid(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == DIGEST_LENGTH && !text[DIGEST_LENGTH];
}

bool digest_equal(const char *a, const char *b)
{
    return digest_valid(a) && digest_valid(b) && memeql_sec(a, b, DIGEST_LENGTH);
}
