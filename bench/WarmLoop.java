import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.List;

// WarmLoop CLASS ARGUMENT...: prints its pid, then runs a program once for each byte of its input.
// Prints the seconds of its own thread and of the process, both in CPU time, for each run.
public class WarmLoop {
    // Rhino's shell would run those of all earlier runs again.
    static void forgetScripts(Class<?> shell) throws ReflectiveOperationException {
        Field scripts = shell.getDeclaredField("fileList");
        scripts.setAccessible(true);
        ((List<?>) scripts.get(null)).clear();
    }

    public static void main(String[] args) throws ReflectiveOperationException, IOException {
        OperatingSystemMXBean system =
                ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        Class<?> program = Class.forName(args[0]);
        // The compiler's main() would exit.
        String entry = args[0].contains("javac") ? "compile" : "main";
        PrintStream out = System.out;
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        out.println("pid " + ProcessHandle.current().pid());
        while (System.in.read() >= 0) {
            long own = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            long all = system.getProcessCpuTime();
            program.getMethod(entry, String[].class)
                    .invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
            own = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - own;
            if (args[0].contains("mozilla"))
                forgetScripts(program);
            out.println("run " + own / 1e9 + " " + (system.getProcessCpuTime() - all) / 1e9);
        }
    }
}
