package client

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/proxy/sidecar"
)

// SidecarOptions say how producers reach a sidecar.
type SidecarOptions struct {
	Listen, Advertise  string
	PortBase           int
	User, PasswordFile string // what producers log in with, if they must
	TLS                login.TLSFiles
}

// StartSidecar starts to sign as the profile's source, and returns the address that
// producers bootstrap from.
func StartSidecar(ctx context.Context, profile *Profile, o SidecarOptions, log *zap.Logger) (*sidecar.Sidecar, string, error) {
	cfg, err := o.config(log)
	if err != nil {
		return nil, "", err
	}
	if cfg.Gateway, err = profile.Endpoint(); err != nil {
		return nil, "", err
	}
	if cfg.Key, err = profile.Signer(); err != nil {
		return nil, "", err
	}
	if cfg.Sealer, err = profile.sealer(); err != nil {
		return nil, "", err
	}
	if cfg.Opener, err = profile.opener(); err != nil {
		return nil, "", err
	}
	cfg.Source = profile.SourceName()
	s, err := sidecar.New(cfg)
	if err != nil {
		return nil, "", err
	}
	addr, err := s.Listen(ctx)
	if err != nil {
		s.Close()
		return nil, "", err
	}
	return s, addr.String(), nil
}

func (o SidecarOptions) config(log *zap.Logger) (cfg sidecar.Config, err error) {
	host, _, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return cfg, fmt.Errorf("cannot listen on %q: %w\nhint: write HOST:PORT", o.Listen, err)
	}
	cfg.Log, cfg.Listen = log, sidecar.Listen{Address: o.Listen, Advertise: cmp.Or(o.Advertise, host), PortBase: o.PortBase}
	if o.User != "" {
		if cfg.Listen.Advertise == "" || net.ParseIP(cfg.Listen.Advertise).IsUnspecified() {
			return cfg, fmt.Errorf("%s is no address to give to producers\nhint: pass --advertise HOST", o.Listen)
		}
		password, err := (&Profile{PasswordFile: o.PasswordFile}).Secret()
		if err != nil {
			return cfg, err
		}
		cfg.Logins = login.Single(o.User, password)
	}
	if o.TLS.Cert != "" {
		cfg.Listen.TLS, err = login.ServerTLS(o.TLS, func(e record.Event) { log.Warn(string(e.Kind), zap.String("reason", e.Reason)) })
	}
	return cfg, err
}
