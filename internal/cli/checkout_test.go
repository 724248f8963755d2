package cli

import (
	"archive/tar"
	"bytes"
	"path/filepath"
	"testing"
)

func TestPackingFromAGitHookLeavesTheRepositoryAlone(t *testing.T) {
	root := filepath.Dir(write(t, filepath.Join(t.TempDir(), "file"), "text"))
	inRoot := func(args ...string) string {
		printed, err := git(t.Context(), root, args...)
		if err != nil {
			t.Fatal(err)
		}
		return printed
	}
	inRoot("init", "--quiet")
	inRoot("remote", "add", "origin", "https://git.example.com/app.git")
	t.Setenv("GIT_DIR", filepath.Join(root, ".git"))
	var packed bytes.Buffer
	if files, err := packCheckout(t.Context(), tar.NewWriter(&packed), root, nil); files != 1 || err != nil || bytes.Contains(packed.Bytes(), []byte("git.example.com")) {
		t.Errorf("it packed %d files: %v", files, err)
	}
	is(t, inRoot("remote"), "origin")
}
