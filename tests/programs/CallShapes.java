import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;

// Code that is hard to give probes. The argument is the path of libjni_calls.so. Needs JDK 8+.
public class CallShapes {
    static final int ROUNDS = 1000;
    static long sum;

    static class Base {
        Base(Object part, boolean fails) {
            if (fails)
                throw new IllegalStateException();
        }
    }

    static class Derived extends Base {
        Derived(int way) {
            super(way == 3 ? new Base(null, false) : new StringBuilder(check(way)), way == 1);
        }
    }

    static class Natives {
        static native double weigh(int a, long b, int c, long d, int e, long f, double g, float h,
                double i, double j, double k, double l, double m, double n, double o);

        static void back() {}
    }

    static class Loader extends ClassLoader {
        Class<?> define(String name, byte[] code) {
            return defineClass(name, code, 0, code.length);
        }
    }

    static String check(int way) {
        if (way == 2)
            throw new IllegalArgumentException();
        return "";
    }

    static void after() {}

    // CompletableFuture catches what is thrown, and may have no probes.
    static void constructors() {
        for (int i = 0; i < ROUNDS; i++) {
            CompletableFuture.completedFuture(i % 4).thenApply(Derived::new);
            after();
        }
    }

    static synchronized long choose(int key, double scale) {
        switch (key) {
        case 0:
            return 3;
        case 1:
        case 2:
            return (long) scale;
        default:
            synchronized (CallShapes.class) {
                switch (key * 1000) {
                case 3000:
                    return 7;
                case 90000:
                    return 8;
                default:
                    return key;
                }
            }
        }
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static void overflow() {
        try {
            descend(0);
        } catch (StackOverflowError e) {
            after();
        }
    }

    static void method(DataOutputStream out, int name, byte[] code) throws IOException {
        for (int value : new int[] {9, name, 6, 1, 7, 0})
            out.writeShort(value);
        out.writeShort(code.length + 12);
        out.writeInt(1 << 16 | 1);
        out.writeInt(code.length);
        out.write(code);
        out.writeInt(0);
    }

    // A class of version 45: small() has a subroutine, huge() has no room for probes, and large()
    // is as large as the JIT allows.
    static byte[] ancientClass() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeLong(0xCAFEBABE0003002DL);
        out.writeShort(10);
        out.write(new byte[] {7, 0, 3, 7, 0, 4});
        for (String text : new String[] {
                     "Ancient", "java/lang/Object", "small", "()V", "Code", "huge", "large"}) {
            out.write(1);
            out.writeUTF(text);
        }
        for (int value : new int[] {1, 1, 2, 0, 0, 3})
            out.writeShort(value);
        byte jsr = (byte) 168, ret = (byte) 169, astore0 = 75, leave = (byte) 177;
        method(out, 5, new byte[] {jsr, 0, 4, leave, astore0, ret, 0});
        byte[] huge = new byte[65520];
        huge[huge.length - 1] = leave;
        method(out, 8, huge);
        method(out, 9, java.util.Arrays.copyOfRange(huge, huge.length - 8000, huge.length));
        out.writeShort(0);
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        constructors();
        overflow();
        Class<?> ancient = new Loader().define("Ancient", ancientClass());
        ancient.getMethod("small").invoke(null);
        ancient.getMethod("huge").invoke(null);
        double weight = 0;
        for (int i = 0; i < ROUNDS; i++) {
            sum += choose(i % 5, 2.5) + Integer.bitCount(i);
            weight += Natives.weigh(i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        }
        try {
            new Loader().define("Cut", java.util.Arrays.copyOf(ancientClass(), 30));
        } catch (ClassFormatError e) {
            System.out.println(e.getMessage());
        }
        System.out.println(sum + " " + weight + " " + new Throwable().getStackTrace()[0]);
    }
}
