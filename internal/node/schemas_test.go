package node

import (
	"errors"
	"strings"
	"testing"
)

func TestSchemasSectionThatCannotWorkSaysWhy(t *testing.T) {
	const url = "https://registry.example.com"
	for want, s := range map[string]Schemas{
		"is missing":           {Username: "weir", PasswordEnv: "P"},
		"not the URL":          {URL: "registry.example.com:8081"},
		"holds a login":        {URL: "https://weir:hush@registry.example.com"},
		"without TLS":          {URL: "http://registry.example.com", CA: "ca.pem"},
		"more than one secret": {URL: url, Username: "weir", PasswordEnv: "P", TokenEnv: "T"},
		"go together":          {URL: url, Username: "weir"},
	} {
		s.Timeout, s.Generation = defaultSchemas.Timeout, defaultSchemas.Generation
		var p problems
		if s.check(&p); len(p) != 1 || !strings.Contains(p[0].Error(), want) || strings.Contains(p[0].Error(), "hush") {
			t.Errorf("got %v, want %q", errors.Join(p...), want)
		}
	}
}
