// This program uses franz-go through Weir.
//
//	client produce TOPIC         sends each line of its input
//	client consume TOPIC GROUP   prints each record's partition, offset and value
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case len(args) == 2 && args[0] == "produce":
		return produce(ctx, args[1])
	case len(args) == 3 && args[0] == "consume":
		return consume(ctx, args[1], args[2])
	}
	return errors.New("usage: client produce TOPIC | consume TOPIC GROUP")
}

func connect(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(strings.Split(os.Getenv("WEIR_BOOTSTRAP"), ",")...))
	if user := os.Getenv("WEIR_USER"); user != "" {
		// These settings are all that Weir asks of a client.
		ca, err := os.ReadFile(os.Getenv("WEIR_CA"))
		if err != nil {
			return nil, err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(ca)
		options = append(options,
			kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
			kgo.SASL(scram.Auth{User: user, Pass: os.Getenv("WEIR_PASSWORD")}.AsSha256Mechanism()))
	}
	return kgo.NewClient(options...)
}

func produce(ctx context.Context, topic string) error {
	client, err := connect(kgo.DefaultProduceTopic(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	sent, lines := kgo.AbortingFirstErrPromise(client), bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		client.Produce(ctx, kgo.StringRecord(lines.Text()), sent.Promise())
	}
	return errors.Join(lines.Err(), sent.Err())
}

func consume(ctx context.Context, topic, group string) error {
	client, err := connect(
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.AutoCommitInterval(time.Second),
		// franz-go commits only as far as the records that it returns. With these,
		// that includes transactions' markers and the end of a hidden stretch.
		kgo.KeepControlRecords(),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				fmt.Println(record.Partition, record.Offset, string(record.Value))
			}
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
}
