package resident

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// Binary is a static Linux build of Fountain, to run as a guest.
type Binary struct {
	Path string
	// Key changes with its contents.
	Key string
}

// OriginalVariable tells a copy of the executable which file it was made from.
const OriginalVariable = "FOUNTAIN_ORIGINAL_EXECUTABLE"

// Source finds a Binary.
type Source func() (Binary, error)

// Find returns the source of the guest for a processor: this executable if it
// will do, else fountain-linux-ARCH beside it, else a build of the source
// checkout, which is kept in dir. It does nothing until it is first asked.
func Find(arch, dir string) Source {
	var mu sync.Mutex
	var found Binary
	return func() (_ Binary, err error) {
		mu.Lock()
		defer mu.Unlock()
		if found.Key == "" {
			if found.Path, err = locate(arch, dir); err == nil {
				found.Key, err = digest(found.Path)
			}
		}
		return found, err
	}
}

// File returns the source of a guest that is known to be at path.
func File(path string) Source {
	return sync.OnceValues(func() (Binary, error) {
		key, err := digest(path)
		return Binary{path, key}, err
	})
}

func locate(arch, dir string) (string, error) {
	const running = "/proc/self/exe"
	if arch == runtime.GOARCH && isStatic(running) {
		return running, nil
	}
	name := "fountain-linux-" + arch
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	self = cmp.Or(os.Getenv(OriginalVariable), self)
	if target, err := filepath.EvalSymlinks(self); err == nil {
		self = target
	}
	if beside := filepath.Join(filepath.Dir(self), name); isStatic(beside) {
		return beside, nil
	}
	built, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-ldflags=-s", "-o", built, "fountain/cmd/fountain")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if _, source, _, _ := runtime.Caller(0); filepath.IsAbs(source) {
		build.Dir = filepath.Dir(source)
	}
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("sandboxes need a static Linux build of Fountain: put %s from the release archive beside %s (building it failed: %w %.500s)", name, self, err, output)
	}
	return built, nil
}

func isStatic(path string) bool {
	executable, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer executable.Close()
	return !slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil)), nil
}
