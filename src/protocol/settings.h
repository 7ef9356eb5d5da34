/* settings.h: what the recorder tells the library in a program, through the environment. */
#ifndef PI_PROTOCOL_SETTINGS_H
#define PI_PROTOCOL_SETTINGS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PI_SETTINGS_VARIABLE "PINSPECT_RECORDER"
#define PI_LIBRARY_NAME "libpinspect.so"
#define PI_SAMPLER_LIBRARY "libpinspect-sampler.so"
#define PI_MALLOC_LIBRARY "libpinspect-malloc.so" /* the sampler, and in front of malloc too */
#define PI_MAX_SOURCES 4

/* Something that interrupts a thread at intervals. */
struct pi_source {
	uint64_t event;	    /* its id in the recording */
	uint64_t use_timer; /* else the recorder opens perf events, for helper.h */
	uint64_t perf_type, perf_config;
	uint64_t interval;
};

static inline bool pi_source_is_cpu_time(const struct pi_source *source)
{
	return source->perf_type == PERF_TYPE_SOFTWARE &&
	       source->perf_config == PERF_COUNT_SW_CPU_CLOCK;
}

/* What a JVM tells through JVMTI. */
enum pi_jvm_source {
	PI_SOURCE_ALLOC,
	PI_SOURCE_LIVE,
	PI_SOURCE_LOCK,
	PI_SOURCE_HOLDERS,
	PI_SOURCE_EXCEPTIONS,
	PI_SOURCE_TASKS,
	PI_SOURCE_PARKED, /* wall, for a virtual thread that was off its carrier inside a task */
	PI_SOURCE_MALLOC, /* these two are also of a process that is no JVM */
	PI_SOURCE_LEAKS,
	PI_JVM_SOURCES
};

struct pi_jvm_setting {
	uint64_t event;
	uint64_t interval;    /* 0: not wanted */
	uint64_t is_optional; /* not at the price of all compiled code */
};

/* All fields are 64 bits wide, so that the whole is one row of numbers. */
struct pi_settings {
	uint64_t protocol; /* PI_POOL_PROTOCOL */
	uint64_t socket;   /* names the recorder's socket */
	uint64_t token;	   /* socket names are public; this shows that a sender is a descendant */
	uint64_t signal;   /* 0: one that the process does not use */
	struct pi_jvm_setting jvm_sources[PI_JVM_SOURCES];
	uint64_t source_count;
	struct pi_source sources[PI_MAX_SOURCES];
};

static inline bool pi_settings_have_timers(const struct pi_settings *settings)
{
	for (size_t i = 0; i < settings->source_count; i++)
		if (settings->sources[i].use_timer)
			return true;
	return false;
}

#define PI_SETTINGS_TEXT_SIZE (sizeof(struct pi_settings) / 8 * 17 + 1)

void pi_settings_format(const struct pi_settings *settings, char text[PI_SETTINGS_TEXT_SIZE]);

/* False for a text that another release wrote, or nobody. */
bool pi_settings_parse(const char *text, struct pi_settings *settings);

#endif
