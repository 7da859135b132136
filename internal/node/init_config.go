package node

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/weirproxy/weir/internal/smallfile"
)

const (
	// brokerPortGap puts the brokers' ports just above the bootstrap port: 9200 for 9192.
	brokerPortGap = 8
	// passphraseVariable is where the config looks for a passphrase that came from no file.
	passphraseVariable = "WEIR_PASSPHRASE"
)

// config returns the config that the options ask for, with relative paths.
func (o InitOptions) config() (*Config, error) {
	c := defaultConfig()
	c.Gateway.Listen = cmp.Or(o.Listen, c.Gateway.Listen)
	c.Gateway.TLS.Cert, c.Gateway.TLS.Key = certFile, keyFile
	c.Control.Listen = cmp.Or(o.Control, c.Control.Listen)
	c.Upstream.TopicPrefix = cmp.Or(o.TopicPrefix, c.Upstream.TopicPrefix)
	if len(o.Upstream) > 0 {
		c.Upstream.Brokers = o.Upstream
	}
	if host, port, err := splitHostPort(c.Gateway.Listen); err == nil {
		c.Gateway.Advertise = o.reachedAs(host)
		if port != 0 {
			c.Gateway.BrokerPortBase = port + brokerPortGap
		}
	}
	if o.PassphraseFile != "" {
		path, err := filepath.Abs(o.PassphraseFile)
		if err != nil {
			return nil, err
		}
		c.Keys.PassphraseFile = path
	} else if o.Passphrase != "" {
		c.Keys.PassphraseEnv = passphraseVariable
	}
	if c.Keys.KMS, c.Keys.Vault = o.KMS, o.Vault; o.Vault.TokenFile != "" {
		var err error
		if c.Keys.Vault.TokenFile, err = filepath.Abs(o.Vault.TokenFile); err != nil {
			return nil, err
		}
	}
	for _, host := range o.Hosts {
		if name, wild := strings.CutPrefix(host, "*."); !validHost(name) || isWildcard(name) || wild && isIP(name) {
			return nil, fmt.Errorf("a certificate cannot be for %q\nhint: give a name, *.name or an IP address, without a port", host)
		}
	}
	c.complete()
	return c, errors.Join(c.check()...)
}

// reachedAs returns the name by which clients reach a listener on host.
func (o InitOptions) reachedAs(host string) string {
	named := slices.IndexFunc(o.Hosts, func(name string) bool { return !strings.HasPrefix(name, "*.") })
	switch {
	case named >= 0 && !isLoopback(host):
		return o.Hosts[named]
	case isWildcard(host):
		return "localhost"
	}
	return host
}

// reachedAt is reachedAs for a valid listening address.
func (o InitOptions) reachedAt(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	return net.JoinHostPort(o.reachedAs(host), port)
}

// certificateHosts lists every name by which a client may reach the gateway.
func (o InitOptions) certificateHosts(c *Config) []string {
	hosts := append([]string{"localhost", "127.0.0.1", "::1"}, o.Hosts...)
	for _, listen := range []string{c.Gateway.Listen, c.Control.Listen} {
		if host, _, _ := net.SplitHostPort(listen); !isWildcard(host) {
			hosts = append(hosts, host)
		}
	}
	for i, host := range hosts {
		hosts[i] = strings.TrimSuffix(host, ".")
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

const starterConfig = `# Weir's settings; docs/configuration.md lists them all. Paths start from this folder.

gateway:
  # Clients bootstrap here, and are then sent to the advertised host.
  listen: {{text .Gateway.Listen}}
  advertise: {{text .Gateway.Advertise}}
{{- with .Gateway.BrokerPortBase}}
  # Broker N is served on this port plus N.
  broker_port_base: {{.}}
{{- end}}
  tls:
    cert: {{text .Gateway.TLS.Cert}}
    key: {{text .Gateway.TLS.Key}}

# The control API, which "weir user", "weir grant" and the like talk to.
control:
  listen: {{text .Control.Listen}}

# Prometheus metrics, over plain HTTP and without a login.
# metrics: {listen: "127.0.0.1:9191"}

# The Kafka cluster behind the gateway.
upstream:
  brokers:
{{- range .Upstream.Brokers}}
    - {{text .}}
{{- end}}
  # tls: {enabled: true, ca: kafka-ca.pem}
  # sasl: {mechanism: SCRAM-SHA-256, user: weir, password_file: kafka.password}
  # Weir keeps its catalog and keys in topics that begin with this.
  topic_prefix: {{text .Upstream.TopicPrefix}}

{{if .Keys.KMS -}}
# Nothing that Weir sealed can be read without these keys, or a backup from "weir keys export".
keys:
  kms: {{text .Keys.KMS}}
{{- with .Keys.Vault}}{{if or .Address .TokenFile .Transit .KV}}
  vault:
{{- with .Address}}
    address: {{text .}}
{{- end}}
{{- with .TokenFile}}
    token_file: {{text .}}
{{- end}}
{{- with .Transit}}
    transit: {{text .}}
{{- end}}
{{- with .KV}}
    kv: {{text .}}
{{- end}}
{{- end}}{{end}}
{{- else -}}
# Back up the keystore: nothing that Weir sealed can be read without it.
keys:
  keystore: {{text .Keys.Keystore}}
{{- end}}
{{- with .Keys.PassphraseFile}}
  passphrase_file: {{text .}}
{{- end}}
{{- with .Keys.PassphraseEnv}}
  passphrase_env: {{text .}}
{{- end}}

# Your Rego rules. Edits take effect without a restart.
policy:
  dir: {{text .Policy.Dir}}
`

func writeConfig(path string, c *Config) error {
	starter, err := template.New(configFile).Funcs(template.FuncMap{"text": yamlText}).Parse(starterConfig)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := starter.Execute(&text, c); err != nil {
		return err
	}
	return smallfile.Create(path, text.Bytes(), publicFile)
}

// yamlText quotes value unless YAML would read it back as it is.
func yamlText(value string) string {
	if plain, err := yaml.Marshal(value); err == nil && string(plain) == value+"\n" {
		return value
	}
	return strconv.Quote(value)
}
