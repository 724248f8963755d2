package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) authCommand() *cobra.Command {
	var asJSON bool
	whoami := a.remote("whoami", "Print the account and the server in use", cobra.NoArgs, func(ctx context.Context, c *client.Client, _ []string) error {
		me, err := c.Me(ctx)
		return a.printValue(asJSON, me, fmt.Sprintf("%s (%s) at %s", me.Email, me.Role, c.BaseURL), err)
	})
	jsonFlag(&asJSON, whoami)
	logout := command("logout", "Remove the profile; its key stays valid", cobra.NoArgs, func(context.Context, []string) error {
		removed, err := a.removeProfile()
		if err == nil && removed {
			fmt.Fprintf(a.stderr, "Removed the profile %s.\n", a.profileName())
		} else if err == nil {
			fmt.Fprintf(a.stderr, "There is no profile named %s.\n", a.profileName())
		}
		return err
	})
	return group("auth", "Sign in and out", a.loginCommand(), logout, whoami)
}

func (a *app) loginCommand() *cobra.Command {
	var address string
	var web, withKey bool
	cmd := command("login", "Sign in to a server, and save the key in a profile", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		saved, _, err := a.readProfile()
		if err != nil {
			return err
		}
		if address = cmp.Or(address, a.getenv("FOUNTAIN_BASE_URL"), saved.baseURL); address == "" {
			return errors.New("say which server: fountain auth login --url https://fountain.example.com")
		}
		c, err := a.newClient(address, "")
		if err != nil {
			return err
		}
		var key string
		switch {
		case web:
			key, err = a.loginInBrowser(ctx, c)
		case withKey:
			key, err = a.readSecret(ctx, "API key")
		default:
			key, err = a.loginWithPassword(ctx, c)
		}
		if err != nil {
			return err
		}
		c.APIKey = strings.TrimSpace(key)
		me, err := c.Me(ctx)
		if err != nil {
			return err
		}
		if saved.baseURL != c.BaseURL {
			saved.dataDir = ""
		}
		if err := a.saveProfile(profile{c.APIKey, c.BaseURL, saved.dataDir}); err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "Signed in to %s as %s.\n", c.BaseURL, me.Email)
		return nil
	})
	cmd.Flags().StringVar(&address, "url", "", "the server's address")
	cmd.Flags().BoolVar(&web, "web", false, "approve it in a browser, instead of typing a password")
	cmd.Flags().BoolVar(&withKey, "with-key", false, "use an API key, typed or piped in")
	cmd.MarkFlagsMutuallyExclusive("web", "with-key")
	return cmd
}

func (a *app) loginWithPassword(ctx context.Context, c *client.Client) (string, error) {
	email, err := a.ask(ctx, &question{prompt: "Email: "})
	if err != nil {
		return "", errors.New("no email address was given")
	}
	password, err := a.ask(ctx, &question{prompt: "Password: ", hidden: true})
	if err != nil {
		return "", errors.New("no password was given")
	}
	key, err := c.Login(ctx, strings.TrimSpace(email), password)
	return key.APIKey, err
}

func (a *app) loginInBrowser(ctx context.Context, c *client.Client) (string, error) {
	grant, err := c.StartDeviceLogin(ctx)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(a.stderr, "Open %s\nand check that it shows the code %s.\n", grant.VerificationURIComplete, grant.UserCode)
	for interval := time.Duration(max(1, grant.Interval)) * time.Second; ; {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
		key, err := c.PollDeviceLogin(ctx, grant.DeviceCode)
		if client.IsCode(err, "slow_down") {
			interval += 5 * time.Second
		} else if !client.IsCode(err, "authorization_pending") {
			return key.APIKey, err
		}
	}
}

var apiKeys = client.Names[client.APIKey]{Noun: "key", List: (*client.Client).APIKeys, Identify: func(k client.APIKey) (string, string) { return k.ID, k.Name }}

func (a *app) keysCommand() *cobra.Command {
	var asJSON bool
	create := a.remote("create NAME", "Make a key, and print it, this once", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		made, err := c.CreateAPIKey(ctx, args[0])
		return a.printValue(asJSON, made, made.Key, err)
	})
	jsonFlag(&asJSON, create)
	return group("keys", "Manage API keys", create,
		listing(a, "list", "List keys", "ID\tNAME\tPREFIX\tCREATED\tLAST USED", every(apiKeys.List),
			func(k client.APIKey) []any { return []any{k.ID, k.Name, k.Prefix, k.CreatedAt, k.LastUsedAt} }),
		a.confirmed("Revoke the key %s?", acting(a, "revoke KEY", "Make a key stop working", apiKeys, (*client.Client).RevokeAPIKey)))
}
