import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Apache Kafka's Java producer and consumer through Weir.
 *
 * <pre>
 * Client produce TOPIC         sends each line of its input
 * Client consume TOPIC GROUP   prints each record's partition, offset and value
 * </pre>
 */
public final class Client {
    private Client() {}

    public static void main(String[] args) throws ExecutionException, InterruptedException {
        if (args.length == 2 && args[0].equals("produce")) {
            produce(args[1]);
        } else if (args.length == 3 && args[0].equals("consume")) {
            consume(args[1], args[2]);
        } else {
            System.err.println("usage: Client produce TOPIC | consume TOPIC GROUP");
            System.exit(2);
        }
    }

    private static Properties connection() {
        var settings = new Properties();
        settings.put("bootstrap.servers", System.getenv("WEIR_BOOTSTRAP"));
        var user = System.getenv().getOrDefault("WEIR_USER", "");
        if (!user.isEmpty()) {
            // These settings are all that Weir asks of a client.
            settings.put("security.protocol", "SASL_SSL");
            settings.put("ssl.truststore.type", "PEM");
            settings.put("ssl.truststore.location", System.getenv("WEIR_CA"));
            settings.put("sasl.mechanism", "SCRAM-SHA-256");
            settings.put("sasl.jaas.config",
                    "org.apache.kafka.common.security.scram.ScramLoginModule required username=\"%s\" password=\"%s\";"
                            .formatted(user, System.getenv("WEIR_PASSWORD")));
        }
        return settings;
    }

    private static void produce(String topic) throws ExecutionException, InterruptedException {
        var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines();
        try (var producer = new KafkaProducer<>(connection(), new StringSerializer(), new StringSerializer())) {
            for (var sent : lines.map(line -> producer.send(new ProducerRecord<>(topic, line))).toList()) {
                sent.get();
            }
        }
    }

    private static void consume(String topic, String group) {
        var settings = connection();
        settings.put("group.id", group);
        settings.put("isolation.level", "read_committed");
        settings.put("auto.offset.reset", "earliest");
        settings.put("auto.commit.interval.ms", "1000");

        var out = new PrintStream(System.out, true, UTF_8);
        var closed = new CompletableFuture<Void>();
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                consumer.wakeup();
                closed.join();
            }));
            consumer.subscribe(List.of(topic));
            while (true) {
                for (var record : consumer.poll(Duration.ofMillis(500))) {
                    out.println(record.partition() + " " + record.offset() + " " + record.value());
                }
            }
        } catch (WakeupException stopped) {
            // Closing has committed the offsets and left the group.
        } finally {
            closed.complete(null);
        }
    }
}
