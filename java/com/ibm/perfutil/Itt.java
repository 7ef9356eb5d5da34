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
    private static final ThreadLocal<Nest> NEST = ThreadLocal.withInitial(Nest::new);

    private Itt() {}

    /** An open task. Close it once, on the thread that began it, and inner tasks first. */
    public interface Scope extends AutoCloseable {
        /** Ends the task, and any that were left open inside it. */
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
            return ENABLED ? NEST.get().begin(this) : NOTHING;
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
                Itt.mark(domain, name, NEST.get().virtualId);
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

    /** A thread's open tasks. A virtual thread changes carriers, so theirs cannot stand for it. */
    private static final class Nest {
        @SuppressWarnings("deprecation") // threadId() needs Java 19
        final long virtualId = onVirtualThread() ? Thread.currentThread().getId() : 0;
        int depth;

        Scope begin(Task task) {
            Scope scope = new Level(this, depth);
            if (virtualId == 0)
                push(task.domain, task.name);
            else
                pushVirtual(task.domain, task.name, virtualId, depth + 1);
            depth++;
            return scope;
        }

        void endDownTo(int outer) {
            for (; depth > outer; depth--) {
                if (virtualId == 0)
                    pop();
                else
                    popVirtual(virtualId, depth);
            }
        }
    }

    /** It knows its place, since a StackOverflowError can keep inner tasks from being closed. */
    private static final class Level implements Scope {
        private final Nest nest;
        private final int outer;

        Level(Nest nest, int outer) {
            this.nest = nest;
            this.outer = outer;
        }

        @Override
        public void close() {
            nest.endDownTo(outer);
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
