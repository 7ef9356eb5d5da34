/*
 * em.h: the types and handles of the execution manager, which decides which compiler a method
 * gets and when. A runtime includes em_vm.h, and a compiler em_jit.h. See docs/reference/em.md.
 */
#ifndef EM_H
#define EM_H

#define OPEN_EM "em"
#define OPEN_EM_VERSION "1.0"

typedef void *EM_Handle;	     /* a manager */
typedef void *JIT_Handle;	     /* a named instance of a compiler */
typedef void *PC_Handle;	     /* a named profile collector */
typedef void *Method_Profile_Handle; /* what one collector has for one method */
typedef void *Method_Handle;	     /* the runtime's own; never NULL */

typedef enum JIT_Result {
	JIT_SUCCESS,
	JIT_FAILURE
} JIT_Result;

typedef enum EM_JIT_PC_Role {
	EM_JIT_PROFILE_ROLE_GEN = 1, /* emits the code that counts */
	EM_JIT_PROFILE_ROLE_USE = 2  /* reads the counts */
} EM_JIT_PC_Role;

typedef enum EM_PCTYPE {
	EM_PCTYPE_ENTRY_BACKEDGE = 1,
	EM_PCTYPE_EDGE = 2,
	EM_PCTYPE_VALUE = 3
} EM_PCTYPE;

#endif
