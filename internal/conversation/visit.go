package conversation

import (
	"context"
	"slices"
	"strings"

	"fountain/internal/guest"
	"fountain/internal/runtimes"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/workspace"
)

// Visit is a person's use of an awake sandbox, apart from its agents.
type Visit struct {
	*guest.Link
	Sandbox db.Sandbox
	engine  *Engine
}

// Visit wakes a sandbox if need be, but none of its agents, and keeps it awake until ctx ends.
func (e *Engine) Visit(ctx context.Context, userID, sandboxID string) (Visit, error) {
	sb, link, err := e.machines.Visit(ctx, userID, sandboxID)
	return Visit{link, sb, e}, err
}

// AdmitWork refuses to run anything in a sandbox for an account that could not send a prompt. Reading needs no such leave.
func (e *Engine) AdmitWork(ctx context.Context, userID string) error {
	if len(e.Admit) == 0 {
		return nil
	}
	return e.Store.Write(ctx, userID, func(tx *store.Tx) error { return e.Admit.Run(ctx, tx, userID, "") })
}

// Workspace runs commands with the directory, variables and files that an agent
// here has, less its token and its model's key.
func (v Visit) Workspace(ctx context.Context) (workspace.Workspace, error) {
	process, secrets, err := v.setting(ctx)
	return workspace.Workspace{Link: v.Link, Base: process, Secrets: secrets}, err
}

// Repository returns where to look for the repository that is worked on: in dir,
// unless provisioning cloned one and dir is in none that it cloned.
func (v Visit) Repository(ctx context.Context, dir string) (string, error) {
	req, err := occupants{v.engine}.provisionRequest(ctx, v.Sandbox)
	if err != nil {
		return "", err
	}
	paths, err := v.engine.Provisioner.Paths(ctx, req)
	if len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(dir+"/", path+"/") }) {
		return dir, err
	}
	return paths[0], err
}

func (v Visit) setting(ctx context.Context) (process guest.Process, secrets []string, err error) {
	e, sb, q := v.engine, v.Sandbox, v.engine.Store.Read()
	from, err := e.sources(ctx, q, sb.UserID, db.String(sb.EnvironmentID), db.String(sb.VaultID))
	if err != nil {
		return process, nil, err
	}
	kit, err := e.Gateway.Equip(ctx, q, scopeOf(sb), runtimes.Credential{}, from.secrets)
	if err != nil {
		return process, nil, err
	}
	user, err := e.Accounts.Get(ctx, q, sb.UserID)
	if err != nil {
		return process, nil, err
	}
	live, err := liveOn(ctx, q, sb.UserID, sb.ID)
	secrets = from.hidden
	for i := 0; i < len(live) && err == nil; i++ {
		var known []string
		known, err = e.secretsOf(ctx, q, sb.UserID, live[i].ID)
		secrets, process.Dir = append(secrets, known...), live[i].Cwd
	}
	if runtime, known := runtimes.Lookup(sb.Runtime); known && process.Dir == "" {
		process.Dir = runtime.Launch(runtimes.Setup{}).Dir
	}
	variables := merged(kit.Env, e.identity(db.Conversation{SandboxID: sb.ID}, user.Email, user.Email), from.seenIn(kit.Env))
	if own := variables["PATH"]; own != "" {
		variables["PATH"] = own + ":" + sandbox.Path
	}
	process.Env, process.Files = environ(variables), kit.Files
	return process, secrets, err
}
