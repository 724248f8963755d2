package client

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// shortestPrefix keeps a mistyped name, such as "db", from passing for the start of an id.
const shortestPrefix = 4

var idPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Names finds one kind of resource by its id, its name, or the start of its id.
type Names[T any] struct {
	Noun     string
	List     func(*Client, context.Context) ([]T, error)
	Identify func(T) (id, name string)
}

// The resources that a launch names.
var (
	AgentNames = Names[Agent]{
		"agent", func(c *Client, ctx context.Context) ([]Agent, error) { return c.Agents(ctx, AgentFilter{}) },
		func(a Agent) (string, string) { return a.ID, a.Name },
	}
	EnvironmentNames = Names[Environment]{"environment", (*Client).Environments, func(e Environment) (string, string) { return e.ID, e.Name }}
	VaultNames       = Names[Vault]{"vault", (*Client).Vaults, func(v Vault) (string, string) { return v.ID, v.Name }}
)

// NameError says that a name fits nothing, when it is also [ErrNotFound], or fits several.
type NameError struct {
	Noun, Name string
	// Matches holds the ids that it fits, and Known the names that there are.
	Matches, Known []string
}

func (e *NameError) Error() string {
	some := func(all []string) string {
		const most = 5
		if len(all) > most {
			return fmt.Sprintf("%s and %d more", strings.Join(all[:most], ", "), len(all)-most)
		}
		return strings.Join(all, ", ")
	}
	switch {
	case len(e.Matches) > 0:
		return fmt.Sprintf("%q fits more than one %s; use an id: %s", e.Name, e.Noun, some(e.Matches))
	case len(e.Known) > 0:
		return fmt.Sprintf("no %s is named %q; there are: %s", e.Noun, e.Name, some(e.Known))
	}
	return fmt.Sprintf("no %s is named %q", e.Noun, e.Name)
}

// Is implements [errors.Is].
func (e *NameError) Is(target error) bool { return target == ErrNotFound && len(e.Matches) == 0 }

// Find returns the one resource that ref means. An exact match beats a name in
// another case, which beats the start of an id.
func (n Names[T]) Find(ctx context.Context, c *Client, ref string) (found T, err error) {
	all, err := n.List(c, ctx)
	if err != nil {
		return found, err
	}
	problem := &NameError{Noun: n.Noun, Name: ref}
	for _, fits := range []func(id, name string) bool{
		func(id, name string) bool { return id == ref || name == ref },
		func(_, name string) bool { return strings.EqualFold(name, ref) },
		func(id, _ string) bool { return len(ref) >= shortestPrefix && strings.HasPrefix(id, ref) },
	} {
		var match T
		for _, item := range all {
			if id, name := n.Identify(item); ref != "" && fits(id, name) && !slices.Contains(problem.Matches, id) {
				match, problem.Matches = item, append(problem.Matches, id)
			}
		}
		if len(problem.Matches) == 1 {
			return match, nil
		} else if len(problem.Matches) > 1 {
			return found, problem
		}
	}
	for _, item := range all {
		if _, name := n.Identify(item); name != "" {
			problem.Known = append(problem.Known, name)
		}
	}
	return found, problem
}

// ID is the id of what Find finds. A whole id, or "", is returned with no request.
func (n Names[T]) ID(ctx context.Context, c *Client, ref string) (string, error) {
	if ref == "" || idPattern.MatchString(ref) {
		return ref, nil
	}
	found, err := n.Find(ctx, c, ref)
	id, _ := n.Identify(found)
	return id, err
}
