import static org.apache.kafka.streams.CloseOptions.GroupMembershipOperation.LEAVE_GROUP;

import java.io.FileReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Volumes PROPERTIES INPUT OUTPUT
 *
 * <p>Adds up trades such as "ACME 100" by symbol. Nothing here knows of Weir.
 */
public final class Volumes {
    public static void main(String[] args) throws IOException {
        var settings = new Properties();
        try (var file = new FileReader(args[0], StandardCharsets.UTF_8)) {
            settings.load(file);
        }

        var builder = new StreamsBuilder();
        builder.<String, String>stream(args[1])
                .groupBy((key, trade) -> trade.split(" ")[0], Grouped.as("by-symbol"))
                .reduce(Volumes::add, Materialized.as("totals"))
                .toStream()
                .to(args[2]);

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setGlobalStateRestoreListener(new Restored());
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(CloseOptions.groupMembershipOperation(LEAVE_GROUP))));
        streams.start();
    }

    private static String add(String total, String trade) {
        String[] a = total.split(" "), b = trade.split(" ");
        return a[0] + " " + (Long.parseLong(a[1]) + Long.parseLong(b[1]));
    }

    private static final class Restored implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition changelog, String store, long from, long to) {}

        @Override
        public void onBatchRestored(TopicPartition changelog, String store, long offset, long records) {}

        @Override
        public void onRestoreEnd(TopicPartition changelog, String store, long records) {
            System.out.println("restored " + records + " records from " + changelog);
        }
    }
}
