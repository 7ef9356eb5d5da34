// Needs JDK 8+. TraceLoaders JAR: writes a hook from each of 20 class loaders, as a server might.
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

public class TraceLoaders {
    static final List<ClassLoader> LOADERS = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20; i++) {
            LOADERS.add(new URLClassLoader(new URL[] {new File(args[0]).toURI().toURL()}, null));
            Class<?> trace = LOADERS.get(i).loadClass("com.ibm.perfutil.Trace");
            trace.getMethod("SwtraceTraceHookInt", int.class, int.class, int.class)
                    .invoke(null, 200, i, 0);
        }
    }
}
