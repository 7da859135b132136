package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func quickAudit(c *node.Config) {
	c.Audit = node.Audit{Flush: 200 * time.Millisecond, Checkpoint: 3 * time.Second}
}

func start(t *testing.T, policy string) *rig.Rig {
	t.Parallel()
	return rig.Start(t, rig.Options{Configure: quickAudit, Policy: policy})
}

// run returns a command's stdout, and fails unless it exits with that status.
func run(t *testing.T, status int, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%q gave %v, want status %d\n%s%s", cmd.Args[1:], err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}

func wantStatus(t *testing.T, what string, err error, status int) {
	t.Helper()
	if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Status != status {
		t.Errorf("%s gave %v, want status %d", what, err, status)
	}
}

func search(r *rig.Rig, q audit.Query, kinds ...record.EventKind) []audit.Entry {
	q.Kinds = kinds
	page, err := r.Admin.Control().CollectAudit(r.Context(), q, 10_000)
	r.Must(err)
	return page.Entries
}

// awaitEntry waits for a first entry, which may come from another replica.
func awaitEntry(t *testing.T, r *rig.Rig, q audit.Query, kind record.EventKind) (found []audit.Entry) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprintf("an entry of kind %q for %+v", kind, q), func() bool {
		found = search(r, q, kind)
		return len(found) > 0
	})
	return found
}

// bearer is whoever holds a token, at the same gateway as u.
func bearer(u *rig.User, token string) *rig.User {
	holder := *u
	holder.Profile = &client.Profile{Bootstrap: u.Profile.Bootstrap, Control: u.Profile.Control, CA: u.Profile.CA, Token: record.Secret(token)}
	return &holder
}

func controlOf(t *testing.T, r *rig.Rig, p *client.Profile) *api.Client {
	config, err := p.TLS()
	r.Must(err)
	c, err := api.NewClient(p.Control, config, p.User, p.Password.Reveal())
	r.Must(err)
	c.UseToken(p.Token.Reveal())
	t.Cleanup(c.Close)
	return c
}

// following returns a consumer that has read the topic's first n records, and waits for more.
func following(r *rig.Rig, u *rig.User, topic string, n int) *kgo.Client {
	c := u.Client(kgo.ConsumeTopics(topic))
	_, err := r.Poll(c, n)
	r.Must(err)
	return c
}

// wantCutOff checks that a consumer is refused, and gets no record. franz-go reports a
// denied topic or group when it is polled, but a failed login only when it is asked.
func wantCutOff(t *testing.T, r *rig.Rig, who string, c *kgo.Client) {
	t.Helper()
	weirtest.Eventually(t, who+" to be refused", func() bool {
		ctx, cancel := context.WithTimeout(r.Context(), 700*time.Millisecond)
		defer cancel()
		fetches := c.PollFetches(ctx)
		if records := fetches.Records(); len(records) > 0 {
			t.Fatalf("%s went on to get %q", who, rig.Values(records))
		}
		return strings.Contains(fmt.Sprint(fetches.Err()), "AUTHORIZATION_FAILED") || errors.Is(c.Ping(r.Context()), kerr.SaslAuthenticationFailed)
	})
}
