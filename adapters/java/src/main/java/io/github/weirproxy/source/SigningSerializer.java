package io.github.weirproxy.source;

import java.util.Map;
import org.apache.kafka.common.ClusterResource;
import org.apache.kafka.common.ClusterResourceListener;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Serializer;

/**
 * Signs what a producer publishes, so that a Weir gateway accepts it. It stands in for both of the
 * producer's serializers, and calls the real ones:
 *
 * <pre>
 * interceptor.classes=io.github.weirproxy.source.SigningInterceptor
 * key.serializer=io.github.weirproxy.source.SigningSerializer
 * value.serializer=io.github.weirproxy.source.SigningSerializer
 * weir.key.serializer=org.apache.kafka.common.serialization.StringSerializer
 * weir.value.serializer=org.apache.kafka.common.serialization.StringSerializer
 * weir.source=exchange
 * weir.source.key.location=exchange.source.pem
 * </pre>
 *
 * <p>Unlike an interceptor, a serializer sees the bytes that are sent, and what it throws fails the
 * send.
 *
 * @param <T> what the real serializer takes
 */
public final class SigningSerializer<T> implements Serializer<T>, ClusterResourceListener {
  /** A producer serializes a record's key, and then at once its value, on the sender's thread. */
  private static final ThreadLocal<SerializedKey> LAST_KEY = new ThreadLocal<>();

  private static final class SerializedKey {
    final Headers of;
    final byte[] bytes;

    SerializedKey(Headers of, byte[] bytes) {
      this.of = of;
      this.bytes = bytes;
    }
  }

  private Serializer<T> real;
  private Signer signer; // null for keys

  /** Makes a serializer that is of no use until it is configured. */
  public SigningSerializer() {}

  @Override
  public void configure(Map<String, ?> configs, boolean isKey) {
    SigningConfig config = new SigningConfig(configs);
    signer = isKey ? null : config.newSigner();
    Serializer<T> configured = config.newSerializer(isKey);
    configured.configure(configs, isKey);
    real = configured;
  }

  @Override
  public byte[] serialize(String topic, T data) {
    throw new SerializationException("cannot sign a record without its headers");
  }

  @Override
  public byte[] serialize(String topic, Headers headers, T data) {
    if (real == null) {
      throw new SerializationException(
          "this SigningSerializer was never configured\n"
              + "hint: name it in the producer's config, in place of passing an instance");
    }
    if (signer == null) {
      byte[] key = real.serialize(topic, headers, data);
      LAST_KEY.set(new SerializedKey(headers, key));
      return key;
    }
    // Taken first, since the real serializer may itself publish through a producer that signs.
    SerializedKey key = LAST_KEY.get();
    LAST_KEY.remove();
    if (key == null || key.of != headers) {
      throw new SerializationException("cannot sign a record whose key no SigningSerializer saw");
    }
    byte[] value = real.serialize(topic, headers, data);
    try {
      signer.sign(topic, key.bytes, value, headers);
    } catch (IllegalArgumentException | IllegalStateException e) {
      throw new SerializationException("cannot sign for " + topic + ": " + e.getMessage(), e);
    }
    return value;
  }

  @Override
  public void onUpdate(ClusterResource cluster) {
    if (real instanceof ClusterResourceListener) {
      ((ClusterResourceListener) real).onUpdate(cluster);
    }
  }

  @Override
  public void close() {
    if (real != null) {
      real.close();
    }
  }
}
