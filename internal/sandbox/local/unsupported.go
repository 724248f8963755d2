//go:build !linux

package local

import (
	"errors"

	"fountain/internal/sandbox"
)

// Provider cannot be made outside Linux.
type Provider struct{ sandbox.Provider }

// New always fails outside Linux.
func New(Config) (*Provider, error) {
	return nil, errors.New("the built-in sandbox needs Linux: start Docker, or point FOUNTAIN_BASE_URL at a server that runs elsewhere")
}
