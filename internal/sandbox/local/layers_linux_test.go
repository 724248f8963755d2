package local

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/sandboxtest"
)

func testLayers(t *testing.T, p *Provider) {
	first := sandboxtest.Boot(t, p)
	first.Sh("head -c 1m /dev/zero > big; echo one > note; echo one > /usr/bin/added; rm /usr/bin/yes; mkdir d; touch d/old; chown daemon note; sleep 100 &")
	size, err := p.Seal(t.Context(), first.Name)
	if err != nil || size < 1<<20 || size > 2<<20 {
		t.Fatalf("Seal = %d, %v", size, err)
	}
	second := sandboxtest.Create(t, p, sandbox.Disk{Layers: []string{first.Name}}).Connect()
	second.Sh("echo two >> note; rm -r d big; mkdir d")
	_, err = p.Seal(t.Context(), second.Name)
	must(t, err)

	disk := sandbox.Disk{Layers: []string{first.Name, second.Name}}
	one, other := sandboxtest.Create(t, p, disk).Connect(), sandboxtest.Create(t, p, disk).Connect()
	one.Sh("echo mine >> note")
	other.Expect("cat note /usr/bin/added; ls . d; test ! -e /usr/bin/yes", "one\ntwo\none\n.:\nd\nnote\n\nd:")
	must(t, p.Destroy(t.Context(), one.Name))
	must(t, p.Stop(t.Context(), other.Name))
	if err := p.RemoveLayer(t.Context(), first.Name); !errors.Is(err, sandbox.ErrInUse) {
		t.Errorf("RemoveLayer under a parked machine = %v, want ErrInUse", err)
	}
	must(t, p.Destroy(t.Context(), other.Name))
	for _, name := range []string{first.Name, second.Name, first.Name} {
		must(t, p.RemoveLayer(t.Context(), name))
	}
	if p.Create(t.Context(), "late", disk) == nil {
		t.Error("a machine was made on a removed layer")
	}
}

type entry struct {
	name, content string
	kind          byte
}

func archiveOf(entries ...entry) func() (io.ReadCloser, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Typeflag: e.kind, Linkname: e.content, Mode: 0o755, Uid: 1 << 20}
		if e.kind == tar.TypeReg {
			header.Linkname, header.Size = "", int64(len(e.content))
		}
		_ = writer.WriteHeader(header)
		_, _ = io.WriteString(writer, e.content[:header.Size])
	}
	return func() (io.ReadCloser, error) { return io.NopCloser(&archive), writer.Close() }
}

func testImages(t *testing.T, p *Provider) {
	outside := t.TempDir()
	must(t, os.WriteFile(outside+"/victim", []byte("host"), 0o666))
	unpack := func(name string, archives ...func() (io.ReadCloser, error)) error {
		t.Cleanup(func() { must(t, p.RemoveLayer(context.Background(), name)) })
		_, err := p.Unpack(t.Context(), name, sandbox.Image{Env: []string{"FROM_IMAGE=yes", "PATH=/tools"}, Archives: archives})
		return err
	}
	const file, link, dir = tar.TypeReg, tar.TypeSymlink, tar.TypeDir
	must(t, unpack("image", archiveOf(
		entry{"tools/gone", "", file}, entry{"opaque/old", "", file}, entry{"opaque/sub/old", "", file},
		entry{"../../../../../.." + outside + "/climbed", "", file},
		entry{"absolute", outside, link}, entry{"absolute/through-link", "", file}, entry{"absolute/victim", "image", file},
		entry{"relative", "../../../../../../../.." + outside, link}, entry{"relative/through-dots", "", file},
		entry{"device", "", tar.TypeChar},
	), archiveOf(
		entry{"tools/.wh.gone", "", file}, entry{"opaque/sub/new", "", file}, entry{"opaque/.wh..wh..opq", "", file},
		entry{"absolute/.wh.victim", "", file}, entry{"tools/.wh...", "", file}, entry{"relative", "", dir},
	)))
	if content, _ := os.ReadFile(outside + "/victim"); string(content) != "host" {
		t.Errorf("the host's file now holds %q", content)
	}
	if names, _ := listDir(outside); len(names) != 1 {
		t.Errorf("the image wrote %q on the host", names)
	}
	root := p.path("layers", "image", "files", rootPart)
	for dir, want := range map[string]string{"/tools": "", "/opaque": "sub", "/opaque/sub": "new", outside: "climbed through-dots through-link"} {
		if names, err := listDir(root + dir); err != nil || strings.Join(names, " ") != want {
			t.Errorf("%s holds %q, error %v; want %q", dir, names, err, want)
		}
	}

	// The image has no shell and no C library, and the host's programs are gone.
	m := sandboxtest.Create(t, p, sandbox.Disk{Image: "image"}).Connect()
	argv := []string{libraryDir + "/fountain", "probe", "env"}
	if loader, _ := dynamicLoader(); loader != "" {
		argv = append([]string{libraryDir + "/loader", "--library-path", libraryDir}, argv...)
	}
	var output strings.Builder
	_, err := m.Run(t.Context(), guest.Process{Argv: argv}, &output)
	if want := "yes /tools:" + sandbox.Path + " false\n"; err != nil || output.String() != want {
		t.Errorf("output %q, error %v; want %q", &output, err, want)
	}

	if err := unpack("linked", archiveOf(entry{"stolen", outside + "/victim", tar.TypeLink})); err == nil {
		t.Error("a hard link to a host file was unpacked")
	}
	p.limits.Disk = 1 << 20
	if err := unpack("large", archiveOf(entry{"big", strings.Repeat("x", 2<<20), file})); err == nil || !strings.Contains(err.Error(), "SANDBOX_DISK_GB") {
		t.Errorf("Unpack of an image over the limit = %v", err)
	}
}
