package console

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const policy = `package weir

basic_reads_quotes if {
	input.object.name == "quotes"
	"basic" in held_roles
}

restricted if basic_reads_quotes

visible if {
	basic_reads_quotes
	input.record.value.symbol in {"ACME", "INIT"}
}

masks contains {"field": "trader", "kind": "redact"} if basic_reads_quotes
`

// A firm has an officer, who audits and reads everything, and an analyst, who sees some quotes.
type firm struct {
	*rig.Rig
	exchange, officer, analyst *rig.User
	producer                   *kgo.Client
}

func newFirm(t *testing.T) *firm {
	weirtest.Need(t, "chromium")
	broker, err := embedded.Start(embedded.Options{}) // of its own, so that names need no prefix
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	f := &firm{Rig: rig.Start(t, rig.Options{Brokers: broker.Addrs(), Policy: policy})}
	f.exchange, f.analyst = f.User("exchange"), f.User("analyst", "execute operator:*", "create query:analyst.*")
	f.officer = f.User("officer", "audit,adjust,rotate cluster", "read,rotate stream:*", "discover role:*", "alter user:*",
		"execute operator:*", "create query:officer.*", "discover query:*", "create model:officer.*")
	for name, settings := range map[string]api.Settings{
		"quotes":   {Signatures: api.Required, Content: new("symbol STRING, price DOUBLE, trader STRING")},
		"readings": {Seal: "batch", Content: new("sensor STRING, ts TIMESTAMP, celsius DOUBLE")},
		"payroll":  {Label: new("confidential")},
		"notes":    {Seal: "none"},
	} {
		settings.Owner, settings.Partitions = "exchange", 1
		f.ok(f.Admin.Control().CreateStream(f.Context(), api.CreateStream{Name: name, Settings: settings}))
	}
	rig.Run(t, f.Admin, 0, "role", "create", "basic")
	rig.Run(t, f.Admin, 0, "user", "alter", "analyst", "--add-role", "basic")
	f.Grant("role:basic", "read stream:quotes")
	f.producer = f.exchange.Signing()
	f.quote("ACME", 101.25, "north")
	f.quote("GLOBEX", 48.1, "south")
	f.quote("INIT", 7.85, "east")
	return f
}

func (f *firm) ok(_ any, err error) { f.Must(err) }

func (f *firm) quote(symbol string, price float64, trader string) {
	f.Produce(f.producer, "quotes", fmt.Sprintf(`{"symbol":%q,"price":%v,"trader":%q}`, symbol, price, trader))
}

// watch gives each of the two a query, and the officer a model that has seen one anomaly.
func (f *firm) watch(t *testing.T) {
	rig.Run(t, f.analyst, 0, "query", "create", "analyst.high", "SELECT symbol, MAX(price) AS high FROM quotes GROUP BY symbol")
	rig.Run(t, f.officer, 0, "query", "create", "officer.dear", `SELECT q.symbol, q.price, m.mean FROM quotes q
JOIN (SELECT symbol, AVG(price) AS mean FROM quotes GROUP BY symbol) m ON q.symbol = m.symbol WHERE q.price > 10`)
	rig.Run(t, f.officer, 0, "model", "create", "officer.heat", "--on", "readings", "--value", "celsius", "--by", "sensor", "--time", "ts", "--threshold", "0.9")
	rig.Run(t, f.officer, 0, "model", "deploy", "officer.heat")
	var readings []string
	random, start := rand.New(rand.NewPCG(4, 4)), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for step := range 6 * 96 {
		celsius := 80 + 3*math.Sin(2*math.Pi*float64(step)/96) + 0.6*random.Float64()
		if step == 500 {
			celsius += 7
		}
		readings = append(readings, fmt.Sprintf(`{"sensor":"boiler","ts":%d,"celsius":%.2f}`, start.Add(time.Duration(step)*15*time.Minute).UnixMilli(), celsius))
	}
	f.Produce(f.producer, "readings", readings...)
	f.officer.Read("officer.heat", 1, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func TestEachOfTwoUsersSeesTheirOwnViewOfEveryPage(t *testing.T) {
	f := newFirm(t)
	f.watch(t)
	consumer := f.analyst.Client(kgo.ConsumeTopics("quotes"))
	f.ok(f.Poll(consumer, 1))
	officer, analyst := newTab(t, f.officer, "light"), newTab(t, f.analyst, "dark")
	pictures := func(name string) { officer.picture(name); analyst.picture(name) }
	pictures("login")
	officer.logIn()
	analyst.logIn()

	officer.sees("payroll", "confidential", "batch", "exchange", "576")
	analyst.sees("quotes", "analyst.high")
	analyst.seesNo("payroll", "readings", "officer", "Policy</a>", "Audit</a>")
	weirtest.Eventually(t, "a rate of traffic", func() bool {
		f.Produce(f.producer, "notes", "one more")
		return eval[float64](officer, `Number([...document.querySelectorAll("tr")].find(row => row.cells[0].innerText === "notes").lastChild.innerText)`) > 0
	})
	pictures("streams")

	officer.open("quotes", "GLOBEX", "south")
	officer.fill("As seen by", "role:basic")
	officer.press("Preview")
	analyst.open("quotes")
	f.quote("GLOBEX", 47.5, "south")
	f.quote("ACME", 103.5, "west")
	for _, b := range []*tab{officer, analyst} {
		b.sees("101.25", "103.5", "***")
		b.seesNo("GLOBEX", "north", "west")
	}
	analyst.seesNo("As seen by")
	pictures("stream")
	analyst.visit("#/streams/payroll", `there is no stream "payroll"`)

	officer.open("Access")
	officer.fill("Object", "stream:quotes"+kb.Enter)
	officer.sees("user:analyst", "read on stream:quotes to role:basic", "ACME", "trader")
	analyst.open("Access")
	analyst.fill("Object", "stream:quotes"+kb.Enter)
	analyst.sees("analyst may read stream:quotes", "role:basic")
	analyst.seesNo("officer", "ACME")
	pictures("access")
	officer.press("Preview")
	officer.sees("Latest records", "***")
	officer.visit("#/access?object=stream:quotes", "user:exchange")
	officer.press("user:analyst")
	officer.sees("analyst may read stream:quotes", "test.rego:")

	officer.open("Policy", "Check, test and compare")
	officer.fill("File", "test.rego")
	officer.reach("The file's text")
	eval[bool](officer, `(e => e.setSelectionRange(e.value.indexOf('"INIT"'), e.value.indexOf('"INIT"')))(document.activeElement), true`)
	officer.do(chromedp.KeyEvent(`"GLOBEX" `))
	officer.press("Check, test and compare")
	officer.sees("It does not compile", "test.rego:12")
	officer.press("test.rego:12")
	officer.do(chromedp.KeyEvent(kb.End + strings.Repeat(kb.ArrowLeft, len(` "INIT"}`)) + ","))
	officer.press("Check, test and compare")
	officer.sees("Errors: 0. Tests failed: 0 of 1", "wider", "role:basic", "read rows", "GLOBEX", "passed")
	analyst.visit("#/policy", "This page takes the audit right")
	pictures("policy")

	officer.open("Audit")
	officer.fill("User", "analyst")
	officer.fill("Kind", "denied")
	weirtest.Eventually(t, "the denial to be stored", func() bool {
		officer.press("Search")
		officer.sees("Export CSV")
		return strings.Contains(officer.text(), "stream:payroll")
	})
	analyst.visit("#/audit", "Audit\n", "This page takes the audit right")
	pictures("audit")

	officer.open("Sessions", "exchange", "analyst", "kgo", "this one")
	analyst.open("Sessions", "kafka", "this one")
	analyst.seesNo("exchange", "officer")
	pictures("sessions")

	officer.open("Keys", "quotes", "sealing", "minute", "Signing key", "state of officer.dear")
	analyst.open("Keys")
	analyst.seesNo("quotes", "Signing key")
	pictures("keys")

	officer.open("Queries", "analyst.high", "officer.heat", "running")
	analyst.open("Queries", "analyst.high")
	analyst.seesNo("officer")
	pictures("queries")
	officer.open("officer.dear", "Join", "Aggregate", "GLOBEX")
	analyst.open("analyst.high", "Scan", "Aggregate", "MAX(price)", "103.5")
	f.quote("GLOBEX", 51, "south")
	f.quote("INIT", 9.75, "east")
	analyst.sees("9.75")
	analyst.seesNo("GLOBEX")
	if boxes, arrows := analyst.count(".box"), analyst.count(".arrow"); boxes < 3 || arrows != boxes-1 {
		t.Errorf("a chain of %d boxes has %d arrows", boxes, arrows)
	}
	pictures("query")

	officer.open("Anomalies")
	officer.open("officer.heat", "boiler", "anomaly", "2026-03-06 05:00:00")
	if bands, dots := officer.count("polygon.band[points*=',']"), officer.count("circle.alert"); bands != 1 || dots != officer.count("tbody tr") {
		t.Errorf("the plot has %d bands and %d dots, for the alerts in:\n%s", bands, dots, officer.text())
	}
	analyst.open("Anomalies", "There is none")
	pictures("anomalies")
	analyst.visit("#/anomalies/officer.heat", `there is no query "officer.heat"`)

	const brightness = `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])`
	if light, dark := eval[int](officer, brightness), eval[int](analyst, brightness); light < 200 || dark > 50 {
		t.Errorf("the light and dark pages have the backgrounds %d and %d", light, dark)
	}
	if analyst.press("Light mode"); eval[int](analyst, brightness) < 200 {
		t.Error("the page stays dark")
	}

	officer.open("Sessions")
	officer.press("End the console session of analyst")
	officer.sees("Ended a session of analyst")
	analyst.press("Streams")
	analyst.sees("Log in", "Password")
	officer.press("Log out")
	officer.sees("Log in", "Password")
	officer.fill("User", "officer")
	officer.fill("Password", "not the password"+kb.Enter)
	officer.sees("authentication failed")
}

func TestUsersTextStaysTextInPagesAndExports(t *testing.T) {
	f := newFirm(t)
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	formulas := []string{`=HYPERLINK("x","y")`, "+1+1", "-2+3", "@SUM(A1)", " =1"}
	f.quote(markup, -7.5, "a\u202eb")
	for _, formula := range formulas {
		f.quote(formula, 1, "x\",\n=1;=2")
	}
	f.Produce(f.producer, "quotes", `{"=field":9007199254740993}`)
	f.User(`<b onclick="x">`, "read stream:quotes")

	b := newTab(t, f.officer, "light")
	b.logIn()
	b.open("quotes", markup, `a\u202eb`, "9007199254740993")
	rows := b.export("Records of quotes", "records-of-quotes.csv")
	column := func(name string) (cells []string) {
		for _, row := range rows[1:] {
			cells = append(cells, row[slices.Index(rows[0], name)])
		}
		return cells
	}
	for _, formula := range formulas {
		if !slices.Contains(column("symbol"), "'"+formula) {
			t.Errorf("%q is not made harmless among %q", formula, column("symbol"))
		}
	}
	if !slices.Contains(column("price"), "-7.5") || !slices.Contains(column("trader"), "x\",\n'=1;'=2") || column("'=field")[0] != "9007199254740993" {
		t.Errorf("the export changes what is no formula: %q", rows)
	}
	b.visit("#/access?object=stream:quotes", `user:<b onclick="x">`)
	b.visit("#/streams/%3Cb%3Ex", "<b>x")
	if b.count("main img, main script, main b") > 0 || eval[bool](b, "Boolean(window.ran)") {
		t.Error("a user's text became markup")
	}
}

func TestAnotherSitesPageCannotUseALogin(t *testing.T) {
	f := newFirm(t)
	b := newTab(t, f.Admin, "light")
	b.logIn()
	// Another port of the same host gets the cookie, and counts as the same site.
	cookies := make(chan string, 16)
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookies <- r.Header.Get("Cookie")
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<link rel=icon href="data:,"><form method=post action="%s/v1/restart" enctype=text/plain><button>Win</button></form>`, f.Control)
	}))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	b.press("Win")
	weirtest.Eventually(t, "the refusal", func() bool {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return strings.Contains(text, "takes no request from another site's page")
	})

	cookie := <-cookies
	if status := f.HTTP("GET", f.Control+"/v1/streams", "Cookie", cookie).Status; !strings.HasPrefix(cookie, "__Host-weir") || status != http.StatusUnauthorized {
		t.Errorf("the cookie %.12q alone gets the status %d", cookie, status)
	}
	b.do(chromedp.Navigate(f.Control))
	if b.sees("Log out"); eval[string](b, "document.cookie") != "" {
		t.Error("a script can read the cookie")
	}
	if eval[bool](b, `(() => { try { document.body.innerHTML = "<b>"; return true } catch { return false } })()`) {
		t.Error("a script can turn text into markup")
	}
}
