package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"fountain/internal/sandbox/local/inside"
)

// sharedLayer is a layer that the provider derives from the host, and makes
// again when the host changes. Whoever uses one holds its lock open, so an old
// one stays for as long as a guest that mounted it runs.
type sharedLayer struct {
	dir  string
	lock *os.File
}

func (l *sharedLayer) path(name string) string { return filepath.Join(l.dir, name) }

func (l *sharedLayer) key() string { return filepath.Base(l.dir) }

// lower is the path of one part, from the scratch directory.
func (l *sharedLayer) lower(part string) string {
	return filepath.Join("..", filepath.Base(filepath.Dir(l.dir)), l.key(), part)
}

// share returns the layer with that key, and builds it if there is none.
func (p *Provider) share(kind, key string, build func(layerWriter) error) (*sharedLayer, error) {
	dir := p.path(kind, key)
	lock, err := holdLayer(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return &sharedLayer{dir, lock}, err
	}
	// A layer is built beside the others, where sweep finds one that was cut short.
	draft, err := os.MkdirTemp(p.path(kind), "draft-")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(draft+"/lock", nil, 0o600); err != nil {
		return nil, err
	}
	if lock, err = holdLayer(draft); err != nil {
		return nil, err
	}
	if err = build(layerWriter{draft, p.ids}); err == nil {
		err = os.Rename(draft, dir)
	}
	if err == nil {
		return &sharedLayer{dir, lock}, nil
	}
	err = errors.Join(err, lock.Close(), inside.Remove(draft))
	if lock, holdErr := holdLayer(dir); holdErr == nil {
		return &sharedLayer{dir, lock}, nil // another process was first
	}
	return nil, err
}

func holdLayer(dir string) (*os.File, error) { return lockLayer(dir, unix.LOCK_SH) }

func lockLayer(dir string, how int) (*os.File, error) {
	lock, err := os.Open(dir + "/lock")
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), how); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// sweep removes the layers of one kind that nobody holds.
func (p *Provider) sweep(kind string) {
	keys, _ := listDir(p.path(kind)) // the next sweep tries again
	for _, key := range keys {
		lock, err := lockLayer(p.path(kind, key), unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			continue
		}
		old := p.path(kind, "old-"+key)
		if err = os.Rename(p.path(kind, key), old); err == nil {
			err = inside.Remove(old)
		}
		if err = errors.Join(err, lock.Close()); err != nil {
			p.logger.Warn("an unused sandbox layer was not removed", "error", err)
		}
	}
}

// fingerprint changes when any of the files or facts does.
func fingerprint(files []string, facts ...any) string {
	var state strings.Builder
	fmt.Fprint(&state, facts...)
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			fmt.Fprint(&state, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(state.String())))
}

// bootID goes into the key of every shared layer. They are not synced, so a power
// cut can leave one torn.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // nothing works without /proc
	return string(id)
})
