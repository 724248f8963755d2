package conversation

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/agent"
	"fountain/internal/environment"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/permission"
	"fountain/internal/runtimes"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	maxTitle   = 120
	maxChannel = 255
	maxCwd     = 1024
)

// Launch is a request to start a conversation.
type Launch struct {
	client.Launch
	// Input stands for the request's prompt and images.
	Input Input
	// ParentID is the parent that the caller named, if any.
	ParentID string
}

// Launch starts a conversation, or finds the one on its channel.
func (e *Engine) Launch(ctx context.Context, tx *store.Tx, who account.Principal, launch Launch) (client.Launched, error) {
	c, a, err := e.draftConversation(ctx, tx, who, launch)
	if err != nil {
		return client.Launched{}, err
	}
	var launched client.Launched
	id, err := e.claimChannel(ctx, tx, who, c, launch.Fresh)
	if err != nil {
		return launched, err
	}
	if launched.Meta.Resumed = id != ""; !launched.Meta.Resumed {
		id = c.ID
		if launched.Meta.TurnID, err = e.create(ctx, tx, who, c, a, launch); err != nil {
			return launched, err
		}
	}
	launched.Data, err = e.Show(ctx, tx.Queries, who, id)
	return launched, err
}

// draftConversation checks a launch against its agent and its parent, and
// returns the row that it would make.
func (e *Engine) draftConversation(ctx context.Context, tx *store.Tx, who account.Principal, launch Launch) (c db.Conversation, a agent.Agent, err error) {
	if err := checkFields(launch.Launch); err != nil {
		return c, a, err
	}
	if a, err = e.Agents.Get(ctx, tx.Queries, who.UserID, launch.AgentID); err != nil {
		return c, a, err
	}
	if err := e.checkSources(ctx, tx.Queries, who.UserID, a, launch.Launch); err != nil {
		return c, a, err
	}
	if err := checkPolicy(a, launch.PermissionPolicy); err != nil {
		return c, a, err
	}
	id := uuid.NewString()
	c = db.Conversation{
		ID: id, UserID: who.UserID, AgentID: &a.ID, Runtime: a.Runtime, RootID: id, Lineage: id,
		EnvironmentID: db.Null(launch.EnvironmentID), OverridesEnvironment: launch.EnvironmentID != "", VaultID: db.Null(launch.VaultID),
		SandboxMode: cmp.Or(launch.SandboxMode, a.SandboxMode), ChannelID: db.Null(launch.ChannelID),
		ApiAccess: launch.SandboxAPIAccess != "none", Source: "api", InheritedPolicies: "[]", NetworkEnvironmentIds: "[]",
	}
	c.TerminateWhenDone = launch.TerminateWhenDone
	if who.KeyID == "" {
		c.Source = "ui"
	}
	if len(launch.Repositories) > 0 {
		c.Repositories = encode(launch.Repositories)
	}
	if launch.Cwd != "" {
		c.Cwd = path.Clean(launch.Cwd)
	}
	if len(launch.PermissionPolicy) > 0 {
		c.PermissionPolicy = new(encode(launch.PermissionPolicy))
	}
	if err := e.descend(ctx, tx.Queries, who, &c, launch); err != nil {
		return c, a, err
	}
	if c.OverridesEnvironment {
		ids, err := networkIDs(c.NetworkEnvironmentIds, launch.EnvironmentID)
		c.NetworkEnvironmentIds = db.List(ids)
		return c, a, err
	}
	return c, a, nil
}

func checkFields(launch client.Launch) error {
	problems := fault.Fields{}
	if launch.AgentID == "" {
		problems.Add("agent_id", fault.Blank)
	}
	problems.Limit("title", launch.Title, maxTitle)
	checkLabels(problems, launch.Labels)
	agent.CheckBudget(problems, launch.Budget)
	problems.Limit("channel_id", launch.ChannelID, maxChannel)
	environment.CheckRepositories(problems, launch.Repositories)
	problems.Limit("cwd", launch.Cwd, maxCwd)
	if launch.Cwd != "" && !path.IsAbs(launch.Cwd) {
		problems.Add("cwd", "must start with /")
	}
	if !slices.Contains([]string{"", "owner", "none"}, launch.SandboxAPIAccess) {
		problems.Add("sandbox_api_access", "must be owner or none")
	}
	if len(problems) == 0 && !slices.Contains([]string{"", machine.Ephemeral, machine.Persistent}, launch.SandboxMode) {
		return fault.New(fault.Invalid, "invalid_sandbox_mode", "sandbox_mode must be ephemeral or persistent.")
	}
	return problems.Err()
}

// checkSources looks at the agent's lists first, so that a refusal does not tell whether an id exists.
func (e *Engine) checkSources(ctx context.Context, q *db.Queries, userID string, a agent.Agent, launch client.Launch) error {
	if id := launch.VaultID; id != "" {
		if a.AllowedVaultIDs != nil && !slices.Contains(a.AllowedVaultIDs, id) {
			return fault.New(fault.Invalid, "vault_not_allowed", "This vault is not in the agent's allowed_vault_ids.")
		}
		if _, err := e.Vaults.Get(ctx, q, userID, id); err != nil {
			return renameMissing(err, "vault_not_found")
		}
	}
	if id := launch.EnvironmentID; id != "" && id != db.String(a.EnvironmentID) {
		if a.AllowedEnvironmentIDs != nil && !slices.Contains(a.AllowedEnvironmentIDs, id) {
			return fault.New(fault.Invalid, "environment_not_allowed", "This environment is not in the agent's allowed_environment_ids.")
		}
		if _, err := e.Environments.Get(ctx, q, userID, id); err != nil {
			return renameMissing(err, "environment_not_found")
		}
	}
	return nil
}

// renameMissing gives a "not found" the code that says which of a launch's ids it was.
func renameMissing(err error, code string) error {
	if fault.Is(err, fault.NotFound) {
		return fault.New(fault.NotFound, code, "%v", err)
	}
	return err
}

func checkPolicy(a agent.Agent, policy permission.Policy) error {
	if err := policy.Validate(); err != nil {
		return fault.New(fault.Invalid, "permission_policy_invalid", "The permission policy is invalid: %v.", err)
	}
	if key, widens := permission.Widens(a.PermissionPolicy, policy); widens {
		return fault.New(fault.Invalid, "permission_policy_widens",
			"The permission policy is looser than the agent's on %q. A launch may only tighten it, and must restate the agent's restrictions.", key)
	}
	return nil
}

// claimChannel returns the id of the live conversation on c's channel, unless
// fresh is set, in which case that one leaves the channel.
func (e *Engine) claimChannel(ctx context.Context, tx *store.Tx, who account.Principal, c db.Conversation, fresh bool) (string, error) {
	if c.ChannelID == nil {
		return "", nil
	}
	holder, err := store.IgnoreNoRows(tx.FindChannelConversation(ctx, db.FindChannelConversationParams{
		UserID: c.UserID, ChannelID: c.ChannelID, AgentID: c.AgentID, EnvironmentID: db.String(c.EnvironmentID), VaultID: db.String(c.VaultID),
	}))
	switch {
	case err != nil || holder.ID == "":
		return "", err
	case !visible(who, holder.Lineage):
		return "", fault.Missing(kind)
	case fresh:
		return "", tx.LeaveChannel(ctx, db.LeaveChannelParams{UserID: c.UserID, ID: holder.ID})
	}
	return holder.ID, nil
}

// create stores a checked launch, and returns the id of its first turn if it has a prompt.
func (e *Engine) create(ctx context.Context, tx *store.Tx, who account.Principal, c db.Conversation, a agent.Agent, launch Launch) (turnID *string, err error) {
	if err := e.admit(ctx, tx, c, a); err != nil {
		return nil, err
	}
	spec, err := e.specFor(ctx, tx.Queries, c, a)
	if err != nil {
		return nil, err
	}
	if _, _, err := e.credentials(ctx, tx.Queries, c, a, spec.EnvironmentID); err != nil {
		return nil, err
	}
	launch.Input.Queue, spec.Wait = launch.Queue, launch.Queue
	sb, isNew, err := e.placeLaunch(ctx, tx, spec, launch.SandboxID)
	if err != nil {
		return nil, err
	}
	if err := e.HideAuthorsSecrets(ctx, tx.Queries, who, &launch.Title, &launch.Input.text); err != nil {
		return nil, err
	}
	if c, err = e.insert(ctx, tx, c, sb, stricter(a.Budget, launch.Budget)); err != nil {
		return nil, err
	}
	err = e.change(ctx, tx, c, func(r *record) error {
		r.Title = db.Null(strings.TrimSpace(launch.Title))
		if err := r.setLabels(launch.Labels); err != nil {
			return err
		}
		if isNew {
			r.stage(stageProvision, started, waitingNews(sb))
		}
		if turnID, err = r.acceptFirst(launch.Input); err != nil {
			return err
		}
		return r.audit("created", map[string]any{"agent_id": a.ID, "sandbox_id": sb.ID, "parent_conversation_id": c.ParentID})
	})
	return turnID, err
}

// waitingNews tells why a sandbox's provisioning does not begin at once.
func waitingNews(sb db.Sandbox) payload {
	if sb.QueuedAt == 0 {
		return nil
	}
	return payload{"queued": true}
}

// acceptFirst accepts a new conversation's prompt, if it has one.
func (r *record) acceptFirst(in Input) (turnID *string, err error) {
	if in.isEmpty() {
		return nil, nil
	}
	turn, err := r.accept(in)
	return &turn.ID, err
}

// insert stores a new conversation, with its own budget if it has one.
func (e *Engine) insert(ctx context.Context, tx *store.Tx, c db.Conversation, sb db.Sandbox, budget client.Budget) (db.Conversation, error) {
	if err := e.joinBudgets(ctx, tx, &c, budget); err != nil {
		return c, err
	}
	e.Events.Signal(tx, c.UserID, ListChanged)
	if err := tx.CountAgentConversation(ctx, db.CountAgentConversationParams{UserID: c.UserID, ID: *c.AgentID, Change: 1}); err != nil {
		return c, err
	}
	return tx.InsertConversation(ctx, db.InsertConversationParams{
		ID: c.ID, UserID: c.UserID, AgentID: c.AgentID, EnvironmentID: c.EnvironmentID, VaultID: c.VaultID,
		SandboxID: sb.ID, SandboxMode: sb.Mode, Runtime: c.Runtime, Source: c.Source, ChannelID: c.ChannelID,
		ApiAccess: c.ApiAccess, PermissionPolicy: c.PermissionPolicy, InheritedPolicies: c.InheritedPolicies,
		NetworkEnvironmentIds: c.NetworkEnvironmentIds, OverridesEnvironment: c.OverridesEnvironment, Repositories: sb.Repositories, Cwd: c.Cwd,
		ParentID: c.ParentID, RootID: c.RootID, Lineage: c.Lineage,
		ForkedFrom: c.ForkedFrom, Budgeted: c.Budgeted, TerminateWhenDone: c.TerminateWhenDone, LastActiveAt: db.Now(),
	})
}

// admit makes the checks that a launch and a prompt share.
func (e *Engine) admit(ctx context.Context, tx *store.Tx, c db.Conversation, a agent.Agent) error {
	if _, _, err := runtimeFor(c, a); err != nil {
		return err
	}
	return e.mayRun(ctx, tx, c)
}

// mayRun makes the checks that are made again when a turn that has waited starts.
func (e *Engine) mayRun(ctx context.Context, tx *store.Tx, c db.Conversation) error {
	if err := refuseIfSpent(ctx, tx.Queries, c); err != nil {
		return err
	}
	return e.Admit.Run(ctx, tx, c.UserID, db.String(c.AgentID))
}

// agentOf returns a conversation's agent as it is now.
func (e *Engine) agentOf(ctx context.Context, q *db.Queries, c db.Conversation) (agent.Agent, error) {
	if c.AgentID == nil {
		return agent.Agent{}, fault.New(fault.Invalid, "no_agent", "This conversation's agent was deleted. Start a new conversation.")
	}
	return e.Agents.Get(ctx, q, c.UserID, *c.AgentID)
}

// runtimeFor returns a conversation's runtime and the policies that bind it,
// unless the one cannot be held to the others.
func runtimeFor(c db.Conversation, a agent.Agent) (*runtimes.Runtime, []permission.Policy, error) {
	runtime, known := runtimes.Lookup(c.Runtime)
	if !known || a.Runtime != c.Runtime {
		return nil, nil, runtimeMismatch(c.Runtime, a.Runtime)
	}
	policies, err := policiesOf(c, a)
	if err != nil {
		return nil, nil, err
	}
	for _, policy := range policies {
		if err := runtime.CheckPolicy(policy); err != nil {
			return nil, nil, fault.New(fault.Invalid, "permission_policy_unenforceable", "The permission policy cannot be enforced: %v.", err)
		}
	}
	return runtime, policies, nil
}

func runtimeMismatch(built, now string) error {
	return fault.New(fault.Invalid, "sandbox_runtime_mismatch",
		"The agent's runtime is now %s, but the sandbox was built for %s. Start a new conversation, and reset the sandbox if it is persistent.", now, built)
}

// policiesOf returns every permission policy that restricts a conversation.
func policiesOf(c db.Conversation, a agent.Agent) ([]permission.Policy, error) {
	policies, err := decode[[]permission.Policy](c.InheritedPolicies)
	if err != nil {
		return nil, err
	}
	own, err := decode[permission.Policy](db.String(c.PermissionPolicy))
	return slices.DeleteFunc(append(policies, a.PermissionPolicy, own), func(p permission.Policy) bool { return !p.Restricts() }), err
}
