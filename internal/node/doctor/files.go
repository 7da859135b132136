package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/policies"
)

func (e *examination) checkKeystore(ctx context.Context) {
	keys, err := e.config.Keys.Keyring(ctx)
	for _, p := range []keymgmt.Provider{keys.Provider, keys.Former} {
		if err == nil && p != nil {
			err = keymgmt.CheckProvider(ctx, p)
		}
	}
	switch {
	case err != nil && e.config.Keys.KMS != "":
		e.fail(err, "check that the KMS runs and is unsealed, and the settings under keys")
	case err != nil:
		e.fail(err, "check keys.keystore and its passphrase, or restore the file from a backup")
	case keys.Former != nil:
		e.report(Warning, "a move to another key provider is under way", `run "weir keys rewrap", and then remove keys.former`)
	}
	if err == nil {
		e.keys = keys
	}
}

func (e *examination) checkPolicy(ctx context.Context) {
	config, err := e.config.Policy.Source()
	if err == nil {
		config.Catalog = catalog.Empty
		_, err = policies.Load(ctx, config)
	}
	if err != nil {
		e.fail(err, "correct the file; a running gateway keeps its last good policy, but will not start again with this one")
	}
}

func (e *examination) checkCertificates(context.Context) {
	gateway, upstream := e.config.Gateway.TLS, e.config.Upstream.TLS
	for _, path := range []string{gateway.Cert, upstream.Cert} {
		e.checkValidity(path, Failed)
	}
	for _, path := range []string{gateway.ClientCA, upstream.CA} {
		e.checkValidity(path, Warning) // a bundle may hold authorities that nobody uses
	}
	_, err := login.ServerTLS(gateway, nil)
	var pair tls.Certificate
	if err == nil {
		pair, err = tls.LoadX509KeyPair(gateway.Cert, gateway.Key)
	}
	if err != nil {
		e.fail(err, "check the files under gateway.tls")
		return
	}
	if e.config.Gateway.Plaintext {
		e.report(Warning, "clients are served without TLS, so records cross the network in the clear", "remove gateway.plaintext")
		return
	}
	uncovered := map[string]bool{}
	for _, r := range e.routes() {
		if host, _, _ := net.SplitHostPort(r.address); r.own && pair.Leaf.VerifyHostname(host) != nil {
			uncovered[host] = true
		}
	}
	if len(uncovered) > 0 {
		e.report(Failed, fmt.Sprintf("clients are sent to %s, which %s does not cover", enumerate(slices.Sorted(maps.Keys(uncovered))), gateway.Cert),
			"issue a certificate with those names, or correct gateway.advertise")
	}
}

// checkValidity leaves a file that cannot be read or parsed to whatever uses it.
func (e *examination) checkValidity(path string, invalid Status) {
	const remedy = "replace it; Weir reads the files under gateway.tls again by itself, and those under upstream.tls at its next start"
	text, _ := os.ReadFile(path)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue
		}
		say := func(status Status, what string, day time.Time) {
			e.report(status, fmt.Sprintf("the certificate of %q in %s %s %s", c.Subject, path, what, day.Format(time.DateOnly)), remedy)
		}
		switch now := e.Now(); {
		case now.After(c.NotAfter):
			say(invalid, "expired on", c.NotAfter)
		case now.Before(c.NotBefore):
			say(invalid, "is not valid until", c.NotBefore)
		case now.Add(expiryNotice).After(c.NotAfter):
			say(Warning, "expires on", c.NotAfter)
		}
	}
}
