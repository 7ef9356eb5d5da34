package com.ibm.perfutil;

/**
 * What this machine permits, what is being measured, and per-thread time (PTT).
 *
 * <p>A query that ends in {@code Supported} tries the mechanism as the calling user; after a no,
 * {@link #lastError} has the reason. The others answer for all processes of that user. Results are
 * the constants of {@link Trace}. Any thread may call any method; none throws an exception.
 */
public final class PerfUtil {
    /** The most metrics that PTT can have. */
    public static final int PTT_MAX_METRICS = 8;
    /** Hardware events count in both modes if the kernel allows it, else in user mode. */
    public static final int MODE_PERMITTED = 0;
    /** Hardware events count in user mode. */
    public static final int MODE_USER = 1;
    /** Hardware events count in the kernel. */
    public static final int MODE_KERNEL = 2;
    /** Hardware events count in both. */
    public static final int MODE_BOTH = 3;

    static {
        NativeLibrary.load();
    }

    private PerfUtil() {}

    /**
     * Tries sampling by CPU time.
     *
     * @return whether it works
     */
    public static native boolean IsTprofSupported();

    /**
     * Tries sampling by a hardware event.
     *
     * @return whether it works
     */
    public static native boolean IsEventTprofSupported();

    /**
     * Looks for a recording that samples CPU time or an event.
     *
     * @return whether there is one
     */
    public static native boolean IsTprofActive();

    /**
     * Tries instruction tracing.
     *
     * @return whether it works
     */
    public static native boolean IsItraceSupported();

    /**
     * Tries to make a memory cgroup, as {@code pinspect rmss} does.
     *
     * @return whether it works
     */
    public static native boolean IsRmssSupported();

    /**
     * Tries to read the processors' idle time.
     *
     * @return whether it works
     */
    public static native boolean IsAiSupported();

    /**
     * Looks for a process that measures the processors' idle time.
     *
     * @return whether there is one
     */
    public static native boolean IsAiActive();

    /**
     * Tries to count cycles and instructions.
     *
     * @return whether it works
     */
    public static native boolean IsCpiSupported();

    /**
     * Tries to read a thread's CPU time.
     *
     * @return whether it works
     */
    public static native boolean IsPttSupported();

    /**
     * Looks for a process whose threads are measured.
     *
     * @return whether there is one
     */
    public static native boolean IsPttActive();

    /**
     * Looks at this process.
     *
     * @return whether its threads are measured
     */
    public static native boolean IsPttActiveForCurrentProcess();

    /**
     * Looks at one process.
     *
     * @param pid its id
     * @return whether it exists and its threads are measured
     */
    public static native boolean IsPttActiveForProcess(int pid);

    /**
     * Tries sampling Java stacks by CPU time.
     *
     * @return whether it works
     */
    public static native boolean IsCallstackSamplingSupported();

    /**
     * Tries sampling Java stacks by a hardware event.
     *
     * @return whether it works
     */
    public static native boolean IsEventCallstackSamplingSupported();

    /**
     * Looks for a recording that samples stacks.
     *
     * @return whether there is one
     */
    public static native boolean IsCallstackSamplingActive();

    /**
     * Looks at one process.
     *
     * @param pid its id
     * @return whether it exists and its stacks are sampled
     */
    public static native boolean IsCallstackSamplingActiveForProcess(int pid);

    /**
     * Tries a hardware counter.
     *
     * @return whether it counts
     */
    public static native boolean IsPerfCtrAccessSupported();

    /**
     * Tries a hardware event by its generic name.
     *
     * @return whether it counts
     */
    public static native boolean IsPerfCtrEventAccessSupported();

    /**
     * Tries tracing interrupts.
     *
     * @return whether it works
     */
    public static native boolean AreInterruptHooksSupported();

    /**
     * Looks for a recording of interrupts.
     *
     * @return whether there is one
     */
    public static native boolean AreInterruptsHooked();

    /**
     * Tries tracing context switches.
     *
     * @return whether it works
     */
    public static native boolean IsDispatchHookSupported();

    /**
     * Looks for a recording of context switches.
     *
     * @return whether there is one
     */
    public static native boolean IsDispatcherHooked();

    /**
     * Asks the CPU or the firmware.
     *
     * @return whether they show a hypervisor
     */
    public static native boolean IsVirtualMachine();

    /**
     * Finds the kernel's half of the address space.
     *
     * @return its lowest address, as an unsigned number, or 0
     */
    public static native long GetSystemAddressRangeStart();

    /**
     * Turns PTT on for all threads of this process.
     *
     * @param metrics generic event names or raw codes; null or empty for time alone
     * @param mode one of the {@code MODE_} constants
     * @return {@link Trace#SUCCESS} or an error; {@link Trace#ERROR_BUSY} if it is on already
     */
    public static native int PttInit(String[] metrics, int mode);

    /**
     * Turns PTT off.
     *
     * @return {@link Trace#SUCCESS} or {@link Trace#ERROR_NOT_INITIALIZED}
     */
    public static native int PttTerminate();

    /**
     * Reads the calling thread's CPU time; in a virtual thread, that of its carrier. With PTT on,
     * this seldom needs a system call.
     *
     * @return nanoseconds, never fewer than before on this operating-system thread
     */
    public static native long PttGetThreadTime();

    /**
     * Reads the counts of that same thread since its first PTT call.
     *
     * @param values gets one for each metric
     * @return {@link Trace#SUCCESS} or an error
     */
    public static native int PttGetThreadMetrics(long[] values);

    /**
     * Explains the latest failure on this thread, or the latest mechanism that it found
     * unsupported.
     *
     * @return the cause, or an empty string
     */
    public static String lastError() {
        return Trace.lastError();
    }
}
