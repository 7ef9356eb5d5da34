#include "record/launch/preload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "protocol/attach_options.h"
#include "sys/runtime_dir.h"

/* The loader splits LD_PRELOAD at these characters, and has no way to quote them. */
#define SEPARATORS ": "

/* The path of -agentpath ends at this character. */
#define AGENT_PATH_END "="

int pi_preload_find_library(const char *name, char path[PATH_MAX], struct pi_err *err)
{
	ssize_t length =
		readlink("/proc/self/exe", path, PATH_MAX - sizeof("/lib/") - strlen(name));

	if (length < 0)
		return pi_fail(err, errno, "cannot read /proc/self/exe (is /proc mounted?): %m");
	for (int slashes = 0; length > 0 && slashes < 2;)
		slashes += path[--length] == '/';
	stpcpy(stpcpy(path + length, "/lib/"), name);
	return access(path, R_OK) == 0 ? 0 : pi_fail(err, errno, "cannot read %s: %m", path);
}

static int prepend(const char *variable, const char *value, const char *rest, struct pi_err *err)
{
	PI_CLEANUP(free) char *joined = NULL;

	if (asprintf(&joined, "%s%s%s", value, *rest ? ":" : "", rest) < 0)
		joined = NULL;
	return joined && setenv(variable, joined, 1) == 0 ? 0
							  : pi_fail(err, ENOMEM, "out of memory");
}

/* Two copies would fight over the signal, as when pinspect runs under pinspect. */
static void drop_other_copies(char *list, const char *ending)
{

	for (char *entry = list; *entry;) {
		size_t length = strcspn(entry, SEPARATORS);
		char *next = entry + length + (entry[length] != '\0');
		if (length >= strlen(ending) &&
		    !memcmp(entry + length - strlen(ending), ending, strlen(ending)))
			memmove(entry, next, strlen(next) + 1);
		else
			entry = next;
	}
}

static const char *value_of(const char *variable)
{
	const char *value = getenv(variable);

	return value ? value : "";
}

/* Reaches a library whose path has an `unfit` character through a link in our runtime folder. */
static int link_plainly(const char *library, char path[PATH_MAX], const char *unfit,
			struct pi_err *err)
{
	char name[32], folder[PATH_MAX];
	PI_CLEANUP(pi_close) int dir = pi_runtime_dir_open(err);

	if (dir < 0)
		return dir;
	snprintf(name, sizeof(name), "/proc/self/fd/%d", dir);
	if (!realpath(name, folder) || strpbrk(folder, unfit) || strlen(folder) > PATH_MAX - 64)
		return pi_fail(err, EINVAL,
			       "cannot load %s, whose path has one of '%s'; move it, or set "
			       "PINSPECT_DIR to a folder without them",
			       path, unfit);

	snprintf(name, sizeof(name), "lib-%016" PRIx64, pi_hash_bytes(path, strlen(path), 0));
	*strrchr(path, '/') = '\0';
	if (symlinkat(path, dir, name) < 0 && errno != EEXIST)
		return pi_fail(err, errno, "cannot link to %s from %s: %m", path, folder);
	stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(path, folder), "/"), name), "/"), library);
	return 0;
}

static int find_plainly(const char *name, char path[PATH_MAX], const char *unfit,
			struct pi_err *err)
{
	int rc = pi_preload_find_library(name, path, err);

	return rc == 0 && strpbrk(path, unfit) ? link_plainly(name, path, unfit, err) : rc;
}

/* Without this option, a program built with AddressSanitizer refuses to start after our library. */
static int allow_sanitizer(struct pi_err *err)
{
	return prepend("ASAN_OPTIONS", "verify_asan_link_order=0", value_of("ASAN_OPTIONS"), err);
}

int pi_preload_set_environment(const char *library, const struct pi_settings *settings,
			       struct pi_err *err)
{
	char path[PATH_MAX], text[PI_SETTINGS_TEXT_SIZE];
	PI_CLEANUP(free) char *others = strdup(value_of("LD_PRELOAD"));
	int rc = others ? find_plainly(library, path, SEPARATORS, err)
			: pi_fail(err, ENOMEM, "out of memory");

	if (rc < 0)
		return rc;
	drop_other_copies(others, "/" PI_SAMPLER_LIBRARY);
	drop_other_copies(others, "/" PI_MALLOC_LIBRARY);
	pi_settings_format(settings, text);
	rc = prepend("LD_PRELOAD", path, others, err);
	if (rc == 0)
		rc = prepend(PI_SETTINGS_VARIABLE, text, "", err);
	return rc < 0 ? rc : allow_sanitizer(err);
}

int pi_preload_add_library(const char *name, struct pi_err *err)
{
	char path[PATH_MAX];
	int rc = find_plainly(name, path, SEPARATORS, err);

	if (rc < 0)
		return rc;
	rc = prepend("LD_PRELOAD", path, value_of("LD_PRELOAD"), err);
	return rc < 0 ? rc : allow_sanitizer(err);
}

int pi_preload_add_jvm_agent(const char *options, struct pi_err *err)
{
	char library[PATH_MAX], *value;
	int rc = find_plainly(PI_LIBRARY_NAME, library, AGENT_PATH_END, err);

	if (rc < 0)
		return rc;
	if (asprintf(&value, "%s=%s", library, options) < 0)
		return pi_fail(err, ENOMEM, "out of memory");
	rc = prepend(PI_JVM_AGENT_VARIABLE, value, "", err);
	free(value);
	return rc < 0 ? rc : pi_preload_add_library(PI_JVM_HOOK_NAME, err);
}
