/** Run from source, so that the compiler has filled the code cache; then waits to be killed. */
public class Resting {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
    }
}
