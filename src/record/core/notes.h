/* notes.h: what the reader of a profile should know. A note that still holds goes into each
 * file. */
#ifndef PI_RECORD_CORE_NOTES_H
#define PI_RECORD_CORE_NOTES_H

#include <sys/types.h>

/* A build of a thousand processes could give the same note for each. */
#define PI_NOTES_A_FILE 20

/* In place of a pid: the note is about something that is over, and is not repeated. */
#define PI_NOT_REPEATED (-1)

struct pi_recording;

/* A zeroed list is empty. */
struct pi_notes {
	struct pi_note {
		pid_t pid;
		char *text;
	} kept[PI_NOTES_A_FILE];
	size_t count; /* in this file; one more than fit if some were left out */
};

/* Adds a note that holds while the process lives, or with pid 0 until the recording ends. */
__attribute__((format(printf, 3, 4))) void pi_recording_note(struct pi_recording *recording,
							     pid_t pid, const char *format, ...);

/* Repeats the notes that still hold, at the start of a further file. */
void pi_notes_repeat(struct pi_recording *recording);

void pi_notes_clear(struct pi_notes *notes);

#endif
