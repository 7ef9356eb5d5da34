/* listener.h: gets a JVM to listen on its socket, and connects to that. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_LISTENER_H
#define PI_RECORD_ATTACH_HOTSPOT_LISTENER_H

#include "record/attach/hotspot/peer.h"

/* See pi_attach_open(). */
PI_MUST_CHECK int pi_listener_start(const struct pi_attach *peer, struct pi_err *err);

/* Gives a socket whose other end is this very process, or -errno: -ENOENT if it has none. */
PI_MUST_CHECK int pi_listener_connect(const struct pi_attach *peer, struct pi_err *err);

#endif
