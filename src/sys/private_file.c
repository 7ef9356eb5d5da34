#include "sys/private_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdint.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/util.h"

#define MOST_LINKS 40

static int fail(int code)
{
	errno = code;
	return -code;
}

/* The id that sudo has left in this variable, or `own`. */
static uint32_t id_of_caller(const char *variable, uint32_t own)
{
	const char *text = geteuid() == 0 ? secure_getenv(variable) : NULL;
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return own;

	unsigned long id = strtoul(text, &end, 10);
	return *end || id >= UINT32_MAX ? own : (uint32_t)id;
}

static uid_t owner(void)
{
	return id_of_caller("SUDO_UID", geteuid());
}

bool pi_has_right_owner(const struct stat *file)
{
	return file->st_uid == owner();
}

/* A file system without modes or owners refuses these, and recording is still of use there. */
static void restrict_to_owner(int fd, mode_t mode, bool gives_away)
{
	(void)fchmod(fd, mode);
	if (gives_away && owner() != geteuid())
		(void)!fchown(fd, owner(), id_of_caller("SUDO_GID", (gid_t)-1));
}

void pi_make_private(int fd)
{
	struct stat file;

	if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
		restrict_to_owner(fd, 0600, file.st_uid == geteuid() && file.st_nlink == 1);
}

/* Moves to the last name of `path`, which if relative starts from the place's folder. */
static int step_to(struct pi_place *place, const char *path)
{
	char parent[PATH_MAX];

	if (strlen(path) >= sizeof(parent))
		return fail(ENAMETOOLONG);

	const char *name = basename(strcpy(parent, path));
	if (strlen(name) > NAME_MAX)
		return fail(ENAMETOOLONG);
	strcpy(place->name, name);

	int folder = openat(place->folder, dirname(strcpy(parent, path)),
			    O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return -errno;
	pi_close(place->folder);
	place->folder = folder;
	return 0;
}

/* In a user namespace the links of the machine's root, such as /dev/stdout, seem to be nobody's. */
static bool is_planted(const struct stat *link)
{
	struct stat top;

	return geteuid() == 0 && link->st_uid != 0 && !pi_has_right_owner(link) &&
	       !(stat("/", &top) == 0 && top.st_uid == link->st_uid);
}

/* Returns 1 if the place was a link, and is now its target. */
static int follow(struct pi_place *place)
{
	PI_CLEANUP(pi_close)
	int link = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char target[PATH_MAX];
	struct statfs system;
	struct stat status;

	if (link < 0 || fstat(link, &status) < 0 || !S_ISLNK(status.st_mode))
		return 0;
	place->is_descriptor = fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
	if (place->is_descriptor)
		return 0;
	if (is_planted(&status))
		return fail(EACCES);

	ssize_t length = readlinkat(link, "", target, sizeof(target) - 1);
	if (length < 0)
		return -errno;
	target[length] = '\0';
	return step_to(place, target) ?: 1;
}

int pi_place_find(struct pi_place *place, const char *path)
{
	*place = (struct pi_place){ .folder = AT_FDCWD };

	int rc = !*path				? fail(ENOENT)
		 : path[strlen(path) - 1] == '/' ? fail(EISDIR)
						: step_to(place, path) ?: 1;
	for (int links = 0; rc > 0; links++)
		rc = links > MOST_LINKS ? fail(ELOOP) : follow(place);
	if (rc == 0)
		return 0;
	pi_close(place->folder);
	place->folder = -1;
	return fail(-rc);
}

int pi_private_create(int folder, const char *name)
{
	int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	pi_make_private(fd);
	return fd;
}

int pi_private_overwrite(const char *path)
{
	struct pi_place place;
	struct stat file;
	int rc = pi_place_find(&place, path);

	if (rc < 0)
		return rc;

	PI_CLEANUP(pi_close) int folder = place.folder;
	int fd = pi_private_create(folder, place.name);
	if (fd != -EEXIST)
		return fd;
	fd = openat(folder, place.name,
		    O_WRONLY | O_CLOEXEC | O_NOCTTY |
			    (place.is_descriptor ? O_APPEND : O_NOFOLLOW));
	if (fd < 0)
		return -errno;
	if (place.is_descriptor || fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
		return fd;
	if (!pi_has_right_owner(&file) && unlinkat(folder, place.name, 0) == 0) {
		close(fd);
		return pi_private_create(folder, place.name);
	}
	pi_make_private(fd);
	if (ftruncate(fd, 0) == 0)
		return fd;
	rc = errno;
	close(fd);
	return fail(rc);
}

static bool is_empty(int folder)
{
	int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), entries = 0;
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream) {
		pi_close(fd);
		return false;
	}
	while (entries <= 2 && readdir(stream))
		entries++;
	closedir(stream);
	return entries <= 2;
}

int pi_private_mkdir(const char *path)
{
	struct pi_place place = { .folder = AT_FDCWD };
	int rc = *path ? step_to(&place, path) : fail(ENOENT);

	if (rc < 0)
		return rc;

	PI_CLEANUP(pi_close) int parent = place.folder;
	if (mkdirat(parent, place.name, 0700) < 0)
		return -errno;

	int fd = openat(parent, place.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	/* The parent's owner could have put another folder in its place by now. */
	if (is_empty(fd))
		restrict_to_owner(fd, 0700, true);
	return fd;
}
