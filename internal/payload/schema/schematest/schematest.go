// Package schematest is a small Schema Registry for tests, with which Confluent's serializers can register.
package schematest

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// A Schema is what is registered. Its Type is AVRO, which is the default, PROTOBUF or JSON.
type Schema struct {
	Text       string      `json:"schema"`
	Type       string      `json:"schemaType,omitempty"`
	References []Reference `json:"references,omitempty"`
}

// A Reference leads from a name in one schema to another schema.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// A Registry keeps schemas in memory, and checks neither their syntax nor their compatibility.
// Its zero value is a handler that listens nowhere.
type Registry struct {
	URL string

	mu       sync.Mutex
	schemas  []Schema         // by id, from 1
	subjects map[string][]int // ids by version, from 1
	down     bool
	requests int
}

// New starts a registry on loopback, until the test ends.
func New(t testing.TB) *Registry {
	r := new(Registry)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Frame puts Confluent's framing before a body. A Protobuf body begins with its message's index, which is 0 for the first.
func Frame(id int, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// Register makes a schema a version of a subject, and returns its id.
func (r *Registry) Register(subject string, s Schema) (id int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.register(subject, s)
}

// Replace serves another schema under an id, as no honest registry does.
func (r *Registry) Replace(id int, s Schema) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schemas[id-1] = s
}

// SetDown makes every request fail, or succeed again.
func (r *Registry) SetDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// Requests counts the requests so far.
func (r *Registry) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

func (r *Registry) idOf(s Schema) int {
	return 1 + slices.IndexFunc(r.schemas, func(other Schema) bool {
		return other.Text == s.Text && (len(s.References)+len(other.References) == 0 || reflect.DeepEqual(s.References, other.References))
	})
}

func (r *Registry) register(subject string, s Schema) (id int) {
	if id = r.idOf(s); id == 0 {
		r.schemas = append(r.schemas, s)
		id = len(r.schemas)
	}
	if r.subjects == nil {
		r.subjects = map[string][]int{}
	}
	if !slices.Contains(r.subjects[subject], id) {
		r.subjects[subject] = append(r.subjects[subject], id)
	}
	return id
}

// describe returns nil if the subject has no such version.
func (r *Registry) describe(subject string, version int) any {
	ids := r.subjects[subject]
	if version < 1 || version > len(ids) {
		return nil
	}
	return struct {
		Schema
		Subject string `json:"subject"`
		ID      int    `json:"id"`
		Version int    `json:"version"`
	}{r.schemas[ids[version-1]-1], subject, ids[version-1], version}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests++; r.down {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	var posted Schema
	_ = json.NewDecoder(request.Body).Decode(&posted) // a GET has none

	mux := http.NewServeMux()
	route := func(pattern string, notFound int, answer func(subject string, number int) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			subject := request.PathValue("subject")
			number, _ := strconv.Atoi(request.PathValue("number"))
			if request.PathValue("number") == "latest" {
				number = len(r.subjects[subject])
			}
			w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
			body := answer(subject, number)
			if body == nil {
				w.WriteHeader(http.StatusNotFound)
				body = map[string]any{"error_code": notFound, "message": "not found"}
			}
			_ = json.NewEncoder(w).Encode(body) // the client may have left
		})
	}
	route("/", http.StatusNotFound, func(string, int) any { return nil })
	route("GET /schemas/ids/{number}", 40403, func(_ string, id int) any {
		if id < 1 || id > len(r.schemas) {
			return nil
		}
		return r.schemas[id-1]
	})
	route("GET /subjects/{subject}/versions", 40401, func(subject string, _ int) (list any) {
		var versions []int
		for i := range r.subjects[subject] {
			versions = append(versions, i+1)
			list = versions
		}
		return list
	})
	route("GET /subjects/{subject}/versions/{number}", 40402, r.describe)
	route("POST /subjects/{subject}/versions", 0, func(subject string, _ int) any {
		id := r.register(subject, posted)
		return r.describe(subject, 1+slices.Index(r.subjects[subject], id))
	})
	route("POST /subjects/{subject}", 40403, func(subject string, _ int) any {
		return r.describe(subject, 1+slices.Index(r.subjects[subject], r.idOf(posted)))
	})
	mux.ServeHTTP(w, request)
}
