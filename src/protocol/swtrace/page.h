/* page.h: the control page, which tells every process what to do with a hook. Its file is never
 * removed, so a process that has mapped it sees each later Init. Async-signal-safe if `err` is
 * NULL. */
#ifndef PI_PROTOCOL_SWTRACE_PAGE_H
#define PI_PROTOCOL_SWTRACE_PAGE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

/* `record -e hooks` gives its command a facility of its own by this variable. */
#define PI_SWTRACE_DIR_VARIABLE "PINSPECT_SWTRACE_DIR"

/* The number is that of the layout of all the facility's files. */
#define PI_SWTRACE_CONTROL_FILE "swtrace1.control"
#define PI_SWTRACE_FILE_PREFIX "swtrace1-"

/* The control file is the page, then as many bytes for the settings. */
#define PI_SWTRACE_PAGE_BYTES 4096

/* No kernel has larger pages. */
#define PI_LARGEST_PAGE 65536

#define PI_MAJORS 256
#define PI_FIRST_MAJOR 2
#define PI_ALL_MAJORS (-1)

/* In a major's flags, beside the PI_HOOK_ bits of its metrics. */
#define PI_MAJOR_ENABLED 0x80

/* Failures for which the system has no errno of its own, and so never gives these. */
#define PI_NOT_INITIALIZED ENOTCONN
#define PI_NOT_ON ENOSTR
#define PI_BUFFER_FULL ENOSR

enum pi_swtrace_state {
	PI_SWTRACE_ABSENT,
	PI_SWTRACE_OFF,
	PI_SWTRACE_ON,
	PI_SWTRACE_SUSPENDED,
	PI_SWTRACE_STATES
};

/* All zeros: not initialised. It is a copy of the settings, so each command repairs it. */
struct pi_swtrace_page {
	/* A hook of this major succeeds and does nothing. perfutil.h and Java read it. */
	_Atomic uint8_t quiet[PI_MAJORS];
	_Atomic uint8_t majors[PI_MAJORS];
	_Atomic uint64_t generation; /* names the pool */
	_Atomic uint64_t tick_scale;
	_Atomic uint8_t state;
	_Atomic uint8_t wraps;
};

/* The file is mapped over this, so its address never changes. */
extern union pi_swtrace_window {
	_Alignas(PI_LARGEST_PAGE) struct pi_swtrace_page page;
	char room[PI_LARGEST_PAGE];
} pi_swtrace_window __attribute__((visibility("hidden")));

static inline bool pi_is_major(int major)
{
	return major >= PI_FIRST_MAJOR && major < PI_MAJORS;
}

/* Returns a descriptor of the facility's folder, or -errno. */
PI_MUST_CHECK int pi_swtrace_open_dir(struct pi_err *err);

/* Maps the page of that folder, unless it is mapped. Returns a descriptor of its file, or
 * -errno. */
PI_MUST_CHECK int pi_swtrace_map_page(int dir, struct pi_err *err);

/* Has a page mapped, mostly without a system call. Returns 0 or -errno; keeps errno. */
PI_MUST_CHECK int pi_swtrace_find_page(void);

#endif
