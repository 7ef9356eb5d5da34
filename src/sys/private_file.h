/* private_file.h: files and folders that only their owner can read, whatever the umask. Under sudo
 * the owner is the user who called. Failures give -errno, and leave it in errno too. */
#ifndef PI_SYS_PRIVATE_FILE_H
#define PI_SYS_PRIVATE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Where a path leads. With the folder held open, nobody can redirect what is done there. */
struct pi_place {
	int folder;
	char name[NAME_MAX + 1];
	bool is_descriptor; /* a link of /proc, as behind /dev/stdout, which has to be followed */
};

/* Follows links at the end of the path, also to what does not exist. Root follows none that another
 * user may have planted (EACCES). The caller closes the folder, which is -1 after a failure. */
int pi_place_find(struct pi_place *place, const char *path);

/* Whether the file belongs to whom a new one would. */
bool pi_has_right_owner(const struct stat *file);

/* For a regular file. One that is another user's, or has further names, keeps its owner. */
void pi_make_private(int fd);

/* Returns a descriptor for reading and writing. Fails if the name is taken, also by a link. */
int pi_private_create(int folder, const char *name);

/* Like creat(). Another user's file is replaced; a device or a pipe is just opened. */
int pi_private_overwrite(const char *path);

/* Returns a descriptor of the folder that it has made, or -EEXIST. */
int pi_private_mkdir(const char *path);

#endif
