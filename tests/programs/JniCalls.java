// Spends its time in C, called from Java, called from C, called from Java.
// The argument is the path of the native library. Needs JDK 8+.
public class JniCalls {
    static native void down(boolean callBack);

    static void up() {
        down(false);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        down(true);
    }
}
