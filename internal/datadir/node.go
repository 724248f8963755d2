package datadir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// NodeID returns what tells this data directory, and the disks in it, from every other node's. The caller holds its lock.
func NodeID(dir string) (string, error) {
	name := filepath.Join(dir, "node-id")
	text, err := os.ReadFile(name)
	if id := strings.TrimSpace(string(text)); id != "" || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return id, err
	}
	id := strings.ToLower(rand.Text())
	file, err := os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(id + "\n")
	return id, errors.Join(err, file.Close())
}
