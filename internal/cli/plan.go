package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"fountain/client"
	"fountain/internal/cli/userfile"
)

// stored is a resource as the API shows it.
type stored map[string]any

var kindPaths = map[string]string{
	"Environment": "/api/environments", "Vault": "/api/vaults", "Agent": "/api/agents", "Teammate": "/api/team", "Schedule": "/api/team/schedules",
}

// references is the keys by which one resource names another, with their kinds.
var references = [][2]string{{"agent", "Agent"}, {"environment", "Environment"}, {"vault", "Vault"}}

// readAccount returns every resource, with names beside the ids that it refers to.
func readAccount(ctx context.Context, c *client.Client) (map[userfile.Identity]stored, error) {
	byKind, names := map[string][]stored{}, map[any]any{}
	for kind, path := range kindPaths {
		var all client.Data[[]stored]
		if err := c.Do(ctx, http.MethodGet, path, nil, &all); err != nil {
			return nil, err
		}
		byKind[kind] = all.Data
		for _, resource := range all.Data {
			names[resource["id"]] = resource["name"]
		}
	}
	delete(names, nil)
	current := map[userfile.Identity]stored{}
	for kind, all := range byKind {
		for _, resource := range all {
			ids, isTeammate := resource["conversation"].(map[string]any)
			if !isTeammate {
				ids = resource
			}
			for _, reference := range references {
				resource[reference[0]] = names[ids[reference[0]+"_id"]]
			}
			name, _ := resource["name"].(string)
			current[userfile.Document{Kind: kind, Name: name, Spec: resource}.Identity()] = resource
		}
	}
	return current, nil
}

// printPlan shows how apply would change each resource.
func (a *app) printPlan(ctx context.Context, c *client.Client, documents []userfile.Document) error {
	current, err := readAccount(ctx, c)
	if err != nil {
		return err
	}
	var problems []error
	for _, d := range documents {
		before, exists := current[d.Identity()]
		var secrets client.Data[[]client.Secret]
		if exists && len(d.Secrets) > 0 {
			if err := c.Do(ctx, http.MethodGet, fmt.Sprint(kindPaths[d.Kind], "/", before["id"], "/secrets"), nil, &secrets); err != nil {
				return err
			}
		}
		for _, reference := range references {
			name, _ := d.Spec[reference[0]].(string)
			wanted := userfile.Identity{Kind: reference[1], Name: name}
			if name != "" && current[wanted] == nil && !slices.ContainsFunc(documents, func(other userfile.Document) bool { return other.Identity() == wanted }) {
				problems = append(problems, d.At(reference[0]).Errorf("no %s is named %q", reference[0], name))
			}
		}
		changes, mark := differences(before, d, secrets.Data), "~"
		if !exists {
			mark = "+"
		} else if len(changes) == 0 {
			mark = "="
		}
		a.printChange(kindWords[d.Kind]+" "+mark+" "+d.Name, mark)
		for _, line := range changes {
			a.printChange("  "+line, line[:1])
		}
	}
	fmt.Fprintln(a.stderr, "This was a dry run: nothing has changed.")
	return errors.Join(problems...)
}

// differences returns lines that start with +, -, ~ or a space.
func differences(before stored, d userfile.Document, secrets []client.Secret) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(d.Spec)) {
		from, to := describe(key, before[key]), describe(key, d.Spec[key])
		if from == to {
			continue
		}
		whole, _ := udiff.ToUnified("", "", from, udiff.Lines(from, to), 2) // the edits are its own
		var changed []string
		for _, line := range strings.Split(strings.TrimSuffix(whole, "\n"), "\n")[2:] {
			if strings.HasPrefix(line, "@@") {
				changed = append(changed, "    …")
			} else {
				changed = append(changed, line[:1]+" "+line[1:])
			}
		}
		if changed = changed[1:]; !strings.HasPrefix(changed[0][2:], key+":") {
			changed = append([]string{"  " + key + ":", "    …"}, changed...)
		}
		lines = append(lines, changed...)
	}
	for _, secret := range d.Secrets {
		if slices.ContainsFunc(secrets, func(s client.Secret) bool { return s.Key == secret.Name }) {
			lines = append(lines, "~ secret "+secret.Name+" (written again; values cannot be compared)")
		} else {
			lines = append(lines, "+ secret "+secret.Name)
		}
	}
	return lines
}

// describe is one key in YAML, or "" if its value is as good as absent.
func describe(key string, value any) string {
	encoded, _ := json.Marshal(value) // it came from JSON or from the converter
	switch string(encoded) {
	case "null", `""`, "{}":
		return ""
	case "[]":
		if !strings.HasPrefix(key, "allowed_") && key != "build_secrets" { // for these, null means all
			return ""
		}
	}
	return asYAML(stored{key: value})
}
