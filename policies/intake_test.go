package policies

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

var capturedOrders = catalog.Stream{Payload: catalog.Payload{Envelope: catalog.Debezium}}

func withLabelRules(t *testing.T, rules string) *site {
	s := newSite(t)
	s.write("data.yaml", "labels: {levels: [public, internal, secret], categories: [hr, pii]}")
	s.write("a.rego", "package weir\n"+rules)
	return s.load()
}

func (s *site) take(source string, label record.Label, value string) (*record.Row, error) {
	s.t.Helper()
	intake, err := s.Intake(user(source), "orders")
	s.must(err)
	row := &record.Row{Record: record.Record{Value: []byte(value)}, Op: record.OpInsert, Label: label}
	return row, intake.Take(new(Scratch), row)
}

func TestSourceWritesOnlyTheRowsThatPolicyAllows(t *testing.T) {
	for _, region := range []string{"lower(input.record.value.region)", "lower(max([input.record.value.region]))"} {
		s := withRules(t, `write_restricted if input.principal.name in {"eu", "us"}`+"\nwritable if "+region+" == input.principal.name")
		if intake, err := s.Intake(user("head office"), "orders"); intake != nil || err != nil {
			t.Errorf("an unrestricted source gets %v, %v", intake, err)
		}
		for value, want := range map[string]string{
			`{"region":"EU"}`: "taken", `{"region":"us"}`: "denied", `{}`: "denied", `{"region":["hush"]}`: "denied",
			`{"region":"us","region":"eu"}`: "unreadable", `hush`: "unreadable",
		} {
			got := "taken"
			if _, err := s.take("eu", "", value); errors.Is(err, ErrRowDenied) && !strings.Contains(err.Error(), "hush") {
				got = "denied"
			} else if err != nil && !strings.Contains(err.Error(), "hush") {
				got = "unreadable"
			}
			if got != want {
				t.Errorf("%s: %s is %s", region, value, got)
			}
		}
	}
}

func TestContentRaisesALabelAndNeverLowersIt(t *testing.T) {
	s := withLabelRules(t, `row_labels contains "internal:pii" if input.record.value.ssn
		row_labels contains "secret" if startswith(input.record.value.project, "x-")
		write_restricted if input.principal.name == "intern"
		writable if input.record.label.level == "public"`)
	for _, c := range []struct {
		from, want record.Label
		value      string
	}{
		{"", "", `{}`}, {"", "internal:pii", `{"ssn":1}`}, {"", "secret:pii", `{"ssn":1,"project":"x-1"}`}, {"secret:hr", "secret:hr,pii", `{"ssn":1}`},
	} {
		if row, err := s.take("shop", c.from, c.value); err != nil || row.Label != c.want {
			t.Errorf("%q with %s gives %q, %v", c.from, c.value, row.Label, err)
		}
	}
	if _, err := s.take("shop", "", `{"project":["x-1"]}`); !errors.Is(err, ErrRowDenied) {
		t.Errorf("a row on which a label rule fails gives %v", err)
	}
	if _, err := s.take("intern", "", `{"ssn":1}`); !errors.Is(err, ErrRowDenied) {
		t.Errorf("a write rule should see the raised label, but got %v", err)
	}
}

func TestLabelMadeFromTheRecordMustBeDeclared(t *testing.T) {
	s := withLabelRules(t, `row_labels contains input.record.value.marking`)
	if row, err := s.take("shop", "", `{"marking":"Secret"}`); err != nil || row.Label != "secret" {
		t.Errorf("got %q, %v", row.Label, err)
	}
	for _, value := range []string{`{"marking":"hush"}`, `{"marking":["hush"]}`} {
		if _, err := s.take("shop", "", value); !errors.Is(err, ErrRowDenied) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives %v", value, err)
		}
	}
}

func TestDebeziumsOpIsTheOperationAndRulesSeeBothRows(t *testing.T) {
	bare := withRules(t, "").withStream(capturedOrders)
	for value, want := range map[string]record.Op{
		`{"op":"c","after":{}}`: record.OpInsert, `{"op":"r","after":{}}`: record.OpInsert,
		`{"schema":{},"payload":{"op":"u","after":{}}}`: record.OpUpdate, `{"op":"d","before":{}}`: record.OpDelete, `{"op":"t"}`: record.OpDelete,
	} {
		if row, err := bare.take("shop", "", value); err != nil || row.Op != want {
			t.Errorf("%s gives %v, %v", value, row.Op, err)
		}
	}
	if _, err := bare.take("shop", "", `{"op":"c","op":"d","after":{}}`); err == nil {
		t.Error("a change with two operations was taken")
	}

	s := withLabelRules(t, `row_labels contains "secret" if input.record.value.vip
		write_restricted := true
		writable if input.record.value.region == "eu"`).withStream(capturedOrders)
	if row, err := s.take("shop", "", `{"op":"u","before":{"region":"eu","vip":true},"after":{"region":"eu"}}`); err != nil || row.Label != "secret" {
		t.Errorf("got %q, %v", row.Label, err)
	}
	if _, err := s.take("shop", "", `{"op":"u","before":{"region":"us"},"after":{"region":"eu"}}`); !errors.Is(err, ErrRowDenied) {
		t.Errorf("taking over another's row gives %v", err)
	}
}

func TestCompiledIntakeAllocatesNothing(t *testing.T) {
	s := withLabelRules(t, `row_labels contains "secret" if input.record.value.amount > 100
		write_restricted := true
		writable if input.record.value.region == "eu"`)
	intake, err := s.Intake(user("shop"), "orders")
	s.must(err)
	var scratch Scratch
	row := &record.Row{Record: record.Record{Value: []byte(`{"region":"eu","amount":101}`)}, Op: record.OpInsert}
	if n := testing.AllocsPerRun(100, func() {
		row.Label = ""
		s.must(intake.Take(&scratch, row))
	}); n != 0 || row.Label != "secret" {
		t.Errorf("%v allocations for each record, and the label %q", n, row.Label)
	}
}
