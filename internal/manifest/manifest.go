// Package manifest applies a list of named resources: each is created, or
// updated if the name is taken. One that fails does not stop the others, and
// nothing is ever deleted.
package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/store"
)

// Kind is one kind of resource.
type Kind struct {
	Name string
	// Apply fills in the result's action, and perhaps its secrets.
	Apply func(ctx context.Context, tx *store.Tx, userID string, spec Spec, result *client.ApplyResult) error
}

// Applier applies manifests.
type Applier struct {
	Store *store.Store
	// Kinds are applied in this order, so that a later one can name an earlier one.
	Kinds []Kind
}

// Apply returns one result for each resource. Its error is the server's own, such as a full disk.
func (a *Applier) Apply(ctx context.Context, userID string, resources []client.Resource) ([]client.ApplyResult, error) {
	results := []client.ApplyResult{}
	var names []string
	for _, kind := range a.Kinds {
		names = append(names, kind.Name)
		for _, resource := range resources {
			if resource.Kind != kind.Name {
				continue
			}
			result, err := a.applyOne(ctx, userID, kind, resource)
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
	}
	for _, resource := range resources {
		if !slices.Contains(names, resource.Kind) {
			results = append(results, failed(resource, fault.Fields{"kind": {"must be one of: " + strings.Join(names, ", ")}}))
		}
	}
	return results, nil
}

func (a *Applier) applyOne(ctx context.Context, userID string, kind Kind, resource client.Resource) (client.ApplyResult, error) {
	spec := Spec{}
	maps.Copy(spec, resource.Spec)
	for _, serversOwn := range []string{"id", "user_id", "created_by"} {
		delete(spec, serversOwn)
	}
	spec["name"], _ = json.Marshal(resource.Name) // a string always encodes

	result := client.ApplyResult{Kind: resource.Kind, Name: resource.Name, Secrets: []client.ApplySecretResult{}}
	err := a.Store.Write(ctx, userID, func(tx *store.Tx) error { return kind.Apply(ctx, tx, userID, spec, &result) })
	if problems, ok := errors.AsType[fault.Fields](err); ok {
		return failed(resource, problems), nil
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind != fault.Unavailable {
		return failed(resource, fault.Fields{"base": {refusal.Message}}), nil
	}
	return result, err
}

func failed(resource client.Resource, problems fault.Fields) client.ApplyResult {
	return client.ApplyResult{Kind: resource.Kind, Name: resource.Name, Action: "error", Errors: problems, Secrets: []client.ApplySecretResult{}}
}
