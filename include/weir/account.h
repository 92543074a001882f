/* Unix accounts. Look-ups may go to a directory service, and so may be slow. */
#pragma once

#include <sys/types.h>

#include "weir/text.h"

struct account {
    const char *name;
    const char *home;
    uid_t uid;
    gid_t gid;
};

bool account_by_name(struct arena *arena, const char *name, struct account *account);
bool account_by_uid(struct arena *arena, uid_t uid, struct account *account);
const char *account_name(struct arena *arena, uid_t uid); /* the number, if it has no name */
struct word *account_groups(struct arena *arena, const struct account *account);
