import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;

/** An agent that changes nothing, but retransforms twice each class that a file lists. */
public class Retransformer {
    public static void agentmain(String file, Instrumentation jvm) throws Exception {
        List<String> names = Files.readAllLines(Paths.get(file));
        Class<?>[] classes = Arrays.stream(jvm.getAllLoadedClasses())
                                     .filter(each -> names.contains(each.getName()))
                                     .toArray(Class<?>[] ::new);
        jvm.retransformClasses(classes);
        jvm.retransformClasses(classes);
    }
}
