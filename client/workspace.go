package client

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
)

// Listing is what is in a directory of a sandbox.
type Listing struct {
	Path      string      `json:"path"`
	Entries   []FileEntry `json:"entries"`
	Truncated bool        `json:"truncated" doc:"It has more than 10,000 entries."`
}

// FileEntry is one name in a directory.
type FileEntry struct {
	Name string `json:"name"`
	Type string `json:"type" doc:"file, directory, symlink or other."`
	Size int64  `json:"size"`
}

// File is a file of a sandbox.
type File struct {
	Path      string `json:"path"`
	Content   string `json:"content"`
	Encoding  string `json:"encoding" enum:"utf-8,base64"`
	Size      int64  `json:"size"`
	Truncated bool   `json:"truncated" doc:"Only the first 8 MiB are here. The archive route has it whole."`
	Redacted  bool   `json:"redacted" doc:"A secret was hidden in it."`
}

// Bytes decodes its content.
func (f File) Bytes() ([]byte, error) { return decodeText(f.Content, f.Encoding) }

func decodeText(text, encoding string) ([]byte, error) {
	if encoding == "base64" {
		return base64.StdEncoding.DecodeString(text)
	}
	return []byte(text), nil
}

// DiffQuery chooses a diff. The zero one is all that has changed in the sandbox's repository.
type DiffQuery struct {
	Path, Ref string
	Staged    bool
	// Reveal leaves secrets' values in it.
	Reveal bool
}

// Diff is a patch for git apply.
type Diff struct {
	Path      string `json:"path"`
	RepoRoot  string `json:"repo_root"`
	Ref       string `json:"ref"`
	Staged    bool   `json:"staged"`
	Diff      string `json:"diff"`
	Encoding  string `json:"encoding" enum:"utf-8,base64" doc:"base64 only if a changed text file is not UTF-8."`
	Truncated bool   `json:"truncated" doc:"Only the first 64 MiB are here."`
	Redacted  bool   `json:"redacted" doc:"A secret was hidden in it, so it differs from the work. Ask with reveal=true."`
}

// Bytes decodes the patch.
func (d Diff) Bytes() ([]byte, error) { return decodeText(d.Diff, d.Encoding) }

// GitStatus is what is uncommitted in a repository.
type GitStatus struct {
	Path      string           `json:"path"`
	RepoRoot  string           `json:"repo_root"`
	Branch    string           `json:"branch"`
	Entries   []GitStatusEntry `json:"entries"`
	Truncated bool             `json:"truncated"`
}

// GitStatusEntry is one line of git status.
type GitStatusEntry struct {
	Path     string `json:"path"`
	Index    string `json:"index" doc:"Git's letter for its staged state."`
	Worktree string `json:"worktree" doc:"Git's letter for its unstaged state."`
	From     string `json:"from,omitempty" doc:"Its path before a rename."`
}

// Command is a command line to run in a sandbox.
type Command struct {
	Command        string `json:"command" doc:"Run by a login shell."`
	Cwd            string `json:"cwd,omitempty"`
	Stdin          string `json:"stdin,omitempty" text:"any"`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"60 by default."`
}

// CommandResult is how a Command ended.
type CommandResult struct {
	ExitCode  *int   `json:"exit_code" doc:"Null if it timed out."`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	TimedOut  bool   `json:"timed_out"`
	Truncated bool   `json:"truncated" doc:"Only the first 4 MiB of each stream are here."`
}

// TerminalMessage is a text message on a terminal's WebSocket. Keys and the screen go as binary messages.
type TerminalMessage struct {
	Type     string `json:"type"` // resize, from the client; exit or error, from the server
	Cols     uint16 `json:"cols,omitempty"`
	Rows     uint16 `json:"rows,omitempty"`
	ExitCode int    `json:"exit_code"`
	Message  string `json:"message,omitempty"`
}

// Files lists a directory of a sandbox. A relative path starts where its agent works.
func (c *Client) Files(ctx context.Context, sandboxID, path string) (Listing, error) {
	return data[Listing](ctx, c, http.MethodGet, withQuery(apiPath("sandboxes", sandboxID, "files"), "path", path), nil)
}

// File reads a file of a sandbox. reveal leaves secrets' values in it.
func (c *Client) File(ctx context.Context, sandboxID, path string, reveal bool) (File, error) {
	return data[File](ctx, c, http.MethodGet, withQuery(apiPath("sandboxes", sandboxID, "file"), "path", path, "reveal", flag(reveal)), nil)
}

// Upload replaces a file of a sandbox. mode is octal, such as "755", or empty.
func (c *Client) Upload(ctx context.Context, sandboxID, path, mode string, content io.Reader) error {
	resp, err := c.Open(ctx, http.MethodPut, withQuery(apiPath("sandboxes", sandboxID, "file"), "path", path, "mode", mode), content, nil)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// Archive downloads a directory or a file of a sandbox as a tar, which the caller closes.
func (c *Client) Archive(ctx context.Context, sandboxID, path string, reveal bool) (io.ReadCloser, error) {
	return c.download(ctx, withQuery(apiPath("sandboxes", sandboxID, "archive"), "path", path, "reveal", flag(reveal)))
}

// Diff returns the work that was done in a sandbox's repository.
func (c *Client) Diff(ctx context.Context, sandboxID string, q DiffQuery) (Diff, error) {
	path := withQuery(apiPath("sandboxes", sandboxID, "diff"), "path", q.Path, "ref", q.Ref, "staged", flag(q.Staged), "reveal", flag(q.Reveal))
	return data[Diff](ctx, c, http.MethodGet, path, nil)
}

// DiffStart names a repository whose diffs are to start from how it is now.
type DiffStart struct {
	Path string `json:"path,omitempty"`
}

// StartDiff has later diffs of a sandbox's repository leave out all that it holds now.
func (c *Client) StartDiff(ctx context.Context, sandboxID, path string) error {
	return c.Do(ctx, http.MethodPost, apiPath("sandboxes", sandboxID, "diff", "start"), DiffStart{path}, nil)
}

// GitStatus returns what is uncommitted in a sandbox's repository.
func (c *Client) GitStatus(ctx context.Context, sandboxID, path string) (GitStatus, error) {
	return data[GitStatus](ctx, c, http.MethodGet, withQuery(apiPath("sandboxes", sandboxID, "git-status"), "path", path), nil)
}

// Exec runs a command line in a sandbox, and waits for as long as that takes.
func (c *Client) Exec(ctx context.Context, sandboxID string, command Command) (CommandResult, error) {
	var answer Data[CommandResult]
	err := c.exchange(ctx, http.MethodPost, apiPath("sandboxes", sandboxID, "exec"), command, &answer)
	return answer.Data, err
}
