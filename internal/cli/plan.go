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

var kindPaths = map[string]string{"Environment": "/api/environments", "Vault": "/api/vaults", "Agent": "/api/agents"}

// printPlan shows how apply would change each resource.
func (a *app) printPlan(ctx context.Context, c *client.Client, documents []userfile.Document) error {
	current := map[[2]string]stored{}
	environmentNames := map[any]any{}
	for kind, path := range kindPaths {
		var all client.Data[[]stored]
		if err := c.Do(ctx, http.MethodGet, path, nil, &all); err != nil {
			return err
		}
		for _, resource := range all.Data {
			if current[[2]string{kind, fmt.Sprint(resource["name"])}] = resource; kind == "Environment" {
				environmentNames[resource["id"]] = resource["name"]
			}
		}
	}
	var problems []error
	for _, d := range documents {
		before, exists := current[[2]string{d.Kind, d.Name}]
		var secrets client.Data[[]client.Secret]
		if exists && len(d.Secrets) > 0 {
			if err := c.Do(ctx, http.MethodGet, fmt.Sprint(kindPaths[d.Kind], "/", before["id"], "/secrets"), nil, &secrets); err != nil {
				return err
			}
		} else if exists {
			before["environment"] = environmentNames[before["environment_id"]]
		}
		if name, _ := d.Spec["environment"].(string); name != "" && current[[2]string{"Environment", name}] == nil &&
			!slices.ContainsFunc(documents, func(other userfile.Document) bool { return other.Kind == "Environment" && other.Name == name }) {
			problems = append(problems, d.At("environment").Errorf("no environment is named %q", name))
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
