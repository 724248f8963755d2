package conversation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"fountain/internal/agent"
	"fountain/internal/egress"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/machine"
	"fountain/internal/permission"
	"fountain/internal/runtimes"
	"fountain/internal/sandbox"
	"fountain/internal/store/db"
)

const oauthProvider = "claude_code_oauth_token"

// plan is everything that an adapter is started with, except its token. A turn
// whose plan differs from its adapter's gets a new adapter.
type plan struct {
	Launch      runtimes.Launch
	MCPServers  json.RawMessage
	Policies    []permission.Policy
	CheckScript string

	// secrets are the values to hide in its output, and brokered the names of those that it never sees.
	secrets, brokered []string
}

// sources is what an environment and a vault give a conversation.
type sources struct {
	variables map[string]string
	secrets   map[string]string // the vault's over the environment's
	hidden    []string          // every secret's value, shadowed ones included
}

// credentials reads a conversation's sources and picks its model credential.
func (e *Engine) credentials(ctx context.Context, q *db.Queries, c db.Conversation, a agent.Agent, environmentID string) (runtimes.Credential, sources, error) {
	from, err := e.sources(ctx, q, c.UserID, environmentID, db.String(c.VaultID))
	runtime, known := runtimes.Lookup(c.Runtime)
	if err != nil || !known || !runtime.NeedsModel() {
		return runtimes.Credential{}, from, err
	}
	if accepted := runtime.Accepts(a.Model); a.ModelEndpointID != nil && len(accepted) > 0 {
		// An agent will not start without a key. The gateway replaces this one with the endpoint's.
		apiKey := accepted[len(accepted)-1]
		apiKey.Value = egress.Placeholder(apiKey.Variable)
		return apiKey, from, nil
	}
	held, err := e.Accounts.InferenceCredentials(ctx, q, c.UserID)
	if err != nil {
		return runtimes.Credential{}, from, err
	}
	if c.OauthRefused && held["anthropic_api_key"] != "" {
		delete(held, oauthProvider)
	}
	credential, ok := runtime.Credential(a.Model, held, merged(from.variables, from.secrets))
	if !ok {
		accepted := runtime.Accepts(a.Model)
		if len(accepted) == 0 {
			return credential, from, fault.New(fault.Invalid, "no_inference_credential", "The %s runtime cannot use the model %q.", c.Runtime, a.Model)
		}
		last := accepted[len(accepted)-1]
		err = fault.New(fault.Invalid, "no_inference_credential",
			"The account has no credential for %s. Set one with PUT /api/account/inference-credentials/%s, or add the secret %s.", a.Model, last.Provider, last.Variable)
	}
	return credential, from, err
}

func (e *Engine) sources(ctx context.Context, q *db.Queries, userID, environmentID, vaultID string) (from sources, err error) {
	var ofEnvironment, ofVault map[string]string
	if environmentID != "" {
		environment, err := e.Environments.Get(ctx, q, userID, environmentID)
		if err != nil {
			return from, err
		}
		from.variables = environment.EnvVars
		if ofEnvironment, err = e.Environments.Secrets(ctx, q, userID, environmentID); err != nil {
			return from, err
		}
	}
	if vaultID != "" {
		ofVault, err = e.Vaults.Secrets(ctx, q, userID, vaultID)
	}
	from.secrets = merged(ofEnvironment, ofVault)
	from.hidden = slices.AppendSeq(slices.Collect(maps.Values(ofEnvironment)), maps.Values(ofVault))
	return from, err
}

// seenIn returns the variables and secrets as a sandbox sees them, which is as placeholders where they are brokered.
func (from sources) seenIn(kit map[string]string) map[string]string {
	own := merged(from.variables)
	for name := range from.secrets {
		own[name] = kit[name]
	}
	return own
}

// merged joins maps, the later winning.
func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// plan works out a conversation's adapter from its agent, environment and vault as they are now.
func (e *Engine) plan(ctx context.Context, q *db.Queries, c db.Conversation) (*plan, error) {
	a, err := e.agentOf(ctx, q, c)
	if err != nil {
		return nil, err
	}
	runtime, policies, err := runtimeFor(c, a)
	if err != nil {
		return nil, err
	}
	sb, err := machine.Get(ctx, q, c.UserID, c.SandboxID)
	if err != nil {
		return nil, err
	}
	credential, from, err := e.credentials(ctx, q, c, a, db.String(sb.EnvironmentID))
	if err != nil {
		return nil, err
	}
	kit, err := e.Gateway.Equip(ctx, q, scopeOf(sb), credential, from.secrets)
	if err != nil {
		return nil, err
	}
	p := &plan{
		Launch: runtime.Launch(runtimes.Setup{
			Model: a.Model, Command: a.RuntimeCommand, System: a.System, Policies: policies, ChatCompletions: kit.ChatCompletions,
		}),
		Policies: policies, secrets: append(from.hidden, credential.Value), brokered: kit.BrokeredKeys,
	}
	p.Launch.Dir, p.CheckScript = cmp.Or(c.Cwd, p.Launch.Dir), strings.TrimSpace(a.CheckScript)
	own := from.seenIn(kit.Env)
	servers, err := e.withHostedTools(ctx, q, c, a.MCPServers)
	if err != nil {
		return nil, err
	}
	if p.MCPServers, err = mcpServers(servers, own); err != nil {
		return nil, err
	}
	user, err := e.Accounts.Get(ctx, q, c.UserID)
	if err != nil {
		return nil, err
	}
	variables := merged(kit.Env, e.identity(c, a.Name, user.Email), own)
	p.Launch.Files = slices.Concat(p.Launch.Files, kit.Files, skillFiles(runtime.SkillsDir(), a.Skills, c.ApiAccess), []guest.File{envFile(variables)})
	if ownPath := own["PATH"]; ownPath != "" {
		p.Launch.Env["PATH"] = ownPath + ":" + p.Launch.Env["PATH"]
	}
	// The runtime's own settings come last, since they carry the permission policy.
	p.Launch.Env = merged(variables, p.Launch.Env)
	return p, nil
}

// bothFamilies names a variable under the product's name and under its hosted service's.
func bothFamilies(into map[string]string, name, value string) {
	into["FOUNTAIN_"+name], into["MANAGOAT_"+name] = value, value
}

func (e *Engine) identity(c db.Conversation, agentName, email string) map[string]string {
	variables := map[string]string{
		"GIT_AUTHOR_NAME": agentName, "GIT_AUTHOR_EMAIL": email, "GIT_COMMITTER_NAME": agentName, "GIT_COMMITTER_EMAIL": email,
		"SANDBOX_URL": e.PreviewURL(c.SandboxID),
	}
	bothFamilies(variables, "BASE_URL", egress.APIURL)
	bothFamilies(variables, "CONVERSATION_ID", c.ID)
	bothFamilies(variables, "SANDBOX_ID", c.SandboxID)
	return variables
}

var shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// envFile is the variables for a shell to source. The token is not among them.
func envFile(variables map[string]string) guest.File {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if shellName.MatchString(name) {
			text.WriteString(name + "='" + strings.ReplaceAll(variables[name], "'", `'\''`) + "'\n")
		}
	}
	return guest.File{Path: path.Join(sandbox.Home, ".env"), Data: []byte(text.String()), Mode: 0o600}
}

func (p *plan) fingerprint() string {
	sum := sha256.Sum256([]byte(encode(p)))
	return hex.EncodeToString(sum[:])
}

// process returns the adapter to start. token is empty for a conversation with no API access.
func (p *plan) process(id, token string) guest.Process {
	tokens := map[string]string{}
	if token != "" {
		bothFamilies(tokens, "TOKEN", token)
	}
	return guest.Process{ID: id, Argv: p.Launch.Argv, Env: environ(merged(tokens, p.Launch.Env)), Dir: p.Launch.Dir, Files: p.Launch.Files}
}

func environ(variables map[string]string) (pairs []string) {
	for name, value := range variables {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}
