/* How a client on the server's host finds it. Only folders that no other user can write are used.
 */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "internal.h"
#include "weir/files.h"

struct word *server_signposts(struct arena *arena)
{
    struct word *folders = NULL;
    const char *chosen = text_or(getenv("WEIR_RUNTIME_DIR"), NULL);
    if (!chosen && geteuid() != 0 && text_or(getenv("HOME"), NULL))
        word_add(arena, &folders, arena_format(arena, "%s/.weir", getenv("HOME")));
    word_add(arena, &folders, text_or(chosen, "/run/weir"));
    return folders;
}

bool server_answers(const char *socket_path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    return fd >= 0 &&
           (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN);
}

/* In the folder that the most users look in. A server that got there first keeps it. */
static const char *raise_in(struct arena *arena, const struct word *folder, const char *socket_path)
{
    const char *link = folder->next ? raise_in(arena, folder->next, socket_path) : NULL;
    struct error ignored;
    if (link)
        return link;
    link = arena_format(arena, "%s/" SOCKET_NAME, folder->name);
    if (text_equal(path_resolve(arena, link), socket_path))
        return link;
    if (server_answers(link) || folder_make(folder->name, 0755, &ignored) < 0)
        return NULL;
    unlink(link);
    return symlink(socket_path, link) == 0 ? link : NULL;
}

const char *signpost_raise(struct arena *arena, const char *socket_path)
{
    return raise_in(arena, server_signposts(arena), socket_path);
}
