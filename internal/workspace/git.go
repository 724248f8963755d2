package workspace

import (
	"context"
	_ "embed"
	"io"
	"strings"

	"fountain/client"
)

//go:embed git.sh
var gitScript string

const (
	// MaxDiff is the most of a diff that is returned.
	MaxDiff   = 64 << 20
	maxStatus = 4 << 20
)

func (w Workspace) git(ctx context.Context, stdout io.Writer, action, name string, args ...string) error {
	return w.run(ctx, append([]string{"/bin/sh", "-c", gitScript, "git", action, w.resolve(name)}, args...), nil, stdout)
}

// MarkStart records a repository's working tree as what its diffs start from.
func (w Workspace) MarkStart(ctx context.Context, name string) error {
	return w.git(ctx, io.Discard, "mark", name)
}

// Diff returns what has changed in the repository at or under a path, for git apply.
func (w Workspace) Diff(ctx context.Context, query client.DiffQuery) (client.Diff, error) {
	diff := client.Diff{Path: w.resolve(query.Path), Ref: query.Ref, Staged: query.Staged}
	out, staged := &capture{limit: MaxDiff, stops: true}, ""
	if query.Staged {
		staged = "staged"
	}
	if err := w.git(ctx, out, "diff", query.Path, query.Ref, staged); err != nil {
		return diff, err
	}
	text, redacted := w.hide(out)
	diff.RepoRoot, text, _ = strings.Cut(text, "\n")
	diff.Diff, diff.Encoding = encoded(text)
	diff.Truncated, diff.Redacted = out.truncated, redacted
	return diff, nil
}

// Status returns what is uncommitted in the repository at or under a path.
func (w Workspace) Status(ctx context.Context, name string) (client.GitStatus, error) {
	status, out := client.GitStatus{Path: w.resolve(name), Entries: []client.GitStatusEntry{}}, &capture{limit: maxStatus, stops: true}
	if err := w.git(ctx, out, "status", name); err != nil {
		return status, err
	}
	text, _ := w.hide(out)
	status.RepoRoot, text, _ = strings.Cut(text, "\n")
	status.Truncated = out.truncated
	fields := strings.Split(text, "\x00")
	for fields = fields[:len(fields)-1]; len(fields) > 0; fields = fields[1:] { // the last is empty or cut short
		field := fields[0]
		if branch, ok := strings.CutPrefix(field, "## "); ok {
			status.Branch, _, _ = strings.Cut(strings.TrimPrefix(branch, "No commits yet on "), "...")
			continue
		}
		if len(field) < len("XY p") {
			return status, errGarbled
		}
		entry := client.GitStatusEntry{Index: field[:1], Worktree: field[1:2], Path: field[3:]}
		if strings.ContainsAny(field[:2], "RC") && len(fields) > 1 {
			entry.From, fields = fields[1], fields[1:]
		}
		status.Entries = append(status.Entries, entry)
	}
	return status, nil
}
