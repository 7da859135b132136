package login

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/record"
)

// A Relay is a connection to a broker that has agreed on a SCRAM mechanism.
type Relay interface {
	// Exchange sends one token and returns the broker's. It returns ErrFailed if the
	// broker refuses the login; any other error is a fault.
	Exchange(ctx context.Context, token []byte) ([]byte, error)
	Close() error
}

// relayFirst returns the broker's first message. A broker refuses an unknown name
// at once, so after any failure the decoy's message stands in, and the client
// learns of it only at the end.
func (x *scramExchange) relayFirst(ctx context.Context) []byte {
	x.identity.Login = record.ByBrokerRelay
	fields := slices.Clone(x.clientFirst)
	if x.choice != nil {
		// The proof covers the whole name, which to the broker is another user's, so
		// this login will fail. Until then it shows the salt that the bare name has.
		fields[1] = ""
		fields[2], _, _ = strings.Cut(fields[2], "/")
	}
	if x.relayErr = x.openRelay(ctx); x.relayErr != nil {
		return []byte(x.serverFirst)
	}
	reply, err := x.exchange(ctx, []byte(strings.Join(fields, ",")), "r=")
	if err == nil && x.choice == nil {
		return reply
	}
	x.closeRelay()
	if x.relayErr = err; err != nil {
		return []byte(x.serverFirst)
	}
	x.relayErr = rejection("a relayed login cannot choose roles in its name, only in its client id")
	return reply
}

func (x *scramExchange) relayFinal(ctx context.Context, token []byte) ([]byte, error) {
	if x.relayErr != nil {
		return nil, x.relayErr
	}
	return x.exchange(ctx, token, "v=")
}

// failLikeRelay keeps the catalog's users from standing out while the broker is
// down and every other name gets ErrUnavailable.
func (x *scramExchange) failLikeRelay(ctx context.Context, verdict error) error {
	if err := x.openRelay(ctx); err != nil && !rejected(err) {
		return hiddenBy(err, verdict)
	}
	return verdict
}

func (x *scramExchange) openRelay(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	relay, err := x.config.RelayToBroker(ctx, x.how)
	if err == nil {
		x.relay = relay
	}
	return brokerVerdict(err)
}

// exchange takes any answer but the one that is due as a refusal: SCRAM can
// refuse in band, with e=.
func (x *scramExchange) exchange(ctx context.Context, token []byte, due string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	reply, err := x.relay.Exchange(ctx, token)
	switch {
	case err != nil:
		return nil, brokerVerdict(err)
	case !bytes.HasPrefix(reply, []byte(due)) || len(reply) == len(due) || len(reply) > maxMessage:
		return nil, errBrokerRefused
	}
	return reply, nil
}

func (x *scramExchange) closeRelay() {
	if x.relay != nil {
		_ = x.relay.Close() // the verdict does not depend on it
		x.relay = nil
	}
}
