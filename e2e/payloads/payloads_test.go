// Package payloads tests a stream's format settings, and the gateway's use of a Schema Registry.
package payloads

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const (
	policy = `package weir

masks contains {"field": "ssn", "kind": "redact"}
`
	person  = `{"type":"record","name":"P","fields":[{"name":"name","type":"string"},{"name":"ssn","type":"string"}]}`
	swapped = `{"type":"record","name":"P","fields":[{"name":"ssn","type":"string"},{"name":"name","type":"string"}]}`
	ann     = "\x06Ann\x081234"
	masked  = "\x06Ann\x06***"
)

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSchemaFileIsCheckedKeptAndUsed(t *testing.T) {
	r := rig.Start(t, rig.Options{Policy: policy})
	topic, file := r.Name("people"), write(t, "person.avsc", "\ufeff"+person+strings.Repeat(" ", 200<<10))
	says := func(u *rig.User, want string, succeeds bool, args ...string) {
		t.Helper()
		if out, err := u.Weir(append([]string{"stream"}, args...)...).CombinedOutput(); !strings.Contains(string(out), want) || succeeds != (err == nil) {
			t.Fatalf("%q: got %s, %v; want %q", args, out, err, want)
		}
	}
	says(r.Admin, "no Schema Registry", false, "create", topic, "--format", "avro")
	says(r.Admin, "the formats are", false, "create", topic, "--format", "csv")
	says(r.Admin, `"Missing" is not defined`, false, "create", topic, "--schema", write(t, "bad.avsc", `"Missing"`))
	says(r.Admin, "person.avsc", true, "create", topic, "--partitions", "1", "--schema", file)
	says(r.Admin, "person.avsc", true, "alter", topic, "--on-invalid", "skip")

	// Another schema would move the field out from under its mask.
	user := r.User("user", "read,write,alter stream:"+topic)
	says(user, "grant", false, "alter", topic, "--schema", write(t, "swapped.avsc", swapped))

	r.Produce(user.Client(), topic, string(schematest.Frame(1, []byte(ann))), ann)
	if got := user.Read(topic, 1)[0]; got.Offset != 1 || string(got.Value) != masked {
		t.Errorf("read %q at offset %d", got.Value, got.Offset)
	}
	r.AwaitLog("withheld", "framing") // R4
}

func TestPinOutlivesTheRegistryAndTheReplica(t *testing.T) {
	registry := new(schematest.Registry)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user != "weir" || password != "open sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	ca := write(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	r := rig.Start(t, rig.Options{Policy: policy, Configure: func(c *node.Config) {
		c.Schemas.URL, c.Schemas.CA, c.Schemas.Username, c.Schemas.PasswordFile = server.URL, ca, "weir", write(t, "password", "open sesame\r\n")
	}})
	topic := r.Stream("people", api.Settings{Partitions: 1, PayloadSettings: api.PayloadSettings{Format: "avro"}})
	user := r.User("user", "read,write stream:"+topic)
	first := registry.Register(topic+"-value", schematest.Schema{Text: person})
	r.Produce(user.Client(), topic, string(schematest.Frame(first, []byte(ann))))
	expect := func(got *kgo.Record, id int) {
		t.Helper()
		if string(got.Value) != string(schematest.Frame(id, []byte(masked))) {
			t.Errorf("read %q", got.Value)
		}
	}
	expect(user.Read(topic, 1)[0], first)

	registry.SetDown(true)
	expect(user.At(r.AddReplica()).Read(topic, 1)[0], first)

	registry.SetDown(false)
	registry.Replace(first, schematest.Schema{Text: swapped})
	fresh := r.AddReplica()
	user.At(fresh).Client(kgo.ConsumeTopics(topic))
	fresh.AwaitLog("halts at offset 0", "another schema")

	registry.Replace(first, schematest.Schema{Text: person})
	expect(user.At(r.AddReplica()).Read(topic, 1)[0], first)
}
