import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/** Publish CONFIG TOPIC ROUND... sends what signers_test.go expects. It knows nothing of Weir. */
public final class Publish {
  private Publish() {}

  public static void main(String[] args) throws Exception {
    Properties config = new Properties();
    try (Reader file = Files.newBufferedReader(Path.of(args[0]))) {
      config.load(file);
    }
    String topic = args[1];
    try (Producer<String, String> producer = new KafkaProducer<>(config)) {
      int next = 0;
      for (String round : List.of(args).subList(2, args.length)) {
        List<Future<RecordMetadata>> sent =
            IntStream.range(next, next + Integer.parseInt(round))
                .parallel()
                .mapToObj(i -> producer.send(new ProducerRecord<>(topic, "k" + i, "v" + i)))
                .toList();
        for (Future<RecordMetadata> answer : sent) {
          answer.get();
        }
        next += sent.size();
      }
      ProducerRecord<String, String> twice = new ProducerRecord<>(topic, "twice", "");
      twice.headers().add("weir-op", "update".getBytes());
      producer.send(twice).get();
      producer.send(twice).get();
      producer.send(new ProducerRecord<>(topic, "gone", null)).get();
      producer.send(new ProducerRecord<>(topic, null, "keyless")).get();
    }
  }

  /** Adds a header, as a tracing agent does. */
  public static final class Tracing implements ProducerInterceptor<String, String> {
    public Tracing() {}

    @Override
    public ProducerRecord<String, String> onSend(ProducerRecord<String, String> record) {
      record.headers().add("trace", "1".getBytes());
      return record;
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void onAcknowledgement(RecordMetadata metadata, Exception exception) {}

    @Override
    public void close() {}
  }
}
