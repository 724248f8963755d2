package datadir

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"fountain/internal/secret"
)

// MasterKeyFile is the master key's name inside the data directory.
const MasterKeyFile = "master.key"

// ParseMasterKey decodes a key in either base64 alphabet, padded or not.
func ParseMasterKey(text string) ([]byte, error) {
	text = strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(strings.TrimSpace(text))
	key, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(key) != secret.KeySize {
		return nil, fmt.Errorf("must be %d bytes in base64, as `openssl rand -base64 %[1]d` prints", secret.KeySize)
	}
	return key, nil
}

// ReadMasterKey reads the directory's key. Its error is fs.ErrNotExist if there is none.
func ReadMasterKey(dir string) ([]byte, error) {
	path := filepath.Join(dir, MasterKeyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := ParseMasterKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return key, nil
}

// CreateMasterKey puts a new key on disk, unless another process just did, and
// returns the one that is there.
func CreateMasterKey(dir string) ([]byte, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(dir, MasterKeyFile+".*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, base64.RawURLEncoding.EncodeToString(secret.NewKey()))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	// Unlike a rename, a link never replaces a key.
	if err := os.Link(draft.Name(), filepath.Join(dir, MasterKeyFile)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	parent, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(parent.Sync(), parent.Close()); err != nil {
		return nil, err
	}
	return ReadMasterKey(dir)
}
