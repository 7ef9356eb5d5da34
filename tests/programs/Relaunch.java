import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

// Needs JDK 8+
// Relaunch [CHILDREN]: calls work() once, and prints the JVM's options. Then it starts itself with
// those options, and that child does the same with an empty environment.
public class Relaunch {
    static volatile Object kept;

    static void work() {
        for (int i = 0; i < 4000; i++)
            kept = new byte[4000];
    }

    public static void main(String[] arguments) throws Exception {
        int children = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0;
        List<String> options = ManagementFactory.getRuntimeMXBean().getInputArguments();
        work();
        System.out.println(options);
        if (children == 0)
            return;
        List<String> command = new ArrayList<>(options);
        command.add(0, System.getProperty("java.home") + "/bin/java");
        command.addAll(Arrays.asList(
                "-cp", System.getProperty("java.class.path"), "Relaunch", "" + (children - 1)));
        ProcessBuilder builder = new ProcessBuilder(command).inheritIO();
        if (children == 1)
            builder.environment().clear();
        System.exit(builder.start().waitFor());
    }
}
