package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/outbound"
	"fountain/internal/runner"
	"fountain/internal/server"
)

type runnerFlags struct {
	name, root, logLevel string
	trusted              bool
}

func (a *app) runnerCommand() *cobra.Command {
	var flags runnerFlags
	cmd := command("runner", "Serve sandboxes on this machine, for a server anywhere", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.runRunner(ctx, flags) })
	cmd.Flags().StringVar(&flags.name, "name", "", "its name in the account (default: this machine's)")
	cmd.Flags().StringVar(&flags.root, "root", "", "where its sandboxes are kept (default: ~/.fountain/runners/NAME/sandboxes)")
	cmd.Flags().StringVar(&flags.logLevel, "log-level", "", "debug, info, warn or error")
	cmd.Flags().BoolVar(&flags.trusted, "trusted", false, "run agents as this user with no isolation, for Xcode or a GPU")
	return cmd
}

func (a *app) runRunner(ctx context.Context, flags runnerFlags) (err error) {
	api, err := a.connect(ctx)
	if err != nil {
		return err
	}
	hostname, _ := os.Hostname() // without one, the server asks for a name
	short, _, _ := strings.Cut(strings.ToLower(hostname), ".")
	name := cmp.Or(flags.name, short)
	root, err := filepath.Abs(cmp.Or(flags.root, filepath.Join(a.getenv("HOME"), ".fountain", "runners", filepath.Base(name), "sandboxes")))
	if err != nil {
		return err
	}
	cfg, err := config.Load(func(variable string) string {
		switch {
		case variable == "FOUNTAIN_DATA_DIR":
			return root
		case variable == "LOG_LEVEL" && flags.logLevel != "":
			return flags.logLevel
		case variable == "SANDBOX_PROVIDER" && a.getenv(variable) != "docker", variable == "FOUNTAIN_TRUSTED_IF_NEEDED":
			return ""
		}
		return a.getenv(variable)
	})
	if err != nil {
		return err
	}
	lock, err := datadir.Acquire(root)
	if err != nil {
		return fmt.Errorf("another runner may be using %s: %w", root, err)
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	id, err := datadir.NodeID(root)
	if err != nil {
		return err
	}
	host := server.Host{Config: cfg, Dir: root, Instance: fmt.Sprintf("%.10s", id), Log: a.logger(cfg)}
	if flags.trusted {
		cfg.SandboxProvider = "trusted"
	}
	provider, err := host.Provider(ctx, cfg.SandboxProvider)
	if err != nil {
		return err
	}
	if err := keepProvider(root, provider.Name()); err != nil {
		return err
	}
	return runner.Daemon{
		ServerURL: api.BaseURL, APIKey: api.APIKey, Name: name, Root: root, RootID: id, Version: version(),
		Provider: provider, Installer: host.Installer(provider), Log: host.Log, Progress: a.stderr,
		Network: outbound.New(outbound.Options{AllowPrivate: cfg.SandboxAllowPrivate, Setting: "SANDBOX_ALLOW_PRIVATE on the runner"}),
	}.Run(ctx)
}

// keepProvider refuses to serve a root with another provider than before, which would report its sandboxes as gone.
func keepProvider(root, name string) error {
	file := filepath.Join(root, "provider")
	if before, _ := os.ReadFile(file); len(before) > 0 && string(before) != name {
		return fmt.Errorf("the sandboxes in %s are %s ones, and this runner would make %s ones: run it as before, or give it another --name", root, before, name)
	}
	return os.WriteFile(file, []byte(name), 0o600)
}
