// The JVM takes SIGSEGV for its own ends, and calls JNI from generated code that has no unwind tables.
import java.util.stream.IntStream;

public class Guest {
  static native int count(int launches);

  static native void await();

  static native void release();

  static int recurse() {
    return recurse() + 1;
  }

  static boolean survivesOverflow() {
    try {
      return recurse() == 0;
    } catch (StackOverflowError error) {
      return true;
    }
  }

  static void collectUntilReleased() {
    try {
      for (; System.in.available() == 0 && survivesOverflow(); Thread.sleep(100)) System.gc();
    } catch (Exception error) {
      error.printStackTrace();
    }
    release();
  }

  public static void main(String[] arguments) throws Exception {
    System.loadLibrary("work");
    System.out.println(IntStream.range(0, 4).parallel().map(i -> count(50)).sum());
    new Thread(Guest::collectUntilReleased).start();
    await();
    System.err.println(count(5) + " " + survivesOverflow() + " " + new ProcessBuilder("false").start().waitFor());
    System.exit(3);
  }
}
