import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Client PROPERTIES names|pattern|share SUBSCRIPTION
 *
 * <p>Prints what it consumes, and produces each line "TOPIC VALUE" of its input.
 * Any error that reaches the application ends it.
 */
public final class Client {
    private static final Duration POLL = Duration.ofMillis(100);
    private static final Properties SETTINGS = new Properties();

    public static void main(String[] args) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> fail(e));
        try (var file = new FileReader(args[0], StandardCharsets.UTF_8)) {
            SETTINGS.load(file);
        }
        new Thread(args[1].equals("share") ? () -> share(args[2]) : () -> consume(args[1], args[2])).start();
        produce();
        System.exit(0);
    }

    private static void produce() throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        String line = input.readLine();
        try (var producer = new KafkaProducer<>(SETTINGS, new StringSerializer(), new StringSerializer())) {
            for (; line != null; line = input.readLine()) {
                String[] words = line.split(" ", 2);
                producer.send(new ProducerRecord<>(words[0], words[1]), (stored, e) -> {
                    if (e != null) {
                        fail(e);
                    }
                });
            }
        }
    }

    private static void consume(String by, String subscription) {
        try (var consumer = new KafkaConsumer<>(SETTINGS, new StringDeserializer(), new StringDeserializer())) {
            if (by.equals("pattern")) {
                consumer.subscribe(new SubscriptionPattern(subscription));
            } else {
                consumer.subscribe(List.of(subscription.split(",")));
            }
            for (String before = ""; ; ) {
                print(consumer.poll(POLL));
                String now = consumer.assignment().stream().map(TopicPartition::topic).sorted().collect(Collectors.joining(","));
                if (!now.equals(before)) {
                    System.out.println("assigned " + now);
                    before = now;
                }
            }
        }
    }

    private static void share(String topic) {
        try (var consumer = new KafkaShareConsumer<>(SETTINGS, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (true) {
                print(consumer.poll(POLL));
            }
        }
    }

    private static void print(ConsumerRecords<String, String> records) {
        records.forEach(r -> System.out.println("Offset:" + r.offset() + "\ttopic:" + r.topic() + "\t" + r.value()));
    }

    private static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
