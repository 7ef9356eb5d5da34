/* The two reports that print a trace in order. */
#include <inttypes.h>

#include "base/text.h"
#include "read/views/annotate/decode.h"
#include "read/views/itrace/replay.h"
#include "read/views/itrace/reports.h"

/* How a visit ends, in the classic numbers. */
enum arc_type {
	ARC_INTERRUPT,
	ARC_CALL,
	ARC_RETURN,
	ARC_JUMP,
	ARC_IRET,
	ARC_OTHER
};

struct printer {
	FILE *out;
	uint64_t limit, lines;
	const struct pi_replayed_thread *thread; /* of the last line, or of the visit */
	bool thread_changed;

	/* The visit that is under way. */
	struct pi_replayed_block *first, *last;
	uint64_t instructions;
	size_t depth;
};

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool take_line(struct pi_replay *replay)
{
	struct printer *printer = replay->context;

	replay->stopped |=
		(printer->limit && printer->lines == printer->limit) || ferror(printer->out);
	printer->lines += !replay->stopped;
	return !replay->stopped;
}

static void print_source(struct pi_replay *replay, struct pi_replayed_block *block, unsigned index)
{
	struct printer *printer = replay->context;
	struct pi_replayed_line place = pi_replay_line(replay, block, index);

	if (place.file) {
		fputc(' ', printer->out);
		pi_print_safe(printer->out, base_name(place.file));
		fprintf(printer->out, ":%" PRIu32, place.line);
	}
	fputc('\n', printer->out);
}

static void end_visit(struct pi_replay *replay, enum arc_type type)
{
	static const char *const names[] = { "INT", "CALL", "RETURN", "JUMP", "IRET", "OTHER" };
	struct printer *printer = replay->context;
	struct pi_replayed_block *first = pi_take(printer->first);
	FILE *out = printer->out;

	if (!first || !take_line(replay))
		return;
	if (printer->lines == 1)
		fputs("cpu ring type instrs flow offset depth symbol:module pid_tid last source\n",
		      out);

	const char *module = base_name(pi_replay_module(replay, &first->block));
	fprintf(out, "- U %d %8" PRIu64 " %c %6" PRIx32 " %3zu ", type, printer->instructions,
		printer->thread_changed ? '?' : '@', first->block.offset, printer->depth);
	pi_print_safe(out, pi_replay_function(replay, &first->block));
	fputc(':', out);
	pi_print_safe(out, module[0] ? module : "JITCODE");
	fprintf(out, " %" PRIu32 "_%" PRIu32 " %s", printer->thread->pid, printer->thread->tid,
		names[type]);
	print_source(replay, printer->last, printer->last->block.count - 1u);
	printer->thread_changed = false;
}

static enum arc_type last_type(const struct printer *printer)
{
	static const enum arc_type types[PI_BLOCK_ENDS] = {
		[PI_END_OTHER] = ARC_OTHER,   [PI_END_CALL] = ARC_CALL,
		[PI_END_RETURN] = ARC_RETURN, [PI_END_JUMP] = ARC_JUMP,
		[PI_END_INDIRECT] = ARC_JUMP, [PI_END_SYSCALL] = ARC_OTHER,
	};

	return printer->first ? types[printer->last->block.end] : ARC_OTHER;
}

static bool add_to_visit(struct pi_replay *replay, struct pi_replayed_thread *thread,
			 struct pi_replayed_block *block, size_t depth_before PI_UNUSED)
{
	struct printer *printer = replay->context;
	enum arc_type type = last_type(printer);

	if (printer->first &&
	    (thread != printer->thread || type == ARC_CALL || type == ARC_RETURN ||
	     block->block.function != printer->first->block.function))
		end_visit(replay, type);
	if (!printer->first) {
		printer->thread_changed = thread != printer->thread;
		printer->thread = thread;
		printer->first = block;
		printer->instructions = 0;
		printer->depth = thread->calls.open.count;
	}
	printer->last = block;
	printer->instructions += block->block.count;
	return true;
}

static bool interrupt_visit(struct pi_replay *replay, struct pi_replayed_thread *thread,
			    uint32_t step, size_t depth_before PI_UNUSED)
{
	struct printer *printer = replay->context;

	if (thread == printer->thread)
		end_visit(replay, step == PI_FLOW_SIGNAL ? ARC_INTERRUPT : ARC_IRET);
	return true;
}

static void announce(struct pi_replay *replay, const struct pi_replayed_thread *thread)
{
	struct printer *printer = replay->context;

	if (thread == printer->thread)
		return;
	printer->thread = thread;
	fprintf(printer->out, "# thread %" PRIu32 "_%" PRIu32 " ", thread->pid, thread->tid);
	pi_print_safe(printer->out,
		      pi_thread_name(&replay->scan->summary, thread->pid, thread->tid));
	fputc('\n', printer->out);
}

static bool list_block(struct pi_replay *replay, struct pi_replayed_thread *thread,
		       struct pi_replayed_block *replayed, size_t depth_before PI_UNUSED)
{
	const struct pi_code_block *block = &replayed->block;
	FILE *out = ((struct printer *)replay->context)->out;
	struct pi_instruction instruction;

	for (unsigned i = 0, at = 0; i < block->count && take_line(replay);
	     at += block->lengths[i++]) {
		announce(replay, thread);
		pi_decode(replayed->machine, block->bytes + at, block->lengths[i],
			  block->address + at, &instruction);
		fprintf(out, "%12" PRIx64 "  ", block->address + at);
		pi_print_safe(out, pi_replay_function(replay, block));
		fprintf(out, "+0x%" PRIx32 "  %s", block->offset + at, instruction.text);
		if (pi_replay_line(replay, replayed, i).file)
			fputs("  ;", out);
		print_source(replay, replayed, i);
	}
	return true;
}

static bool list_mark(struct pi_replay *replay, struct pi_replayed_thread *thread, uint32_t step,
		      size_t depth_before PI_UNUSED)
{
	announce(replay, thread);
	fputs(step == PI_FLOW_SIGNAL ? "# signal\n" : "# return from signal\n",
	      ((struct printer *)replay->context)->out);
	return true;
}

static int print(FILE *out, struct pi_scan *scan, uint64_t limit, struct pi_replay_visitor visitor,
		 struct pi_err *err)
{
	struct printer printer = { out, limit, .lines = 0 };
	struct pi_replay replay = { scan, visitor, &printer, .stopped = false };
	int rc = pi_replay_run(&replay, err);

	end_visit(&replay, last_type(&printer));
	if (replay.stopped)
		fputs("# and more; -n 0 shows all\n", out);
	if (replay.unreadable)
		fprintf(out, "# %" PRIu64 " instructions are missing: the recording is damaged\n",
			replay.unreadable);
	for (size_t i = 0; rc == 0 && i < scan->summary.note_count; i++) {
		fputs("# ", out);
		pi_print_safe(out, scan->summary.notes[i]);
		fputc('\n', out);
	}
	pi_replay_clear(&replay);
	return rc;
}

int pi_print_arcs(FILE *out, struct pi_scan *scan, uint64_t limit, struct pi_err *err)
{
	return print(out, scan, limit, (struct pi_replay_visitor){ add_to_visit, interrupt_visit },
		     err);
}

int pi_print_instructions(FILE *out, struct pi_scan *scan, uint64_t limit, struct pi_err *err)
{
	return print(out, scan, limit, (struct pi_replay_visitor){ list_block, list_mark }, err);
}
