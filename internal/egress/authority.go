package egress

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// authority vouches, to sandboxes alone, for the hosts whose TLS the broker ends.
type authority struct {
	certificate *x509.Certificate
	pem         []byte
	key         *ecdsa.PrivateKey
	// hostKey is the key of every host's certificate.
	hostKey *ecdsa.PrivateKey
}

const (
	authorityLabel = "broker authority"
	// clockSkew allows for a sandbox on a machine whose clock is behind.
	clockSkew = 24 * time.Hour
)

func loadAuthority(ctx context.Context, s *store.Store, keyring *secret.Keyring) (*authority, error) {
	row, err := s.Read().GetBrokerAuthority(ctx)
	if store.IsNoRows(err) {
		// Of nodes that start together, the first to commit wins.
		if err = createAuthority(ctx, s, keyring); err == nil {
			row, err = s.Read().GetBrokerAuthority(ctx)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("load the broker's authority: %w", err)
	}
	plain, err := keyring.Master().Open(row.SealedKey, authorityLabel)
	if err != nil {
		return nil, secret.ErrWrongMasterKey
	}
	a := &authority{pem: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: row.Certificate})}
	if a.key, err = x509.ParseECPrivateKey(plain); err != nil {
		return nil, err
	}
	if a.certificate, err = x509.ParseCertificate(row.Certificate); err != nil {
		return nil, err
	}
	a.hostKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return a, err
}

func createAuthority(ctx context.Context, s *store.Store, keyring *secret.Keyring) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Fountain"}, CommonName: "Fountain broker " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().AddDate(50, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	plain, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return s.Write(ctx, "", func(tx *store.Tx) error {
		return tx.InsertBrokerAuthority(ctx, db.InsertBrokerAuthorityParams{Certificate: certificate, SealedKey: keyring.Master().Seal(plain, authorityLabel)})
	})
}

// issue returns a certificate for one host. That costs less than the handshake, so none is kept.
func (a *authority) issue(host string) (*tls.Certificate, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Fountain broker"}}, DNSNames: []string{host},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(7 * clockSkew),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a.certificate, a.hostKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: a.hostKey}, err
}
