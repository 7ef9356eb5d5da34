/* sandbox.h: whether a seccomp filter could kill a JVM for listening, or for what our agent
 * does. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_SANDBOX_H
#define PI_RECORD_ATTACH_HOTSPOT_SANDBOX_H

#include "record/attach/hotspot/peer.h"

/* By setting this to 1, the user vouches that the JVM's filter kills for no call that we need. */
#define PI_TRUST_SECCOMP_VARIABLE "PINSPECT_TRUST_SECCOMP"

/* Fails with -EPERM unless the JVM is known to be safe. Does nothing to the JVM. */
PI_MUST_CHECK int pi_peer_check_sandbox(const struct pi_attach *peer, struct pi_err *err);

#endif
