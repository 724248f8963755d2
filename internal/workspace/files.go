package workspace

import (
	"context"
	"encoding/json"
	"io"
	"path"
	"strconv"
	"strings"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/guest/tool"
	"fountain/internal/sandbox"
)

const (
	// MaxFile is the most of a file that Read returns. Archive has no limit.
	MaxFile    = 8 << 20
	maxListing = 16 << 20
)

// resolve starts a relative path at the working directory, and one with ~ at home.
func (w Workspace) resolve(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return path.Join(sandbox.Home, name[1:])
	case path.IsAbs(name):
		return path.Clean(name)
	case w.Base.Dir == "":
		return path.Join(sandbox.Home, name)
	}
	return path.Join(w.Base.Dir, name)
}

var errGarbled = fault.New(fault.Conflict, "sandbox_not_ready", "The sandbox gave an answer that could not be read.")

// List returns what is in a directory.
func (w Workspace) List(ctx context.Context, name string) (client.Listing, error) {
	listing, out := client.Listing{Path: w.resolve(name), Entries: []client.FileEntry{}}, &capture{limit: maxListing, stops: true}
	if err := w.run(ctx, guest.Tool(tool.List, listing.Path), nil, out); err != nil {
		return listing, err
	}
	var found tool.Listing
	if text, _ := w.hide(out); json.Unmarshal([]byte(text), &found) != nil {
		return listing, errGarbled
	}
	for _, entry := range found.Entries {
		listing.Entries = append(listing.Entries, client.FileEntry(entry))
	}
	listing.Truncated = found.Truncated
	return listing, nil
}

// Read returns a file, or the start of a large one.
func (w Workspace) Read(ctx context.Context, name string) (client.File, error) {
	const sizeLine = 20
	file, out := client.File{Path: w.resolve(name)}, &capture{limit: MaxFile + sizeLine, stops: true}
	if err := w.run(ctx, guest.Tool(tool.Read, file.Path), nil, out); err != nil {
		return file, err
	}
	line, _ := out.kept.ReadString('\n')
	size, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
	if err != nil {
		return file, errGarbled
	}
	text, redacted := w.hide(out)
	file.Content, file.Encoding = encoded(text)
	file.Size, file.Truncated, file.Redacted = size, out.truncated, redacted
	return file, nil
}

// Write replaces a file, whole or not at all, and makes any missing parents. mode is octal, or empty.
func (w Workspace) Write(ctx context.Context, name, mode string, content io.Reader) error {
	if strings.HasSuffix(name, "/") {
		return fault.New(fault.Invalid, "path_unusable", "%s names a directory. End the path with the file's name.", name)
	}
	return w.run(ctx, guest.Tool(tool.Write, w.resolve(name), mode), content, io.Discard)
}
