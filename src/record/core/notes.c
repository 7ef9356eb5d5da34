#include "record/core/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "record/core/recording.h"

void pi_recording_note(struct pi_recording *recording, pid_t pid, const char *format, ...)
{
	struct pi_notes *notes = &recording->notes;
	char text[1200] = "Further notes were left out.";
	va_list args;

	if (notes->count > PI_NOTES_A_FILE)
		return;
	if (notes->count < PI_NOTES_A_FILE) {
		va_start(args, format);
		vsnprintf(text, sizeof(text), format, args);
		va_end(args);
		notes->kept[notes->count] = (struct pi_note){ pid, strdup(text) };
	}
	notes->count++;
	pi_writer_add(recording->writer, &(struct pi_record){ .type = PI_RECORD_NOTE,
							      .time_ns = pi_now(),
							      .pid = (uint32_t)PI_MAX(pid, 0),
							      .note = { text } });
}

void pi_notes_repeat(struct pi_recording *recording)
{
	struct pi_notes old = recording->notes;

	recording->notes = (struct pi_notes){ 0 };
	for (const struct pi_note *note = old.kept; note < old.kept + PI_NOTES_A_FILE; note++)
		if (note->text &&
		    (note->pid == 0 || pi_map_find(&recording->targets, (uint64_t)note->pid)))
			pi_recording_note(recording, note->pid, "%s", note->text);
	pi_notes_clear(&old);
}

void pi_notes_clear(struct pi_notes *notes)
{
	for (size_t i = 0; i < PI_NOTES_A_FILE; i++)
		free(notes->kept[i].text);
	*notes = (struct pi_notes){ 0 };
}
