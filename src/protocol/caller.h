/* caller.h: how a program talks to a recorder that it has started for itself. Each message is one
 * packet on a socket, and begins with one of these letters. Only the first packet is the recorder's
 * pid instead: it forks, so that a program which waits for all of its children does not wait for
 * it. */
#ifndef PI_PROTOCOL_CALLER_H
#define PI_PROTOCOL_CALLER_H

#include <limits.h>

#define PI_CALLER_FD 3
#define PI_CALLER_OPTION "caller"
#define PI_CALLER_MESSAGE_SIZE (PATH_MAX + 4096)

enum pi_caller_message {
	PI_CALLER_NOTHING,
	/* From the program, once the recorder may read it. */
	PI_CALLER_GO = 'g',
	/* From the recorder. A library's path and its options follow, each with a NUL. The program
	 * calls that Agent_OnAttach, and answers with its int. */
	PI_CALLER_LOAD = 'l',
	PI_CALLER_RECORDING = 'r',
	PI_CALLER_COMPLETE = 'c',
};

#endif
