/* attach.h: a client of HotSpot's attach protocol, which needs no JDK. The JVM may be in other
 * namespaces, and for root it may be another user's: calls then change our effective ids for a
 * moment. Messages speak of the JVM as "it". Not thread-safe. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_ATTACH_H
#define PI_RECORD_ATTACH_HOTSPOT_ATTACH_H

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct pi_attach;

/* Makes the JVM listen, if it does not yet. That takes a SIGQUIT, which is sent only if it can
 * neither kill the process nor make it print its threads. A JVM whose seccomp filter might kill it
 * is refused. Each step of this call or a later one fails with -ETIMEDOUT after `timeout_ns`. */
PI_MUST_CHECK int pi_attach_open(pid_t pid, uint64_t timeout_ns, struct pi_attach **out,
				 struct pi_err *err);

/* Accepts NULL. */
void pi_attach_free(struct pi_attach *attach);

PI_DEFINE_CLEANUP(struct pi_attach *, pi_attach_free)

/* Loads an agent from our absolute path `library`, or from a copy where the JVM cannot reach that.
 * Sets *answer to what its Agent_OnAttach returned. The library must be linked with -z nodelete. */
PI_MUST_CHECK int pi_attach_load(struct pi_attach *attach, const char *library, const char *options,
				 int *answer, struct pi_err *err);

/* Runs a diagnostic command, such as "VM.version". The caller frees *output. */
PI_MUST_CHECK int pi_attach_jcmd(struct pi_attach *attach, const char *command, char **output,
				 struct pi_err *err);

#endif
