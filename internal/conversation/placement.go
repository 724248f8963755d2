package conversation

import (
	"context"
	"slices"
	"time"

	"fountain/internal/agent"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

var errProvisioning = fault.New(fault.Unavailable, "provisioning", "The sandbox is still being prepared. Try again shortly.").After(30 * time.Second)

// networkIDs returns a stored list of environments with one more, in the one order in which lists are stored.
func networkIDs(column, more string) ([]string, error) {
	ids, err := decode[[]string](column)
	if more != "" {
		ids = append(ids, more)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// specFor describes the sandbox that a conversation needs, if a provider can make it.
func (e *Engine) specFor(ctx context.Context, q *db.Queries, c db.Conversation, a agent.Agent) (spec machine.Spec, err error) {
	provider, enabled := e.machines.Provider(db.String(a.SandboxProvider))
	if !enabled {
		return spec, fault.New(fault.Invalid, "sandbox_provider_disabled", "The agent's sandbox provider is not enabled on this server.")
	}
	spec = machine.Spec{
		UserID: c.UserID, AgentID: a.ID, EnvironmentID: db.String(a.EnvironmentID), VaultID: db.String(c.VaultID),
		Provider: provider.Name(), Mode: c.SandboxMode, Runtime: c.Runtime, Repositories: c.Repositories,
	}
	agentsNetwork := a.NetworkEnvironmentID
	if c.OverridesEnvironment {
		// Even if it was deleted: a run meant for staging must not fall back to production.
		spec.EnvironmentID, agentsNetwork = db.String(c.EnvironmentID), ""
	}
	if spec.NetworkEnvironmentIDs, err = networkIDs(c.NetworkEnvironmentIds, agentsNetwork); err != nil {
		return spec, err
	}
	if spec.Mode == machine.Persistent && !provider.Capabilities().Suspend {
		return spec, fault.New(fault.Invalid, "invalid_sandbox_mode", "The %s provider cannot keep a parked disk, so its sandboxes cannot be persistent.", spec.Provider)
	}
	if _, places := provider.(machine.Placer); provider.Capabilities().NetworkPolicy && !places {
		return spec, nil
	}
	spec.Limited, _, err = e.networkOf(ctx, q, c.UserID, spec.NetworkEnvironmentIDs)
	if err == nil && spec.Limited && !provider.Capabilities().NetworkPolicy {
		err = fault.New(fault.Invalid, "network_policy_unenforceable", "The %s provider cannot enforce a limited network.", spec.Provider)
	}
	return spec, err
}

// networkOf reports whether any of the environments limits the network, and how many hosts the strictest allows.
func (e *Engine) networkOf(ctx context.Context, q *db.Queries, userID string, ids []string) (limited bool, hosts int, err error) {
	for _, id := range ids {
		network, err := e.Environments.Network(ctx, q, userID, id)
		if err != nil {
			return false, 0, err
		}
		if network.Limited && (!limited || len(network.AllowedHosts) < hosts) {
			limited, hosts = true, len(network.AllowedHosts)
		}
	}
	return limited, hosts, nil
}

// place returns the agent's home for a persistent spec if there is one, and otherwise a new sandbox.
func (e *Engine) place(ctx context.Context, tx *store.Tx, spec machine.Spec) (sb db.Sandbox, isNew bool, err error) {
	if spec.Mode == machine.Persistent {
		sb, err = tx.FindHomeSandbox(ctx, db.FindHomeSandboxParams{
			UserID: spec.UserID, AgentID: &spec.AgentID, EnvironmentID: spec.EnvironmentID, VaultID: spec.VaultID,
			NetworkEnvironmentIds: db.List(spec.NetworkEnvironmentIDs), Repositories: spec.Repositories,
		})
		if err == nil && sb.Runtime != spec.Runtime {
			err = runtimeMismatch(sb.Runtime, spec.Runtime)
		}
		if !store.IsNoRows(err) {
			return sb, false, err
		}
	}
	sb, err = e.machines.Reserve(ctx, tx, spec)
	return sb, true, err
}

// placeLaunch is place for a launch, which may name its sandbox.
func (e *Engine) placeLaunch(ctx context.Context, tx *store.Tx, spec machine.Spec, sandboxID string) (sb db.Sandbox, isNew bool, err error) {
	if sandboxID != "" {
		sb, err = attachable(ctx, tx.Queries, spec, sandboxID)
		return sb, false, err
	}
	if sb, isNew, err = e.place(ctx, tx, spec); err == nil && !isNew && sb.Status == machine.Pending && !spec.Wait {
		err = errProvisioning
	}
	return sb, isNew, err
}

func attachable(ctx context.Context, q *db.Queries, spec machine.Spec, id string) (db.Sandbox, error) {
	sb, err := machine.Get(ctx, q, spec.UserID, id)
	if err != nil {
		return sb, renameMissing(err, "sandbox_not_found")
	}
	networks, err := decode[[]string](sb.NetworkEnvironmentIds)
	looser := slices.ContainsFunc(spec.NetworkEnvironmentIDs, func(id string) bool { return !slices.Contains(networks, id) })
	switch {
	case err != nil:
		return sb, err
	case sb.Status == machine.Pending || machine.Dead(sb.Status):
		return sb, fault.New(fault.Conflict, "sandbox_not_attachable", "The sandbox is %s. Only a ready or suspended one can be shared.", sb.Status).With("status", sb.Status)
	case db.String(sb.AgentID) != spec.AgentID || db.String(sb.EnvironmentID) != spec.EnvironmentID || db.String(sb.VaultID) != spec.VaultID || looser:
		return sb, fault.New(fault.Invalid, "sandbox_identity_mismatch", "The sandbox was built for another agent, environment or vault.")
	case spec.Repositories != "" && spec.Repositories != sb.Repositories:
		return sb, fault.New(fault.Invalid, "sandbox_identity_mismatch", "The sandbox was built with other repositories. Leave out repositories or sandbox_id.")
	case sb.Runtime != spec.Runtime:
		return sb, runtimeMismatch(sb.Runtime, spec.Runtime)
	}
	return sb, nil
}

// rehouse moves a conversation whose sandbox is dead to a live one.
func (r *record) rehouse(wait bool) (db.Sandbox, error) {
	a, err := r.engine.agentOf(r.ctx, r.tx.Queries, r.Conversation)
	if err != nil {
		return db.Sandbox{}, err
	}
	spec, err := r.engine.specFor(r.ctx, r.tx.Queries, r.Conversation, a)
	if err != nil {
		return db.Sandbox{}, err
	}
	spec.Wait = wait
	sb, _, err := r.engine.place(r.ctx, r.tx, spec)
	if err != nil {
		return sb, err
	}
	if r.SandboxID = sb.ID; sb.Status == machine.Pending {
		r.stage(stageProvision, started, waitingNews(sb))
	}
	return sb, r.tx.MoveConversation(r.ctx, db.MoveConversationParams{UserID: r.UserID, ID: r.ID, SandboxID: sb.ID})
}
