package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
)

// SchemasFrom reaches the Schema Registry that a config file names, for checking
// rules without a gateway. It needs no broker and no keys, and so keeps no pins.
func SchemasFrom(ctx context.Context, configPath string) (*schema.Resolver, error) {
	config, err := LoadConfig(configPath)
	if err != nil {
		return nil, err
	}
	if config.Schemas.URL == "" {
		return nil, fmt.Errorf("%s names no Schema Registry\nhint: set \"schemas.url\"", configPath)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true // so that there is nothing to close
	registry, err := config.Schemas.registry(transport)
	if err != nil {
		return nil, err
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	return schema.Open(ctx, schema.Config{
		Registry: registry, Log: embedded.NewLog(), Secret: secret, Generation: config.Schemas.Generation, Events: func(record.Event) {},
	})
}
