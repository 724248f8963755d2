package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"fountain/internal/config"
	"fountain/internal/server"
)

func (a *app) drainCommand() *cobra.Command {
	var timeout time.Duration
	cmd := command("drain", "Wait for this server's running turns and park its sandboxes; it starts none until it is restarted", cobra.NoArgs,
		func(ctx context.Context, _ []string) error {
			cfg, err := config.Load(a.getenv)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if err = server.Drain(ctx, cfg, a.logger(cfg)); ctx.Err() != nil {
				return errors.New("turns were still running, so the server has gone back to work")
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.stdout, "Drained. It is safe to stop this server and its machine.")
			return err
		})
	cmd.Flags().DurationVar(&timeout, "timeout", time.Hour, "how long to wait before the server goes back to work")
	return cmd
}

func (a *app) copyStoreCommand() *cobra.Command {
	return command("copy-store [POSTGRES_URL]", "Copy a stopped server's SQLite database into an empty PostgreSQL one (default: DATABASE_URL)", cobra.MaximumNArgs(1),
		func(ctx context.Context, args []string) error {
			cfg, err := config.Load(a.getenv)
			if err != nil {
				return err
			}
			url := append(args, cfg.DatabaseURL)[0]
			if url == "" {
				return errors.New("name the PostgreSQL database, as an argument or in DATABASE_URL")
			}
			rows, err := server.CopyStore(ctx, cfg, url, a.logger(cfg))
			if err == nil {
				_, err = fmt.Fprintf(a.stdout, "Copied %d rows. Start the server with DATABASE_URL set, on the same data directory and master key.\n", rows)
			}
			return err
		})
}
