// This program uses Sarama through Weir.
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

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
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
		return produce(args[1])
	case len(args) == 3 && args[0] == "consume":
		return consume(ctx, args[1], args[2])
	}
	return errors.New("usage: client produce TOPIC | consume TOPIC GROUP")
}

func connection() (brokers []string, config *sarama.Config, err error) {
	config = sarama.NewConfig()
	config.Version = sarama.V3_9_0_0
	if user := os.Getenv("WEIR_USER"); user != "" {
		// These settings are all that Weir asks of a client.
		ca, err := os.ReadFile(os.Getenv("WEIR_CA"))
		if err != nil {
			return nil, nil, err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(ca)
		config.Net.TLS.Enable, config.Net.TLS.Config = true, &tls.Config{RootCAs: roots}
		sasl := &config.Net.SASL
		sasl.Enable, sasl.Mechanism = true, sarama.SASLTypeSCRAMSHA256
		sasl.User, sasl.Password = user, os.Getenv("WEIR_PASSWORD")
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return new(login) }
	}
	return strings.Split(os.Getenv("WEIR_BOOTSTRAP"), ","), config, nil
}

// A login speaks SCRAM, which Sarama leaves to its user.
type login struct{ *scram.ClientConversation }

func (l *login) Begin(user, password, authorizationID string) error {
	client, err := scram.SHA256.NewClient(user, password, authorizationID)
	if err == nil {
		l.ClientConversation = client.NewConversation()
	}
	return err
}

func produce(topic string) error {
	brokers, config, err := connection()
	if err != nil {
		return err
	}
	config.Producer.Idempotent, config.Net.MaxOpenRequests = true, 1
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	producer, err := sarama.NewSyncProducer(brokers, config)
	if err != nil {
		return err
	}
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(lines.Text())})
	}
	return errors.Join(lines.Err(), producer.SendMessages(messages))
}

func consume(ctx context.Context, topic, group string) error {
	brokers, config, err := connection()
	if err != nil {
		return err
	}
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumer, err := sarama.NewConsumerGroup(brokers, group, config)
	if err != nil {
		return err
	}
	defer consumer.Close()
	for err == nil && ctx.Err() == nil { // it returns at each rebalance
		err = consumer.Consume(ctx, []string{topic}, printer{})
	}
	return err
}

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println(message.Partition, message.Offset, string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}
