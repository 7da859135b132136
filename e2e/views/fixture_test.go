package views

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// basicPolicy shows the user "basic" only ACME's quotes, without their trader.
const basicPolicy = `package weir

restricted if input.principal.name == "basic"

visible if input.record.value.symbol == "ACME"

masks contains {"field": "trader", "kind": "redact"} if input.principal.name == "basic"
`

// A market is a sealed stream of quotes, whose owner may create views named "x.*".
type market struct {
	*rig.Rig
	t                 *testing.T
	quotes            string
	exchange, premium *rig.User
	producer          *kgo.Client
}

func newMarket(t *testing.T, settings api.Settings, options ...rig.Options) *market {
	t.Helper()
	m := &market{Rig: rig.Start(t, options...), t: t}
	m.exchange = m.User("exchange", "create stream:"+m.Name("x.*"))
	settings.Owner = "exchange"
	m.quotes = m.Stream("quotes", settings)
	m.premium = m.User("premium", "read stream:"+m.quotes, "read stream:"+m.Name("x.*"))
	m.producer = m.exchange.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return m
}

func (m *market) view(name string, s api.Selection) string {
	m.t.Helper()
	_, err := m.exchange.Control().CreateView(m.Context(), api.CreateView{Name: m.Name("x." + name), On: m.quotes, Selection: s})
	m.Must(err)
	return m.Name("x." + name)
}

func (m *market) dear() string { return m.view("dear", api.Selection{Where: "price > 100"}) }

func quote(price int) string {
	return fmt.Sprintf(`{"symbol":"ACME","price":%d,"trader":"ann"}`, price)
}

func quotes(prices ...int) (values []string) {
	for _, price := range prices {
		values = append(values, quote(price))
	}
	return values
}

func (m *market) publish(partition int32, prices ...int) {
	m.t.Helper()
	var records []*kgo.Record
	for _, price := range prices {
		records = append(records, &kgo.Record{Topic: m.quotes, Partition: partition, Value: []byte(quote(price))})
	}
	m.Must(m.producer.ProduceSync(m.Context(), records...).FirstErr())
}

func (m *market) poll(c *kgo.Client, n int) []*kgo.Record {
	m.t.Helper()
	records, err := m.Poll(c, n)
	m.Must(err)
	return records
}

func (m *market) brokerAdmin() *kadm.Client { return kadm.NewClient(m.Direct()) }

func same(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func sorted(values []string) []string { return slices.Sorted(slices.Values(values)) }

func refused(t *testing.T, err error, status int, words string) {
	t.Helper()
	if refusal, _ := errors.AsType[*api.Error](err); refusal == nil || refusal.Status != status || !strings.Contains(refusal.Error(), words) {
		t.Fatalf("got %v, want status %d and %q", err, status, words)
	}
}
