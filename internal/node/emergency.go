package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

// Emergency signs an admin's login that policy has no say in. It needs the key provider
// and the brokers, and returns the token only once the audit log has the reason.
func Emergency(ctx context.Context, c *Config, e login.Emergency, reason string) (record.Secret, error) {
	if err := e.Check(); err != nil {
		return "", err
	}
	state, err := OpenState(ctx, c)
	if err != nil {
		return "", err
	}
	defer state.Close()
	token, err := e.Sign(ctx, state.Keys)
	if err != nil {
		return "", err
	}
	err = state.Audit(ctx, c, "weir emergency", record.Event{
		Kind: record.Emergency, User: e.User(), Token: e.ID.String(), Object: record.TheCluster,
		Reason: fmt.Sprintf("good until %s: %s", e.Expires.UTC().Format(time.RFC3339), reason),
	})
	if err != nil {
		return "", fmt.Errorf("an emergency login must be audited: %w", err)
	}
	return token, nil
}

// LocalProfile says how to reach the control API from the gateway's own machine. What
// is not given, it takes from the config.
func (c *Config) LocalProfile(control, ca string) (*client.Profile, error) {
	if control == "" {
		if _, port, _ := splitHostPort(c.Control.Listen); port == 0 {
			return nil, errors.New("the config leaves the control API's port open\nhint: pass --control https://HOST:PORT, or --profile with any profile for this gateway")
		}
		control = "https://" + InitOptions{}.reachedAt(c.Control.Listen)
	}
	if beside := filepath.Join(filepath.Dir(c.Gateway.TLS.Cert), filepath.Base(caFile)); ca == "" && exists(beside) {
		ca = beside
	}
	return &client.Profile{Control: control, CA: ca}, nil
}

// Audit stores what a command did with no gateway, in a chain of its own.
func (s *State) Audit(ctx context.Context, c *Config, command string, events ...record.Event) error {
	topic, err := openAuditTopic(ctx, s.Cluster, c)
	if err != nil {
		return err
	}
	var gathered audit.Gatherer
	for _, e := range events {
		gathered.Note(e)
	}
	chain, err := audit.Open(ctx, audit.Config{
		Topic: topic, Keys: s.Keys, Gatherer: &gathered, Replica: command + " on " + thisHost(),
		InForce: func() (string, uint64) { return "", s.Journal.State().Revision },
	})
	if err != nil {
		return err
	}
	return chain.Close(ctx)
}
