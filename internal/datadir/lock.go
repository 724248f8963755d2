// Package datadir manages the files that a server keeps beside its database:
// the lock that makes it the directory's only server, and the master key.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const lockFile = "server.lock"

// ErrInUse means that another server holds the directory.
var ErrInUse = errors.New("another Fountain server is using the data directory")

// Holder describes the server that holds a directory.
type Holder struct {
	PID        int    `json:"pid"`
	URL        string `json:"url"` // empty until it is ready
	Background bool   `json:"background"`
	// Trusted is set if it fell back to no isolation, at a user's request.
	Trusted bool `json:"trusted"`
	// ModelURLs is a digest of where it sends model credentials.
	ModelURLs string `json:"model_urls"`
}

// Lock is a server's hold on its directory. It ends with the process, however that ends.
type Lock struct{ file *os.File }

// Acquire makes the directory if need be, and locks it.
func Acquire(dir string) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory (set FOUNTAIN_DATA_DIR to move it): %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	// Running holds the lock for an instant, and so does a dying server.
	for deadline := time.Now().Add(time.Second); ; time.Sleep(10 * time.Millisecond) {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if time.Now().After(deadline) {
			err = fmt.Errorf("%w %s: stop it with `fountain stop`, or set FOUNTAIN_DATA_DIR", ErrInUse, dir)
			break
		}
	}
	lock := &Lock{file}
	if err == nil {
		err = lock.Announce(Holder{})
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return lock, nil
}

// Announce tells Running about this process.
func (l *Lock) Announce(holder Holder) error {
	holder.PID = os.Getpid()
	text, err := json.Marshal(holder)
	if err != nil {
		return err
	}
	// One padded write: a reader never sees half, and a full disk needs no new block.
	_, err = l.file.WriteAt(fmt.Appendf(nil, "%-511s\n", text), 0)
	return err
}

// Release lets another server take the directory.
func (l *Lock) Release() error { return l.file.Close() }

// Running reports whether a server holds dir, and describes it.
func Running(dir string) (holder Holder, running bool, err error) {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return holder, false, nil
	}
	if err != nil {
		return holder, false, err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return holder, false, err
	}
	if err = json.NewDecoder(file).Decode(&holder); errors.Is(err, io.EOF) {
		err = nil // locked an instant ago
	}
	return holder, true, err
}
