import java.lang.management.ManagementFactory;

public class Work {
	static int depth(int n) { return 1 + depth(n + 1); }

	public static void main(String[] words) throws Exception {
		try { depth(0); } catch (StackOverflowError e) { System.err.println("overflow"); }
		System.out.println(ManagementFactory.getRuntimeMXBean().getInputArguments());
		System.out.println(new ProcessBuilder("sh", "-c", "exit 2").start().waitFor());
		System.exit(3);
	}
}
