/* The values of SCS= and SCS_THREADSTATES=. */
#include "base/quantity.h"
#include "calltree/jprof/options.h"

#define IDLE_MS 10
#define LONGEST_VALUE 256

const char *const pi_scs_event_names[PI_SCS_EVENTS] = {
	"",
	"ALLOCATED_BYTES",
	"MONITOR_WAIT",
	"MONITOR_WAITED",
	"MONITOR_CONTENDED_ENTER",
	"MONITOR_CONTENDED_ENTERED",
	"CLASS_LOAD",
	"IDLE",
};

/* JVMTI's bits. */
static const struct {
	const char *name;
	uint32_t bit;
} states[] = {
	{ "ALIVE", 0x1 },
	{ "RUNNABLE", 0x4 },
	{ "BLOCKED_ON_MONITOR_ENTER", 0x400 },
	{ "WAITING", 0x80 },
	{ "WAITING_INDEFINITELY", 0x10 },
	{ "WAITING_WITH_TIMEOUT", 0x20 },
	{ "SLEEPING", 0x40 },
	{ "IN_OBJECT_WAIT", 0x100 },
	{ "PARKED", 0x200 },
	{ "SUSPENDED", 0x100000 },
	{ "INTERRUPTED", 0x200000 },
	{ "IN_NATIVE", 0x400000 },
};

static bool is_word(const char *text, size_t length, const char *word)
{
	size_t blanks = strspn(text, " \t");

	for (text += blanks, length -= PI_MIN(blanks, length);
	     length > 0 && text[length - 1] == ' ';)
		length--;
	return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

int pi_jprof_set_sampling(const struct pi_jprof_use *use, struct pi_err *err)
{
	struct pi_jprof_sampling *sampling = &use->options->sampling;
	char text[LONGEST_VALUE], *count = text;
	size_t length = (size_t)snprintf(text, sizeof(text), "%s", use->value);

	if (sampling->event != PI_SCS_NONE)
		return pi_fail(err, EINVAL, "one event at a time can be sampled");
	sampling->with_class = length < sizeof(text) && text[length - 1] == '+';
	if (sampling->with_class)
		text[length - 1] = '\0';
	strsep(&count, "=");
	for (enum pi_scs_event event = PI_SCS_NONE + 1; event < PI_SCS_EVENTS; event++)
		if (is_word(text, strlen(text), pi_scs_event_names[event]))
			sampling->event = event;
	if (sampling->event == PI_SCS_NONE)
		return pi_fail(err, EINVAL,
			       "unknown event '%.100s'; there are ALLOCATED_BYTES, MONITOR_WAIT, "
			       "MONITOR_WAITED, MONITOR_CONTENDED_ENTER, "
			       "MONITOR_CONTENDED_ENTERED, CLASS_LOAD and IDLE",
			       text);
	if (sampling->event == PI_SCS_IDLE && sampling->with_class)
		return pi_fail(err, EINVAL, "IDLE has no object whose class + could show");
	sampling->interval = sampling->event == PI_SCS_IDLE ? IDLE_MS : 1;
	if (count && (pi_parse_count(count, &sampling->interval, err) < 0 ||
		      sampling->interval - 1 >= INT32_MAX))
		return pi_fail(err, EINVAL, "'%.100s' is not a number from 1 to 2G", count);
	if (sampling->with_class && !pi_jprof_was_given(use->options, "METHODTYPES"))
		use->options->style.types = false;
	return 0;
}

static int list_states(const char *text, size_t length, struct pi_err *err)
{
	char list[LONGEST_VALUE] = "", *end = list;

	for (size_t i = 0; i < PI_COUNT(states); i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), states[i].name);
	if (length == 0)
		return pi_fail(err, EINVAL, "join some of these with +: %s", list);
	return pi_fail(err, EINVAL, "unknown state '%.*s'; there are %s", (int)PI_MIN(length, 100),
		       text, list);
}

int pi_jprof_set_states(const struct pi_jprof_use *use, struct pi_err *err)
{
	const char *text = use->value ?: "";

	use->options->sampling.states = 0;
	do {
		size_t length = strcspn(text, "+"), i = 0;
		while (i < PI_COUNT(states) && !is_word(text, length, states[i].name))
			i++;
		if (i == PI_COUNT(states))
			return list_states(text, length, err);
		use->options->sampling.states |= states[i].bit;
		text += length + (text[length] == '+');
	} while (*text);
	return 0;
}
