package io.github.weirproxy.source;

import java.security.SecureRandom;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongSupplier;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/** Numbers and signs one source's records. Threads may share it. */
final class Signer {
  static final long SESSION_MILLIS = 3_600_000;

  /**
   * Fewer than the gaps that a gateway allows in one session's numbers, so that neither a slow
   * partition nor a spread over replicas can fill its window.
   */
  static final int SESSION_RECORDS = 50_000;

  private static final int MAX_NAME = 255;
  private static final SecureRandom RANDOM = new SecureRandom();

  private final String source;
  private final SourceKey key;
  private final LongSupplier clock;

  // Guarded by this.
  private Session session;
  private long began;
  private int left;
  private final Map<String, Long> counts = new HashMap<>();

  Signer(String source, SourceKey key, LongSupplier clock) {
    if (source == null || source.isEmpty() || source.length() > MAX_NAME) {
      throw new IllegalArgumentException("the source must be the name of a user of the gateway");
    }
    this.source = source;
    this.key = key;
    this.clock = clock;
    begin(clock.getAsLong());
  }

  /** Adds a signature to the headers, and drops those of Weir's that are not a source's to set. */
  void sign(String topic, byte[] recordKey, byte[] value, Headers headers) {
    byte[] seed = random(32);
    Header[] given = headers.toArray();
    byte[] root = Leaf.hash(seed, recordKey, value, given);
    for (Header header : given) {
      String name = header.key();
      if (Leaf.reserved(name) && !name.equals(Leaf.OP) && !name.equals(Leaf.LABEL)) {
        headers.remove(name);
      }
    }
    Session current;
    long now;
    long number;
    synchronized (this) {
      now = clock.getAsLong();
      if (left == 0 || now < began || now > began + SESSION_MILLIS) {
        begin(now);
      }
      left--;
      current = session;
      number = counts.merge(topic, 1L, Long::sum) - 1;
    }
    headers.add("weir-session", current.header());
    headers.add("weir-run", current.run(topic, now, number, seed, root));
  }

  private void begin(long now) {
    session = new Session(source, key, random(16), random(32), now, now + SESSION_MILLIS);
    began = now;
    left = SESSION_RECORDS;
    counts.clear();
  }

  private static byte[] random(int length) {
    byte[] bytes = new byte[length];
    RANDOM.nextBytes(bytes);
    return bytes;
  }
}
