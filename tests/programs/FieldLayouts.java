import java.lang.management.ManagementFactory;
import java.lang.reflect.Constructor;
import java.net.URL;
import java.net.URLClassLoader;
import javax.management.ObjectName;

// Dumps a heap with fields of all sizes to a file, and prints the JVM's histogram. Needs JDK 8+.
public class FieldLayouts {
    static class OneByte { byte a; }
    static class TwoBytes extends OneByte { byte b; }
    static class ThreeBytes extends TwoBytes { byte c; }
    static class Wide { long a; }
    static class IntAfterWide extends Wide { int b; }
    static class WideAfterByte extends OneByte {
        long b;
        short c;
    }
    static class SmallInGap {
        long a;
        short b;
        byte c;
        Object d;
    }
    static class ReferenceInGap {
        double a;
        Object b;
    }
    static class Mixed extends SmallInGap {
        char e;
        Object f;
        boolean g;
        float h;
    }

    static final Object[] KEPT = {new OneByte(), new TwoBytes(), new ThreeBytes(), new Wide(),
            new IntAfterWide(), new WideAfterByte(), new SmallInGap(), new ReferenceInGap(),
            new Mixed(), new Mixed[1], new Mixed[2][], new Mixed[3][][]};

    // These have fields or padding that a dump does not list.
    static final Object[] HIDING = new Object[300];

    static Object call(String bean, String operation, Object[] arguments, String... types)
            throws Exception {
        return ManagementFactory.getPlatformMBeanServer().invoke(
                new ObjectName("com.sun.management:type=" + bean), operation, arguments, types);
    }

    public static void main(String[] args) throws Exception {
        Constructor<?> cell = Class.forName("java.util.concurrent.atomic.Striped64$Cell")
                                      .getDeclaredConstructor(long.class);
        cell.setAccessible(true);
        for (int i = 0; i < HIDING.length; i += 3) {
            HIDING[i] = new Thread("unstarted");
            HIDING[i + 1] = cell.newInstance(1L);
            HIDING[i + 2] = new URLClassLoader(new URL[0]);
        }
        call("HotSpotDiagnostic", "dumpHeap", new Object[] {args[0], true}, "java.lang.String",
                "boolean");
        System.out.println(call("DiagnosticCommand", "gcClassHistogram", new Object[] {null},
                String[].class.getName()));
    }
}
