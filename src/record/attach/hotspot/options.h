/* options.h: whether a JVM has finished starting, and whether it permits attaching. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_OPTIONS_H
#define PI_RECORD_ATTACH_HOTSPOT_OPTIONS_H

#include "record/attach/hotspot/peer.h"

enum pi_verdict {
	PI_UNKNOWN,
	PI_YES,
	PI_NO
};

/* Asks the JVM's counters in hsperfdata, which it may not have. */
enum pi_verdict pi_peer_has_started(const struct pi_attach *peer);

/* Whether the JVM runs with -XX:+DisableAttachMechanism. Unknown until it has read its options. */
enum pi_verdict pi_peer_disables_attach(const struct pi_attach *peer);

#endif
