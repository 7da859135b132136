package record

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func headers(pairs ...string) (h Headers) {
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], []byte(pairs[i+1]))
	}
	return h
}

func list(h Headers) (text string) {
	for name, value := range h.All() {
		text += fmt.Sprintf("%s=%#v ", name, value)
	}
	return text
}

func TestHeadersKeepTheirOrderRepeatsAndNulls(t *testing.T) {
	var h Headers
	h.Add("a", nil)
	h.Add("", []byte{})
	h.Add("a", []byte{1})
	if got, want := list(h), "a=[]byte(nil) =[]byte{} a=[]byte{0x1} "; got != want || !h.Valid() {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWeirsHeadersAreRecognizedInAnyCase(t *testing.T) {
	from := headers("Weir-Source", "x", "weir", "1", "WEIR-OP", "delete", "weir-op", "update", "weirdo-", "2")
	var application, submitted Headers
	application.AddApplication(from)
	submitted.AddSubmitted(from)
	if got, want := list(application), list(headers("weir", "1", "weirdo-", "2")); got != want {
		t.Errorf("the application's are %s, want %s", got, want)
	}
	if got, want := list(submitted), list(headers("weir", "1", "weir-op", "update", "weirdo-", "2")); got != want {
		t.Errorf("the writer's are %s, want %s", got, want)
	}
}

func TestARecordHasOneOperation(t *testing.T) {
	for _, c := range []struct {
		r    Record
		want Op
	}{
		{Record{Value: []byte{}}, OpInsert},
		{Record{}, OpDelete},
		{Record{Value: []byte("x"), Headers: headers("weir-op", "update")}, OpUpdate},
		{Record{Value: []byte("x"), Headers: headers("weir-op", "delete", "weir-op", "delete")}, OpDelete},
		{Record{Headers: headers("weir-op", "insert", "weir-op", "delete")}, 0},
		{Record{Headers: headers("weir-op", "upsert")}, 0},
	} {
		if got, err := c.r.Op(); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s: got %d, %v; want %d", list(c.r.Headers), got, err, c.want)
		}
	}
}

func TestASecretNeverPrints(t *testing.T) {
	holder := struct{ Password Secret }{"hunter2"}
	encoded, _ := json.Marshal(holder)
	if text := fmt.Sprintf("%v %+v %#v %q %s", holder, holder, holder, holder.Password, encoded); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func TestScopeIsPartOfAPrincipalsKey(t *testing.T) {
	whole := NewPrincipal(Identity{Name: "a"})
	narrow := NewPrincipal(Identity{Name: "a", Scope: []Permit{{Read, Stream.Named("s")}}})
	if whole.Key() == narrow.Key() || whole.Key() != NewPrincipal(Identity{Name: "a"}).Key() {
		t.Errorf("keys %s and %s", whole.Key(), narrow.Key())
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add(2, headers("weir-op", "insert", "k", "").Encoded)
	f.Add(2, headers("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "tracestate", "a=b").Encoded)
	f.Fuzz(func(t *testing.T, count int, encoded []byte) {
		h, seen := Headers{count, encoded}, 0
		for range h.All() {
			seen++
		}
		if h.Valid() && seen != count {
			t.Errorf("valid with %d headers, and %d were yielded", count, seen)
		}
		if trace := h.Trace(); !trace.Valid() || trace.Count > min(seen, 2) {
			t.Errorf("its trace is %q", trace.Encoded)
		}
	})
}
