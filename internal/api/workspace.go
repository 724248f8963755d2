package api

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/egress"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/workspace"
)

const (
	maxUpload = 2 << 30
	// workspaceTimeout bounds a read of a sandbox, whose programs may never answer.
	workspaceTimeout = 5 * time.Minute
)

// SandboxPath names something in a sandbox. It is exported only because huma
// ignores an embedded struct that is not.
type SandboxPath struct {
	ID     string `path:"id"`
	Path   string `query:"path" maxLength:"4096" doc:"Absolute, or from where the agent works."`
	Reveal bool   `query:"reveal" doc:"Leaves secrets' values in the answer. This is audited."`
}

type diffInput struct {
	SandboxPath
	Ref    string `query:"ref" doc:"Compares with this, instead of with how the repository began."`
	Staged bool   `query:"staged" doc:"Only what is staged."`
}

// Connection gives a handler the request itself, to stream its body or upgrade it.
type Connection struct {
	r *http.Request
	w http.ResponseWriter
}

// Resolve implements huma.Resolver.
func (c *Connection) Resolve(ctx huma.Context) []error {
	c.r, c.w = humago.Unwrap(ctx)
	return nil
}

type uploadInput struct {
	ID   string `path:"id"`
	Path string `query:"path" required:"true" maxLength:"4096" doc:"Absolute, or from where the agent works."`
	Mode string `query:"mode" pattern:"^0?[0-7]{3}$" doc:"In octal. By default a file keeps its mode, and a new one has 644."`
	Connection
}

func (a *API) workspaceRoutes() {
	const one = "/api/sandboxes/{id}"

	register(a, route{pattern: "GET " + one + "/files", id: "listFiles", summary: "List a directory, waking the sandbox", access: fullKey},
		func(ctx context.Context, who caller, in *SandboxPath) (*data[client.Listing], error) {
			return inspect(ctx, a, who, *in, false, workspace.Workspace.List)
		})

	register(a, route{pattern: "GET " + one + "/file", id: "getFile", summary: "Read a file", access: fullKey},
		func(ctx context.Context, who caller, in *SandboxPath) (*data[client.File], error) {
			return inspect(ctx, a, who, *in, false, workspace.Workspace.Read)
		})

	register(a, route{pattern: "GET " + one + "/git-status", id: "getGitStatus", summary: "List what is uncommitted in a repository", access: fullKey},
		func(ctx context.Context, who caller, in *SandboxPath) (*data[client.GitStatus], error) {
			return inspect(ctx, a, who, *in, true, workspace.Workspace.Status)
		})

	register(a, route{pattern: "GET " + one + "/diff", id: "getDiff", summary: "Read all that has changed in a repository, for git apply", access: fullKey},
		func(ctx context.Context, who caller, in *diffInput) (*data[client.Diff], error) {
			return inspect(ctx, a, who, in.SandboxPath, true, func(w workspace.Workspace, ctx context.Context, path string) (client.Diff, error) {
				return w.Diff(ctx, client.DiffQuery{Path: path, Ref: in.Ref, Staged: in.Staged})
			})
		})

	register(a, route{pattern: "POST " + one + "/diff/start", id: "startDiff", summary: "Have later diffs leave out what a repository holds now", access: fullKey},
		func(ctx context.Context, who caller, in *bodyByID[*client.DiffStart]) (*none, error) {
			at := SandboxPath{ID: in.ID, Path: cmp.Or(in.Body, &client.DiffStart{}).Path}
			_, err := inspect(ctx, a, who, at, true, func(w workspace.Workspace, ctx context.Context, path string) (none, error) {
				return none{}, w.MarkStart(ctx, path)
			})
			return nil, err
		})

	register(a, route{pattern: "PUT " + one + "/file", id: "uploadFile", summary: "Replace a file with the request's body", access: fullKey}, a.upload)
	a.OpenAPI().Paths[one+"/file"].Put.RequestBody = &huma.RequestBody{
		Content: map[string]*huma.MediaType{"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}},
	}

	register(a, route{pattern: "GET " + one + "/archive", id: "getArchive", summary: "Download a directory or a file as a tar", access: fullKey, produces: "application/x-tar"}, a.archive)

	register(a, route{pattern: "POST " + one + "/exec", id: "execCommand", summary: "Run a command line and wait for it", access: fullKey},
		func(ctx context.Context, who caller, in *bodyByID[client.Command]) (*data[client.CommandResult], error) {
			w, err := a.enterToWork(ctx, who, in.ID)
			if err != nil {
				return nil, err
			}
			digest := sha256.Sum256([]byte(in.Body.Command)) // the line itself may hold a secret
			if err := a.auditSandbox(ctx, who, in.ID, "exec", map[string]any{"command_sha256": hex.EncodeToString(digest[:])}); err != nil {
				return nil, err
			}
			return enveloped(w.Exec(ctx, in.Body))
		})
}

// enter wakes a sandbox for the length of a request. With wantsRepository, an
// empty path becomes that of the repository that is worked on.
func (a *API) enter(ctx context.Context, who caller, at SandboxPath, wantsRepository bool) (w workspace.Workspace, path string, err error) {
	visit, err := a.Engine.Visit(ctx, who.UserID, at.ID)
	if err != nil {
		return w, "", err
	}
	if w, err = visit.Workspace(ctx); err != nil {
		return w, "", err
	}
	if at.Reveal {
		w.Secrets = nil
		if err := a.auditSandbox(ctx, who, at.ID, "revealed", nil); err != nil {
			return w, "", err
		}
	}
	if path = at.Path; path == "" && wantsRepository {
		path, err = visit.Repository(ctx, w.Base.Dir)
	}
	return w, path, err
}

// enterToWork is enter, for more than reading.
func (a *API) enterToWork(ctx context.Context, who caller, id string) (w workspace.Workspace, err error) {
	if err = a.Engine.AdmitWork(ctx, who.UserID); err == nil {
		w, _, err = a.enter(ctx, who, SandboxPath{ID: id}, false)
	}
	return w, err
}

func inspect[T any](ctx context.Context, a *API, who caller, at SandboxPath, wantsRepository bool, read func(workspace.Workspace, context.Context, string) (T, error)) (*data[T], error) {
	ctx, cancel := context.WithTimeout(ctx, workspaceTimeout)
	defer cancel()
	w, path, err := a.enter(ctx, who, at, wantsRepository)
	if err != nil {
		return nil, err
	}
	return enveloped(read(w, ctx, path))
}

// auditSandbox records a use of a sandbox before it happens.
func (a *API) auditSandbox(ctx context.Context, who caller, id, verb string, metadata map[string]any) error {
	return a.Store.Write(ctx, who.UserID, func(tx *store.Tx) error {
		return audit.Record(ctx, tx, audit.Entry{UserID: who.UserID, Action: "sandbox." + verb, ResourceType: "sandbox", ResourceID: id, Metadata: metadata})
	})
}

var errUploadTooLarge = fault.New(fault.TooLarge, "payload_too_large", "An upload may have at most %d GiB.", maxUpload>>30)

func (a *API) upload(ctx context.Context, who caller, in *uploadInput) (*none, error) {
	if in.r.ContentLength > maxUpload {
		return nil, errUploadTooLarge
	}
	w, err := a.enterToWork(ctx, who, in.ID)
	if err != nil {
		return nil, err
	}
	if err := a.auditSandbox(ctx, who, in.ID, "file_written", map[string]any{"path": in.Path}); err != nil {
		return nil, err
	}
	return nil, w.Write(ctx, in.Path, in.Mode, &uploadBody{in.r.Body, http.NewResponseController(in.w), maxUpload})
}

// uploadBody ends an upload that stalls or is too large.
type uploadBody struct {
	body    io.Reader
	control *http.ResponseController
	room    int64
}

func (u *uploadBody) Read(p []byte) (int, error) {
	_ = u.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a closed connection
	n, err := u.body.Read(p)
	if u.room -= int64(n); u.room < 0 {
		return 0, errUploadTooLarge
	}
	if err == io.EOF {
		_ = u.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (a *API) archive(ctx context.Context, who caller, in *SandboxPath) (*huma.StreamResponse, error) {
	w, path, err := a.enter(ctx, who, *in, false)
	if err != nil {
		return nil, err
	}
	packed, packing := io.Pipe()
	context.AfterFunc(ctx, func() { _ = packed.Close() })
	go func() { packing.CloseWithError(w.Archive(ctx, path, egress.Masker(w.Secrets), packing)) }()
	archive := bufio.NewReaderSize(packed, writeChunk)
	if _, err := archive.Peek(1); err != nil {
		return nil, err
	}
	return streamed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-tar")
		w.WriteHeader(http.StatusOK)
		if _, err := archive.WriteTo(patientWriter{w, http.NewResponseController(w)}); err != nil {
			panic(http.ErrAbortHandler) // a clean end would pass for a whole archive
		}
	})
}

// patientWriter waits stallLimit for each write.
type patientWriter struct {
	w       io.Writer
	control *http.ResponseController
}

func (p patientWriter) Write(chunk []byte) (int, error) {
	_ = p.control.SetWriteDeadline(time.Now().Add(stallLimit)) // fails only on a closed connection
	return p.w.Write(chunk)
}
