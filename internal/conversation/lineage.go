package conversation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/store/db"
)

// reservedChannels prefixes the channels on which the server binds conversations itself.
const reservedChannels = "fountain:"

func depth(lineage string) int { return strings.Count(lineage, "/") }

// descend makes c the child of the caller's own conversation, or of the one that it named.
func (e *Engine) descend(ctx context.Context, q *db.Queries, who account.Principal, c *db.Conversation, launch Launch) error {
	parentID := cmp.Or(launch.ParentID, who.ConversationID)
	if parentID == "" {
		return nil
	}
	const notFound = "parent_conversation_not_found"
	if who.IsSandbox() && parentID != who.ConversationID {
		return fault.New(fault.NotFound, notFound, "A sandbox can start children of its own conversation only. Leave the parent header out.")
	}
	parent, err := get(ctx, q, who.UserID, parentID)
	if err != nil {
		return renameMissing(err, notFound)
	}
	c.ParentID, c.RootID, c.Lineage, c.Source = &parent.ID, parent.RootID, parent.Lineage+"/"+c.ID, "agent"
	c.Budgeted = parent.Budgeted
	if depth(c.Lineage) > e.MaxDepth {
		return fault.New(fault.Invalid, "conversation_depth_exceeded",
			"Agents may start agents %d levels deep, and this one would be at level %d. Do the work here instead.", e.MaxDepth, depth(c.Lineage)).
			With("depth", depth(c.Lineage)).With("max_depth", e.MaxDepth)
	}
	if !who.IsSandbox() {
		return nil
	}
	return e.confine(ctx, q, parent, c, launch.Launch)
}

// confine gives a child that an agent starts no more than its parent has.
func (e *Engine) confine(ctx context.Context, q *db.Queries, parent db.Conversation, c *db.Conversation, launch client.Launch) error {
	switch {
	case HasEnded(parent.Status):
		return errEnded
	case launch.SandboxID != "":
		return fault.New(fault.Invalid, "sandbox_attach_unsupported", "A child gets a sandbox of its own. Leave sandbox_id out, and pass what it needs in the prompt.")
	case launch.SandboxMode == machine.Persistent:
		return fault.New(fault.Invalid, "persistent_sandbox_removed", "A child gets a sandbox of its own, which cannot be persistent. Leave sandbox_mode out.")
	case strings.HasPrefix(launch.ChannelID, reservedChannels):
		return fault.Fields{"channel_id": {"is reserved"}}
	}
	parentAgent, err := e.agentOf(ctx, q, parent)
	if err != nil {
		return err
	}
	if id := launch.VaultID; id != "" && id != db.String(parent.VaultID) && !slices.Contains(parentAgent.SpawnVaultIDs, id) {
		return fault.New(fault.Invalid, "vault_not_allowed", "A child may have only its parent's vault, or one in the parent agent's spawn_vault_ids.")
	}
	policies, err := policiesOf(parent, parentAgent)
	if err != nil {
		return err
	}
	home, err := machine.Get(ctx, q, parent.UserID, parent.SandboxID)
	if err != nil {
		return err
	}
	c.SandboxMode, c.InheritedPolicies, c.NetworkEnvironmentIds = machine.Ephemeral, encode(policies), home.NetworkEnvironmentIds
	return e.confineRepositories(ctx, q, home, *c)
}

// confineRepositories keeps a parent from reaching secrets that it lacks: a clone sends
// one to its host, and a setup script runs a repository's code with no permission asked.
func (e *Engine) confineRepositories(ctx context.Context, q *db.Queries, parents db.Sandbox, c db.Conversation) error {
	if c.Repositories == "" {
		return nil
	}
	a, err := e.agentOf(ctx, q, c)
	differs := func(own, parents *string) bool { return own != nil && *own != db.String(parents) }
	if err == nil && (differs(cmp.Or(c.EnvironmentID, a.EnvironmentID), parents.EnvironmentID) || differs(c.VaultID, parents.VaultID)) {
		return fault.Fields{"repositories": {"can be given only to a child that has no environment or vault but its parent's"}}
	}
	return err
}

// Tree lists the conversations that share a root with one, as far as who may see them.
func Tree(ctx context.Context, q *db.Queries, who account.Principal, id string) ([]client.TreeNode, error) {
	rows, err := treeOf(ctx, q, who, id)
	nodes := make([]client.TreeNode, len(rows))
	for i, row := range rows {
		nodes[i] = client.TreeNode{ID: row.ID, ParentID: row.ParentID, AgentID: row.AgentID, Title: row.Title, Source: row.Source, Status: row.Status}
	}
	return nodes, err
}

func treeOf(ctx context.Context, q *db.Queries, who account.Principal, id string) ([]db.ListConversationTreeRow, error) {
	c, err := Get(ctx, q, who, id)
	if err != nil {
		return nil, err
	}
	rows, err := q.ListConversationTree(ctx, db.ListConversationTreeParams{UserID: c.UserID, RootID: c.RootID})
	return slices.DeleteFunc(rows, func(row db.ListConversationTreeRow) bool { return !visible(who, row.Lineage) }), err
}
