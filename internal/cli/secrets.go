package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/sjson"

	"fountain/client"
)

// secretStore is the secrets of environments, or of vaults.
type secretStore[T, S any] struct {
	client.Names[T]
	list   func(*client.Client, context.Context, string) ([]S, error)
	set    func(c *client.Client, ctx context.Context, id, key, value string) (S, error)
	remove func(c *client.Client, ctx context.Context, id, key string) error
	common func(S) client.Secret
}

// withOwner returns the environment or the vault, with the names of its secrets.
func (s secretStore[T, S]) withOwner(c *client.Client, ctx context.Context, id string) (json.RawMessage, error) {
	owner, err := s.Find(ctx, c, id)
	if err != nil {
		return nil, err
	}
	all, err := s.list(c, ctx, id)
	if err != nil {
		return nil, err
	}
	keys := []string{}
	for _, secret := range all {
		keys = append(keys, s.common(secret).Key)
	}
	encoded, _ := json.Marshal(owner) // wire types always encode
	return sjson.SetBytes(encoded, "secrets", keys)
}

func (s secretStore[T, S]) commands(a *app) []*cobra.Command {
	owner := strings.ToUpper(s.Noun)
	var envFile string
	set := naming(a, "set-secret "+owner+" [NAME] [VALUE]", "Store a secret: typed, piped in, or all those of a .env file", s.Names,
		func(ctx context.Context, c *client.Client, id string, args []string) (err error) {
			switch {
			case (envFile == "") == (len(args) == 0):
				return errors.New("give either the secret's name or --env-file")
			case envFile != "":
				return s.importFile(ctx, a, c, id, envFile)
			case strings.Contains(args[0], "="):
				return errors.New("give the secret's name alone, and then type or pipe in its value")
			case len(args) == 1:
				value, err := a.readSecret(ctx, args[0])
				if err != nil {
					return err
				}
				args = append(args, value)
			}
			_, err = s.set(c, ctx, id, args[0], args[1])
			return err
		})
	set.Flags().StringVar(&envFile, "env-file", "", "a .env `file`, or - for one on stdin")
	return []*cobra.Command{set, naming(a, "delete-secret "+owner+" NAME", "Delete a secret", s.Names,
		func(ctx context.Context, c *client.Client, id string, args []string) error {
			return s.remove(c, ctx, id, args[0])
		})}
}

func (s secretStore[T, S]) importFile(ctx context.Context, a *app, c *client.Client, id, path string) error {
	variables, err := a.readDotEnv(path)
	if err != nil {
		return err
	} else if len(variables) == 0 {
		return fmt.Errorf("%s has no NAME=value line", path)
	}
	var problems []error
	for _, v := range variables {
		if v.Value == "" {
			fmt.Fprintf(a.stderr, "%s: %s is empty, and was left out\n", v.Place, v.Name)
		} else if _, err := s.set(c, ctx, id, v.Name, v.Value); errors.Is(err, client.ErrInvalid) {
			problems = append(problems, v.Errorf("%s: %v", v.Name, err))
		} else if err != nil {
			return err
		} else {
			fmt.Fprintln(a.stdout, v.Name)
		}
	}
	return errors.Join(problems...)
}

var credentialKinds = []string{client.AnthropicAPIKey, client.ClaudeCodeOAuthToken, client.OpenAIAPIKey, client.GeminiAPIKey}

// credentialKind takes a kind or its start, in any case: "openai", or ANTHROPIC_API_KEY.
func credentialKind(given string) (string, error) {
	i := slices.IndexFunc(credentialKinds, func(kind string) bool { return strings.HasPrefix(kind+"_", strings.ToLower(given)+"_") })
	if i < 0 {
		return "", fmt.Errorf("there is no kind of credential %.24q; there are: %s", given, strings.Join(credentialKinds, ", "))
	}
	return credentialKinds[i], nil
}

func (a *app) credentialCommand() *cobra.Command {
	onKind := func(verb, short string, act func(*client.Client, context.Context, string) error) *cobra.Command {
		cmd := a.remote(verb+" KIND", short, cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
			kind, err := credentialKind(args[0])
			if err != nil {
				return err
			}
			return act(c, ctx, kind)
		})
		cmd.ValidArgs = credentialKinds
		return cmd
	}
	var skipCheck bool
	set := onKind("set", "Store one, typed or piped in: anthropic, claude, openai or gemini", func(c *client.Client, ctx context.Context, kind string) error {
		value, err := a.readSecret(ctx, kind)
		if err != nil {
			return err
		}
		return c.SetInferenceCredential(ctx, kind, value, !skipCheck)
	})
	set.Flags().BoolVar(&skipCheck, "no-check", false, "store it without asking its provider")
	return group("credential", "Manage the account's model credentials", set, onKind("delete", "Clear one", (*client.Client).DeleteInferenceCredential),
		listing(a, "list", "Show which are set", "KIND\tSET", every((*client.Client).InferenceCredentials),
			func(c client.InferenceCredential) []any { return []any{c.Provider, c.Set} }))
}
