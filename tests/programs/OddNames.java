import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.nio.file.Files;
import java.nio.file.Paths;

// Spends its time in methods and a thread with odd but legal names. Needs JDK 8+.
public class OddNames extends ClassLoader {
    public static class Template implements Runnable {
        static void placeholder() {
            größe𝒳();
        }

        static void größe𝒳() {
            Work.compute();
        }

        @Override
        public void run() {
            placeholder();
        }
    }

    // Class files allow more names than the language does. This one is as long as the old one.
    Class<?> defineRenamed() throws Exception {
        byte[] code = Files.readAllBytes(Paths.get(getResource("OddNames$Template.class").toURI()));
        code = new String(code, ISO_8859_1)
                       .replace("placeholder", "it's \"odd\"\\")
                       .getBytes(ISO_8859_1);
        return defineClass(null, code, 0, code.length);
    }

    public static void main(String[] args) throws Exception {
        Runnable step = (Runnable) new OddNames().defineRenamed().getConstructor().newInstance();
        new Thread(() -> Work.repeat("Work.compute", 300, step), "a;b \"c\"").start();
    }
}
