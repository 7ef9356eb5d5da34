/* listener.h: gets a JVM to listen on its socket, and connects to that. */
#ifndef PI_RECORD_ATTACH_HOTSPOT_LISTENER_H
#define PI_RECORD_ATTACH_HOTSPOT_LISTENER_H

#include "record/attach/hotspot/peer.h"

/* See pi_attach_open(). */
PI_MUST_CHECK int pi_listener_start(const struct pi_attach *peer, struct pi_err *err);

/* Returns a socket whose other end is the peer itself, or -errno: -ENOENT if it does not listen. */
PI_MUST_CHECK int pi_listener_connect(const struct pi_attach *peer, struct pi_err *err);

#endif
