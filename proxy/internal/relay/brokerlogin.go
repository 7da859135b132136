package relay

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/wire"
)

// BrokerLogin connects to a broker and agrees on a SASL mechanism. The connection
// serves only to ask the broker's opinion of a user's credentials.
func BrokerLogin(ctx context.Context, e wire.Endpoint, mechanism string) (login.Relay, error) {
	e.SASL = nil
	link, err := newBrokers(e).dialAny(ctx, anyBroker)
	if err != nil {
		return nil, err
	}
	if err := link.Handshake(ctx, mechanism); err != nil {
		link.Close()
		return nil, err
	}
	return brokerLogin{link}, nil
}

type brokerLogin struct{ link *Link }

func (b brokerLogin) Exchange(ctx context.Context, token []byte) ([]byte, error) {
	reply, err := b.link.Exchange(ctx, token)
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return nil, login.ErrFailed
	}
	return reply, err
}

func (b brokerLogin) Close() error {
	b.link.Close()
	return nil
}
