package io.github.weirproxy.source;

import java.util.Map;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/**
 * Gives each send a copy of its record, for {@link SigningSerializer} to sign. A producer freezes
 * the headers of what it has sent, so without this a record could not be sent twice.
 *
 * <p>It also stops a producer from starting if its code passes serializers of its own, and so would
 * send records unsigned.
 *
 * @param <K> the type of keys
 * @param <V> the type of values
 */
public final class SigningInterceptor<K, V> implements ProducerInterceptor<K, V> {
  /** Makes the interceptor. */
  public SigningInterceptor() {}

  @Override
  public void configure(Map<String, ?> configs) {
    SigningConfig.checkWiring(configs);
  }

  @Override
  public ProducerRecord<K, V> onSend(ProducerRecord<K, V> r) {
    return new ProducerRecord<>(
        r.topic(), r.partition(), r.timestamp(), r.key(), r.value(), r.headers());
  }

  @Override
  public void onAcknowledgement(RecordMetadata metadata, Exception exception) {}

  @Override
  public void close() {}
}
