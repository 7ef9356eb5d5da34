/*
 * attach_options.h: how a recorder starts the sampler in a running JVM, through Agent_OnAttach.
 *
 * The options are PI_SAMPLER_OPTION, the pid that may read the JVM from now on (0 for no change), a
 * colon, and the text of the settings. The agent answers by keeping a descriptor of its pool open,
 * under a name that holds the settings' token. The recorder opens that through /proc, locks it,
 * and writes its first heartbeat. Sampling lasts as long as the lock, which ends with the recorder.
 */
#ifndef PI_PROTOCOL_ATTACH_OPTIONS_H
#define PI_PROTOCOL_ATTACH_OPTIONS_H

#include <inttypes.h>

#define PI_SAMPLER_OPTION "pinspect-sampler="

/* For Agent_OnLoad in a JVM that the command starts. It is followed by the text of the settings, a
 * colon, and JProf's options. Either may be empty. */
#define PI_LAUNCH_OPTION "pinspect-record="

/* The first of JProf's options, where a recorder gives them. */
#define PI_RECORDER_OPTION "RECORDING="

/* The library that adds that option, and where it finds what follows -agentpath:. */
#define PI_JVM_HOOK_NAME "libpinspect-jvm.so"
#define PI_JVM_AGENT_VARIABLE "PINSPECT_JVM_AGENT"

/* What the recorder calls in a JVM that the command has started: see agent/helper.h. */
#define PI_HELPER_ENTRY "pinspect_help_jvm"

#define PI_POOL_NAME "pinspect"
#define PI_ATTACHED_POOL_NAME PI_POOL_NAME "-%016" PRIx64

/* What Agent_OnAttach returns. Another release may be at the other end, so the numbers stay. */
enum pi_attach_answer {
	PI_ATTACH_STARTED = 0,
	PI_ATTACH_UNKNOWN_OPTIONS = 1,
	PI_ATTACH_BUSY = 2,
	PI_ATTACH_PRELOADED = 3,
	PI_ATTACH_NO_PROC = 4,
	PI_ATTACH_NO_POOL = 5,
	PI_ATTACH_NO_THREAD = 6,
	PI_ATTACH_SIGNAL_TAKEN = 7,
};

#endif
