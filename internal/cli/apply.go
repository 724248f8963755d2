package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
	"fountain/internal/cli/userfile"
)

func (a *app) applyCommand() *cobra.Command {
	var paths, assignments, envFiles []string
	var dryRun, asJSON bool
	cmd := command("apply -f FILE", "Create or update what manifests describe", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
		if paths = append(paths, args...); len(paths) == 0 {
			return errors.New("name a manifest or a directory of them: fountain apply -f fountain.yml")
		}
		documents, err := userfile.Manifests(paths, a.stdin)
		if err != nil {
			return err
		}
		getenv, err := a.variables(envFiles, assignments)
		if err != nil {
			return err
		}
		if err := userfile.ResolveSecrets(ctx, documents, getenv); err != nil {
			return err
		}
		c, err := a.connect(ctx)
		if err != nil {
			return err
		}
		if dryRun {
			return a.printPlan(ctx, c, documents)
		}
		return a.apply(ctx, c, documents, asJSON)
	})
	flags := cmd.Flags()
	flags.StringArrayVarP(&paths, "file", "f", nil, "a manifest, a directory of them, or - for stdin")
	flags.StringArrayVar(&assignments, "var", nil, "`NAME=VALUE` for ${NAME} in secrets; may be repeated")
	flags.StringArrayVar(&envFiles, "env-file", nil, "a .env `file` of such variables")
	flags.BoolVar(&dryRun, "dry-run", false, "show what would change, and change nothing")
	jsonFlag(&asJSON, cmd)
	cmd.MarkFlagsMutuallyExclusive("dry-run", "json")
	return cmd
}

// variables looks in assignments, then in the files, then in the environment.
func (a *app) variables(envFiles, assignments []string) (func(string) string, error) {
	values := map[string]string{}
	for _, path := range envFiles {
		variables, err := a.readDotEnv(path)
		if err != nil {
			return nil, err
		}
		for _, v := range variables {
			values[v.Name] = v.Value
		}
	}
	given, err := pairs("--var", assignments)
	maps.Copy(values, given)
	return func(name string) string {
		if value, set := values[name]; set {
			return value
		}
		return a.getenv(name)
	}, err
}

var kindWords = map[string]string{"Environment": "env", "Vault": "vault", "Agent": "agent", "Teammate": "teammate", "Schedule": "schedule"}

func (a *app) apply(ctx context.Context, c *client.Client, documents []userfile.Document, asJSON bool) error {
	var resources []client.Resource
	for _, d := range documents {
		resources = append(resources, d.Resource())
	}
	results, err := c.Apply(ctx, resources)
	if err != nil {
		return err
	}
	var problems []error
	for _, result := range results {
		i := slices.IndexFunc(documents, func(d userfile.Document) bool { return d.Kind == result.Kind && d.Name == result.Name })
		if i < 0 {
			return fmt.Errorf("the server answered for %s %s, which was not sent", result.Kind, result.Name)
		}
		d, before := documents[i], len(problems)
		documents = slices.Delete(documents, i, i+1) // two agents' schedules may share a name
		for _, key := range slices.Sorted(maps.Keys(result.Errors)) {
			problems = append(problems, d.At(key).Errorf("%s %s: %s %s", d.Kind, d.Name, key, strings.Join(result.Errors[key], ", ")))
		}
		for _, secret := range result.Secrets {
			for _, key := range slices.Sorted(maps.Keys(secret.Errors)) {
				problems = append(problems, d.At(secret.Key).Errorf("the secret %s: %s %s", secret.Key, key, strings.Join(secret.Errors[key], ", ")))
			}
		}
		mark := map[string]string{"created": "+", "updated": "~"}[result.Action]
		if len(problems) > before {
			mark = "!"
		}
		if !asJSON {
			a.printChange(kindWords[d.Kind]+" "+mark+" "+d.Name, mark)
		}
	}
	if asJSON {
		problems = append(problems, a.printJSON(results))
	}
	return errors.Join(problems...)
}

// printChange prints a line in the colour of its mark.
func (a *app) printChange(line, mark string) {
	paint(a.stdout, map[string]style{"+": green, "-": red, "~": yellow, "!": red}[mark], line+"\n")
}
