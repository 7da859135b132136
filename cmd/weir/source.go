package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	registerUnder("user", userEnrol)
	registerUnder("user", userKeys)
	registerUnder("user", userRotateKey)
	registerUnder("user", userRevokeKey)
}

// enrolFlags say which key to enrol.
type enrolFlags struct{ publicKey, certificate, scheme string }

func (f *enrolFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.publicKey, "public-key", "", "the `file` that holds the public key in PEM, or the key's KMS URI")
	cmd.Flags().StringVar(&f.certificate, "certificate", "", "the `file` that holds the key's certificate and any intermediates, in PEM")
	cmd.Flags().StringVar(&f.scheme, "scheme", "", "the signature `scheme`: rsa-pkcs1v15-sha256 for an RSA key in Vault (default: by the key's type)")
	cmd.MarkFlagsOneRequired("public-key", "certificate")
	cmd.MarkFlagsMutuallyExclusive("public-key", "certificate")
}

func (f *enrolFlags) enrol(ctx context.Context, c *api.Client, name, overlap string) (api.UserDetail, error) {
	req, err := client.ReadEnrolment(cmp.Or(f.publicKey, f.certificate))
	if err != nil {
		return api.UserDetail{}, err
	}
	if f.certificate != "" && len(req.Certificates) == 0 {
		return api.UserDetail{}, misusef("%s holds no certificate\nhint: pass a bare key with --public-key", f.certificate)
	}
	req.Scheme, req.Overlap = cmp.Or(f.scheme, req.Scheme), overlap
	return c.EnrolWith(ctx, name, req)
}

func userEnrol(a *app) *cobra.Command {
	var key enrolFlags
	cmd := a.control("enrol NAME --public-key FILE", "Enrol a key with which the user signs as a source", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := key.enrol(ctx, c, args[0], "")
		r.sourceKeys(user)
		return user, err
	})
	cmd.Aliases = []string{"enroll"}
	cmd.Example = `  weir user enrol exchange --public-key exchange.pub
  weir user enrol exchange --public-key hashivault://exchange
  weir user enrol exchange --certificate exchange-chain.pem`
	key.addTo(cmd)
	return cmd
}

func userRotateKey(a *app) *cobra.Command {
	var key enrolFlags
	overlap := 24 * time.Hour
	cmd := a.control("rotate-key NAME --public-key FILE", "Enrol a source's next key, and let its others expire after an overlap", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := key.enrol(ctx, c, args[0], overlap.String())
		r.sourceKeys(user)
		return user, err
	})
	cmd.Example = "  weir user rotate-key exchange --public-key next.pub --overlap 72h"
	key.addTo(cmd)
	spanFlag(cmd, &overlap, "overlap", "how long the other keys go on working: a `span` such as 12h or 3d (default 24h)")
	return cmd
}

func userRevokeKey(a *app) *cobra.Command {
	var req api.RevokeKeys
	cmd := a.control("revoke-key NAME --key FINGERPRINT", "End a source key at once, and for good", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := c.RevokeKeys(ctx, args[0], req)
		r.sourceKeys(user)
		return user, err
	})
	cmd.Example = "  weir user revoke-key exchange --key 3f9a61c2"
	cmd.Flags().StringVar(&req.Fingerprint, "key", "", "the key's `fingerprint`, or at least its first 8 digits")
	cmd.Flags().BoolVar(&req.All, "all", false, "revoke every key of the user")
	cmd.MarkFlagsOneRequired("key", "all")
	cmd.MarkFlagsMutuallyExclusive("key", "all")
	return cmd
}

func userKeys(a *app) *cobra.Command {
	cmd := a.control("keys NAME", "List a source's keys, past and present", func(ctx context.Context, c *api.Client, args []string, r *report) (any, error) {
		user, err := c.User(ctx, args[0])
		r.sourceKeys(user)
		return append([]api.Key{}, user.Keys...), err
	})
	cmd.Example = "  weir user keys exchange"
	return cmd
}

func (r *report) sourceKeys(u api.UserDetail) {
	r.warnings = u.Warnings
	r.row("FINGERPRINT", "SCHEME", "STATE", "ENROLLED", "ENDS", "ISSUER")
	for _, key := range u.Keys {
		ends := "-"
		if end := cmp.Or(key.Revoked, key.Expires); !end.IsZero() {
			ends = end.UTC().Format(time.RFC3339)
		}
		r.row(key.Fingerprint, key.Scheme, key.State, key.Enrolled.UTC().Format(time.DateOnly), ends, cmp.Or(key.Issuer, "-"))
	}
}
