package login

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"unicode/utf8"

	"github.com/xdg-go/scram"
	"github.com/xdg-go/stringprep"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

var hashes = map[string]scram.HashGeneratorFcn{SCRAMSHA256: scram.SHA256, SCRAMSHA512: scram.SHA512}

// NewCredentials returns what the catalog keeps in place of a password.
//
// Some clients apply SASLprep to a password, and others, Java's among them, hash
// it as it is. So only a password that SASLprep leaves alone is accepted.
func NewCredentials(password record.Secret) (map[string]catalog.Credential, error) {
	text := password.Reveal()
	if text == "" || len(text) > maxPassword {
		return nil, fmt.Errorf("cannot set the password: it must have 1 to %d bytes", maxPassword)
	}
	if prepared, err := stringprep.SASLprep.Prepare(text); err != nil || prepared != text || !utf8.ValidString(text) {
		return nil, errors.New("cannot set the password: it has a character that Kafka clients hash in different ways\n" +
			"hint: leave out control characters, emoji, ligatures, combining accents and unusual spaces; ASCII always works")
	}
	return deriveAll(password)
}

func deriveAll(password record.Secret) (map[string]catalog.Credential, error) {
	credentials := map[string]catalog.Credential{}
	for mechanism := range hashes {
		credential, err := derive(mechanism, password, []byte(randomText()), iterations)
		if err != nil {
			return nil, err
		}
		credentials[mechanism] = credential
	}
	return credentials, nil
}

func derive(mechanism string, password record.Secret, salt []byte, rounds int) (catalog.Credential, error) {
	client, _ := hashes[mechanism].NewClientUnprepped("", password.Reveal(), "") // only preparing can fail
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: rounds})
	if err != nil {
		return catalog.Credential{}, fmt.Errorf("cannot hash a password for %s: %w", mechanism, err)
	}
	return catalog.Credential{Salt: salt, Iterations: rounds, StoredKey: stored.StoredKey, ServerKey: stored.ServerKey}, nil
}

// credential returns what to check the claimed user against, and the reason to
// give if the check fails. A user without a credential gets a decoy, which has a
// salt of its own and a key that no password yields.
func (a *attempt) credential(mechanism string) (catalog.Credential, rejection) {
	mac := hmac.New(sha256.New, a.config.Decoy)
	mac.Write([]byte("weir decoy salt\x00" + mechanism + "\x00" + a.identity.Name))
	key := make([]byte, hashes[mechanism]().Size())
	rand.Read(key)
	decoy := catalog.Credential{Salt: []byte(kafkaText(mac.Sum(nil))), Iterations: iterations, StoredKey: key, ServerKey: key}

	if a.user == nil {
		return decoy, "no such user"
	}
	if credential, ok := a.user.Credentials[mechanism]; ok {
		return credential, "wrong password"
	}
	return decoy, "the user has no password for this mechanism"
}

// kafkaText writes 130 bits in base 36, as Kafka writes its salts and nonces.
// Weir's take the same form, so that a relayed exchange looks like any other.
func kafkaText(random []byte) string {
	n := new(big.Int).SetBytes(random)
	return n.Rsh(n, uint(8*len(random)-130)).Text(36)
}

func randomText() string {
	random := make([]byte, 17)
	rand.Read(random)
	return kafkaText(random)
}
