import java.io.DataInputStream;
import java.io.IOException;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;

// What probes could break, or count twice. It is its own -javaagent. Needs JDK 8+.
public class CallHazards {
    static Instrumentation instrumentation;
    static int entered, caught;

    static class Redefined {
        static void run() {}
    }

    public static class Confined {}

    // Keeps a class as earlier agents left it, as mocking libraries do.
    static class Keeper implements ClassFileTransformer {
        byte[] kept;

        @Override
        public byte[] transform(ClassLoader loader, String name, Class<?> old,
                ProtectionDomain domain, byte[] bytes) {
            if (old != null)
                kept = bytes;
            return null;
        }
    }

    // A sandbox: its classes see nothing but Object.
    static class StrictLoader extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.equals("java.lang.Object"))
                return Object.class;
            throw new ClassNotFoundException(name);
        }

        Class<?> copy(String name) throws IOException {
            try (DataInputStream in =
                            new DataInputStream(getSystemResourceAsStream(name + ".class"))) {
                byte[] bytes = new byte[in.available()];
                in.readFully(bytes);
                return defineClass(name, bytes, 0, bytes.length);
            }
        }
    }

    static void dive() {
        entered++;
        try {
            dive();
        } catch (StackOverflowError e) {
            caught++;
            throw e;
        }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20; i++) {
            try {
                dive();
            } catch (StackOverflowError e) {
                continue;
            }
        }
        System.out.println("skipped " + (entered - caught) + " handlers");

        Keeper keeper = new Keeper();
        instrumentation.addTransformer(keeper, true);
        instrumentation.retransformClasses(Redefined.class);
        instrumentation.redefineClasses(new ClassDefinition(Redefined.class, keeper.kept));
        Redefined.run();

        new StrictLoader().copy("CallHazards$Confined").getConstructor().newInstance();
    }
}
