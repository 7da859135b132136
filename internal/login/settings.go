package login

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

// Settings are the logins section of weir.yaml. The zero value offers SCRAM and
// PLAIN to the catalog's users, and OAUTHBEARER for the tokens that they issue.
type Settings struct {
	// Mechanisms are the SASL mechanisms on offer. Nil means all.
	Mechanisms []string `yaml:"mechanisms,omitempty"`
	// MaxSession is how long a login lasts. Zero sets no limit.
	MaxSession   time.Duration `yaml:"max_session,omitempty"`
	Certificates Certificates  `yaml:"certificates,omitempty"`
	OIDC         *OIDC         `yaml:"oidc,omitempty"`
	// BrokerPasswords has the broker check the password of a user who has none in
	// the catalog. Config.TryAtBroker does so with BrokerMechanism, or else PLAIN.
	BrokerPasswords bool   `yaml:"broker_passwords,omitempty"`
	BrokerMechanism string `yaml:"broker_mechanism,omitempty"`
	// RelaySCRAM has the broker run the SCRAM exchange of such a user.
	RelaySCRAM bool `yaml:"relay_scram,omitempty"`
}

// Certificates says which user a client certificate stands for.
type Certificates struct {
	// Rules are tried in order. Without any, a certificate logs nobody in.
	Rules []string `yaml:"rules,omitempty"`
}

// OIDC says whose tokens to accept and how to read them. A claim is named by a
// path, such as realm_access.roles.
type OIDC struct {
	Issuer     string `yaml:"issuer"`
	Audience   string `yaml:"audience"`
	JWKSURL    string `yaml:"jwks_url,omitempty"`   // instead of discovery
	CA         string `yaml:"ca,omitempty"`         // a PEM file, instead of the system's roots
	UserClaim  string `yaml:"user_claim,omitempty"` // "sub" unless set
	UserPrefix string `yaml:"user_prefix,omitempty"`
	RolesClaim string `yaml:"roles_claim,omitempty"`
	// AttributeClaims maps the name of each attribute to its claim.
	AttributeClaims map[string]string `yaml:"attribute_claims,omitempty"`
}

var passwordMechanisms = []string{SCRAMSHA256, SCRAMSHA512, Plain}

func (s Settings) mechanisms() []string {
	if s.Mechanisms != nil {
		return slices.Clone(s.Mechanisms)
	}
	return append(slices.Clone(passwordMechanisms), OAuthBearer)
}

// Check reports the first setting that cannot work. It reads no file.
func (s Settings) Check() error {
	mechanisms := s.mechanisms()
	for i, m := range mechanisms {
		switch {
		case m != OAuthBearer && !slices.Contains(passwordMechanisms, m):
			return fmt.Errorf("logins.mechanisms: %q is not a mechanism\nhint: choose from SCRAM-SHA-256, SCRAM-SHA-512, PLAIN and OAUTHBEARER", m)
		case slices.Contains(mechanisms[:i], m):
			return fmt.Errorf("logins.mechanisms: %s is listed twice", m)
		}
	}
	switch {
	case len(mechanisms) == 0 && len(s.Certificates.Rules) == 0:
		return errors.New("logins.mechanisms: the list is empty, so no Kafka client could log in\nhint: list a mechanism, or set logins.certificates.rules")
	case s.MaxSession < 0:
		return fmt.Errorf("logins.max_session: %s is negative\nhint: write a duration such as 1h, or 0s for no limit", s.MaxSession)
	case s.BrokerMechanism != "" && !slices.Contains(passwordMechanisms, s.BrokerMechanism):
		return fmt.Errorf("logins.broker_mechanism: cannot try a password with %q\nhint: choose PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", s.BrokerMechanism)
	case s.RelaySCRAM && !slices.Contains(mechanisms, SCRAMSHA256) && !slices.Contains(mechanisms, SCRAMSHA512):
		return errors.New("logins.relay_scram: there is nothing to relay\nhint: add a SCRAM mechanism to logins.mechanisms")
	}
	if _, err := parseRules(s.Certificates.Rules); err != nil {
		return err
	}
	if s.OIDC != nil {
		return s.OIDC.check()
	}
	return nil
}

func (o *OIDC) check() error {
	const hint = "\nhint: write an https URL; http is accepted only on loopback"
	switch {
	case !safeURL(o.Issuer):
		return errors.New("logins.oidc.issuer: not a URL that keys can safely come from" + hint)
	case o.JWKSURL != "" && !safeURL(o.JWKSURL):
		return errors.New("logins.oidc.jwks_url: not a URL that keys can safely come from" + hint)
	case o.Audience == "":
		return errors.New("logins.oidc.audience: not set, so a token meant for any other service would do\nhint: write the aud claim of the tokens that are meant for Weir")
	case o.UserPrefix != "" && !validName(o.UserPrefix):
		return fmt.Errorf("logins.oidc.user_prefix: %q cannot begin a user's name", o.UserPrefix)
	}
	for name, claim := range o.AttributeClaims {
		if name == "" || claim == "" {
			return fmt.Errorf("logins.oidc.attribute_claims: %q: %q lacks a name or a claim", name, claim)
		}
	}
	return nil
}

// safeURL reports whether what comes from a URL is safe from the network.
func safeURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address, which is not loopback
	return u.Scheme == "https" || u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost")
}
