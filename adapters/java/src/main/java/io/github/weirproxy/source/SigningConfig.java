package io.github.weirproxy.source;

import static org.apache.kafka.clients.producer.ProducerConfig.INTERCEPTOR_CLASSES_CONFIG;
import static org.apache.kafka.clients.producer.ProducerConfig.KEY_SERIALIZER_CLASS_CONFIG;
import static org.apache.kafka.clients.producer.ProducerConfig.VALUE_SERIALIZER_CLASS_CONFIG;
import static org.apache.kafka.common.config.ConfigDef.Importance.HIGH;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Type;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.serialization.Serializer;

/** The keys of a producer's config that begin with "weir.". */
final class SigningConfig {
  private static final String SOURCE = "weir.source";
  private static final String KEY_LOCATION = "weir.source.key.location";
  private static final String KEY_PASSWORD = "weir.source.key.password";
  private static final String KEY_SERIALIZER = "weir.key.serializer";
  private static final String VALUE_SERIALIZER = "weir.value.serializer";

  private static final ConfigDef KEYS =
      new ConfigDef()
          .define(SOURCE, Type.STRING, HIGH, "The user that the key is enrolled for.")
          .define(KEY_LOCATION, Type.STRING, HIGH, "The file that holds the private key, in PEM.")
          .define(KEY_PASSWORD, Type.PASSWORD, "", HIGH, "The key's passphrase, if it has one.")
          .define(KEY_SERIALIZER, Type.CLASS, HIGH, "The real serializer of keys.")
          .define(VALUE_SERIALIZER, Type.CLASS, HIGH, "The real serializer of values.");

  private final Map<String, Object> values;

  SigningConfig(Map<String, ?> configs) {
    checkWiring(configs);
    values = KEYS.parse(configs);
  }

  /** Refuses a config that names only some of the three parts. */
  static void checkWiring(Map<String, ?> configs) {
    for (String key : List.of(KEY_SERIALIZER_CLASS_CONFIG, VALUE_SERIALIZER_CLASS_CONFIG)) {
      if (!names(configs.get(key), SigningSerializer.class)) {
        throw new ConfigException(
            String.format(
                "records cannot be signed unless %s is %s\nhint: name the real serializer in"
                    + " weir.%1$s, and pass none to the producer's constructor",
                key, SigningSerializer.class.getName()));
      }
    }
    if (!names(configs.get(INTERCEPTOR_CLASSES_CONFIG), SigningInterceptor.class)) {
      throw new ConfigException(
          String.format(
              "records cannot be signed unless %s includes %s",
              INTERCEPTOR_CLASSES_CONFIG, SigningInterceptor.class.getName()));
    }
  }

  private static boolean names(Object value, Class<?> wanted) {
    if (value instanceof Collection) {
      return ((Collection<?>) value).stream().anyMatch(item -> names(item, wanted));
    }
    return value == wanted
        || Arrays.stream(String.valueOf(value).split(","))
            .anyMatch(name -> name.trim().equals(wanted.getName()));
  }

  Signer newSigner() {
    String location = (String) values.get(KEY_LOCATION);
    Password password = (Password) values.get(KEY_PASSWORD);
    SourceKey key;
    try {
      key = Pem.load(Path.of(String.valueOf(location)), password == null ? "" : password.value());
    } catch (IOException e) {
      throw new ConfigException("cannot read " + KEY_LOCATION + ": " + e);
    } catch (IllegalArgumentException e) {
      throw new ConfigException(KEY_LOCATION, location, e.getMessage());
    }
    try {
      return new Signer((String) values.get(SOURCE), key, System::currentTimeMillis);
    } catch (IllegalArgumentException e) {
      throw new ConfigException(SOURCE, values.get(SOURCE), e.getMessage());
    }
  }

  @SuppressWarnings("unchecked") // as in the producer, a wrong type shows at the first send
  <T> Serializer<T> newSerializer(boolean isKey) {
    String key = isKey ? KEY_SERIALIZER : VALUE_SERIALIZER;
    Class<?> type = (Class<?>) values.get(key);
    if (type == null || type == SigningSerializer.class || !Serializer.class.isAssignableFrom(type)) {
      throw new ConfigException(key, type, "it must be the serializer that makes the bytes");
    }
    try {
      return (Serializer<T>) type.getDeclaredConstructor().newInstance();
    } catch (ReflectiveOperationException e) {
      throw new ConfigException(key, type, "cannot make one: " + e);
    }
  }
}
