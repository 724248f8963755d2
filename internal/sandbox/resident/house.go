package resident

import (
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fountain/internal/guest"
	"fountain/internal/guest/child"
	"fountain/internal/sandbox"
)

// house is a guest and the machine around it.
type house struct {
	guest *guest.Guest
	// root is empty in a machine of its own.
	root, self string
	// leave ends the listening.
	leave func()

	mu      sync.Mutex
	started []child.Process
}

// machinePaths matches where Fountain puts things, at the start of a word.
var machinePaths = regexp.MustCompile(`(^|[\s:="'])(` + sandbox.Home + `|/opt/fountain|/etc/fountain|/\.fountain|/workspace)\b`)

func newHouse(root string) (*house, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	h := &house{root: root, self: self}
	if err := errors.Join(os.MkdirAll(root+sandbox.Home, 0o755), os.MkdirAll(root+Shared, 0o755), link(self, root+sandbox.Bin+"/fountain")); err != nil {
		return nil, err
	}
	proxy, err := listenAsProxy()
	if err != nil {
		return nil, err
	}
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "HOME=") || strings.HasPrefix(pair, "PWD=") })
	config := guest.Config{Start: h.start, Self: self, Root: root, Env: append(inherited, proxy.variables()...)}
	if root != "" {
		moved := "${1}" + strings.ReplaceAll(root, "$", "$$") + "${2}"
		config.Rewrite = func(text string) string { return machinePaths.ReplaceAllString(text, moved) }
	} else if err := os.WriteFile(sandbox.Bin+"/sudo", []byte(sandbox.SudoScript), 0o755); err != nil {
		return nil, err
	} else {
		// An image's /etc/profile resets PATH. One without this directory does not read it.
		_ = os.WriteFile("/etc/profile.d/fountain.sh", []byte("PATH=${FOUNTAIN_PATH:-$PATH}\n"), 0o644)
	}
	h.guest = guest.New(config)
	go proxy.serve(h.guest)
	return h, nil
}

// start remembers each process, so that stop finds what it left behind.
func (h *house) start(command child.Command) (child.Process, error) {
	process, err := child.StartPlain(command)
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.started = append(h.started, process)
	}
	return process, err
}

// answer serves one stream.
func (h *house) answer(conn io.ReadWriteCloser) {
	defer conn.Close()
	d := newDoor(conn)
	var k knock
	switch {
	case d.receive(&k) != nil:
	case k.Identify:
		key, _ := digest(h.self) // without one, it is replaced
		_ = d.send(answer{Key: key})
	case k.Stop:
		h.mu.Lock() // for good
		h.leave()
		for _, process := range h.started {
			process.Kill()
		}
		_ = d.send(answer{})
		os.Exit(0)
	default:
		if err := h.furnish(d, k); err != nil {
			_ = d.send(answer{Error: err.Error()})
			return
		}
		h.guest.Serve(d)
	}
}

// furnish puts each mount at its path.
func (h *house) furnish(d door, k knock) error {
	var missing []string
	for _, m := range k.Mounts {
		dir := m.Source
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(h.root+Shared, m.Source)
			if _, err := os.Stat(dir); err != nil {
				missing = append(missing, m.Source)
			}
		}
		if err := link(dir, h.root+m.Path); err != nil {
			return err
		}
	}
	err := d.send(answer{Missing: missing})
	for i := 0; i < len(missing) && err == nil; i++ {
		if err = take(d, filepath.Join(h.root+Shared, missing[i]), k.Gzip); err == nil {
			err = d.send(answer{})
		}
	}
	return err
}

func take(d door, dir string, compressed bool) error {
	if !compressed {
		return unpack(d, dir)
	}
	zip, err := gzip.NewReader(d.Reader)
	if err != nil {
		return err
	}
	zip.Multistream(false)
	if err = unpack(zip, dir); err == nil {
		_, err = io.Copy(io.Discard, zip)
	}
	return err
}

// link makes or replaces a symbolic link, with no moment between the two.
func link(target, name string) error {
	if now, _ := os.Readlink(name); now == target {
		return nil
	}
	temporary := name + "." + rand.Text()
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.Symlink(target, temporary), os.Rename(temporary, name))
}
