package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
	"github.com/weirproxy/weir/internal/record"
)

// pair is a schema of two strings, and pairBody a value of it.
func pair(first, second string) schematest.Schema {
	return schematest.Schema{Text: fmt.Sprintf(`{"type":"record","name":"P","fields":[{"name":%q,"type":"string"},{"name":%q,"type":"string"}]}`, first, second)}
}

var pairBody = []byte("\x06Ann\x06123")

const person = `{"name":"Ann","ssn":"123"}`

// A site is a registry and a log of pins. Requests reach the registry with no network, so that time can be fake.
type site struct {
	schematest.Registry
	t          *testing.T
	log        record.Log
	stream     *catalog.Stream
	generation int
	token      record.Secret
	front      http.HandlerFunc // stands before the registry, if it is set

	mu     sync.Mutex
	events []record.Event
}

func inSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &site{t: t, log: embedded.NewLog(), stream: newStream(catalog.Avro), generation: 1})
	})
}

func newStream(f catalog.Format) *catalog.Stream {
	return &catalog.Stream{Name: "people", ID: record.NewID(), Payload: catalog.Payload{Format: f}}
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r = r.Clone(r.Context()); s.front != nil {
		s.front(w, r)
	} else {
		r.Body = http.NoBody
		s.ServeHTTP(w, r)
	}
	return w.Result(), r.Context().Err()
}

func (s *site) replica() *Resolver {
	r, err := Open(s.t.Context(), Config{
		Registry: Registry{URL: "http://registry.invalid", Transport: s, Token: s.token, Timeout: 3 * time.Second},
		Log:      s.log, Secret: bytes.Repeat([]byte{7}, 32), Generation: s.generation,
		Events: func(e record.Event) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.events = append(s.events, e)
		},
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func decode(r *Resolver, stream *catalog.Stream, b []byte) (string, error) {
	codec, err := r.Value(stream)
	if err != nil {
		return "", err
	}
	v, err := codec.Decode(b)
	text, _ := json.Marshal(v)
	return string(text), err
}

func (s *site) reads(r *Resolver, id int, want string) {
	s.t.Helper()
	if got, err := decode(r, s.stream, schematest.Frame(id, pairBody)); got != want {
		s.t.Errorf("schema %d: got %s, %v; want %s", id, got, err, want)
	}
}

// refuses also checks that a reader is told to retry only if want says so.
func (s *site) refuses(r *Resolver, id int, want error) {
	s.t.Helper()
	got, err := decode(r, s.stream, schematest.Frame(id, pairBody))
	if !errors.Is(err, want) || errors.Is(err, payload.ErrUnavailable) != errors.Is(want, payload.ErrUnavailable) {
		s.t.Errorf("schema %d: got %s, %v; want %v", id, got, err, want)
	}
}

func TestManyReadersOfANewSchemaCostOneRequest(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		id, r := s.Register("people-value", pair("name", "ssn")), s.replica()
		s.front = func(w http.ResponseWriter, request *http.Request) {
			time.Sleep(time.Second)
			request.Body = http.NoBody
			s.ServeHTTP(w, request)
		}
		var readers sync.WaitGroup
		for range 50 {
			readers.Go(func() { s.reads(r, id, person) })
		}
		readers.Wait()
		if s.reads(r, id, person); s.Requests() != 1 {
			t.Errorf("there were %d requests", s.Requests())
		}
	})
}

func TestWithTheRegistryDownKnownSchemasWorkAndOthersAreRetriable(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		known, later := s.Register("a", pair("name", "ssn")), s.Register("a", pair("a", "b"))
		first, running := s.replica(), s.replica()
		s.reads(first, known, person)
		s.SetDown(true)
		for _, r := range []*Resolver{first, running, s.replica()} {
			s.reads(r, known, person)
			s.refuses(r, later, payload.ErrUnavailable)
		}
		before := s.Requests()
		if s.refuses(first, later, payload.ErrUnavailable); s.Requests() != before {
			t.Error("a failing registry was asked again at once")
		}
		time.Sleep(time.Hour)
		s.refuses(first, later, payload.ErrUnavailable)
		s.SetDown(false)
		time.Sleep(2 * backoff)
		s.reads(first, later, `{"a":"Ann","b":"123"}`)
	})
}

func TestRegistryThatChangesASchemaIsRefusedEverywhere(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		id, first, idle := s.Register("a", pair("name", "ssn")), s.replica(), s.replica()
		go first.Watch(t.Context())
		s.reads(first, id, person)
		recheck := func(served schematest.Schema) {
			s.Replace(id, served)
			time.Sleep(recheckEvery)
			synctest.Wait()
		}

		recheck(pair("ssn", "name"))
		for _, r := range []*Resolver{first, idle, s.replica()} {
			s.refuses(r, id, payload.ErrUnavailable) // and so loses nothing, once the registry is put right
		}
		if len(s.events) != 3 || !strings.Contains(s.events[0].Reason, "schemas.generation") {
			t.Errorf("the events are %v", s.events)
		}
		s.generation++
		s.reads(s.replica(), id, `{"name":"123","ssn":"Ann"}`)

		recheck(schematest.Schema{Text: strings.ReplaceAll(pair("name", "ssn").Text, ",", ",\n  ")})
		s.reads(first, id, person)
	})
}

func TestFirstOfTwoRacingPinsWins(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		a, b := s.replica(), s.replica()
		files := func(schema schematest.Schema) *source {
			return &source{catalog.Avro, []catalog.SchemaFile{{Text: schema.Text}}}
		}
		first, _ := a.pins.put(t.Context(), 1, files(pair("name", "ssn")))
		second, err := b.pins.put(t.Context(), 1, files(pair("ssn", "name")))
		if err != nil || first.fingerprint() != second.fingerprint() {
			t.Errorf("the second replica holds %v, %v", second, err)
		}
	})
}

func TestStoredPinOpensAndAnEditedOneIsReported(t *testing.T) {
	golden, err := os.ReadFile("testdata/pin-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	inSite(t, func(t *testing.T, s *site) {
		edited := slices.Clone(golden)
		edited[40] ^= 1
		s.SetDown(true)
		_, _ = s.log.Append(t.Context(), nil, edited)
		if s.refuses(s.replica(), 1, payload.ErrUnavailable); len(s.events) != 1 || s.events[0].Kind != record.ForgedEntry {
			t.Errorf("the events are %v", s.events)
		}
		_, _ = s.log.Append(t.Context(), nil, golden)
		s.reads(s.replica(), 1, person)
	})
}

func TestMadeUpIdsStallAStreamOnceAndBriefly(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		r := s.replica()
		s.refuses(r, 1, payload.ErrUnavailable)
		s.refuses(r, 2, payload.ErrUnavailable)
		s.Register("a", pair("name", "ssn")) // the registry was only lagging
		time.Sleep(backoff)
		s.reads(r, 1, person)

		time.Sleep(grace)
		start, before := time.Now(), s.Requests()
		for range 2 {
			for id := 2; id < 1002; id++ {
				s.refuses(r, id, ErrUnknown)
			}
		}
		if requests := s.Requests() - before; requests != 1000 || time.Since(start) < (1000/lookupsPerSecond-1)*time.Second {
			t.Errorf("there were %d requests in %v", requests, time.Since(start))
		}

		s.stream = newStream(catalog.Avro)
		s.refuses(r, 3, payload.ErrUnavailable)
		s.reads(r, s.Register("a", pair("a", "b")), `{"a":"Ann","b":"123"}`)
	})
}

func TestFaultOnTheWayToTheRegistryNeverCostsARecord(t *testing.T) {
	for name, front := range map[string]http.HandlerFunc{
		"a proxy's 404": http.NotFound,
		"a wrong login": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"a web page":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"no schema":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
		"no answer":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inSite(t, func(_ *testing.T, s *site) {
				r := s.replica()
				s.front = front
				s.refuses(r, 1, payload.ErrUnavailable)
				time.Sleep(2 * grace)
				s.refuses(r, 1, payload.ErrUnavailable)
			})
		})
	}
}

func TestSchemaThatCannotBeUsedIsRefusedForGood(t *testing.T) {
	inSite(t, func(_ *testing.T, s *site) {
		chain := schematest.Schema{Text: `"string"`}
		for i := range maxFiles {
			s.Register(fmt.Sprint("link", i), chain)
			chain.References = []schematest.Reference{{Name: fmt.Sprint(i), Subject: fmt.Sprint("link", i), Version: 1}}
		}
		for _, schema := range []schematest.Schema{
			{Text: `{"type":"nonsense"}`}, {Text: `{}`, Type: "JSON"}, {Text: `syntax = "proto3"; message M {}`, Type: "PROTOBUF"},
			{Text: `"string"` + strings.Repeat(" ", maxSourceBytes)}, {Text: `"string"` + strings.Repeat(" ", 3*maxSourceBytes)}, chain,
		} {
			s.refuses(s.replica(), s.Register("a", schema), ErrUnusable)
		}
	})
}

func TestReferencesResolve(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		refer := func(name, subject string) []schematest.Reference {
			return []schematest.Reference{{Name: name, Subject: subject, Version: 1}}
		}
		s.Register("text", schematest.Schema{Text: `{"type":"record","name":"x.Text","fields":[{"name":"t","type":"string"}]}`})
		s.Register("pair", schematest.Schema{
			Text: `{"type":"record","name":"Pair","namespace":"x","fields":[{"name":"a","type":"Text"},{"name":"b","type":"x.Text"}]}`, References: refer("x.Text", "text"),
		})
		s.reads(s.replica(), s.Register("a", schematest.Schema{Text: `"x.Pair"`, References: refer("x.Pair", "pair")}), `{"a":{"t":"Ann"},"b":{"t":"123"}}`)

		s.Register("shop/price.proto", schematest.Schema{Type: "PROTOBUF", Text: `syntax = "proto3"; package shop;
			import "confluent/type/decimal.proto"; import "confluent/meta.proto"; import "google/type/date.proto";
			message Price { confluent.type.Decimal amount = 1 [(confluent.field_meta) = { params: [{key: "scale", value: "2"}] }]; google.type.Date day = 2; }`})
		id := s.Register("b", schematest.Schema{
			Type: "PROTOBUF", Text: `syntax = "proto2"; import "shop/price.proto"; message M { optional shop.Price price = 1; optional int32 n = 2 [default = 4]; }`,
			References: refer("shop/price.proto", "shop/price.proto"),
		})
		body := "\x00\x0a\x11" + "\x0a\x06\x0a\x02\xfb\x2e\x18\x02" + "\x12\x07\x08\xe8\x0f\x10\x02\x18\x1d"
		if got, err := decode(s.replica(), newStream(catalog.Protobuf), schematest.Frame(id, []byte(body))); got != `{"n":4,"price":{"amount":-12.34,"day":"2024-02-29"}}` {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func TestTryGoesThroughEveryVersion(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		spec := payload.Spec{Masks: []payload.Mask{{Path: []string{"ssn"}, Kind: payload.KeepLast}, {Path: []string{"snn"}}}}
		if _, err := s.replica().Try(t.Context(), s.stream, false, spec); !errors.Is(err, ErrUnknown) {
			t.Errorf("with no subject: %v", err)
		}
		s.Register("people-value", pair("name", "ssn"))
		s.Register("people-value", pair("name", "tax_id"))
		s.Register("people-value", schematest.Schema{Text: `{"type":"record","name":"P","fields":[{"name":"ssn","type":"int"}]}`})
		misfits, err := s.replica().Try(t.Context(), s.stream, false, spec)
		var got []string
		for _, m := range misfits {
			got = append(got, fmt.Sprint(strings.TrimPrefix(m.Schema, "people-value version "), " ", m.Path, " ", m.Everywhere, " ", m.Withholds))
		}
		if want := []string{"1 snn true false", "2 ssn false false", "2 snn true false", "3 ssn false true", "3 snn true false"}; !slices.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestWithNoRegistryFramedRecordsWait(t *testing.T) {
	if _, err := decode(nil, newStream(catalog.Avro), schematest.Frame(1, pairBody)); !errors.Is(err, payload.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
