package io.github.weirproxy.source;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.weirproxy.source.Vectors.Sent;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The parts as a producer calls them. The tests in e2e/sources send through a real one. */
class ProducerTest {
  private final Map<String, Object> config =
      new HashMap<>(
          Map.of(
              "interceptor.classes", List.of(SigningInterceptor.class),
              "key.serializer", SigningSerializer.class,
              "value.serializer", SigningSerializer.class.getName(),
              "weir.key.serializer", StringSerializer.class.getName(),
              "weir.value.serializer", Tagging.class,
              "weir.source", "exchange",
              "weir.source.key.location", Vectors.KEYS.resolve("ed25519.pkcs8.pem").toString()));

  /** Adds a header, as a schema registry's serializer may, and may itself publish. */
  public static final class Tagging implements Serializer<String> {
    static Runnable meanwhile;

    @Override
    public byte[] serialize(String topic, String data) {
      return data == null ? null : data.getBytes(UTF_8);
    }

    @Override
    public byte[] serialize(String topic, Headers headers, String data) {
      if ("publishes".equals(data)) {
        meanwhile.run();
      }
      headers.add("schema", new byte[] {7});
      return serialize(topic, data);
    }
  }

  private final class Parts {
    final SigningSerializer<String> keys = new SigningSerializer<>();
    final SigningSerializer<String> values = new SigningSerializer<>();

    Parts() {
      keys.configure(config, true);
      values.configure(config, false);
    }

    Sent send(ProducerRecord<String, String> given) {
      return serialize(new SigningInterceptor<String, String>().onSend(given));
    }

    Sent serialize(ProducerRecord<String, String> r) {
      byte[] key = keys.serialize(r.topic(), r.headers(), r.key());
      byte[] value = values.serialize(r.topic(), r.headers(), r.value());
      ((RecordHeaders) r.headers()).setReadOnly();
      return new Sent(r.topic(), key, value, r.headers());
    }
  }

  private static ProducerRecord<String, String> record(String key, String value) {
    return new ProducerRecord<>("quotes", key, value);
  }

  @Test
  void theSignatureCoversTheSerializedBytesAndTheSerializersHeaders() throws Exception {
    Parts parts = new Parts();
    for (String key : Arrays.asList("k", "", null)) {
      for (String value : Arrays.asList("v", "", null)) {
        Sent sent = parts.send(record(key, value));
        assertTrue(sent.verifies());
        Headers less = new RecordHeaders(sent.headers().toArray()).remove("schema");
        assertFalse(new Sent(sent.topic(), sent.key(), sent.value(), less).verifies());
      }
    }
  }

  @Test
  void aRecordThatIsSentTwiceIsSignedTwiceAndLeftAsItWas() throws Exception {
    Parts parts = new Parts();
    ProducerRecord<String, String> reused = record("k", "v");
    reused.headers().add("weir-source", new byte[0]).add("weir-label", new byte[] {'x'});
    Sent first = parts.send(reused);
    Sent second = parts.send(reused);
    assertTrue(first.verifies() && second.verifies());
    assertNotEquals(first.place(), second.place());
    assertEquals(2, reused.headers().toArray().length);
    assertEquals(
        List.of("weir-label", "schema", "weir-session", "weir-run"),
        Arrays.stream(second.headers().toArray()).map(Header::key).toList());
  }

  @Test
  void aSerializerMayItselfPublish() throws Exception {
    Parts parts = new Parts();
    Tagging.meanwhile = () -> parts.send(record("inner", "v"));
    assertTrue(parts.send(record("outer", "publishes")).verifies());
  }

  @Test
  void whatCannotBeSignedFailsTheSend() {
    config.put("weir.value.serializer", StringSerializer.class);
    Parts parts = new Parts();
    ProducerRecord<String, String> badOp = record("k", "v");
    badOp.headers().add("weir-op", "upsert".getBytes(UTF_8));
    ProducerRecord<String, String> frozen = record("k", "v");
    parts.serialize(frozen);
    for (Executable send :
        List.<Executable>of(
            () -> parts.send(badOp),
            () -> parts.serialize(frozen),
            () -> parts.values.serialize("quotes", "v"),
            () -> parts.values.serialize("quotes", new RecordHeaders(), "no key came first"),
            () -> new SigningSerializer<String>().serialize("quotes", new RecordHeaders(), "v"))) {
      assertThrows(SerializationException.class, send);
    }
  }

  @Test
  void aProducerThatWouldNotSignDoesNotStart() {
    config.put("bootstrap.servers", "127.0.0.1:0"); // it fails before it would connect
    doesNotStart(
        "pass none to the producer's constructor",
        () -> new KafkaProducer<>(config, new StringSerializer(), new StringSerializer()));
    String encrypted = Vectors.KEYS.resolve("rsa.pkcs8-encrypted.pem").toString();
    for (String[] edit :
        new String[][] {
          {"interceptor.classes", "", "includes io.github.weirproxy.source.SigningInterceptor"},
          {"key.serializer", StringSerializer.class.getName(), "unless key.serializer is"},
          {"weir.value.serializer", SigningSerializer.class.getName(), "makes the bytes"},
          {"weir.source", "", "the name of a user"},
          {"weir.source.key.location", "absent.pem", "NoSuchFileException"},
          {"weir.source.key.location", encrypted, "no passphrase was given"},
        }) {
      Map<String, Object> edited = new HashMap<>(config);
      edited.put(edit[0], edit[1]);
      doesNotStart(edit[2], () -> new KafkaProducer<>(edited));
    }
  }

  private static void doesNotStart(String cause, Executable start) {
    Throwable failure = assertThrows(KafkaException.class, start).getCause();
    assertTrue(failure.getMessage().contains(cause), failure.getMessage());
  }
}
