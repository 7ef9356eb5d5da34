/* layout.h: where this JVM keeps things, from the gHotSpotVM* tables that it exports. */
#ifndef PI_UNWIND_HOTSPOT_LAYOUT_H
#define PI_UNWIND_HOTSPOT_LAYOUT_H

#include "sys/memory.h"
#include "unwind/elf/elf.h"

/* The value of an entry that this release does not have. */
#define PI_ABSENT UINT64_MAX

/* X(our name, HotSpot's, needed). "Type::field" gives an offset or a static field's address, and a
 * type alone gives its size. Of the names between '|', whichever exists counts. */
#define PI_LAYOUT_ENTRIES(X)                                                                     \
	X(major_version, "Abstract_VM_Version::_vm_major_version", true)                         \
	X(call_stub_return, "StubRoutines::_call_stub_return_address", true)                     \
	X(heap_list, "CodeCache::_heaps", false)                                                 \
	X(only_heap, "CodeCache::_heap", false)                                                  \
	X(array_length, "GrowableArrayBase::_len|GenericGrowableArray::_len", true)              \
	X(array_data, "GrowableArray<int>::_data", true)                                         \
	X(heap_memory, "CodeHeap::_memory", true)                                                \
	X(heap_segment_map, "CodeHeap::_segmap", true)                                           \
	X(heap_segment_shift, "CodeHeap::_log2_segment_size", true)                              \
	X(space_low, "VirtualSpace::_low_boundary", true)                                        \
	X(space_high, "VirtualSpace::_high_boundary", true)                                      \
	X(block_size, "HeapBlock", true)                                                         \
	X(block_used, "HeapBlock::Header::_used", true)                                          \
	X(blob_name, "CodeBlob::_name", true)                                                    \
	X(blob_size, "CodeBlob::_size", true)                                                    \
	X(blob_frame_size, "CodeBlob::_frame_size", true)                                        \
	X(blob_frame_complete, "CodeBlob::_frame_complete_offset", true)                         \
	X(blob_code_begin, "CodeBlob::_code_begin", false)                                       \
	X(blob_code_offset, "CodeBlob::_code_offset", false)                                     \
	X(blob_data_offset, "CodeBlob::_data_offset", true)                                      \
	X(blob_relocation_size, "CodeBlob::_relocation_size", false)                             \
	X(blob_mutable_data, "CodeBlob::_mutable_data", false)                                   \
	X(blob_mutable_size, "CodeBlob::_mutable_data_size", false)                              \
	X(nmethod_size, "nmethod", true)                                                         \
	X(nmethod_method, "nmethod::_method|CompiledMethod::_method", true)                      \
	X(nmethod_id, "nmethod::_compile_id", true)                                              \
	X(nmethod_level, "nmethod::_comp_level", true)                                           \
	X(nmethod_entry_bci, "nmethod::_entry_bci", true)                                        \
	X(nmethod_original_pc, "nmethod::_orig_pc_offset", true)                                 \
	X(nmethod_entry, "nmethod::_verified_entry_point", false)                                \
	X(nmethod_entry_offset, "nmethod::_verified_entry_offset", false)                        \
	X(nmethod_deopt, "CompiledMethod::_deopt_handler_begin", false)                          \
	X(nmethod_deopt_mh, "CompiledMethod::_deopt_mh_handler_begin", false)                    \
	X(nmethod_deopt_offset,                                                                  \
	  "nmethod::_deopt_handler_offset|nmethod::_deoptimize_offset|nmethod::_deopt_handler_"  \
	  "entry_offset",                                                                        \
	  false)                                                                                 \
	X(nmethod_deopt_mh_offset,                                                               \
	  "nmethod::_deopt_mh_handler_offset|nmethod::_deoptimize_mh_offset", false)             \
	X(nmethod_metadata_offset, "nmethod::_metadata_offset", false)                           \
	X(nmethod_pcs_offset, "nmethod::_scopes_pcs_offset", true)                               \
	X(nmethod_scopes, "CompiledMethod::_scopes_data_begin", false)                           \
	X(nmethod_scopes_offset, "nmethod::_scopes_data_offset", false)                          \
	X(nmethod_dependencies_offset, "nmethod::_dependencies_offset", false)                   \
	X(nmethod_immutable_data, "nmethod::_immutable_data", false)                             \
	X(nmethod_immutable_size, "nmethod::_immutable_data_size", false)                        \
	X(pc_desc_size, "PcDesc", true)                                                          \
	X(pc_desc_pc, "PcDesc::_pc_offset", true)                                                \
	X(pc_desc_scope, "PcDesc::_scope_decode_offset", true)                                   \
	X(method_const, "Method::_constMethod", true)                                            \
	X(const_size, "ConstMethod", true)                                                       \
	X(const_words, "ConstMethod::_constMethod_size", true)                                   \
	X(const_pool, "ConstMethod::_constants", true)                                           \
	X(const_flags, "ConstMethod::_flags|ConstMethod::_flags._flags", true)                   \
	X(const_code_size, "ConstMethod::_code_size", true)                                      \
	X(const_name_index, "ConstMethod::_name_index", true)                                    \
	X(const_descriptor_index, "ConstMethod::_signature_index", true)                         \
	X(pool_size, "ConstantPool", true)                                                       \
	X(pool_holder, "ConstantPool::_pool_holder", true)                                       \
	X(pool_length, "ConstantPool::_length", true)                                            \
	X(klass_name, "Klass::_name", true)                                                      \
	X(symbol_length, "Symbol::_length", true)                                                \
	X(symbol_body, "Symbol::_body", true)                                                    \
	X(interpreter_code, "AbstractInterpreter::_code", true)                                  \
	X(queue_buffer, "StubQueue::_stub_buffer", true)                                         \
	X(queue_end, "StubQueue::_queue_end", true)                                              \
	X(codelet_size, "InterpreterCodelet::_size", true)                                       \
	X(codelet_description, "InterpreterCodelet::_description", true)                         \
	X(thread_size, "JavaThread", false)                                                      \
	X(thread_list, "ThreadsSMRSupport::_java_thread_list", false)                            \
	X(list_length, "ThreadsList::_length", false)                                            \
	X(list_threads, "ThreadsList::_threads", false)                                          \
	X(first_thread, "Threads::_thread_list", false)                                          \
	X(next_thread, "JavaThread::_next", false)                                               \
	X(thread_object, "JavaThread::_threadObj", false)                                        \
	X(os_thread, "JavaThread::_osthread|Thread::_osthread", false)                           \
	X(os_thread_id, "OSThread::_thread_id", false)                                           \
	X(narrow_base,                                                                           \
	  "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base", \
	  false)                                                                                 \
	X(narrow_shift,                                                                          \
	  "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._"    \
	  "shift",                                                                               \
	  false)                                                                                 \
	X(java_heap, "Universe::_collectedHeap", false)                                          \
	X(heap_reserved, "CollectedHeap::_reserved", false)                                      \
	X(perf_prologue, "PerfMemory::_prologue", false)                                         \
	X(may_redefine, "JvmtiExport::_can_hotswap_or_post_breakpoint", false)                   \
	X(flag_table, "JVMFlag::flags|Flag::flags", false)                                       \
	X(flag_count, "JVMFlag::numFlags|Flag::numFlags", false)                                 \
	X(flag_size, "JVMFlag|Flag", false)                                                      \
	X(flag_name, "JVMFlag::_name|Flag::_name", false)                                        \
	X(flag_attributes, "JVMFlag::_flags|Flag::_flags", false)                                \
	X(flag_address, "JVMFlag::_addr|Flag::_addr", false)

struct pi_layout {
#define X(name, theirs, needed) uint64_t name;
	PI_LAYOUT_ENTRIES(X)
#undef X
};

/* -ENOENT names what is missing; -EAGAIN means that the tables cannot be read now. */
PI_MUST_CHECK int pi_layout_read(struct pi_memory *memory, struct pi_elf *libjvm, uint64_t bias,
				 struct pi_layout *layout, struct pi_err *err);

#endif
