package source

import (
	"crypto/tls"
	"fmt"
	"net/http"

	"github.com/segmentio/kafka-go"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
)

// ClientID is the client id, or the start of it, with which a consumer asks the gateway
// for each record's proof. Set it in the Reader's Dialer.
const ClientID = endtoend.ClientID

// EndToEnd lists the streams that are sealed end to end, and the keys that one party trusts.
type EndToEnd = endtoend.Config

// Signed is what a source's signature says of a message.
type Signed = endtoend.Signed

// A Subscriber checks messages against their sources' public keys, and so need not
// believe the gateway. It is safe for concurrent use.
type Subscriber struct{ opener *endtoend.Opener }

// NewSubscriber needs Sources, and Key if there are Streams.
func NewSubscriber(keys EndToEnd) (*Subscriber, error) {
	opener, err := endtoend.NewOpener(keys)
	if err != nil {
		return nil, err
	}
	return &Subscriber{opener}, nil
}

// Open verifies a message and, if its stream is sealed end to end, decrypts it in place.
// After an error the message is as it was, and must not be believed.
func (s *Subscriber) Open(m *kafka.Message) (Signed, error) {
	var first error
	// A Reader gives nil for an empty key, value or header, and a signature tells them from null.
	for guess := range 8 {
		empty := func(bit int, b []byte) []byte {
			if b == nil && guess&bit != 0 {
				return []byte{}
			}
			return b
		}
		r := record.Record{Key: empty(1, m.Key), Value: empty(2, m.Value)}
		for _, h := range m.Headers {
			r.Headers.Add(h.Key, empty(4, h.Value))
		}
		signed, err := s.opener.Open(m.Topic, int32(m.Partition), &r)
		if err == nil {
			m.Key, m.Value, m.Headers = r.Key, r.Value, nil
			for name, value := range r.Headers.All() {
				m.Headers = append(m.Headers, kafka.Header{Key: string(name), Value: value})
			}
			return signed, nil
		} else if first == nil {
			first = err
		}
	}
	return Signed{}, fmt.Errorf("cannot believe offset %d of %q, partition %d: %w", m.Offset, m.Topic, m.Partition, first)
}

// Control is the gateway's control API, and the source's login there. With no password, it
// logs in by the certificate in TLS.
type Control struct {
	URL            string
	TLS            *tls.Config
	User, Password string
}

// SealEndToEnd makes t seal the Streams for those of the Readers that may read them. Call it before the first write.
func (t *Transport) SealEndToEnd(keys EndToEnd, control Control) (err error) {
	t.sealer, err = endtoend.NewSealer(keys, t.name, endtoend.NewControl(control.URL, control.TLS, func(r *http.Request) {
		if control.Password != "" {
			r.SetBasicAuth(control.User, control.Password)
		}
	}))
	return err
}
