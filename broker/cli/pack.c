/* A workdir as a tar archive, without what git would ignore. Links are kept, never followed. */
#include <archive.h>
#include <archive_entry.h>
#include <git2.h>
#include <git2/sys/repository.h>
#include <string.h>

#include "cli.h"

struct packer {
    const char *folder;
    git_repository *repository;
    const char *prefix; /* of the folder within the repository */
    struct archive *disk;
    struct archive *tar;
    struct error *err;
};

static bool is_ignored(const struct packer *packer, const char *path)
{
    AUTO_FREE char *full = xformat("%s%s%s", packer->prefix, *packer->prefix ? "/" : "", path);
    int ignored = 0;
    return git_ignore_path_is_ignored(&ignored, packer->repository, full) == 0 && ignored;
}

/* A folder that its repository ignores, or that is in none, goes by its own .gitignore files. */
static int open_rules(struct packer *packer)
{
    git_odb *objects;
    git_config *config;
    if (git_repository_open_ext(&packer->repository, packer->folder, 0, NULL) == 0) {
        const char *top = text_or(git_repository_workdir(packer->repository), "//");
        size_t length = strlen(top) - 1;
        packer->prefix = "";
        if (strncmp(packer->folder, top, length) == 0) {
            const char *within = packer->folder + length + (packer->folder[length] == '/');
            bool ignored = *within && is_ignored(packer, within);
            packer->prefix = within;
            if (!ignored)
                return 0;
        }
        git_repository_free(packer->repository);
        packer->repository = NULL;
    }
    packer->prefix = "";
    if (git_odb_new(&objects) < 0 || git_config_new(&config) < 0 ||
        git_repository_wrap_odb(&packer->repository, objects) < 0)
        return -1;
    git_repository_set_config(packer->repository, config);
    git_config_free(config);
    git_odb_free(objects);
    return git_repository_set_workdir(packer->repository, packer->folder, false);
}

static int failed(const struct packer *packer, struct archive *archive, const char *path)
{
    return fail(packer->err, "cannot pack %s: %s", path,
                text_or(archive_error_string(archive), "unreadable"));
}

static int add_entry(const struct packer *packer, struct archive_entry *entry, const char *path)
{
    char block[65536];
    la_ssize_t size = 0;
    archive_entry_copy_pathname(entry, path);
    if (archive_write_header(packer->tar, entry) < ARCHIVE_WARN)
        return failed(packer, packer->tar, path);
    while (archive_entry_filetype(entry) == AE_IFREG &&
           (size = archive_read_data(packer->disk, block, sizeof block)) > 0)
        if (archive_write_data(packer->tar, block, (size_t)size) < 0)
            return failed(packer, packer->tar, path);
    return size < 0 ? failed(packer, packer->disk, path) : 0;
}

static int add_tree(const struct packer *packer)
{
    struct archive_entry *entry;
    int result;
    if (archive_read_disk_open(packer->disk, packer->folder) < ARCHIVE_WARN)
        return failed(packer, packer->disk, packer->folder);
    while ((result = archive_read_next_header(packer->disk, &entry)) >= ARCHIVE_WARN &&
           result != ARCHIVE_EOF) {
        const char *within = archive_entry_pathname(entry) + strlen(packer->folder);
        AUTO_FREE char *path = must(strdup(within + (*within == '/')));
        mode_t type = archive_entry_filetype(entry);
        if (*path && ((type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) ||
                      is_ignored(packer, path)))
            continue;
        archive_read_disk_descend(packer->disk);
        if (*path && add_entry(packer, entry, path) < 0)
            return -1;
    }
    return result == ARCHIVE_EOF ? 0 : failed(packer, packer->disk, packer->folder);
}

int pack_workdir(const char *folder, int fd, struct error *err)
{
    struct packer packer = {.folder = folder,
                            .disk = must(archive_read_disk_new()),
                            .tar = must(archive_write_new()),
                            .err = err};
    int result;
    git_libgit2_init();
    /* Only ignore rules are read, and those of a colleague's checkout count as much as one's own.
     */
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
    archive_read_disk_set_symlink_physical(packer.disk);
    archive_read_disk_set_behavior(packer.disk, ARCHIVE_READDISK_NO_XATTR |
                                                    ARCHIVE_READDISK_NO_ACL |
                                                    ARCHIVE_READDISK_NO_FFLAGS);
    archive_write_set_format_gnutar(packer.tar);
    archive_write_open_fd(packer.tar, fd);
    if (open_rules(&packer) < 0)
        result = fail(err, "cannot read the ignore rules of %s", folder);
    else if ((result = add_tree(&packer)) == 0 && archive_write_close(packer.tar) < ARCHIVE_WARN)
        result = failed(&packer, packer.tar, folder);
    archive_write_free(packer.tar);
    archive_read_free(packer.disk);
    git_repository_free(packer.repository);
    git_libgit2_shutdown();
    return result;
}
