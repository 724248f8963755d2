package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/server"
)

func (a *app) serveCommand() *cobra.Command {
	var background bool
	cmd := command("serve", "Run the server; it needs no settings", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return a.serve(ctx, background)
	})
	cmd.Flags().BoolVar(&background, "background", false, "be the server that `fountain run` starts")
	cmd.Flags().Lookup("background").Hidden = true
	return cmd
}

func (a *app) logger(cfg config.Config) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.LogLevel)) // config has checked it
	options := &slog.HandlerOptions{Level: level}
	if cfg.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

func (a *app) serve(ctx context.Context, background bool) (err error) {
	cfg, err := config.Load(a.getenv)
	if err != nil {
		return err
	}
	log := a.logger(cfg)
	slog.SetDefault(log)
	options := server.Options{Version: version(), Log: log, Prepare: func(ctx context.Context, s *server.Server) error {
		return a.welcome(ctx, s, cfg, background)
	}}
	s, err := server.Start(ctx, cfg, options)
	if background && errors.Is(err, syscall.EADDRINUSE) {
		cfg.Port = 0
		s, err = server.Start(ctx, cfg, options)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()

	trusted := cfg.TrustedIfNeeded && s.API.Agents.SandboxProviders[0] == "trusted"
	if err := s.Lock.Announce(datadir.Holder{URL: s.URL, Trusted: trusted, Background: background, ModelURLs: a.modelURLs()}); err != nil {
		return err
	}
	log.Info("ready", "url", s.URL, "data_dir", cfg.DataDir, "version", version())
	select {
	case <-ctx.Done():
		log.Info("stopping")
		return nil
	case err := <-s.Failed():
		return err
	}
}

// welcome makes the owner account at the first start, and keeps this user's
// profile pointing at the server.
func (a *app) welcome(ctx context.Context, s *server.Server, cfg config.Config, background bool) error {
	key, err := s.CreateOwner(ctx)
	if err != nil {
		return err
	}
	first := key != ""
	if background {
		if key, err = keepOwnerKey(ctx, s, cfg.DataDir, key); err != nil {
			return err
		}
	}
	saved, err := a.pointProfileAt(s.URL, cfg, key, first)
	switch {
	case err != nil:
		slog.Warn("could not save the CLI's profile", "error", err)
	case first && saved:
		fmt.Fprintf(a.stdout, "Made the admin account %s. The fountain command is signed in to it, through %s.\n", server.OwnerEmail, a.credentialsFile())
	}
	if first && !saved {
		fmt.Fprintf(a.stdout, "Made the admin account %s. For a key, run: fountain admin create-key %[1]s\n", server.OwnerEmail)
	}
	if first && !background {
		return a.printSignInLink(ctx, s)
	}
	return nil
}

func (a *app) printSignInLink(ctx context.Context, s *server.Server) error {
	owner, err := s.Accounts.ByEmail(ctx, s.Store.Read(), server.OwnerEmail)
	if err != nil {
		return err
	}
	path, err := s.Accounts.SignInLink(ctx, owner)
	if err == nil {
		fmt.Fprintf(a.stdout, "Sign in, once and within an hour, at %s%s\n", s.API.Config.PublicURL, path)
	}
	return err
}

// keepOwnerKey leaves a working key in the data directory, for a user whose
// profile belongs to another server.
func keepOwnerKey(ctx context.Context, s *server.Server, dir, key string) (string, error) {
	key = cmp.Or(key, readOwnerKey(dir))
	if _, err := s.Accounts.Authenticate(ctx, key); err != nil {
		if key, err = s.OwnerKey(ctx); err != nil {
			return "", err
		}
	}
	return key, replaceFile(filepath.Join(dir, ownerKeyFile), strings.NewReader(key+"\n"), 0o600)
}

// pointProfileAt never touches a profile that belongs to another server.
func (a *app) pointProfileAt(url string, cfg config.Config, key string, first bool) (saved bool, err error) {
	old, found, err := a.readProfile()
	if err != nil || (found && old.dataDir != cfg.DataDir) {
		return false, err
	}
	p := profile{apiKey: cmp.Or(old.apiKey, key), baseURL: url, dataDir: cfg.DataDir}
	if first {
		p.apiKey = key
	}
	if cfg.DatabaseURL != "" {
		p.dataDir = "" // `fountain run` could not start this server again
	}
	if p == old || p.apiKey == "" {
		return false, nil
	}
	err = a.saveProfile(p)
	return err == nil, err
}
