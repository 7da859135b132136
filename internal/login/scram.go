package login

import (
	"context"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"time"

	"github.com/xdg-go/scram"

	"github.com/weirproxy/weir/internal/catalog"
)

// A scramExchange is the server's side of RFC 5802.
type scramExchange struct {
	*attempt
	server   *scram.ServerConversation
	stored   catalog.Credential
	mismatch rejection

	clientFirst []string // its fields: flag, authzid, name, nonce and any extensions
	serverFirst string

	relay    Relay // open while the broker awaits the final message
	relayErr error // why an exchange that is the broker's to judge has already failed
}

func (x *scramExchange) first(ctx context.Context, token []byte) (outcome, error) {
	if err := x.readFirst(token); err != nil {
		return outcome{}, x.fail(ctx, err)
	}
	if !x.config.Settings.RelaySCRAM {
		return outcome{reply: []byte(x.serverFirst), next: x.final}, nil
	}
	defer sleepUntil(ctx, time.Now().Add(brokerCover))
	if x.hasPassword() {
		return outcome{reply: []byte(x.serverFirst), next: x.final}, nil
	}
	return outcome{reply: x.relayFirst(ctx), next: x.final}, nil
}

func (x *scramExchange) readFirst(token []byte) error {
	if len(token) > maxMessage {
		return errMalformed
	}
	server, _ := hashes[x.how].NewServer(x.lookUp) // cannot fail
	x.server = server.WithNonceGenerator(randomText).NewConversation()
	var err error
	// The library's errors quote the message, so they are not passed on.
	if x.serverFirst, err = x.server.Step(string(token)); err != nil {
		return rejection("a malformed message, or one that demands channel binding")
	}
	x.clientFirst = strings.Split(string(token), ",")
	switch {
	case !validName(x.identity.Name):
		return errBadName
	case !x.actsAsItself(x.server.AuthzID(), x.server.Username()):
		return errAuthzID
	}
	// With this extension of KIP-48, a broker would take the name for a token's id.
	for _, extension := range x.clientFirst[4:] {
		if e := strings.ToLower(extension); strings.Contains(e, "tokenauth") && e != "tokenauth=false" {
			return rejection("delegation tokens are not supported")
		}
	}
	return nil
}

func (x *scramExchange) lookUp(name string) (scram.StoredCredentials, error) {
	x.claimWithRoles(name)
	x.stored, x.mismatch = x.credential(x.how)
	return scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(x.stored.Salt), Iters: x.stored.Iterations},
		StoredKey:  x.stored.StoredKey,
		ServerKey:  x.stored.ServerKey,
	}, nil
}

func (x *scramExchange) final(ctx context.Context, token []byte) (outcome, error) {
	if len(token) > maxMessage {
		return outcome{}, x.fail(ctx, errMalformed)
	}
	var reply []byte
	session, err := x.guess(ctx, func() (verdict error) {
		switch {
		case !x.config.Settings.RelaySCRAM:
			reply, verdict = x.verify(string(token))
		case !x.hasPassword():
			reply, verdict = x.relayFinal(ctx, token)
		default:
			if reply, verdict = x.verify(string(token)); verdict != nil {
				verdict = x.failLikeRelay(ctx, verdict)
			}
		}
		return verdict
	})
	return outcome{reply: reply, session: session}, err
}

func (x *scramExchange) verify(final string) ([]byte, error) {
	if proof, ok := strings.CutPrefix(final, x.repeatedNonce()+",p="); ok {
		return x.verifyRepeatedNonce(proof)
	}
	reply, err := x.server.Step(final)
	switch {
	case err == nil && x.server.Valid():
		return []byte(reply), nil
	case reply == scram.ErrInvalidProof:
		return nil, x.mismatch
	}
	return nil, rejection("a final message that is malformed or belongs to another exchange")
}

// repeatedNonce is how older librdkafka begins its final message: with its own
// nonce once more in front of the combined one. Kafka accepts that. The server's
// nonce is still signed, so the proof is as fresh as any other.
func (x *scramExchange) repeatedNonce() string {
	header := x.clientFirst[0] + "," + x.clientFirst[1] + ","
	combined, _, _ := strings.Cut(strings.TrimPrefix(x.serverFirst, "r="), ",")
	return "c=" + base64.StdEncoding.EncodeToString([]byte(header)) + "," + x.clientFirst[3] + combined
}

// verifyRepeatedNonce is section 3 of RFC 5802. The library insists on the exact
// nonce, and the message cannot be mended for it, because the proof covers it.
func (x *scramExchange) verifyRepeatedNonce(encodedProof string) ([]byte, error) {
	hash := hashes[x.how]
	sign := func(key []byte) []byte {
		mac := hmac.New(hash, key)
		mac.Write([]byte(strings.Join(x.clientFirst[2:], ",") + "," + x.serverFirst + "," + x.repeatedNonce()))
		return mac.Sum(nil)
	}
	clientKey := sign(x.stored.StoredKey)
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	if err != nil || len(proof) != len(clientKey) {
		return nil, errMalformed
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	storedKey := hash()
	storedKey.Write(clientKey)
	if !hmac.Equal(storedKey.Sum(nil), x.stored.StoredKey) {
		return nil, x.mismatch
	}
	return base64.StdEncoding.AppendEncode([]byte("v="), sign(x.stored.ServerKey)), nil
}
