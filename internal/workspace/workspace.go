// Package workspace gets work into and out of a sandbox: files, archives, diffs
// and commands. All of it runs inside the sandbox, and what comes back is bounded.
package workspace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/guest/tool"
	"fountain/internal/redact"
)

// Workspace is an awake sandbox.
type Workspace struct {
	Link *guest.Link
	// Base has the directory, variables and files that each command starts with.
	Base guest.Process
	// Secrets are hidden in what comes out.
	Secrets []string
}

// errEnough stops a command whose output has passed its limit.
var errEnough = errors.New("the output is past its limit")

// capture keeps the start of a stream.
type capture struct {
	kept  bytes.Buffer
	limit int
	// stops has a write past the limit fail, rather than be dropped.
	stops     bool
	truncated bool
}

func (c *capture) Write(p []byte) (int, error) {
	room := c.limit - c.kept.Len()
	c.kept.Write(p[:min(len(p), room)])
	if c.truncated = c.truncated || len(p) > room; c.truncated && c.stops {
		return 0, errEnough
	}
	return len(p), nil
}

// hide redacts what was captured, and reports whether that changed it.
func (w Workspace) hide(c *capture) (text string, changed bool) {
	secrets, raw := redact.New(w.Secrets), c.kept.String()
	if !c.truncated {
		text = secrets.Mask(raw)
		return text, text != raw
	}
	text, _ = secrets.Feed(redact.Tail{}, raw) // what it holds back may be half of a secret
	return text, !strings.HasPrefix(raw, text)
}

// encoded returns text as JSON can carry it.
func encoded(text string) (content, encoding string) {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text, "utf-8"
	}
	return base64.StdEncoding.EncodeToString([]byte(text)), "base64"
}

// run runs one of Fountain's own commands, and turns its failure into a refusal.
func (w Workspace) run(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	process, complaint := w.Base, &capture{limit: 2000}
	process.Argv = argv
	code, err := w.Link.Exec(ctx, process, stdin, stdout, complaint)
	reason := cmp.Or(strings.TrimSpace(strings.ToValidUTF8(redact.New(w.Secrets).Mask(complaint.kept.String()), "")), "The command was killed.")
	switch {
	case errors.Is(err, errEnough):
		return nil
	case err != nil:
		return explain(err)
	case code == tool.ExitNotFound:
		return fault.New(fault.NotFound, "path_not_found", "%s", reason)
	case code != 0:
		return fault.New(fault.Invalid, "path_unusable", "%s", reason)
	}
	return nil
}

// explain words a failure to reach or to use the guest. The sandbox is to blame, not the server.
func explain(err error) error {
	if _, refusal := errors.AsType[*fault.Error](err); refusal || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.Conflict, "sandbox_not_ready", "The sandbox could not do this: %v.", err)
}
