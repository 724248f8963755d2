package provision

import (
	"context"
	_ "embed"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/workspace"
)

var (
	//go:embed scripts/apt.sh
	aptScript string
	//go:embed scripts/checkout.sh
	checkoutScript string
	//go:embed scripts/leftovers.sh
	leftoversScript string
)

const (
	// scratchDir is in memory, so it is in no layer and is empty after a restart.
	scratchDir  = "/run/fountain"
	startedMark = "started"

	// Downloads get this long even when setup_timeout_seconds is short.
	downloadTimeout = 10 * time.Minute

	// runScript runs the file $1 of the present directory from home, in a login
	// shell, which reads what an earlier script added to the profile.
	runScript = `script=$PWD/$1; cd; exec "$(command -v bash || echo sh)" -l "$script" </dev/null`
)

func (s *spec) install(a *access) step {
	type manager struct {
		name string
		argv []string
	}
	managers := slices.DeleteFunc([]manager{
		{"apt", []string{"/bin/sh", "-c", aptScript, "apt"}},
		{"npm", []string{"npm", "install", "--global", "--prefix=/usr/local", "--no-fund", "--no-audit", "--no-update-notifier", "--"}},
	}, func(m manager) bool { return len(s.env.Packages.Names(m.name)) == 0 })

	return func(ctx context.Context, link *guest.Link, j *journal) (err error) {
		st := s.begin(j, a, stagePackages, eventlog.Payload{"commands": len(managers)})
		for i := 0; i < len(managers) && err == nil; i++ {
			m := managers[i]
			p := s.process(a, slices.Concat(m.argv, s.env.Packages.Names(m.name))...)
			err = st.run(ctx, link, "Installing the "+m.name+" packages", p, max(downloadTimeout, s.timeout()))
		}
		return st.end(err, nil)
	}
}

// checkOut clones each repository, or brings its clone up to date.
func (s *spec) checkOut(a *access, heads []head) step {
	return func(ctx context.Context, link *guest.Link, j *journal) (err error) {
		if len(heads) == 0 {
			return nil
		}
		st := s.begin(j, a, stageClone, eventlog.Payload{"count": len(heads)})
		for i := 0; i < len(heads) && err == nil; i++ {
			r := s.repositories[i]
			address, _ := url.Parse(r.URL) // findHeads has used it
			p := s.process(a, "/bin/sh", "-c", checkoutScript, "checkout",
				r.URL, heads[i].ref, heads[i].commit, r.SecretKey, "https://"+address.Host, gitUser(address))
			p.Dir = r.MountPath
			err = st.run(ctx, link, "Cloning "+displayURL(r.URL), p, max(downloadTimeout, s.timeout()))
		}
		return st.end(err, nil)
	}
}

func (s *spec) paths() (paths []string) {
	for _, r := range s.repositories {
		paths = append(paths, r.MountPath)
	}
	return paths
}

// markStart has diffs begin after provisioning, so that they leave out what the scripts changed.
func (s *spec) markStart(a *access) step {
	return func(ctx context.Context, link *guest.Link, _ *journal) error {
		for _, r := range s.repositories {
			// A script may have moved the repository. Its diffs then begin at its clone.
			if err := (workspace.Workspace{Link: link, Base: s.process(a)}).MarkStart(ctx, r.MountPath); err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.NotFound) {
				return err
			}
		}
		return nil
	}
}

// script runs one of the environment's scripts as a stage of that name.
func (s *spec) script(a *access, name, text string) step {
	return func(ctx context.Context, link *guest.Link, j *journal) error {
		if isBlank(text) {
			return nil
		}
		p := s.process(s.forScript(a, name), "/bin/sh", "-c", runScript, name, name+"_script")
		p.Env = append(p.Env, "FOUNTAIN_REPOSITORIES="+strings.Join(s.paths(), "\n"))
		p.Dir = scratchDir
		p.Files = append(p.Files, guest.File{Path: scratchDir + "/" + name + "_script", Data: []byte(Script(text))})
		st := s.begin(j, a, name, nil)
		return st.end(st.run(ctx, link, "The "+name+" script", p, s.timeout()), eventlog.Payload{"exit_code": 0})
	}
}

// Script returns a user's script as a shell needs it, even if an editor on Windows saved it.
func Script(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
}

// forScript leaves out the clones' tokens that build_secrets does not list.
func (s *spec) forScript(a *access, stage string) *access {
	if s.env.BuildSecrets == nil || stage == stageStart {
		return a
	}
	narrowed := *a
	narrowed.kit.Env = maps.Clone(a.kit.Env)
	maps.DeleteFunc(narrowed.kit.Env, func(name, _ string) bool {
		_, isSecret := a.values[name]
		return isSecret && !slices.Contains(s.env.BuildSecrets, name)
	})
	return &narrowed
}

// start runs the start script with all of the sandbox's secrets, unless it has run
// since the machine booted. The mark is left even without one, so that a script
// added later waits for the next wake.
func (s *spec) start(ctx context.Context, link *guest.Link, j *journal) error {
	if !isBlank(s.env.StartScript) {
		code, err := link.Run(ctx, guest.Process{Argv: []string{"/bin/sh", "-c", "test -e " + startedMark}, Dir: scratchDir}, io.Discard)
		if err != nil || code == 0 {
			return err
		}
		a, err := s.grant(ctx, s.Scope)
		if err != nil {
			return err
		}
		if err := s.script(a, stageStart, s.env.StartScript)(ctx, link, j); err != nil {
			return err
		}
	}
	return link.WriteFiles(ctx, []guest.File{{Path: scratchDir + "/" + startedMark}})
}
