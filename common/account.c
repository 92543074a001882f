#include "weir/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

enum { RECORD_BYTES = 16384, GROUP_RECORD_BYTES = 1 << 20 };

static bool take(struct arena *arena, const struct passwd *found, struct account *account)
{
    if (found)
        *account = (struct account){arena_copy(arena, found->pw_name),
                                    arena_copy(arena, found->pw_dir), found->pw_uid, found->pw_gid};
    return found != NULL;
}

bool account_by_name(struct arena *arena, const char *name, struct account *account)
{
    char buffer[RECORD_BYTES];
    struct passwd record, *found;
    getpwnam_r(name, &record, buffer, sizeof buffer, &found);
    return take(arena, found, account);
}

bool account_by_uid(struct arena *arena, uid_t uid, struct account *account)
{
    char buffer[RECORD_BYTES];
    struct passwd record, *found;
    getpwuid_r(uid, &record, buffer, sizeof buffer, &found);
    return take(arena, found, account);
}

const char *account_name(struct arena *arena, uid_t uid)
{
    struct account account;
    return account_by_uid(arena, uid, &account) ? account.name : arena_format(arena, "%u", uid);
}

struct word *account_groups(struct arena *arena, const struct account *account)
{
    struct word *names = NULL;
    int count = 0;
    getgrouplist(account->name, account->gid, NULL, &count);
    AUTO_FREE gid_t *gids = xalloc((size_t)count * sizeof *gids);
    AUTO_FREE char *buffer = must(malloc(GROUP_RECORD_BYTES));
    if (getgrouplist(account->name, account->gid, gids, &count) < 0)
        return NULL;
    for (int i = 0; i < count; i++) {
        struct group record, *found;
        getgrgid_r(gids[i], &record, buffer, GROUP_RECORD_BYTES, &found);
        if (found)
            word_add(arena, &names, found->gr_name);
    }
    return names;
}
