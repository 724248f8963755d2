// Package cli is the fountain command. Apart from serve, stop and admin, which
// work on this host's data directory, it uses the public API and nothing else.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// app is one run of the command.
type app struct {
	stdin   *os.File
	stdout  io.Writer
	stderr  io.Writer
	getenv  func(string) string
	profile string // from --profile
	// piped buffers a stdin that is read line by line.
	piped *bufio.Reader
}

// Main runs the command line and returns the exit status: 0, that of a command
// that failed in a sandbox, or 1 for any other failure.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{stdin: os.Stdin, stdout: forTerminal(os.Stdout), stderr: forTerminal(os.Stderr), getenv: os.Getenv}
	return a.execute(ctx, args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.command()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if _, silent := errors.AsType[exitStatus](err); !silent {
		fmt.Fprintln(a.stderr, "fountain:", err)
	}
	return statusOf(err)
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:           "fountain",
		Short:         "Run coding agents on machines of their own",
		Example:       "  fountain run -p 'Write a haiku into haiku.txt'\n  fountain run --runtime shell -p 'uname -a'",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.profile, "profile", "", "the profile in ~/.fountain/credentials")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Work with agents", a.offerTrusted(a.runCommand()), a.offerTrusted(a.chatCommand()), a.convCommand(), a.forkCommand(), a.searchCommand(), a.teamCommand(), a.scheduleCommand(), a.acpCommand())
	section("Reach into sandboxes", a.diffCommand(), a.cpCommand(), a.shellCommand(), a.previewCommand(), a.sandboxCommand())
	section("Set up", a.applyCommand(), a.agentCommand(), a.envCommand(), a.vaultCommand(), a.credentialCommand(), a.webhooksCommand(), a.layerCommand())
	section("Account", a.authCommand(), a.keysCommand(), a.auditCommand(), a.apiCommand())
	section("This host", a.serveCommand(), a.stopCommand(), a.runnerCommand(), a.adminCommand(), a.doctorCommand())
	a.completeNames(root)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	return root
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short,
		// Without these, cobra answers a mistyped subcommand with help and status 0.
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.SuggestionsMinimumDistance = 2; len(args) > 0 && len(cmd.SuggestionsFor(args[0])) > 0 {
				return fmt.Errorf("%s has no command %q; did you mean %s?", cmd.CommandPath(), args[0], cmd.SuggestionsFor(args[0])[0])
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// command returns a command that runs action.
func command(use, short string, args cobra.PositionalArgs, action func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, given []string) error {
			if err := args(cmd, given); err != nil {
				return fmt.Errorf("%w\nusage: %s", err, cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, given []string) error { return action(cmd.Context(), given) },
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
