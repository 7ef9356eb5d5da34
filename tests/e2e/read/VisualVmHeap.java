import java.io.File;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;
import org.graalvm.visualvm.lib.jfluid.heap.JavaClass;

/** Prints what VisualVM's library says of a dump: each class, and the largest objects. */
public class VisualVmHeap {
    public static void main(String[] args) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(args[0]));
        for (Object each : heap.getBiggestObjectsByRetainedSize(10)) {
            Instance instance = (Instance) each;
            System.out.printf("object %s 0x%x %d%n", instance.getJavaClass().getName(),
                    instance.getInstanceId(), instance.getRetainedSize());
        }
        for (Object each : heap.getAllClasses()) {
            JavaClass type = (JavaClass) each;
            if (type.getInstancesCount() == 0)
                continue;
            System.out.printf("class %s %d %d %d%n", type.getName(), type.getInstancesCount(),
                    type.getAllInstancesSize(), type.getRetainedSizeByClass());
        }
    }
}
