/*
 * jitprofiling.h: the iJIT API, with which a code generator tells a profiler what its code is
 * called. Link with -littnotify. The first call loads the collector that $INTEL_JIT_PROFILER64
 * names. Every call is thread-safe, and what it is given may be freed once it returns.
 */
#ifndef __JITPROFILING_H__
#define __JITPROFILING_H__

#ifdef __cplusplus
extern "C" {
#endif

#define JITAPI

typedef enum iJIT_jvm_event {
	iJVM_EVENT_TYPE_SHUTDOWN = 2,
	iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED = 13, /* takes an iJIT_Method_Load */
	iJVM_EVENT_TYPE_METHOD_UNLOAD_START,
	iJVM_EVENT_TYPE_METHOD_UPDATE, /* likewise */
	iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED,
	iJVM_EVENT_TYPE_METHOD_UPDATE_V2,
	iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2 = 21,
	iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3
} iJIT_JVM_EVENT;

typedef enum _iJIT_IsProfilingActiveFlags {
	iJIT_NOTHING_RUNNING,
	iJIT_SAMPLING_ON
} iJIT_IsProfilingActiveFlags;

typedef enum _iJIT_CodeArchitecture {
	iJIT_CA_NATIVE,
	iJIT_CA_32,
	iJIT_CA_64
} iJIT_CodeArchitecture;

typedef struct _LineNumberInfo {
	unsigned int Offset; /* where the line's code ends */
	unsigned int LineNumber;
} LineNumberInfo, *pLineNumberInfo;

/* A load replaces whatever had those addresses. */
typedef struct _iJIT_Method_Load {
	unsigned int method_id;
	char *method_name;
	void *method_load_address;
	unsigned int method_size;
	unsigned int line_number_size;
	pLineNumberInfo line_number_table;
	unsigned int class_id;
	char *class_file_name;
	char *source_file_name;
} iJIT_Method_Load, *piJIT_Method_Load;

typedef struct _iJIT_Method_Load_V2 {
	unsigned int method_id;
	char *method_name;
	void *method_load_address;
	unsigned int method_size;
	unsigned int line_number_size;
	pLineNumberInfo line_number_table;
	char *class_file_name;
	char *source_file_name;
	char *module_name;
} iJIT_Method_Load_V2, *piJIT_Method_Load_V2;

typedef struct _iJIT_Method_Load_V3 {
	unsigned int method_id;
	char *method_name;
	void *method_load_address;
	unsigned int method_size;
	unsigned int line_number_size;
	pLineNumberInfo line_number_table;
	char *class_file_name;
	char *source_file_name;
	char *module_name;
	iJIT_CodeArchitecture module_arch;
} iJIT_Method_Load_V3, *piJIT_Method_Load_V3;

typedef struct _iJIT_Method_Inline_Load {
	unsigned int method_id;
	unsigned int parent_method_id;
	char *method_name;
	void *method_load_address;
	unsigned int method_size;
	unsigned int line_number_size;
	pLineNumberInfo line_number_table;
	char *class_file_name;
	char *source_file_name;
} iJIT_Method_Inline_Load, *piJIT_Method_Inline_Load;

/* Counts up from 1. */
unsigned int iJIT_GetNewMethodID(void);

iJIT_IsProfilingActiveFlags iJIT_IsProfilingActive(void);

/* 1 if a collector took the event, else 0. */
int iJIT_NotifyEvent(iJIT_JVM_EVENT type, void *data);

#ifdef __cplusplus
}
#endif

#endif
