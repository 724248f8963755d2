package manifest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"fountain/client"
	"fountain/internal/agent"
	"fountain/internal/environment"
	"fountain/internal/fault"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/vault"
)

// Configuration returns the kinds Environment, Vault and Agent.
func Configuration(environments *environment.Service, vaults *vault.Service, agents *agent.Service) []Kind {
	return []Kind{
		withSecrets("Environment", environments, environments.Box),
		withSecrets("Vault", vaults, vaults.Box),
		agentKind(agents, environments),
	}
}

// named is a service whose resources have unique names.
type named[T, Input any] interface {
	Named(ctx context.Context, q *db.Queries, userID, name string) (id string, err error)
	Create(ctx context.Context, tx *store.Tx, userID string, input Input) (T, error)
	Update(ctx context.Context, tx *store.Tx, userID, id string, input Input) (T, error)
}

func upsert[T, Input any](ctx context.Context, tx *store.Tx, userID string, service named[T, Input], input Input, result *client.ApplyResult) (id string, err error) {
	if id, err = service.Named(ctx, tx.Queries, userID, result.Name); err != nil {
		return "", err
	}
	if id != "" {
		result.Action = "updated"
		_, err = service.Update(ctx, tx, userID, id, input)
		return id, err
	}
	result.Action = "created"
	if _, err = service.Create(ctx, tx, userID, input); err != nil {
		return "", err
	}
	return service.Named(ctx, tx.Queries, userID, result.Name)
}

func withSecrets[T, Input any](name string, service named[T, Input], box *secret.Box) Kind {
	return Kind{name, func(ctx context.Context, tx *store.Tx, userID string, spec Spec, result *client.ApplyResult) error {
		var input Input
		var extra struct {
			Secrets map[string]string `json:"secrets"`
		}
		if err := spec.Decode(&input, &extra); err != nil {
			return err
		}
		id, err := upsert(ctx, tx, userID, service, input, result)
		if err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(extra.Secrets)) {
			outcome := client.ApplySecretResult{Key: key, Action: "upserted"}
			_, err := box.Put(ctx, tx, userID, id, client.SecretInput{Key: key, Value: extra.Secrets[key]}, client.Optional[*time.Time]{})
			if problems, ok := errors.AsType[fault.Fields](err); ok {
				outcome.Action, outcome.Errors = "error", problems
			} else if err != nil {
				return err
			}
			result.Secrets = append(result.Secrets, outcome)
		}
		return nil
	}}
}

func agentKind(agents *agent.Service, environments *environment.Service) Kind {
	return Kind{"Agent", func(ctx context.Context, tx *store.Tx, userID string, spec Spec, result *client.ApplyResult) error {
		var input client.AgentInput
		var extra struct {
			Environment client.Optional[string] `json:"environment"`
		}
		if err := spec.Decode(&input, &extra); err != nil {
			return err
		}
		if name := extra.Environment.Value; extra.Environment.Present {
			id, err := environments.Named(ctx, tx.Queries, userID, name)
			if err != nil {
				return err
			}
			if id == "" && name != "" {
				return fault.Fields{"environment": {"environment not found: " + name}}
			}
			input.EnvironmentID = client.Set(db.Null(id))
		}
		_, err := upsert(ctx, tx, userID, agents, input, result)
		return err
	}}
}
