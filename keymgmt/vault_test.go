package keymgmt_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/internal/keyring"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A vaultKey is one installation's signing key, in a Vault that all the tests share.
type vaultKey struct {
	*weirtest.Vault
	name string
}

func (v vaultKey) as(t *testing.T, token string) keymgmt.Provider {
	return must(keymgmt.OpenKMS(t.Context(), "hashivault://"+v.name, keymgmt.VaultSettings{
		Address: v.Address, Token: func() (record.Secret, error) { return record.Secret(token), nil },
	}))
}

func (v vaultKey) provider(t *testing.T) keymgmt.Provider {
	return v.as(t, v.Token(v.name, "1h", false))
}

func TestVault(t *testing.T) {
	vault := weirtest.StartVault(t)
	for name, test := range map[string]func(*testing.T, vaultKey){
		"headers of three signing keys verify locally by their recorded scheme": threeSigningKeysVerify,
		"a wrapping key rotated outside Weir is taken up":                       outsideRotationIsTakenUp,
		"erasure deletes the old wrapping key":                                  erasureTrims,
		"a token that is denied a level cannot open it":                         deniedLevelStaysShut,
		"a token is renewed, and one that ran out is a fault":                   tokenIsRenewed,
		"keys move from a keystore and back":                                    keysMoveToVaultAndBack,
		"racing writers of an anchor lose no update":                            anchorRacesLoseNothing,
		"a wrong key or engine is named":                                        wrongSetupIsNamed,
	} {
		v := vaultKey{vault, "k" + strings.ToLower(rand.Text()[:8])}
		v.Write("transit/keys/"+v.name, map[string]any{"type": "rsa-2048"})
		t.Run(name, func(t *testing.T) { test(t, v) })
	}
}

// K4, K5.
func threeSigningKeysVerify(t *testing.T, v vaultKey) {
	c, ctx := keymgmt.Config{Log: embedded.NewLog(), Provider: v.provider(t)}, t.Context()
	ring, bystander := open(t, c), open(t, c)
	var keys []*seal.Key
	signers := map[string][]byte{}
	for version := 1; version <= 3; version++ {
		if version > 1 {
			v.Write("transit/keys/"+v.name+"/rotate", nil)
			check(t, ring.Check(ctx))
		}
		keys = append(keys, must(ring.StreamKey(ctx, record.ID{byte(version)}, "", 1)))
		signers[ring.Inventory().Signing] = must(ring.Sign(ctx, "domain", nil))
	}
	wantOpen(t, bystander, keys...)
	v.Write("transit/keys/"+v.name+"/config", map[string]any{"min_decryption_version": 3, "min_encryption_version": 3})
	v.Write("transit/keys/"+v.name+"/trim", map[string]any{"min_available_version": 3})
	late := open(t, c)
	wantOpen(t, late, keys...)
	for _, signature := range signers {
		check(t, late.Verify("domain", nil, signature))
	}
	if n := len(must(c.Provider.SigningKeys(ctx))); n != 1 || len(signers) != 3 || bytes.Count(late.PublicKeys(), []byte("rsa-pkcs1v15-sha256")) != 3 {
		t.Errorf("Vault has %d versions, %d signed, and these are recorded:\n%s", n, len(signers), late.PublicKeys())
	}
	if id := must(late.RotateSigning(ctx, "admin")); signers[id] != nil || errors.Join(ring.Refresh(ctx), ring.Tend(ctx)) != nil || ring.Inventory().Signing != id {
		t.Errorf("one replica signs with %s, and the other with %s", id, ring.Inventory().Signing)
	}
}

// K3.
func outsideRotationIsTakenUp(t *testing.T, v vaultKey) {
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: v.provider(t), CheckEvery: 100 * time.Millisecond}
	ring := open(t, c)
	running(t, ring)
	key := must(ring.StreamKey(t.Context(), quotes, "", 1))
	before := logOf(t, entries(t, c.Log)...)
	v.Write("transit/keys/"+v.name+".wrap/rotate", nil)
	weirtest.Eventually(t, "every key to be under version 2", func() bool {
		return !slices.ContainsFunc(ring.Inventory().Keys, func(k keyring.KeyInfo) bool { return !strings.HasSuffix(k.WrappingKey, ".wrap/2") })
	})
	wantOpen(t, open(t, keymgmt.Config{Log: before, Provider: c.Provider}), key) // nothing was deleted
	v.Write("transit/keys/"+v.name+".wrap/config", map[string]any{"min_decryption_version": 2})
	wantOpen(t, open(t, c), key)
	if _, err := keymgmt.Open(t.Context(), keymgmt.Config{Log: before, Provider: c.Provider}); !errors.Is(err, keymgmt.ErrGone) {
		t.Errorf("under a version that Vault has disowned: %v", err)
	}
}

func erasureTrims(t *testing.T, v vaultKey) {
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: v.provider(t)}
	ring := open(t, c)
	erased, kept := subjectKey(t, ring, quotes, "erased"), subjectKey(t, ring, quotes, "kept")
	must(ring.Destroy(t.Context(), "admin", keymgmt.Selection{Subject: []byte("erased")}, 0))
	check(t, ring.Tend(t.Context()))
	wantNoCopy(t, c.Log, c.Provider, erased)
	restarted := open(t, c)
	wantOpen(t, restarted, kept)
	if least := fmt.Sprint(v.Read("transit/keys/" + v.name + ".wrap")["min_available_version"]); least != "2" || !bytes.Equal(restarted.Secret("a"), ring.Secret("a")) {
		t.Errorf("Vault still has version %s, or the secrets changed", least)
	}
}

func deniedLevelStaysShut(t *testing.T, v vaultKey) {
	log, ctx := embedded.NewLog(), t.Context()
	ring := open(t, keymgmt.Config{Log: log, Provider: v.provider(t)})
	secret, odd := must(ring.StreamKey(ctx, quotes, "secret", 1)), must(ring.StreamKey(ctx, quotes, "streng geheim/ü", 1))
	low := open(t, keymgmt.Config{Log: log, Provider: v.as(t, v.Token(v.name, "1h", true))})
	wantRefused(t, low, keymgmt.ErrNoLevel, secret)
	wantOpen(t, low, odd)
	order := must(low.Destroy(ctx, "admin", keymgmt.Selection{Stream: quotes}, 0))
	if check(t, low.Tend(ctx)); stateOf(t, low, order) != "destroyed" {
		t.Errorf("without the level it is %s", stateOf(t, low, order))
	}
	if check(t, errors.Join(ring.Refresh(ctx), ring.Tend(ctx))); stateOf(t, low, order) != "complete" {
		t.Errorf("with the level it is %s", stateOf(t, low, order))
	}
}

func tokenIsRenewed(t *testing.T, v vaultKey) {
	log := embedded.NewLog()
	key := must(open(t, keymgmt.Config{Log: log, Provider: v.provider(t)}).StreamKey(t.Context(), quotes, "secret", 1))
	renewed := open(t, keymgmt.Config{Log: log, Provider: v.as(t, v.Token(v.name, "5s", false))})
	running(t, renewed)
	expiring := v.as(t, v.Token(v.name, "5s", false))
	lapsed := open(t, keymgmt.Config{Log: log, Provider: expiring})
	weirtest.Eventually(t, "the younger token to run out", func() bool { return keymgmt.CheckProvider(t.Context(), expiring) != nil })
	wantOpen(t, renewed, key)
	_, err := lapsed.Lookup(t.Context(), key.ID(), false)
	if wantError(t, err, "token is still valid"); errors.Is(err, keymgmt.ErrNoLevel) {
		t.Error("it passes for a missing level")
	}
}

func keysMoveToVaultAndBack(t *testing.T, v vaultKey) {
	log, first, last, ctx := embedded.NewLog(), ownKeystore(t), otherKeystore(t), t.Context()
	ring := open(t, keymgmt.Config{Log: log, Provider: at(first)})
	keys := []*seal.Key{must(ring.StreamKey(ctx, quotes, "", 1)), must(ring.StreamKey(ctx, quotes, "secret", 1))}
	check(t, keymgmt.AddLevel(last, "", "secret"))
	for _, c := range []keymgmt.Config{{Log: log, Former: at(first), Provider: v.provider(t)}, {Log: log, Former: v.provider(t), Provider: at(last)}} {
		if lacking := must(open(t, c).Rewrap(ctx, "admin")); len(lacking) > 0 {
			t.Errorf("it left %q", lacking)
		}
		moved := open(t, keymgmt.Config{Log: log, Provider: c.Provider})
		wantOpen(t, moved, keys...)
		if wantNoCopy(t, log, c.Former, keys[1]); !bytes.Equal(moved.Secret("a"), ring.Secret("a")) {
			t.Error("the secrets changed")
		}
	}
}

func anchorRacesLoseNothing(t *testing.T, v vaultKey) {
	anchor := v.provider(t).(keymgmt.Anchor)
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			must(0, anchor.UpdateAnchor(t.Context(), "count", func(old []byte) []byte { return append(old, 'x') }))
		})
	}
	writers.Wait()
	if got := fmt.Sprint(v.Read("secret/data/" + v.name + "/count")["data"]); got != "map[text:xxxxxxxx]" {
		t.Errorf("it holds %s", got)
	}
}

func wrongSetupIsNamed(t *testing.T, v vaultKey) {
	token := v.Write("auth/token/create", nil).Auth.ClientToken
	v.Write("transit/keys/curve", map[string]any{"type": "ecdsa-p256"})
	wantError(t, keymgmt.CheckProvider(t.Context(), vaultKey{v.Vault, "curve"}.as(t, token)), "wrong type", "ecdsa-p256")
	wantError(t, keymgmt.CheckProvider(t.Context(), vaultKey{v.Vault, "absent"}.as(t, token)), "vault write transit/keys/absent")
	wantError(t, keymgmt.PrepareKMS(t.Context(), must(keymgmt.OpenKMS(t.Context(), "hashivault://"+v.name, keymgmt.VaultSettings{
		Address: v.Address, KV: "unmounted", Token: func() (record.Secret, error) { return record.Secret(token), nil },
	}))), "keys.vault.kv")

	empty := embedded.NewLog()
	_, err := keymgmt.Open(t.Context(), keymgmt.Config{Log: empty, Provider: v.provider(t), InUse: true})
	if !errors.Is(err, keymgmt.ErrShort) || len(entries(t, empty)) > 0 {
		t.Errorf("it started afresh: %v", err)
	}
}
