package local

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// useLayers records a machine among each layer's users.
func (p *Provider) useLayers(name string, layers []string) error {
	for _, layer := range layers {
		if err := checkName(layer); err != nil {
			return err
		}
		if err := os.WriteFile(p.path("layers", layer, "users", name), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) releaseLayers(name string, layers []string) error {
	for _, layer := range layers {
		if err := os.Remove(p.path("layers", layer, "users", name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (p *Provider) imageEnv(layer string) ([]string, error) {
	env, err := os.ReadFile(p.path("layers", layer, "env"))
	return strings.FieldsFunc(string(env), func(r rune) bool { return r == 0 }), err
}
