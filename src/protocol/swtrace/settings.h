/* settings.h: what the commands have set, and the lock under which they change it. The settings lie
 * behind the control page, where no process has them mapped, and so out of reach of stray
 * stores. */
#ifndef PI_PROTOCOL_SWTRACE_SETTINGS_H
#define PI_PROTOCOL_SWTRACE_SETTINGS_H

#include "protocol/swtrace/page.h"

enum pi_swtrace_mode {
	PI_SWTRACE_STOP, /* when the buffer is full */
	PI_SWTRACE_WRAP,
	PI_SWTRACE_STREAM,
	PI_SWTRACE_MODES
};

/* The majors whose records the recorder makes. */
enum {
	PI_MAJOR_EXCEPTION = 0x03,
	PI_MAJOR_INTERRUPT = 0x04,
	PI_MAJOR_SYSCALL = 0x05,
	PI_MAJOR_TPROF = 0x10,
	PI_MAJOR_DISPATCH = 0x12,
	PI_MAJOR_MODULE_MAP = 0x19,
};

/* A set of system majors has these bits. */
#define PI_MAJOR_BIT(major) (UINT32_C(1) << (major))
#define PI_SYSTEM_MAJORS                                                       \
	(PI_MAJOR_BIT(PI_MAJOR_EXCEPTION) | PI_MAJOR_BIT(PI_MAJOR_INTERRUPT) | \
	 PI_MAJOR_BIT(PI_MAJOR_SYSCALL) | PI_MAJOR_BIT(PI_MAJOR_TPROF) |       \
	 PI_MAJOR_BIT(PI_MAJOR_DISPATCH) | PI_MAJOR_BIT(PI_MAJOR_MODULE_MAP))

static inline bool pi_is_system_major(int major)
{
	return major >= 0 && major < 32 && (PI_SYSTEM_MAJORS & PI_MAJOR_BIT(major));
}

/* What makes TPROF take a sample. */
struct pi_tprof_tick {
	char event[32];
	uint64_t interval; /* in the event's unit */
};

/* All zeros: not initialised. */
struct pi_swtrace_settings {
	uint64_t checksum;
	uint64_t generation; /* 0: there is no pool */
	uint64_t job;	     /* a recorder ends when this changes */
	uint64_t tick_scale;
	uint64_t size; /* of the pool; the system majors' records may take as much again */
	uint64_t first_on_ns, last_off_ns; /* since the last discard; 0 for never */
	struct pi_tprof_tick tick;
	uint8_t state, mode;
	uint8_t captured; /* by `record`, which has the pool and is its recorder */
	uint8_t implicit; /* `record` turned it on, and no program has called Init since */
	uint8_t majors[PI_MAJORS];
	char scope[1024]; /* $PINSPECT_SCOPE */
	char file[2560];  /* the stream's, from the root */
};

/* One command's hold on the facility. */
struct pi_swtrace {
	int dir, control;
	bool damaged; /* the settings were, and are zeros here */
	struct pi_swtrace_settings settings;
};

#define PI_SWTRACE_UNLOCKED              \
	{                                \
		.dir = -1, .control = -1 \
	}

/* Waits for other commands, and reads the settings. Call pi_swtrace_unlock() even if it fails. */
PI_MUST_CHECK int pi_swtrace_lock_any(struct pi_swtrace *facility, struct pi_err *err);

/* Locks the facility, but fails unless it is initialised. */
PI_MUST_CHECK int pi_swtrace_lock(struct pi_swtrace *facility, struct pi_err *err);

/* May be called twice. */
void pi_swtrace_unlock(struct pi_swtrace *facility);
static inline void pi_swtrace_unlock_cleanup(struct pi_swtrace *facility)
{
	pi_swtrace_unlock(facility);
}

/* Needs no lock. False if they are damaged, or are being written. */
bool pi_swtrace_read_settings(int control, struct pi_swtrace_settings *settings);

/* Writes the settings, and makes the control page agree with them. */
PI_MUST_CHECK int pi_swtrace_commit(struct pi_swtrace *facility, struct pi_err *err);

static inline bool pi_swtrace_is_on(unsigned state)
{
	return state == PI_SWTRACE_ON || state == PI_SWTRACE_SUSPENDED;
}

#endif
