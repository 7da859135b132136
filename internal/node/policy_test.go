package node

import (
	"fmt"
	"strings"
	"testing"
)

func TestPolicyConfigThatWouldTrustTheNetworkOrCheckNothingIsRefused(t *testing.T) {
	for section, want := range map[string]string{
		`{server: {url: "https://b.example/b.tar.gz", token_env: T}}`:               "<nil>",
		`{server: {url: "http://127.0.0.1:8000/b", token_env: T}}`:                  "<nil>",
		`{server: {url: "http://b.example/b"}, verify: {key: k}}`:                   "<nil>",
		`{server: {url: "http://b.example/b"}}`:                                     "anyone on the network",
		`{server: {url: "http://b.example/b", token_env: T}, verify: {key: k}}`:     "token without TLS",
		`{server: {url: "https://ann:hunter2@b.example/b"}}`:                        "without a password",
		`{server: {url: "https://b.example/b"}, dir: rules}`:                        "is not read",
		`{server: {url: "https://b.example/b", poll: 1ms}}`:                         "at least 100ms",
		`{server: {url: "https://b.example/b", token_env: T, token_file: a-token}}`: "both set",
		`{server: {token_env: T}}`:                                                  "is missing",
		`{verify: {scope: prod}}`:                                                   "checks nothing",
	} {
		_, err := LoadConfig(configIn(t, gatewayWith("")+"policy: "+section))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %q", section, got, want)
		}
	}
}
