package com.ibm.perfutil;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * The software trace facility (SWTRACE).
 *
 * <p>The facility belongs to the user, not to a process: one process can turn it on, others write
 * hooks, and a later one saves them. {@code pinspect swtrace} and {@code perfutil.h} control the
 * same facility. Any thread may call any method; none throws an exception.
 *
 * <pre>
 * Trace.SwtraceInit(0);
 * Trace.SwtraceEnable(200);
 * Trace.SwtraceOn();
 * Trace.SwtraceTraceHookInt(200, 1, 42);
 * Trace.SwtraceOff();
 * Trace.SwtraceWriteBufferToFile();
 * Trace.SwtraceTerminate();
 * </pre>
 */
public final class Trace {
    /** The call succeeded. */
    public static final int SUCCESS = 0;
    /** An argument is out of range; nothing was done. */
    public static final int ERROR_INVALID_ARGUMENT = 1;
    /** No process has called {@link #SwtraceInit}, or the facility was terminated since. */
    public static final int ERROR_NOT_INITIALIZED = 2;
    /** The call needs tracing to be on. */
    public static final int ERROR_NOT_ON = 3;
    /** Tracing is on, or another process does not let go of the facility. */
    public static final int ERROR_BUSY = 4;
    /** The hook was dropped, and counted. */
    public static final int ERROR_BUFFER_FULL = 5;
    /** Permission was denied, or the runtime folder is not private. */
    public static final int ERROR_PERMISSION = 6;
    /** Memory or disk space is out. */
    public static final int ERROR_NO_SPACE = 7;
    /** This machine or installation cannot do it. */
    public static final int ERROR_NOT_SUPPORTED = 8;
    /** The facility's files are damaged; initialise it again. */
    public static final int ERROR_DAMAGED = 9;
    /** A system call failed in another way. */
    public static final int ERROR_SYSTEM = 10;
    /** Every major code, those of the system included. */
    public static final int ALL_MAJORS = -1;
    /** The system major for page faults. */
    public static final int MAJOR_EXCEPTION = 0x03;
    /** The system major for interrupts. */
    public static final int MAJOR_INTERRUPT = 0x04;
    /** The system major for system calls. */
    public static final int MAJOR_SYSCALL = 0x05;
    /** The system major for samples with stacks. */
    public static final int MAJOR_TPROF = 0x10;
    /** The system major for context switches. */
    public static final int MAJOR_DISPATCH = 0x12;
    /** The system major for mappings of code. */
    public static final int MAJOR_MODULE_MAP = 0x19;
    /** The major is disabled or invalid. */
    public static final int MAJOR_NOT_ENABLED = 0;
    /** The major is enabled, and its hooks carry only their time. */
    public static final int MAJOR_ENABLED_NOMM = 1;
    /** The major is enabled, and its hooks carry metrics. */
    public static final int MAJOR_ENABLED_MM = -1;
    /** When the buffer is full, new hooks are dropped. */
    public static final int MODE_STOP = 0;
    /** When the buffer is full, the oldest hooks are overwritten. */
    public static final int MODE_WRAP = 1;
    /** A background process keeps moving hooks to a file. */
    public static final int MODE_STREAM = 2;
    /** The writing thread's CPU time so far. */
    public static final int METRIC_CPU_TIME = 0x1;
    /** The writing thread's page faults so far. */
    public static final int METRIC_PAGE_FAULTS = 0x2;
    /** The writing thread's context switches so far. */
    public static final int METRIC_SWITCHES = 0x4;
    /** The most bytes that one hook holds. */
    public static final int MAX_HOOK_DATA = 65532;
    /** The most TPROF ticks a second. */
    public static final int MAX_PROFILER_RATE = 10000;

    /** A byte for each major, in shared memory: not 0 while its hooks have nothing to do. */
    private static final ByteBuffer QUIET_MAJORS;

    /** Reading this keeps the compiler from moving a read of QUIET_MAJORS out of a loop. */
    private static volatile int fence;

    static {
        NativeLibrary.load();
        QUIET_MAJORS = quietMajors();
    }

    private Trace() {}

    /**
     * Makes an empty buffer in {@link #MODE_STOP}. Tracing is then off, and no major is enabled.
     * Fails while tracing is on.
     *
     * @param size bytes for each processor; 3 MB unless it is from 4 KB to 1 GB
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceInit(int size);

    /**
     * Like {@link #SwtraceInit}, with a mode.
     *
     * @param size bytes for each processor; 3 MB unless it is from 4 KB to 1 GB
     * @param mode a {@code MODE_} constant
     * @param file a stream's file, which is emptied; null for swtrace.nrm2, and in the other modes
     * @return {@link #SUCCESS} or an error
     */
    public static int SwtraceInitMode(int size, int mode, String file) {
        return init(size, mode, toC(file));
    }

    /**
     * Ends tracing and frees the buffer.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceTerminate();

    /**
     * Empties the buffer, and a stream's file. Nothing else changes.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceDiscard();

    /**
     * Enables a major code, without metrics.
     *
     * @param major 2 to 255, or {@link #ALL_MAJORS}
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceEnable(int major);

    /**
     * Enables a major code whose hooks carry metrics. A system major carries none.
     *
     * @param major 2 to 255, or {@link #ALL_MAJORS}
     * @param metrics {@code METRIC_} constants, joined with {@code |}
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceEnableMetrics(int major, int metrics);

    /**
     * Disables a major code.
     *
     * @param major 2 to 255, or {@link #ALL_MAJORS}
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceDisable(int major);

    /**
     * Turns tracing on. While it is on or suspended, this succeeds and does nothing.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceOn();

    /**
     * Turns tracing off. While it is off, this succeeds and does nothing.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceOff();

    /**
     * Stops writing to the buffer, but leaves tracing on. Fails while tracing is off.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceSuspend();

    /**
     * Writes to the buffer again. Fails while tracing is off.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceResume();

    /**
     * Says whether tracing is on.
     *
     * @return true also while it is suspended
     */
    public static native boolean IsSwtraceOn();

    /**
     * Says whether hooks are written.
     *
     * @return true if tracing is on and not suspended
     */
    public static native boolean IsSwtraceActive();

    /**
     * Says whether a major code is enabled. This changes nothing.
     *
     * @param major any number
     * @return {@link #MAJOR_NOT_ENABLED}, {@link #MAJOR_ENABLED_NOMM} or
     *     {@link #MAJOR_ENABLED_MM}
     */
    public static native int SwtraceQueryMajor(int major);

    /**
     * Has {@link #MAJOR_TPROF} sample by CPU time. The rate is 100 at first.
     *
     * @param rate ticks a second, from 1 to {@link #MAX_PROFILER_RATE}
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceSetProfilerRate(int rate);

    /**
     * Has {@link #MAJOR_TPROF} sample by an event.
     *
     * @param event one that {@code pinspect doctor} lists, such as page-faults
     * @param count events between ticks; 0 for the event's default
     * @return {@link #SUCCESS} or an error
     */
    public static int SwtraceSetProfilerEvent(String event, int count) {
        return setEvent(toC(event), count);
    }

    /**
     * Saves the trace as swtrace.nrm2 in the current folder. The buffer and the state stay as they
     * are.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int SwtraceWriteBufferToFile();

    /**
     * Like {@link #SwtraceWriteBufferToFile()}, to any file.
     *
     * @param file null for swtrace.nrm2
     * @return {@link #SUCCESS} or an error
     */
    public static int SwtraceSave(String file) {
        return save(toC(file));
    }

    /**
     * Writes a hook with a number, if its major is enabled and tracing is active.
     *
     * @param major 2 to 255
     * @param minor any number
     * @param value any number
     * @return {@link #SUCCESS} if it was written or is not wanted, else an error
     */
    public static int SwtraceTraceHookInt(int major, int minor, int value) {
        return isQuiet(major) ? SUCCESS : hookInt(major, minor, value);
    }

    /**
     * Writes a hook with bytes, if its major is enabled and tracing is active.
     *
     * @param major 2 to 255
     * @param minor any number
     * @param len how many of the first bytes to write, at most {@link #MAX_HOOK_DATA}
     * @param buffer not null
     * @return {@link #SUCCESS} if it was written or is not wanted, else an error
     */
    public static int SwtraceTraceHookBuf(int major, int minor, int len, byte[] buffer) {
        if (buffer == null || len < 0 || len > buffer.length || len > MAX_HOOK_DATA)
            return ERROR_INVALID_ARGUMENT;
        return isQuiet(major) ? SUCCESS : hookBuf(major, minor, len, buffer);
    }

    /**
     * Prepares instruction tracing, with nothing enabled. It needs {@link #SwtraceInit} first, and
     * {@link #SwtraceWriteBufferToFile()} saves its trace too.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceInit();

    /**
     * Ends instruction tracing. What was traced stays in the buffer.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceTerminate();

    /**
     * Enables every process that you may trace. Like its siblings, it fails while tracing is on.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnableAll();

    /**
     * Enables every thread of this process.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnableCurrent();

    /**
     * Enables the calling thread alone; on a virtual thread, its carrier.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnableThread();

    /**
     * Enables a process.
     *
     * @param pid one that you may trace
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnablePid(int pid);

    /**
     * Enables the processes that you may trace from a process id up, new ones included.
     *
     * @param startpid the lowest
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnableGreater(int startpid);

    /**
     * Enables the processes that you may trace in a range, new ones included.
     *
     * @param startpid the lowest
     * @param endpid the highest
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnableRange(int startpid, int endpid);

    /**
     * Enables all of these processes, or none.
     *
     * @param pidlist processes that you may trace
     * @param pidcnt how many of the first to take, 1 to 50
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceEnableList(int[] pidlist, int pidcnt);

    /**
     * Turns instruction tracing off, and leaves nothing enabled.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceDisable();

    /**
     * Traces the instructions of what is enabled. This process is translated. Others are
     * stepped, but only with {@code PINSPECT_ITRACE_ENGINE=step} in the environment.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceOn();

    /**
     * Stops tracing instructions. {@link #ItraceOn} adds to the same trace.
     *
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceOff();

    /**
     * Keeps the ticks of pinspect's sampler from swamping an instruction trace.
     *
     * @param skipcount one tick of so many reaches a traced thread; at first 50, and 0 for all
     * @return {@link #SUCCESS} or an error
     */
    public static native int ItraceSetSkipCount(int skipcount);

    /**
     * Puts a result into words.
     *
     * @param result what a method of this class gave
     * @return a few words
     */
    public static native String errorText(int result);

    /**
     * Gives the cause of this thread's latest failure, other than a hook's. On a virtual thread it
     * is the carrier's.
     *
     * @return a message, or "" if there was no failure
     */
    public static String lastError() {
        return new String(lastErrorBytes(), StandardCharsets.UTF_8);
    }

    private static boolean isQuiet(int major) {
        boolean quiet = (major & ~255) == 0 && QUIET_MAJORS.get(major) != 0;
        int unused = fence; // the compiler drops the load, but keeps its order
        return quiet;
    }

    /**
     * JNI's own strings are not UTF-8 beyond the basic plane. C cuts a text at a NUL, so one
     * becomes "".
     */
    private static byte[] toC(String text) {
        if (text == null)
            return null;
        byte[] bytes = (text.indexOf(0) < 0 ? text : "").getBytes(StandardCharsets.UTF_8);
        return Arrays.copyOf(bytes, bytes.length + 1);
    }

    private static native ByteBuffer quietMajors();
    private static native int init(int size, int mode, byte[] file);
    private static native int setEvent(byte[] event, int count);
    private static native int save(byte[] file);
    private static native int hookInt(int major, int minor, int value);
    private static native int hookBuf(int major, int minor, int len, byte[] buffer);
    private static native byte[] lastErrorBytes();
}
