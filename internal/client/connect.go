package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	outageTimeout = 2 * time.Minute // for the gateway to come back, as after a restart
	finishTimeout = 5 * time.Second // to settle what is under way after an interrupt
)

// startTimeout is for the gateway to answer at first. A test shortens it.
var startTimeout = 10 * time.Second

// ErrInterrupted reports work that was cut short by its context.
var ErrInterrupted = errors.New("interrupted")

// A gateway is a connection for asking about one topic. A producing or
// consuming kgo client retries quietly for ever, so this one goes first and
// finds the mistakes that no retry will mend.
type gateway struct {
	*kgo.Client
	topic string
}

func connect(ctx context.Context, endpoint wire.Endpoint, topic string) (*gateway, kmsg.MetadataResponseTopic, error) {
	dialTimeout := kgo.DialTimeout(startTimeout / time.Duration(max(len(endpoint.Seeds), 1)))
	client, err := kgo.NewClient(append(kafka.ClientOptions(endpoint), dialTimeout)...)
	if err != nil {
		return nil, kmsg.MetadataResponseTopic{}, err
	}
	g := &gateway{client, topic}
	layout, err := g.greet(ctx, strings.Join(endpoint.Seeds, ", "))
	if err != nil {
		g.Close()
		if ctx.Err() != nil {
			err = ErrInterrupted
		}
		return nil, layout, err
	}
	return g, layout, nil
}

func (g *gateway) greet(ctx context.Context, address string) (layout kmsg.MetadataResponseTopic, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := g.Ping(ctx); err != nil {
		return layout, unreachable(address, err)
	}
	if layout, err = g.describe(ctx); err != nil {
		return layout, explain(err, "")
	}
	for _, partition := range layout.Partitions {
		if partition.Leader < 0 {
			continue
		}
		if _, err = g.Broker(int(partition.Leader)).Request(ctx, kmsg.NewPtrApiVersionsRequest()); err == nil {
			break
		}
	}
	if err != nil {
		return layout, fmt.Errorf("the gateway at %s answers, but the addresses that it advertises do not: %w\n"+
			"hint: its advertised host, and a port for each broker, must be reachable from here", address, err)
	}
	return layout, nil
}

// describe returns the topic's id, its partitions and their leaders.
func (g *gateway) describe(ctx context.Context) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &g.topic}}
	response, err := request.RequestWith(ctx, g)
	switch {
	case err != nil:
		return kmsg.MetadataResponseTopic{}, err
	case len(response.Topics) != 1, response.Topics[0].ErrorCode == 0 && len(response.Topics[0].Partitions) == 0:
		return kmsg.MetadataResponseTopic{}, kerr.UnknownTopicOrPartition
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

func unreachable(address string, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, closed := errors.AsType[*kgo.ErrFirstReadEOF](err)
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		reason := strings.TrimPrefix(err.Error(), kerr.SaslAuthenticationFailed.Error())
		return fmt.Errorf("the gateway at %s refused the login%s\nhint: check the profile's user and password, or that its token is still good", address, Printable([]byte(reason)))
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("the gateway at %s does not offer this way to log in\nhint: check the profile's \"mechanism\"", address)
	case untrusted:
		return fmt.Errorf("the gateway at %s is not trusted: %w\n"+
			`hint: the profile's "ca" must have signed its certificate, and "bootstrap" must use a name that is in it`, address, err)
	case failed != nil && failed.Op == "remote error":
		return fmt.Errorf("the gateway at %s refused the connection: %w\nhint: check the profile's \"cert\" and \"key\"", address, err)
	case notTLS, closed, errors.Is(err, io.EOF):
		return fmt.Errorf("%s closed the connection before the login was done\n"+
			`hint: check the profile's user and password, and that "bootstrap" is the gateway's Kafka port`, address)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %v", startTimeout)
	}
	return fmt.Errorf("cannot reach the gateway at %s: %w\nhint: check that it is running, and the profile's \"bootstrap\"", address, err)
}

// A refusal is one of Kafka's error codes, in words that a person can act on.
type refusal struct {
	code  error
	words string
}

func (r refusal) Error() string { return r.words }
func (r refusal) Unwrap() error { return r.code }

// explain prefers the gateway's own reason for err, if it gave one.
func explain(err error, reason string) error {
	switch {
	case reason != "":
		what, hint, hinted := strings.Cut(reason, "\nhint: ")
		if reason = Printable([]byte(what)); hinted {
			reason += "\nhint: " + Printable([]byte(hint))
		}
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		reason = "there is no such stream, or you have no right to see it\n" + `hint: "weir stream list" shows the streams that you may see`
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		reason = "you have no right to do that, or there is no such stream\n" + `hint: the stream's owner can give the right with "weir grant"`
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		reason = "you have no right to use this group\n" + `hint: choose a group whose name begins with your user's, or ask for "weir grant use group:NAME"`
	case errors.Is(err, kerr.InvalidTopicException):
		reason = "that is not a valid name for a stream\nhint: a name holds letters, digits, and . _ -"
	default:
		return err
	}
	return refusal{err, reason}
}

// afterGrace returns a context that ends finishTimeout after ctx does.
func afterGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(finishTimeout, func() { cancel(ErrInterrupted) }) })
	return late, func() { stop(); cancel(nil) }
}
