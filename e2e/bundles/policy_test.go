package bundles

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const annReads = "package weir\n\npermit if {\n\tinput.action == \"read\"\n\tinput.principal.name == \"ann\"\n}\n"

func TestSignedBundlesFromAServerDecideAreArchivedAndOutlastIt(t *testing.T) {
	t.Parallel()
	r, source, served := rig.Start(t), t.TempDir(), t.TempDir()
	notes, ann := r.Stream("notes", api.Settings{}), r.User("ann")
	r.Produce(r.User("writer", "write stream:"+notes).Client(), notes, "hello")

	public, private, _ := ed25519.GenerateKey(nil)
	publicPEM, _ := cryptoutils.MarshalPublicKeyToPEM(public)
	privatePEM, _ := cryptoutils.MarshalPrivateKeyToPEM(private)
	signing := "--scope prod --key " + write(t, filepath.Join(r.Dir, "bundle.pem"), string(privatePEM))
	publish := func(revision, rules, flags string) {
		write(t, filepath.Join(source, "rules.rego"), rules)
		weir(t, r.Admin, 0, fmt.Sprintf("policy build %s -r %s -o %s/bundle.tar.gz %s", source, revision, served, flags), revision+"@")
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.ServeFile(w, req, filepath.Join(served, "bundle.tar.gz"))
	}))
	defer server.Close()
	authority, _ := cryptoutils.MarshalCertificateToPEM(server.Certificate())

	publish("v1", "package weir\n", signing)
	r.Stop()
	r.Config.Policy = node.Policy{
		Server: node.BundleServer{
			URL: server.URL + "/bundle.tar.gz", Poll: 100 * time.Millisecond,
			CA: write(t, filepath.Join(r.Dir, "bundles-ca.pem"), string(authority)), TokenFile: write(t, filepath.Join(r.Dir, "token"), "sesame\n"),
		},
		Verify: node.BundleTrust{Key: write(t, filepath.Join(r.Dir, "bundle.pub"), string(publicPEM)), Scope: "prod"},
	}
	r.Must(r.Start())
	duringV1 := time.Now().Format(time.RFC3339Nano)
	weir(t, ann, 1, "consume --from-beginning --until-end "+notes)

	publish("v2", annReads, signing)
	r.AwaitLog("policy reloaded", "v2@")
	publish("v3", "package weir\n", "")
	r.AwaitLog("last good rules stay", "not signed")
	weir(t, r.Admin, 0, "policy bundle", "v2@", "not signed")

	server.Close()
	r.Stop()
	r.Must(r.Start())
	weir(t, ann, 0, "consume --from-beginning --until-end "+notes, "hello")
	weir(t, r.Admin, 0, "policy bundle", "v2@", "cannot download")
	weir(t, r.Admin, 0, "policy check", "v2@", "0 errors")

	var history []api.Activation
	r.Must(json.Unmarshal([]byte(weir(t, r.Admin, 0, "policy bundle --history --json")), &history))
	if len(history) != 3 || !strings.HasPrefix(history[1].Name, "v1@") || !strings.HasPrefix(history[2].Name, "v2@") {
		t.Errorf("the history is %+v", history)
	}
	saved := filepath.Join(t.TempDir(), "v1.tar.gz")
	weir(t, r.Admin, 0, "policy bundle --at "+duringV1+" --save "+saved, "v1@")
	weir(t, r.Admin, 0, "policy check --live --scope prod --key "+r.Config.Policy.Verify.Key+" "+saved, history[1].Name)
	weir(t, r.Admin, 1, "policy bundle --at 2001-01-01T00:00:00Z", "no bundle is archived")
	for _, line := range []string{"bundle", "bundle --history", "bundle --save " + os.DevNull, "check"} {
		weir(t, ann, 1, "policy "+line, "denied audit")
	}
}

func TestAuthorizerRulesLetKafkaClientsWork(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Policy: `package kafka.authz
default allow = false
allow { not deny }
deny { input.action.operation == "WRITE"; input.requestContext.principal.name != "producer" }
`})
	notes, producer, consumer := r.Stream("notes", api.Settings{}), r.User("producer"), r.User("consumer")
	r.Produce(producer.Client(), notes, "hello")
	records, err := r.Poll(consumer.Client(kgo.ConsumerGroup(r.Name("g")), kgo.ConsumeTopics(notes)), 1)
	if err != nil || string(records[0].Value) != "hello" {
		t.Errorf("read %v, %v", records, err)
	}
	if err := consumer.Client().ProduceSync(r.Context(), &kgo.Record{Topic: notes, Value: []byte("no")}).FirstErr(); err == nil {
		t.Error("the consumer could write")
	}
	weir(t, consumer, 1, "consume --from-beginning --until-end "+r.InternalTopic("bundles"))
	weir(t, consumer, 1, "stream alter --seal none --yes "+notes, "denied alter")
	weir(t, consumer, 1, "grant insert stream:"+notes+" --to user:consumer", "denied")
}
