package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"fountain/internal/account"
	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/server"
)

func (a *app) adminCommand() *cobra.Command {
	var admin bool
	createUser := a.onHost("create-user EMAIL", "Make a verified account, and print only its API key",
		func(ctx context.Context, core *server.Core, _ config.Config, email string) (string, error) {
			if admin {
				return core.CreateUser(ctx, email, account.RoleAdmin)
			}
			return core.CreateUser(ctx, email, account.RoleUser)
		})
	createUser.Flags().BoolVar(&admin, "admin", false, "give it the admin role")

	createKey := a.onHost("create-key EMAIL", "Print a new API key of an account",
		func(ctx context.Context, core *server.Core, _ config.Config, email string) (string, error) {
			return core.CreateKey(ctx, email)
		})

	resetPassword := a.onHost("reset-password EMAIL", "Give an account a new random password, and print it",
		func(ctx context.Context, core *server.Core, _ config.Config, email string) (string, error) {
			user, err := core.Accounts.ByEmail(ctx, core.Store.Read(), email)
			if err != nil {
				return "", err
			}
			return core.Accounts.ReplacePassword(ctx, user.ID)
		})

	signInLink := a.onHost("sign-in-link EMAIL", "Print a link that signs a browser in, once, within an hour",
		func(ctx context.Context, core *server.Core, cfg config.Config, email string) (string, error) {
			user, err := core.Accounts.ByEmail(ctx, core.Store.Read(), email)
			if err != nil {
				return "", err
			}
			holder, _, _ := datadir.Running(cfg.DataDir) // if none runs, the settings say where it will
			path, err := core.Accounts.SignInLink(ctx, user)
			return cmp.Or(cfg.PublicURL, holder.URL, "http://"+net.JoinHostPort(cfg.Host, strconv.Itoa(cfg.Port))) + path, err
		})

	return group("admin", "Manage a server's accounts and data, running or not", createUser, createKey, resetPassword, signInLink, a.drainCommand(), a.copyStoreCommand())
}

// onHost returns a command that works on the database itself, and prints what action returns.
func (a *app) onHost(use, short string, action func(ctx context.Context, core *server.Core, cfg config.Config, email string) (string, error)) *cobra.Command {
	return command(use, short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		cfg, err := config.Load(a.getenv)
		if err != nil {
			return err
		}
		core, err := server.OpenCore(ctx, cfg, a.logger(cfg))
		if err != nil {
			return err
		}
		result, err := action(ctx, core, cfg, args[0])
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, result)
		}
		return errors.Join(err, core.Store.Close())
	})
}
