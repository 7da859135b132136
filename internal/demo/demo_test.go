package demo

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
)

// serve runs the demo until visit returns, and returns its story and its demo.json.
func serve(t *testing.T, dir string, visit func(Info)) (story string, written Info) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var out strings.Builder
	err := Run(ctx, Options{Dir: dir, Serve: true, Story: &out, Log: io.Discard, Ready: func(Info) {
		defer stop()
		text, err := os.ReadFile(filepath.Join(dir, "demo.json"))
		if err == nil {
			err = json.Unmarshal(text, &written)
		}
		if err != nil {
			t.Fatal(err)
		}
		visit(written)
	}})
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), written
}

func connect(t *testing.T, u User, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	profile, err := client.LoadProfile(u.Profile)
	if err != nil {
		t.Fatal(err)
	}
	gateway, err := profile.Endpoint()
	if err != nil {
		t.Fatal(err)
	}
	c, err := kgo.NewClient(append(kafka.ClientOptions(gateway), opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheDemoTellsItsStoryOnceAndThenResumes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	story, first := serve(t, dir, func(info Info) {
		exchange := connect(t, info.Users["exchange"])
		defer exchange.Close()
		if _, err := kadm.NewClient(exchange).CreateTopic(t.Context(), 1, 1, nil, "exchange.ticks"); err != nil {
			t.Fatal(err)
		}
		if err := exchange.ProduceSync(t.Context(), &kgo.Record{Topic: "exchange.ticks", Value: []byte("tick")}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	})
	if !strings.Contains(story, `"trader":"***"`) || !strings.Contains(story, "this is a replay") || len(first.Users) != 5 {
		t.Errorf("it told %s\nwith the users %v", story, first.Users)
	}
	story, second := serve(t, dir, func(info Info) {
		premium := connect(t, info.Users["premium"], kgo.ConsumeTopics("exchange.ticks"), kgo.ConsumerGroup("premium1"))
		defer premium.Close()
		if fetches := premium.PollFetches(t.Context()); fetches.NumRecords() != 1 || string(fetches.Records()[0].Value) != "tick" {
			t.Errorf("premium read %v, %v", fetches.Records(), fetches.Err())
		}
	})
	if story != "" || !reflect.DeepEqual(first.Users, second.Users) {
		t.Errorf("started again, it told %q, with the users %v", story, second.Users)
	}
}

func TestTheDemoLeavesSomeoneElsesClusterAsItFoundIt(t *testing.T) {
	t.Parallel()
	broker, err := embedded.Start(embedded.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	direct, _ := kgo.NewClient(kgo.SeedBrokers(broker.Addrs()...))
	defer direct.Close()
	admin := kadm.NewClient(direct)
	if _, err := admin.CreateTopic(t.Context(), 1, 1, nil, "notes"); err != nil {
		t.Fatal(err)
	}
	err = Run(t.Context(), Options{Upstream: broker.Addrs(), Story: io.Discard, Log: io.Discard})
	if err == nil || !strings.Contains(err.Error(), "no topics named quotes and notes") {
		t.Errorf("got %v", err)
	}
	if topics, err := admin.ListTopics(t.Context()); err != nil || !reflect.DeepEqual(topics.Names(), []string{"notes"}) {
		t.Errorf("the cluster has %q, %v", topics.Names(), err)
	}
}

func TestTheDemoFailsWhenAClaimIsFalse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve(t, dir, func(Info) {})
	leak := "package weir\n\nvisible if true\n"
	if err := os.WriteFile(filepath.Join(dir, "policy", "leak.rego"), []byte(leak), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(dir, toldFile)); err != nil {
		t.Fatal(err)
	}
	if err := Run(t.Context(), Options{Dir: dir, Story: io.Discard, Log: io.Discard}); err == nil || !strings.Contains(err.Error(), "basic should not have read") {
		t.Errorf("got %v", err)
	}
}
