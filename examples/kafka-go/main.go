// This program uses kafka-go through Weir, and signs what it publishes
// with the key in the file that WEIR_SOURCE_KEY names.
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

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/weirproxy/weir/adapters/source"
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

var brokers = strings.Split(os.Getenv("WEIR_BOOTSTRAP"), ",")

// login returns all that Weir asks of a client.
func login() (*tls.Config, sasl.Mechanism, error) {
	user := os.Getenv("WEIR_USER")
	if user == "" {
		return nil, nil, nil
	}
	ca, err := os.ReadFile(os.Getenv("WEIR_CA"))
	if err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	mechanism, err := scram.Mechanism(scram.SHA256, user, os.Getenv("WEIR_PASSWORD"))
	return &tls.Config{RootCAs: roots}, mechanism, err
}

func produce(ctx context.Context, topic string) error {
	config, mechanism, err := login()
	if err != nil {
		return err
	}
	key, err := source.LoadKey(os.Getenv("WEIR_SOURCE_KEY"), "")
	if err != nil {
		return err
	}
	writer := &kafka.Writer{
		Addr:         kafka.TCP(brokers...),
		Topic:        topic,
		RequiredAcks: kafka.RequireAll,
		Transport:    source.NewTransport(os.Getenv("WEIR_USER"), key, &kafka.Transport{TLS: config, SASL: mechanism}),
	}
	var messages []kafka.Message
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		messages = append(messages, kafka.Message{Value: []byte(lines.Text())})
	}
	return errors.Join(lines.Err(), writer.WriteMessages(ctx, messages...), writer.Close())
}

func consume(ctx context.Context, topic, group string) error {
	config, mechanism, err := login()
	if err != nil {
		return err
	}
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:        brokers,
		Dialer:         &kafka.Dialer{TLS: config, SASLMechanism: mechanism, Timeout: 10 * time.Second},
		Topic:          topic,
		GroupID:        group,
		IsolationLevel: kafka.ReadCommitted,
		MaxWait:        2 * time.Second,
		CommitInterval: time.Second,
		ErrorLogger:    kafka.LoggerFunc(log.Printf),
	})
	defer reader.Close()
	for {
		message, err := reader.ReadMessage(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		fmt.Println(message.Partition, message.Offset, string(message.Value))
	}
}
