package adversaries

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const trader = "the northern desk"

var committed = kgo.FetchIsolationLevel(kgo.ReadCommitted())

// A market has a supplier of signed quotes, a customer with a query over them, and eve, who can log in.
type market struct {
	*rig.Rig
	t                       *testing.T
	supplier, customer, eve *rig.User
	producer                *kgo.Client
	quotes, query, text     string
}

func newMarket(t *testing.T, options ...rig.Options) *market {
	m := &market{Rig: rig.Start(t, options...), t: t}
	m.supplier, m.eve = m.Nobody("supplier"), m.Nobody("eve")
	m.quotes, m.query = m.Stream("quotes", api.Settings{Owner: "supplier", Signatures: api.Required, Content: new("trader STRING, price DOUBLE")}), m.Name("customer.dear")
	m.customer = m.Nobody("customer").Granted("read stream:"+m.quotes, "execute operator:*", "create query:"+m.query, "use group:customer.*")
	m.text = fmt.Sprintf("SELECT trader, price FROM `%s` WHERE price > :least", m.quotes)
	m.ok(m.customer.Control().CreateQuery(m.Context(), api.CreateQuery{Name: m.query, Text: m.text, Variables: map[string]string{"least": "0"}}))
	m.producer = m.supplier.Signing()
	m.Produce(m.producer, m.quotes, quote(1))
	m.customer.Read(m.query, 1, committed)
	return m
}

func quote(price int) string { return fmt.Sprintf(`{"trader":%q,"price":%d}`, trader, price) }

func (m *market) isUnharmed() {
	m.t.Helper()
	m.Produce(m.producer, m.quotes, quote(2))
	if got := rig.Values(m.customer.Read(m.query, 2, committed)); !slices.Equal(got, []string{quote(1), quote(2)}) {
		m.t.Errorf("the customer's results are %q", got)
	}
}

func (m *market) ok(_ any, err error) {
	m.t.Helper()
	m.Must(err)
}

// all is everything that a call tells its caller.
func all(answer any, err error) string {
	if err != nil {
		return fmt.Sprintf("%+v error: %v", answer, err)
	}
	return fmt.Sprintf("%+v", answer)
}

func (m *market) refused(answer, why string) {
	m.t.Helper()
	weirtest.Says(m.t, answer, why)
}

// A tap hears what passes between a client and the gateway.
type tap struct {
	mu     sync.Mutex
	passed []byte
}

func (t *tap) option(u *rig.User) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		config, err := u.Profile.TLS()
		config.ServerName, _, _ = net.SplitHostPort(address)
		return tls.Client(tapped{conn, t}, config), err
	})
}

func (t *tap) hear(b []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passed = append(t.passed, b...)
}

func (t *tap) heard() bool { return t.has("\x17\x03\x03") } // a record of TLS

func (t *tap) has(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Contains(t.passed, []byte(text))
}

type tapped struct {
	net.Conn
	tap *tap
}

func (c tapped) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.tap.hear(b[:n])
	return n, err
}

func (c tapped) Write(b []byte) (int, error) {
	c.tap.hear(b)
	return c.Conn.Write(b)
}

type throttleHook chan struct{}

func (h throttleHook) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) {
	select {
	case h <- struct{}{}:
	default:
	}
}
