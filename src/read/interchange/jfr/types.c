#include "read/interchange/jfr/types.h"

#include <stdio.h>

#include "read/query/tally.h"

#define UTF8_STRING 3
#define MAX_FIELDS 8
#define ANNOTATION "java.lang.annotation.Annotation"

struct field {
	const char *name;
	enum pi_jfr_type type;
	enum {
		VALUE,
		CONSTANT, /* the key of an entry in the type's pool */
		ARRAY,
		TICKS,
		SPAN,
		BYTES,
	} form;
};

/* clang-format off */
#define START { "startTime", PI_JFR_LONG, TICKS }
#define DURATION { "duration", PI_JFR_LONG, SPAN }
#define THREAD(name) { name, PI_JFR_THREAD, CONSTANT }
#define STACK { "stackTrace", PI_JFR_STACK, CONSTANT }
#define CLASS(name) { name, PI_JFR_CLASS, CONSTANT }
#define STATE { "state", PI_JFR_THREAD_STATE, CONSTANT }
#define METHOD { "method", PI_JFR_METHOD, CONSTANT }
#define FIELD(type, name) { name, PI_JFR_##type, VALUE }
#define AMOUNT(name) { name, PI_JFR_LONG, BYTES }
#define EVENT(id, name, label, ...) { PI_JFR_T_##id, name, { START, __VA_ARGS__ }, "jdk.jfr.Event", false, label }
/* clang-format on */

/* Fields are in HotSpot's order, because some readers go by that and not by the metadata. */
static const struct type {
	enum pi_jfr_type id;
	const char *name;
	struct field fields[MAX_FIELDS];
	const char *super_type;
	bool simple;	   /* it stands for its only field */
	const char *label; /* of an event */
} types[] = {
	{ PI_JFR_BOOLEAN, .name = "boolean" },
	{ PI_JFR_INT, .name = "int" },
	{ PI_JFR_LONG, .name = "long" },
	{ PI_JFR_STRING, .name = "java.lang.String" },
	{ PI_JFR_LABEL,
	  "jdk.jfr.Label",
	  { { "value", PI_JFR_STRING, VALUE } },
	  .super_type = ANNOTATION },
	{ PI_JFR_CATEGORY,
	  "jdk.jfr.Category",
	  { { "value", PI_JFR_STRING, ARRAY } },
	  .super_type = ANNOTATION },
	{ PI_JFR_CONTENT_TYPE, "jdk.jfr.ContentType", .super_type = ANNOTATION },
	{ PI_JFR_TIMESTAMP,
	  "jdk.jfr.Timestamp",
	  { { "value", PI_JFR_STRING, VALUE } },
	  .super_type = ANNOTATION },
	{ PI_JFR_SYMBOL,
	  "jdk.types.Symbol",
	  { { "string", PI_JFR_STRING, VALUE } },
	  .simple = true },
	{ PI_JFR_CLASS_LOADER, "jdk.types.ClassLoader",
	  .fields = { { "type", PI_JFR_CLASS, CONSTANT }, { "name", PI_JFR_SYMBOL, CONSTANT } } },
	{ PI_JFR_PACKAGE, "jdk.types.Package", .fields = { { "name", PI_JFR_SYMBOL, CONSTANT } } },
	{ PI_JFR_CLASS, "java.lang.Class",
	  .fields = { { "classLoader", PI_JFR_CLASS_LOADER, CONSTANT },
		      { "name", PI_JFR_SYMBOL, CONSTANT },
		      { "package", PI_JFR_PACKAGE, CONSTANT },
		      { "modifiers", PI_JFR_INT, VALUE } } },
	{ PI_JFR_METHOD, "jdk.types.Method",
	  .fields = { { "type", PI_JFR_CLASS, CONSTANT },
		      { "name", PI_JFR_SYMBOL, CONSTANT },
		      { "descriptor", PI_JFR_SYMBOL, CONSTANT },
		      { "modifiers", PI_JFR_INT, VALUE },
		      { "hidden", PI_JFR_BOOLEAN, VALUE } } },
	{ PI_JFR_FRAME_TYPE,
	  "jdk.types.FrameType",
	  { { "description", PI_JFR_STRING, VALUE } },
	  .simple = true },
	{ PI_JFR_FRAME, "jdk.types.StackFrame",
	  .fields = { { "method", PI_JFR_METHOD, CONSTANT },
		      { "lineNumber", PI_JFR_INT, VALUE },
		      { "bytecodeIndex", PI_JFR_INT, VALUE },
		      { "type", PI_JFR_FRAME_TYPE, CONSTANT } } },
	{ PI_JFR_STACK, "jdk.types.StackTrace",
	  .fields = { { "truncated", PI_JFR_BOOLEAN, VALUE }, { "frames", PI_JFR_FRAME, ARRAY } } },
	{ PI_JFR_THREAD_GROUP, "jdk.types.ThreadGroup",
	  .fields = { { "parent", PI_JFR_THREAD_GROUP, CONSTANT },
		      { "name", PI_JFR_STRING, VALUE } } },
	{ PI_JFR_THREAD, "java.lang.Thread",
	  .fields = { { "osName", PI_JFR_STRING, VALUE },
		      { "osThreadId", PI_JFR_LONG, VALUE },
		      { "javaName", PI_JFR_STRING, VALUE },
		      { "javaThreadId", PI_JFR_LONG, VALUE },
		      { "group", PI_JFR_THREAD_GROUP, CONSTANT } } },
	{ PI_JFR_THREAD_STATE,
	  "jdk.types.ThreadState",
	  { { "name", PI_JFR_STRING, VALUE } },
	  .simple = true },
	{ PI_JFR_TIMESPAN,
	  "jdk.jfr.Timespan",
	  { FIELD(STRING, "value") },
	  .super_type = ANNOTATION },
	{ PI_JFR_DATA_AMOUNT,
	  "jdk.jfr.DataAmount",
	  { FIELD(STRING, "value") },
	  .super_type = ANNOTATION },
	EVENT(EXECUTION, "jdk.ExecutionSample", "Method Profiling Sample", THREAD("sampledThread"),
	      STACK, STATE),
	EVENT(WALL, "profiler.WallClockSample", "Wall Clock Sample", THREAD("sampledThread"), STACK,
	      STATE, FIELD(INT, "samples")),
	EVENT(ALLOCATION, "jdk.ObjectAllocationSample", "Object Allocation Sample",
	      THREAD("eventThread"), STACK, CLASS("objectClass"), AMOUNT("weight")),
	EVENT(LIVE, "profiler.LiveObject", "Live Object", THREAD("eventThread"), STACK,
	      CLASS("objectClass"), AMOUNT("allocationSize"),
	      { "allocationTime", PI_JFR_LONG, TICKS }),
	EVENT(MALLOC, "profiler.Malloc", "Native Allocation", THREAD("eventThread"), STACK,
	      FIELD(LONG, "address"), AMOUNT("size")),
	EVENT(MONITOR, "jdk.JavaMonitorEnter", "Java Monitor Blocked", DURATION,
	      THREAD("eventThread"), STACK, CLASS("monitorClass"), THREAD("previousOwner"),
	      FIELD(LONG, "address")),
	EVENT(EXCEPTION, "jdk.JavaExceptionThrow", "Java Exception", THREAD("eventThread"), STACK,
	      FIELD(STRING, "message"), CLASS("thrownClass"), FIELD(LONG, "count")),
	EVENT(COMPILATION, "jdk.Compilation", "Compilation", DURATION, THREAD("eventThread"),
	      METHOD, FIELD(INT, "compileLevel"), FIELD(BOOLEAN, "succeded"),
	      FIELD(BOOLEAN, "isOsr")),
	EVENT(DEOPTIMIZATION, "jdk.Deoptimization", "Deoptimization", THREAD("eventThread"), STACK,
	      METHOD),
	EVENT(OTHER, "pinspect.Sample", "Other Sample", THREAD("eventThread"), STACK,
	      FIELD(LONG, "amount"), FIELD(STRING, "event")),
	EVENT(TASK, "pinspect.Task", "Task", DURATION, THREAD("eventThread"), FIELD(STRING, "name"),
	      FIELD(STRING, "domain")),
	EVENT(COLLECTION, "jdk.GarbageCollection", "Garbage Collection", DURATION,
	      FIELD(INT, "gcId"), FIELD(STRING, "name"), FIELD(STRING, "cause"),
	      { "sumOfPauses", PI_JFR_LONG, SPAN }, { "longestPause", PI_JFR_LONG, SPAN }),
	EVENT(PAUSE, "jdk.GCPhasePause", "GC Phase Pause", DURATION, THREAD("eventThread"),
	      FIELD(INT, "gcId"), FIELD(STRING, "name")),
	EVENT(YOUNG, "jdk.YoungGarbageCollection", "Young Garbage Collection", DURATION,
	      FIELD(INT, "gcId")),
	EVENT(OLD, "jdk.OldGarbageCollection", "Old Garbage Collection", DURATION,
	      FIELD(INT, "gcId")),
	/* We have none of these two, but views of `jfr` need the types. */
	EVENT(ERROR, "jdk.JavaErrorThrow", "Java Error", THREAD("eventThread"), STACK,
	      FIELD(STRING, "message"), CLASS("thrownClass")),
	EVENT(HEAP, "jdk.GCHeapSummary", "Heap Summary", FIELD(INT, "gcId"), FIELD(STRING, "when"),
	      AMOUNT("heapUsed")),
	EVENT(SAFEPOINT, "jdk.SafepointBegin", "Safepoint Begin", DURATION, THREAD("eventThread")),
	EVENT(OPERATION, "jdk.ExecuteVMOperation", "VM Operation", DURATION, THREAD("eventThread"),
	      FIELD(STRING, "operation"), FIELD(BOOLEAN, "safepoint")),
	EVENT(SETTING, "jdk.ActiveSetting", "Recording Setting", FIELD(LONG, "id"),
	      FIELD(STRING, "name"), FIELD(STRING, "value")),
	EVENT(JVM, "jdk.JVMInformation", "JVM Information", FIELD(STRING, "javaArguments"),
	      FIELD(LONG, "pid")),
};

/* The metadata is a tree of elements, whose strings are numbered in a table before it. */
struct metadata {
	struct pi_buffer tree;
	struct pi_tally strings;
};

struct decimal {
	char text[12];
};

static struct decimal decimal(unsigned number)
{
	struct decimal result;

	snprintf(result.text, sizeof(result.text), "%u", number);
	return result;
}

void pi_jfr_put_numbers(struct pi_buffer *buffer, const uint64_t *numbers, size_t count)
{
	/* Up to here, JFR's integers are plain varints. */
	for (size_t i = 0; i < count; i++)
		pi_buffer_varint(buffer, PI_MIN(numbers[i], INT64_MAX));
}

void pi_jfr_string(struct pi_buffer *buffer, const char *text)
{
	pi_buffer_varint(buffer, UTF8_STRING);
	pi_buffer_safe_text(buffer, text);
}

void pi_jfr_end_event(struct pi_buffer *buffer, size_t start)
{
	uint8_t scratch[PI_MAX_VARINT];
	size_t body = buffer->count - start, size = body + 1;

	while (body + pi_store_varint(scratch, size) != size)
		size++;
	pi_buffer_insert_varint(buffer, start, size);
}

static void put_word(struct metadata *metadata, const char *text)
{
	struct pi_sum *sum = pi_tally_add(&metadata->strings, text, strlen(text) + 1, 0);

	if (sum)
		pi_buffer_varint(&metadata->tree, (uint64_t)(sum - metadata->strings.sums.items));
	metadata->tree.failed |= !sum;
}

struct attribute {
	const char *key, *value; /* it is left out if the value is NULL */
};

#define ATTRIBUTES 4
#define put_element(metadata, name, children, ...) \
	put_attributes(metadata, name, children, (struct attribute[ATTRIBUTES]){ __VA_ARGS__ })

static void put_attributes(struct metadata *metadata, const char *name, size_t children,
			   const struct attribute *attributes)
{
	size_t count = 0;

	for (size_t i = 0; i < ATTRIBUTES; i++)
		count += attributes[i].value != NULL;
	put_word(metadata, name);
	pi_buffer_varint(&metadata->tree, count);
	for (size_t i = 0; i < ATTRIBUTES; i++) {
		if (attributes[i].value) {
			put_word(metadata, attributes[i].key);
			put_word(metadata, attributes[i].value);
		}
	}
	pi_buffer_varint(&metadata->tree, children);
}

static void annotate(struct metadata *metadata, enum pi_jfr_type type, const char *key,
		     const char *value)
{
	struct decimal id = decimal(type);

	put_element(metadata, "annotation", 0, { "class", id.text }, { key, value });
}

static void put_type(struct metadata *metadata, const struct type *type)
{
	bool is_unit = type->id == PI_JFR_TIMESTAMP || type->id == PI_JFR_TIMESPAN ||
		       type->id == PI_JFR_DATA_AMOUNT;
	size_t fields = 0, annotations = type->label ? 2 : is_unit;
	struct decimal id = decimal(type->id);

	while (fields < MAX_FIELDS && type->fields[fields].name)
		fields++;
	put_element(metadata, "class", fields + annotations, { "id", id.text },
		    { "name", type->name }, { "superType", type->super_type },
		    { "simpleType", type->simple ? "true" : NULL });
	for (const struct field *field = type->fields; field < type->fields + fields; field++) {
		id = decimal(field->type);
		put_element(metadata, "field", field->form >= TICKS, { "name", field->name },
			    { "class", id.text },
			    { "constantPool", field->form == CONSTANT ? "true" : NULL },
			    { "dimension", field->form == ARRAY ? "1" : NULL });
		if (field->form >= TICKS)
			annotate(metadata,
				 field->form == TICKS  ? PI_JFR_TIMESTAMP
				 : field->form == SPAN ? PI_JFR_TIMESPAN
						       : PI_JFR_DATA_AMOUNT,
				 "value", field->form == BYTES ? "BYTES" : "TICKS");
	}
	if (is_unit)
		annotate(metadata, PI_JFR_CONTENT_TYPE, NULL, NULL);
	if (type->label) {
		annotate(metadata, PI_JFR_LABEL, "value", type->label);
		annotate(metadata, PI_JFR_CATEGORY, "value-0", "Java Virtual Machine");
	}
}

void pi_jfr_metadata(struct pi_buffer *buffer)
{
	struct metadata metadata = { 0 };
	size_t start = buffer->count;

	put_element(&metadata, "root", 2, { 0 });
	put_element(&metadata, "metadata", PI_COUNT(types), { 0 });
	for (size_t i = 0; i < PI_COUNT(types); i++)
		put_type(&metadata, &types[i]);
	put_element(&metadata, "region", 0, { "locale", "en_US" }, { "gmtOffset", "0" });

	/* The type, then the start, the duration and the metadata's id. */
	pi_buffer_put(buffer, (uint8_t[]){ PI_JFR_METADATA, 0, 0, 1 }, 4);
	pi_buffer_varint(buffer, metadata.strings.sums.count);
	for (size_t i = 0; i < metadata.strings.sums.count; i++)
		pi_jfr_string(buffer, metadata.strings.sums.items[i].key);
	pi_buffer_put(buffer, metadata.tree.items, metadata.tree.count);
	pi_jfr_end_event(buffer, start);
	buffer->failed |= metadata.tree.failed;
	pi_buffer_clear(&metadata.tree);
	pi_tally_clear(&metadata.strings);
}
