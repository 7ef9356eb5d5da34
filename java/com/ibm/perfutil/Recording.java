package com.ibm.perfutil;

import java.io.Closeable;
import java.io.IOException;
import java.nio.charset.StandardCharsets;

/**
 * A recording of this JVM by {@code pinspect record}. There is one at a time.
 *
 * <pre>
 * try (Recording recording = Recording.start("-e", "auto", "-o", "batch.data")) {
 *     runBatch();
 * }
 * </pre>
 */
public final class Recording implements Closeable {
    private boolean closed;

    private Recording() {}

    /**
     * Starts a recorder, and returns once it is recording.
     *
     * @param options those of {@code pinspect record}, without a command or {@code -p}
     * @return the recording, which ends with the JVM unless it is closed first
     * @throws IOException with the recorder's message, if it does not start
     */
    public static synchronized Recording start(String... options) throws IOException {
        StringBuilder joined = new StringBuilder();
        for (String option : options)
            joined.append(option).append('\0');
        NativeLibrary.load();
        check(begin(joined.toString().getBytes(StandardCharsets.UTF_8)));
        return new Recording();
    }

    /**
     * Ends the recording, and returns once its file is complete.
     *
     * @throws IOException if the file could not be completed
     */
    @Override
    public void close() throws IOException {
        synchronized (Recording.class) {
            if (closed)
                return;
            closed = true;
            check(end());
        }
    }

    private static void check(String failure) throws IOException {
        if (failure != null)
            throw new IOException(failure);
    }

    private static native String begin(byte[] options);

    private static native String end();
}
