// Package secret encrypts what tenants entrust to the server.
//
// Each tenant has an AES-256-GCM key, stored sealed by the master key. Every
// sealed value is bound to a label, so that a row copied elsewhere does not open.
package secret

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// KeySize is the length of the master key and of each tenant's, in bytes.
const KeySize = 32

// ErrWrongMasterKey means that the database was written under another master key.
var ErrWrongMasterKey = errors.New("the master key does not open this database")

// Cipher seals and opens one tenant's values.
type Cipher struct{ aead cipher.AEAD }

func newCipher(key []byte) (*Cipher, error) {
	if len(key) != KeySize {
		return nil, fmt.Errorf("a key must be %d bytes, not %d", KeySize, len(key))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Cipher{aead}, err
}

// Seal encrypts plain. The same label is needed to open it.
func (c *Cipher) Seal(plain []byte, label string) []byte {
	return c.aead.Seal(nil, nil, plain, []byte(label))
}

// Open decrypts what Seal returned.
func (c *Cipher) Open(sealed []byte, label string) ([]byte, error) {
	plain, err := c.aead.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", label, err)
	}
	return plain, nil
}

// Keyring hands out tenants' ciphers.
type Keyring struct {
	master  *Cipher
	seed    string   // of what Derive returns
	ciphers sync.Map // user id to *Cipher
}

// NewKey returns a random key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	rand.Read(key)
	return key
}

// NewKeyring returns a keyring whose tenant keys are sealed by masterKey.
func NewKeyring(masterKey []byte) (*Keyring, error) {
	master, err := newCipher(masterKey)
	return &Keyring{master: master, seed: Sign(string(masterKey), "derive", nil)}, err
}

// Verify returns ErrWrongMasterKey if the stored keys were sealed by another.
func (k *Keyring) Verify(ctx context.Context, q *db.Queries) error {
	row, err := q.AnyTenantKey(ctx)
	if store.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err := k.master.Open(row.Wrapped, tenantLabel(row.UserID)); err != nil {
		return ErrWrongMasterKey
	}
	return nil
}

// CreateTenantKey gives a new account its key.
func (k *Keyring) CreateTenantKey(ctx context.Context, tx *store.Tx, userID string) error {
	return tx.InsertTenantKey(ctx, db.InsertTenantKeyParams{UserID: userID, Wrapped: k.master.Seal(NewKey(), tenantLabel(userID))})
}

// Cipher returns a tenant's cipher.
func (k *Keyring) Cipher(ctx context.Context, q *db.Queries, userID string) (*Cipher, error) {
	if cached, ok := k.ciphers.Load(userID); ok {
		return cached.(*Cipher), nil
	}
	wrapped, err := q.GetTenantKey(ctx, userID)
	if err != nil {
		return nil, fmt.Errorf("read the key of tenant %s: %w", userID, err)
	}
	key, err := k.master.Open(wrapped, tenantLabel(userID))
	if err != nil {
		return nil, err
	}
	tenant, err := newCipher(key)
	if err == nil {
		k.ciphers.Store(userID, tenant)
	}
	return tenant, err
}

// Master returns the cipher for what belongs to the server rather than to a tenant.
func (k *Keyring) Master() *Cipher { return k.master }

// Forget drops a deleted tenant's key from memory.
func (k *Keyring) Forget(userID string) { k.ciphers.Delete(userID) }

func tenantLabel(userID string) string { return "tenant key " + userID }

// Derive returns a secret, in hexadecimal, that is the same wherever the master key is.
func (k *Keyring) Derive(purpose string) string { return Sign(k.seed, purpose, nil) }
