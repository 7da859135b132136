package login

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// Certificate logs in the user that the rules map the peer's certificate to. It
// returns nil, nil if the peer showed no verified certificate or there are no rules.
func (s *Service) Certificate(peer Peer) (*Session, error) {
	chain := peer.chain()
	if len(chain) == 0 || len(s.rules) == 0 {
		return nil, nil
	}
	a := s.attempt("TLS", peer)
	name, err := mapCertificate(s.rules, chain[0])
	a.claim(name, record.ByCertificate)
	a.issued = chain[0].NotBefore
	return a.conclude(err)
}

func (p Peer) chain() []*x509.Certificate {
	if p.TLS == nil || len(p.TLS.VerifiedChains) == 0 {
		return nil
	}
	return p.TLS.VerifiedChains[0]
}

func (p Peer) certificateExpiry() (expires time.Time) {
	for _, certificate := range p.chain() {
		expires = earliest(expires, certificate.NotAfter)
	}
	return expires
}

func mapCertificate(rules []rule, certificate *x509.Certificate) (string, error) {
	subject, err := subjectName(certificate.RawSubject)
	if err != nil {
		return "", rejection("the certificate's subject is malformed")
	}
	texts := map[string][]string{"DNS": certificate.DNSNames, "EMAIL": certificate.EmailAddresses}
	if subject != "" {
		texts["RULE"] = []string{subject}
	}
	for _, uri := range certificate.URIs {
		texts["URI"] = append(texts["URI"], uri.String())
	}
	for _, r := range rules {
		switch names := r.apply(texts[r.kind]); len(names) {
		case 0:
		case 1:
			return names[0], nil
		default:
			return "", rejection(fmt.Sprintf("one rule maps the certificate of %q to both %q and %q", clip(subject), clip(names[0]), clip(names[1])))
		}
	}
	return "", rejection(fmt.Sprintf("no rule matches the certificate of %q", clip(subject)))
}

type subjectAttribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The suffix tells encoding/asn1 that this is a SET.
type subjectPartSET []subjectAttribute

var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// subjectName writes a subject in RFC 2253's form exactly as Java does, so that a
// broker's rules mean the same here. Go's own form reorders the parts, has other
// keywords and leaves = bare.
func subjectName(der []byte) (string, error) {
	var parts []subjectPartSET
	if _, err := asn1.Unmarshal(der, &parts); err != nil {
		return "", err
	}
	var written []string
	for _, part := range slices.Backward(parts) {
		var attributes []string
		for _, attribute := range part {
			attributes = append(attributes, attribute.String())
		}
		written = append(written, strings.Join(attributes, "+"))
	}
	return strings.Join(written, ","), nil
}

func (a subjectAttribute) String() string {
	keyword, known := keywords[a.Type.String()]
	if !known {
		keyword = a.Type.String()
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || !known {
		return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
	}
	lead, trail := len(text)-len(strings.TrimLeft(text, " ")), len(strings.TrimRight(text, " "))
	out := []byte(keyword + "=")
	for i, c := range []byte(text) {
		if i < lead || i >= trail || strings.IndexByte(`,=+<>#;"\`, c) >= 0 {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}
