package workspace

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"fountain/internal/guest"
	"fountain/internal/guest/tool"
)

// Archive streams a directory or a file as a tar. Each name and each file's
// content goes through mask, which must keep its length.
func (w Workspace) Archive(ctx context.Context, name string, mask func(io.Reader) io.Reader, to io.Writer) error {
	packed, packing := io.Pipe()
	defer func() { _ = packed.Close() }()
	go func() { packing.CloseWithError(w.run(ctx, guest.Tool(tool.Archive, w.resolve(name)), nil, packing)) }()
	if err := repack(tar.NewReader(packed), mask, to); err != nil {
		return explain(err)
	}
	return nil
}

// repack writes each header anew, since masking one in place would break its checksum.
func repack(in *tar.Reader, mask func(io.Reader) io.Reader, to io.Writer) error {
	const chunk = 64 << 10
	buffer, scratch := bufio.NewWriterSize(to, chunk), make([]byte, chunk)
	out := tar.NewWriter(buffer)
	masked := func(name string) string {
		text, _ := io.ReadAll(mask(strings.NewReader(name))) // a string cannot fail to be read
		return string(text)
	}
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return errors.Join(out.Close(), buffer.Flush())
		} else if err != nil {
			return err
		}
		err = out.WriteHeader(&tar.Header{
			Typeflag: h.Typeflag, Name: masked(h.Name), Linkname: masked(h.Linkname), Size: h.Size, Mode: h.Mode, ModTime: h.ModTime,
		})
		if err != nil {
			return err
		}
		if _, err := io.CopyBuffer(out, mask(in), scratch); err != nil {
			return err
		}
	}
}
