package com.ibm.perfutil;

import static java.util.Collections.singletonList;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.List;

/** Finds and loads libpinspect.so. */
final class NativeLibrary {
    private static final String NAME = "libpinspect.so";

    /**
     * A file can serve one class loader only, and a process has room for the thread-local storage
     * of a few copies only. This empty library leads further class loaders to the first copy.
     */
    private static final String ALIAS = "libpinspect-alias.so";

    private static boolean loaded;

    private NativeLibrary() {}

    static synchronized void load() {
        if (loaded)
            return;
        StringBuilder failures = new StringBuilder();
        String mapped = mappedCopy();
        for (File file : mapped == null ? installedCopies() : singletonList(new File(mapped))) {
            try {
                System.load(file.getPath());
                loaded = true;
                return;
            } catch (UnsatisfiedLinkError e) {
                failures.append(e.getMessage()).append("; ");
            }
        }
        try {
            loadFromJar(mappedCopy() == null ? NAME : ALIAS);
            loaded = true;
        } catch (IOException | UnsatisfiedLinkError e) {
            throw new UnsatisfiedLinkError("cannot load " + NAME + ": " + failures + e
                                           + "; add its folder to java.library.path");
        }
    }

    private static List<File> installedCopies() {
        List<File> files = new ArrayList<>();
        files.add(besideJar());
        for (String folder : System.getProperty("java.library.path", "").split(":")) {
            if (!folder.isEmpty())
                files.add(new File(folder, NAME).getAbsoluteFile());
        }
        files.removeIf(file -> file == null || !file.isFile());
        return files;
    }

    /** The one that is already in this process, as under pinspect record, or null. */
    private static String mappedCopy() {
        try (BufferedReader maps = new BufferedReader(new FileReader("/proc/self/maps"))) {
            for (String line; (line = maps.readLine()) != null;) {
                if (line.endsWith("/" + NAME) || line.endsWith("/" + NAME + " (deleted)"))
                    return line.substring(line.indexOf('/'));
            }
            return null;
        } catch (IOException e) {
            return null;
        }
    }

    /** From PREFIX/share/java/perfutil.jar to PREFIX/lib. A jar elsewhere has no such neighbour. */
    private static File besideJar() {
        CodeSource source = NativeLibrary.class.getProtectionDomain().getCodeSource();
        if (source == null || source.getLocation() == null)
            return null;
        try {
            File folder = new File(source.getLocation().toURI()).getCanonicalFile().getParentFile();
            return folder != null && folder.getPath().endsWith("/share/java")
                    ? new File(folder.getParentFile().getParentFile(), "lib/" + NAME)
                    : null;
        } catch (IOException | URISyntaxException | IllegalArgumentException e) {
            return null;
        }
    }

    private static void loadFromJar(String name) throws IOException {
        // The folder is private, so nobody can swap the file before it is loaded.
        Path folder = Files.createTempDirectory("perfutil");
        Path file = folder.resolve(name).toAbsolutePath();
        try (InputStream packed = NativeLibrary.class.getResourceAsStream(name)) {
            if (packed == null)
                throw new IOException("the jar holds no copy");
            Files.copy(packed, file);
            System.load(file.toString());
        } finally {
            Files.deleteIfExists(file);
            Files.delete(folder);
        }
    }
}
