package control

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

const maxChain = 8 // certificates

// checkChain checks that an authority vouches, now, for this key as this source's.
func checkChain(roots *x509.CertPool, source string, req api.Enrolment, now time.Time) (*catalog.Certificate, error) {
	if len(req.Certificates) > maxChain {
		return nil, fmt.Errorf("its chain has %d certificates, and the limit is %d", len(req.Certificates), maxChain)
	}
	chain, intermediates := make([]*x509.Certificate, len(req.Certificates)), x509.NewCertPool()
	for i, der := range req.Certificates {
		var err error
		if chain[i], err = x509.ParseCertificate(der); err != nil {
			return nil, fmt.Errorf("cannot read certificate %d: %w", i+1, err)
		}
		intermediates.AddCert(chain[i])
	}
	leaf := chain[0]
	if err := checkLeaf(leaf, source, req.DER); err != nil {
		return nil, err
	}
	paths, err := leaf.Verify(x509.VerifyOptions{
		Roots: roots, Intermediates: intermediates, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err != nil {
		return nil, whyUntrusted(chain, now, err)
	}
	kept := &catalog.Certificate{Subject: leaf.Subject.String(), Issuer: leaf.Issuer.String(), Serial: leaf.SerialNumber.Text(16)}
	for _, path := range paths {
		firstToEnd := slices.MinFunc(path, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		if firstToEnd.NotAfter.After(kept.NotAfter) {
			kept.NotAfter = firstToEnd.NotAfter
		}
	}
	return kept, nil
}

func checkLeaf(leaf *x509.Certificate, source string, key []byte) error {
	names := slices.Concat([]string{leaf.Subject.CommonName}, leaf.DNSNames, leaf.EmailAddresses)
	switch {
	case !bytes.Equal(leaf.RawSubjectPublicKeyInfo, key):
		return errors.New("the certificate is for another key")
	case leaf.IsCA:
		return errors.New("the certificate is an authority's\nhint: enrol one that the authority issued to the source")
	case leaf.KeyUsage != 0 && leaf.KeyUsage&x509.KeyUsageDigitalSignature == 0:
		return errors.New("the certificate's key usage does not allow digital signatures")
	case !slices.Contains(names, source):
		return fmt.Errorf("the certificate is for %.255q, not %q\n"+
			"hint: its common name, or one of its DNS names or email addresses, must be the source's name", leaf.Subject, source)
	}
	return nil
}

func whyUntrusted(chain []*x509.Certificate, now time.Time, cause error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](cause); ok && invalid.Cert != nil {
		chain = append(chain, invalid.Cert) // it may be the root
	}
	for _, c := range chain {
		switch {
		case now.After(c.NotAfter):
			return fmt.Errorf("the certificate of %.255q expired at %s\nhint: have it renewed", c.Subject, c.NotAfter.Format(time.RFC3339))
		case now.Before(c.NotBefore):
			return fmt.Errorf("the certificate of %.255q is not valid until %s\nhint: wait, or check the clocks", c.Subject, c.NotBefore.Format(time.RFC3339))
		}
	}
	return fmt.Errorf("the certificate does not chain to an authority in \"sources.ca\": %w\nhint: put any intermediate certificates in the same file", cause)
}
