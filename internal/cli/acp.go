package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"fountain/internal/cli/bridge"
)

func (a *app) acpCommand() *cobra.Command {
	options := bridge.Options{Connect: a.connect, Version: version()}
	var permission, logLevel string
	cmd := command("acp", "Be an agent for Zed or another ACP editor", cobra.NoArgs, func(ctx context.Context, _ []string) (err error) {
		var level slog.Level
		if level.UnmarshalText([]byte(logLevel)) != nil {
			return fmt.Errorf("--log-level must be debug, info, warn or error, not %q", logLevel)
		}
		options.Log = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: level}))
		if options.Run.Launch.PermissionPolicy, err = parsePolicy(permission); err != nil {
			return err
		}
		return bridge.Serve(ctx, a.stdin, a.stdout, options)
	})
	flags := cmd.Flags()
	flags.StringVar(&options.Run.Agent, "agent", "", "the agent that new sessions use")
	flags.StringVar(&options.Run.Vault, "vault", "", "a vault whose secrets it gets")
	flags.StringVar(&options.Run.Environment, "environment", "", "an environment in place of its own")
	flags.StringVar(&options.Run.Launch.SandboxID, "sandbox", "", "the id of a sandbox to share")
	flags.StringVar(&options.Run.Launch.SandboxMode, "sandbox-mode", "", "ephemeral or persistent, in place of its own")
	flags.StringVar(&permission, "permission", "", permissionHelp)
	flags.StringVar(&logLevel, "log-level", "warn", "what goes to stderr: debug, info, warn or error")
	return cmd
}
