package cli

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestAnArchiveCannotWriteOutsideItsDirectory(t *testing.T) {
	outside := t.TempDir()
	for _, entries := range [][]tar.Header{
		{{Name: "../escaped", Typeflag: tar.TypeReg}},
		{{Name: outside + "/escaped", Typeflag: tar.TypeReg}},
		{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "link/escaped", Typeflag: tar.TypeReg}},
	} {
		var packed bytes.Buffer
		archive := tar.NewWriter(&packed)
		for _, entry := range entries {
			if err := archive.WriteHeader(&entry); err != nil {
				t.Fatal(err)
			}
		}
		err := unpack(tar.NewReader(&packed), filepath.Join(outside, "copy"))
		if _, missing := os.Stat(outside + "/escaped"); err == nil || missing == nil {
			t.Errorf("%s: %v, %v", entries[0].Name, err, missing)
		}
	}
}
