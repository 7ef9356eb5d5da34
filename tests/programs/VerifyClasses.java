import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

// Links, and so verifies, every class of java.base and of the jars that are named. Prints each
// that the verifier refuses, and how many passed. Classes that need absent ones are passed over.
public class VerifyClasses {
    static int passed;

    static void link(String name, ClassLoader loader) {
        try {
            Class.forName(name, false, loader).getDeclaredConstructors();
            passed++;
        } catch (VerifyError | ClassFormatError e) {
            System.out.println("refused " + name + ": " + e);
        } catch (ClassNotFoundException | LinkageError e) {
            System.err.println("passed over " + name);
        }
    }

    static void linkAll(Path root, ClassLoader loader) throws Exception {
        try (Stream<Path> files = Files.walk(root)) {
            files.map(file -> root.relativize(file).toString())
                    .filter(name -> name.endsWith(".class") && !name.contains("-"))
                    .forEach(name
                            -> link(name.substring(0, name.length() - 6).replace('/', '.'),
                                    loader));
        }
    }

    public static void main(String[] jars) throws Exception {
        linkAll(FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base"), null);
        URL[] urls = new URL[jars.length];
        for (int i = 0; i < jars.length; i++)
            urls[i] = Path.of(jars[i]).toUri().toURL();
        ClassLoader loader = new URLClassLoader(urls);
        for (String jar : jars)
            linkAll(FileSystems.newFileSystem(Path.of(jar)).getPath("/"), loader);
        System.out.println("passed " + passed);
    }
}
