package com.ibm.perfutil;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/**
 * Describes a program's work to {@code pinspect record -e itt}: tasks, markers and counters.
 *
 * <pre>{@code
 * static final Itt.Task REQUEST = Itt.task("shop", "request");
 *
 * try (Itt.Scope scope = REQUEST.begin()) {
 *     handle();
 * }
 * }</pre>
 *
 * <p>Unless the JVM was started with pinspect's collector, nothing is loaded and the calls do
 * nothing. All methods are thread-safe. Names are kept as long as the process runs.
 */
public final class Itt {
    private static final boolean ENABLED = start();
    private static final MethodHandle IS_VIRTUAL = findIsVirtual();
    private static final Scope NOTHING = () -> {};
    private static final Scope ON_PLATFORM_THREAD = Itt::pop;
    private static final ThreadLocal<VirtualScope> ON_VIRTUAL_THREAD =
            ThreadLocal.withInitial(VirtualScope::new);

    private Itt() {}

    /** An open task. Close it once, on the thread that began it, and inner tasks first. */
    public interface Scope extends AutoCloseable {
        /** Ends the thread's innermost task. */
        @Override void close();
    }

    /** A kind of work. Its instances nest on their thread, which may be a virtual one. */
    public static final class Task {
        private final int domain, name;

        private Task(int domain, int name) {
            this.domain = domain;
            this.name = name;
        }

        /**
         * Begins an instance.
         *
         * @return what ends it
         */
        public Scope begin() {
            if (!ENABLED)
                return NOTHING;
            if (onVirtualThread())
                return ON_VIRTUAL_THREAD.get().begin(this);
            push(domain, name);
            return ON_PLATFORM_THREAD;
        }
    }

    /** A kind of moment. */
    public static final class Marker {
        private final int domain, name;

        private Marker(int domain, int name) {
            this.domain = domain;
            this.name = name;
        }

        /** Records that it happens now. */
        public void mark() {
            if (ENABLED)
                Itt.mark(domain, name, onVirtualThread() ? ON_VIRTUAL_THREAD.get().id : 0);
        }
    }

    /** A number of the whole process, which starts at 0. The same names give the same number. */
    public static final class Counter {
        private final long handle;

        private Counter(long handle) {
            this.handle = handle;
        }

        /**
         * Replaces the number.
         *
         * @param value the new one
         */
        public void set(long value) {
            if (ENABLED)
                setCounter(handle, value);
        }

        /**
         * Changes the number atomically.
         *
         * @param delta what to add; may be negative
         */
        public void add(long delta) {
            if (ENABLED)
                addToCounter(handle, delta);
        }
    }

    /** A virtual thread changes carriers, so its depth cannot be kept with theirs. */
    private static final class VirtualScope implements Scope {
        @SuppressWarnings("deprecation") // threadId() needs Java 19
        final long id = Thread.currentThread().getId();
        int depth;

        Scope begin(Task task) {
            pushVirtual(task.domain, task.name, id, ++depth);
            return this;
        }

        @Override
        public void close() {
            popVirtual(id, depth);
            depth = Math.max(depth - 1, 0);
        }
    }

    /**
     * Tells whether the calls are collected.
     *
     * @return false if they do nothing
     */
    public static boolean isEnabled() {
        return ENABLED;
    }

    /**
     * Names a task.
     *
     * @param domain the library or the part of the program
     * @param name the work
     * @return an object to keep, and to begin often
     */
    public static Task task(String domain, String name) {
        return new Task(number(domain), number(name));
    }

    /**
     * Names a marker.
     *
     * @param domain the library or the part of the program
     * @param name what happens
     * @return an object to keep
     */
    public static Marker marker(String domain, String name) {
        return new Marker(number(domain), number(name));
    }

    /**
     * Names a counter.
     *
     * @param domain the library or the part of the program
     * @param name what is counted
     * @return an object to keep
     */
    public static Counter counter(String domain, String name) {
        byte[] domainText = text(domain), nameText = text(name);
        return new Counter(ENABLED ? counterNamed(domainText, nameText) : 0);
    }

    private static byte[] text(String name) {
        return (Objects.requireNonNull(name) + '\0').getBytes(StandardCharsets.UTF_8);
    }

    private static int number(String name) {
        byte[] text = text(name);
        return ENABLED ? numberOf(text) : 0;
    }

    private static boolean start() {
        try {
            String collector = System.getenv("INTEL_LIBITTNOTIFY64");
            if (collector == null || !collector.endsWith("libpinspect.so"))
                return false;
            NativeLibrary.load();
            startCollector();
            return true;
        } catch (UnsatisfiedLinkError | RuntimeException e) {
            System.err.println("pinspect: Java's ITT calls are not collected: " + e.getMessage());
            return false;
        }
    }

    private static MethodHandle findIsVirtual() {
        try {
            return ENABLED ? MethodHandles.publicLookup().findVirtual(
                           Thread.class, "isVirtual", MethodType.methodType(boolean.class))
                           : null;
        } catch (ReflectiveOperationException e) {
            return null;
        }
    }

    private static boolean onVirtualThread() {
        try {
            return IS_VIRTUAL != null && (boolean) IS_VIRTUAL.invokeExact(Thread.currentThread());
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static native void startCollector();
    private static native int numberOf(byte[] text);
    private static native long counterNamed(byte[] domain, byte[] name);
    private static native void push(int domain, int name);
    private static native void pop();
    private static native void pushVirtual(int domain, int name, long thread, int depth);
    private static native void popVirtual(long thread, int depth);
    private static native void mark(int domain, int name, long virtualThread);
    private static native void setCounter(long counter, long value);
    private static native void addToCounter(long counter, long delta);
}
