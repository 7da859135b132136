package io.github.weirproxy.source;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.weirproxy.source.Vectors.Sent;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.junit.jupiter.api.Test;

class SignerTest {
  private final AtomicLong now = new AtomicLong(1_700_000_000_000L);

  private static Sent sign(Signer signer, String topic) {
    Sent r = new Sent(topic, null, new byte[] {1}, new RecordHeaders());
    signer.sign(r.topic(), r.key(), r.value(), r.headers());
    return r;
  }

  private static String number(Sent r) {
    return r.place().split(" ")[1];
  }

  @Test
  void eachTopicIsNumberedFromZero() throws Exception {
    Signer signer = new Signer("exchange", Vectors.key("ed25519"), now::get);
    List<String> numbers =
        List.of("a", "a", "b", "a").stream().map(topic -> number(sign(signer, topic))).toList();
    assertEquals(List.of("0", "1", "0", "2"), numbers);
  }

  @Test
  void aSessionEndsAfterAnHourOrWhenTheClockGoesBack() throws Exception {
    Signer signer = new Signer("exchange", Vectors.key("ed25519"), now::get);
    List<String> numbers = new ArrayList<>();
    for (long step : new long[] {0, Signer.SESSION_MILLIS, 1, 1, -60_000}) {
      now.addAndGet(step);
      Sent r = sign(signer, "quotes");
      assertTrue(r.verifies());
      numbers.add(number(r));
    }
    assertEquals(List.of("0", "1", "0", "1", "0"), numbers);
  }

  @Test
  void threadsShareNoNumberEvenAcrossSessions() throws Exception {
    Signer signer = new Signer("exchange", Vectors.key("ed25519"), now::get);
    int count = Signer.SESSION_RECORDS + 100;
    Set<String> places =
        IntStream.range(0, count)
            .parallel()
            .mapToObj(i -> sign(signer, "quotes").place())
            .collect(Collectors.toSet());
    assertEquals(count, places.size());
    assertEquals(2, places.stream().filter(place -> place.endsWith(" 0")).count());
  }
}
