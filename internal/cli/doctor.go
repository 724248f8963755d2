package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"fountain/client"
	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/runtimes"
	"fountain/internal/server"
)

// The verdicts of a check. Only a problem makes doctor fail.
const (
	fine    = "ok"
	warning = "warning"
	problem = "problem"
)

type finding struct {
	Check   string `json:"check"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix,omitempty"`
}

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := command("doctor", "Check this host and the account, and say how to fix each problem", cobra.NoArgs, func(ctx context.Context, _ []string) (err error) {
		findings := a.examine(ctx)
		if asJSON {
			err = a.printJSON(findings)
		} else {
			a.printFindings(findings)
		}
		if slices.ContainsFunc(findings, func(f finding) bool { return f.Verdict == problem }) {
			return errors.New("there are problems to fix")
		}
		return err
	})
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) printFindings(findings []finding) {
	for _, f := range findings {
		paint(a.stdout, map[string]style{fine: green, warning: yellow, problem: red}[f.Verdict], fmt.Sprintf("%-8s", f.Verdict))
		fmt.Fprintf(a.stdout, "%-12s%s\n", f.Check, f.Detail)
		if f.Fix != "" {
			fmt.Fprintln(a.stdout, "  "+f.Fix) // later lines may be pasted into a shell, so they keep their margin
		}
	}
}

func (a *app) examine(ctx context.Context) (findings []finding) {
	if info, err := os.Stat(a.credentialsFile()); err == nil && info.Mode().Perm()&0o077 != 0 {
		findings = append(findings, finding{"profile", problem, "other users can read your keys", "Run: chmod 600 " + shellWord(a.credentialsFile())})
	}
	t, err := a.target()
	if err != nil {
		return append(findings, finding{"profile", problem, err.Error(), "Run `fountain auth login --url URL`, or choose another --profile."})
	}
	findings = append(findings, a.examineAccount(ctx)...)
	if holder, _, _ := datadir.Running(t.dataDir); t.baseURL != "" && t.baseURL != holder.URL {
		return findings // its sandboxes are on another host
	}
	cfg, err := config.Load(func(name string) string {
		if name == "FOUNTAIN_DATA_DIR" {
			return t.dataDir
		}
		return a.getenv(name)
	})
	if err != nil {
		return append(findings, finding{"settings", problem, err.Error(), "Correct or unset that variable."})
	}
	findings = append(findings, examineSandboxes(ctx, cfg)...)
	return append(findings, examineNode(ctx), examineDisk(cfg))
}

func (a *app) examineAccount(ctx context.Context) []finding {
	var offered []string
	for _, kind := range credentialKinds {
		if variable := strings.ToUpper(kind); a.getenv(variable) != "" {
			offered = append(offered, variable)
		}
	}
	c, err := a.connectIfUp(ctx)
	if errors.Is(err, errNotRunning) {
		return []finding{{"server", fine, "not running; `fountain run` starts it", ""}, credentialFinding(offered, " in this shell")}
	}
	var me client.Me
	if err == nil {
		me, err = c.Me(ctx)
	}
	if errors.Is(err, client.ErrUnauthorized) {
		return []finding{{"key", problem, err.Error(), "Run `fountain auth login`, or correct FOUNTAIN_API_KEY."}}
	} else if err != nil {
		return []finding{{"server", problem, err.Error(), "Start the server, or correct FOUNTAIN_BASE_URL or the profile's base_url."}}
	}
	findings := []finding{{"server", fine, me.Email + " at " + c.BaseURL, ""}}
	if err := c.Ready(ctx); err != nil {
		findings[0] = finding{"server", problem, c.BaseURL + " is not ready", "See its log, and `fountain api /health/ready`."}
	}
	held, err := c.InferenceCredentials(ctx)
	if err != nil {
		return append(findings, finding{"credentials", warning, err.Error(), "Use a full-scope key to check them."})
	}
	var stored []string
	for _, credential := range held {
		if credential.Set {
			stored = append(stored, credential.Provider)
		}
	}
	return append(findings, credentialFinding(stored, " on the account"))
}

func credentialFinding(found []string, where string) finding {
	if len(found) == 0 {
		return finding{"credentials", warning, "no model credential" + where, "Run `fountain credential set anthropic`, or set ANTHROPIC_API_KEY for `run`."}
	}
	return finding{"credentials", fine, strings.Join(found, ", ") + where, ""}
}

func examineSandboxes(ctx context.Context, cfg config.Config) []finding {
	switch cfg.SandboxProvider {
	case "", "local", "docker":
	case "trusted":
		return []finding{{"sandbox", warning, "trusted, which isolates nothing", "Unset SANDBOX_PROVIDER."}}
	default:
		return []finding{{"sandbox", fine, cfg.SandboxProvider + ", which is elsewhere and was not tried", ""}}
	}
	cfg.TrustedIfNeeded = false
	host := server.Host{Config: cfg, Dir: filepath.Join(cfg.DataDir, "sandboxes"), Instance: "doctor", Log: slog.New(slog.DiscardHandler)}
	provider, err := host.Provider(ctx, cfg.SandboxProvider)
	if err != nil {
		cause, fix, _ := strings.Cut(err.Error(), "\n")
		return []finding{{"sandbox", problem, cause, fix}}
	}
	builtIn, ok := provider.(interface {
		Mode() (ids string, cgroups bool)
		Limitation() string
	})
	if !ok {
		return []finding{{"sandbox", fine, provider.Name(), ""}}
	}
	ids, cgroups := builtIn.Mode()
	mode := finding{"sandbox", fine, "built in (mode: " + ids + ")", builtIn.Limitation()}
	if mode.Fix != "" {
		mode.Verdict = warning
	}
	limits := finding{"limits", fine, fmt.Sprintf("%d MB and %g cores for each, held by cgroups", cfg.SandboxMemoryMB, cfg.SandboxCPUs), ""}
	if !cgroups {
		limits = finding{"limits", warning, "no cgroup here, so rlimits and a watchdog hold them",
			"For exact limits, run the server as a systemd service with Delegate=yes\n  and DelegateSubgroup=server."}
	}
	return []finding{mode, limits}
}

func examineNode(ctx context.Context) finding {
	printed, _ := exec.CommandContext(ctx, "node", "--version").Output() // with none, it prints nothing
	var major int
	if _, err := fmt.Sscanf(string(printed), "v%d", &major); err != nil || major < runtimes.NodeMajor {
		return finding{"node", warning, fmt.Sprintf("no Node %d or newer is on PATH", runtimes.NodeMajor), "One is downloaded on first use. To avoid that, install it."}
	}
	return finding{"node", fine, strings.TrimSpace(string(printed)), ""}
}

func examineDisk(cfg config.Config) finding {
	const fix = "Free some, drop layers with `fountain layer drop`, or move FOUNTAIN_DATA_DIR."
	var disk unix.Statfs_t
	if err := cmp.Or(os.MkdirAll(cfg.DataDir, 0o700), unix.Statfs(cfg.DataDir, &disk)); err != nil {
		return finding{"disk", problem, fmt.Sprintf("%s: %v", cfg.DataDir, err), "Set FOUNTAIN_DATA_DIR to a directory that you can write to."}
	}
	free := float64(disk.Bavail) * float64(disk.Bsize) / (1 << 30)
	detail := fmt.Sprintf("%.1f GB free in %s", free, cfg.DataDir)
	switch {
	case free < 1:
		return finding{"disk", problem, detail, fix}
	case free < 5:
		return finding{"disk", warning, detail, fix}
	}
	return finding{"disk", fine, detail, ""}
}
