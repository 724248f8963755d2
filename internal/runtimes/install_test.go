package runtimes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestConcurrentInstallsBuildOnceAndAreReadable(t *testing.T) {
	dir := t.TempDir()
	var builds atomic.Int32
	var group sync.WaitGroup
	for range 5 {
		group.Go(func() {
			installed, err := NewInstaller(dir).once(t.Context(), "thing", "a thing", io.Discard, func(staging string) error {
				builds.Add(1)
				return errors.Join(os.Mkdir(staging, 0o700), os.WriteFile(filepath.Join(staging, "run"), nil, 0o700))
			})
			if err != nil {
				t.Error(err)
			}
			if info, err := os.Stat(filepath.Join(installed, "run")); err != nil || info.Mode().Perm() != 0o755 {
				t.Errorf("installed file: %v, %v", info, err)
			}
		})
	}
	group.Wait()
	if builds.Load() != 1 {
		t.Errorf("built %d times", builds.Load())
	}
}

func TestFailedInstallLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	_, err := NewInstaller(dir).once(t.Context(), "thing", "a thing", io.Discard, func(staging string) error {
		return errors.Join(os.Mkdir(staging, 0o700), errors.New("registry down"))
	})
	checkError(t, "once", err, "registry down")
	if exists(filepath.Join(dir, "thing")) || exists(filepath.Join(dir, "thing.partial")) {
		t.Error("a failed install left a directory")
	}
}

func TestDownloadNodeChecksItsSum(t *testing.T) {
	source := t.TempDir()
	if err := errors.Join(os.MkdirAll(source+"/release/bin", 0o755), os.WriteFile(source+"/release/bin/node", nil, 0o755)); err != nil {
		t.Fatal(err)
	}
	archive, err := exec.Command("tar", "-czf", "-", "-C", source, "release").Output()
	if err != nil {
		t.Fatal(err)
	}
	release := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good/SHASUMS256.txt":
			_, _ = fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(archive), NewInstaller("").nodeArchiveName())
		case "/bad/SHASUMS256.txt":
			_, _ = fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(nil), NewInstaller("").nodeArchiveName())
		default:
			_, _ = w.Write(archive)
		}
	}))
	defer release.Close()

	dir := filepath.Join(t.TempDir(), "node")
	checkError(t, "bad sum", NewInstaller("").downloadNode(t.Context(), release.URL+"/bad", dir), "checksum")
	checkError(t, "good sum", NewInstaller("").downloadNode(t.Context(), release.URL+"/good", dir), "")
	if !exists(dir + "/bin/node") {
		t.Error("bin/node was not unpacked")
	}
}

func TestLockfilesNameNoRegistry(t *testing.T) {
	lockfiles, _ := fs.Glob(packages, "packages/*/package-lock.json")
	if len(lockfiles) != 4 {
		t.Fatalf("lockfiles: %v", lockfiles)
	}
	for _, name := range lockfiles {
		if data, _ := packages.ReadFile(name); strings.Contains(string(data), `"resolved"`) {
			t.Errorf("%s records download addresses; write it with --omit-lockfile-registry-resolved", name)
		}
	}
}
