package agent

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/permission"
	"fountain/internal/runtimes"
	"fountain/internal/store/db"
)

// The sandbox modes.
const (
	Ephemeral  = "ephemeral"
	Persistent = "persistent"
)

func assign(a *client.Agent, input client.AgentInput) {
	input.Name.AssignTo(&a.Name)
	input.Description.AssignTo(&a.Description)
	input.System.AssignTo(&a.System)
	input.Runtime.AssignTo(&a.Runtime)
	input.RuntimeCommand.AssignTo(&a.RuntimeCommand)
	input.Model.AssignTo(&a.Model)
	input.ModelEndpointID.AssignTo(&a.ModelEndpointID)
	input.EnvironmentID.AssignTo(&a.EnvironmentID)
	input.SandboxProvider.AssignTo(&a.SandboxProvider)
	input.SandboxMode.AssignTo(&a.SandboxMode)
	input.Skills.AssignTo(&a.Skills)
	input.MCPServers.AssignTo(&a.MCPServers)
	input.AllowedVaultIDs.AssignTo(&a.AllowedVaultIDs)
	input.AllowedEnvironmentIDs.AssignTo(&a.AllowedEnvironmentIDs)
	input.SpawnVaultIDs.AssignTo(&a.SpawnVaultIDs)
	input.PermissionPolicy.AssignTo(&a.PermissionPolicy)
	input.Budget.AssignTo(&a.Budget)
	input.CheckScript.AssignTo(&a.CheckScript)
	input.Metadata.AssignTo(&a.Metadata)

	a.SandboxMode = cmp.Or(a.SandboxMode, Ephemeral)
	a.EnvironmentID = db.Null(db.String(a.EnvironmentID))
	a.SandboxProvider = db.Null(db.String(a.SandboxProvider))
	a.ModelEndpointID = db.Null(db.String(a.ModelEndpointID))
	if a.Skills == nil {
		a.Skills = []client.Skill{}
	}
	if a.MCPServers == nil {
		a.MCPServers = map[string]client.MCPServer{}
	}
	if a.SpawnVaultIDs == nil {
		a.SpawnVaultIDs = []string{}
	}
	if a.PermissionPolicy == nil {
		a.PermissionPolicy = map[string]string{}
	}
	if a.Metadata == nil {
		a.Metadata = client.Metadata{}
	}
}

func (s *Service) check(a client.AgentSettings, input client.AgentInput) fault.Fields {
	problems := fault.Fields{}
	problems.Require("name", a.Name, fault.MaxName)
	checkRuntime(problems, a)
	if len(a.CheckScript) > guest.MaxArgument {
		problems.Add("check_script", fmt.Sprintf("must have at most %d bytes", guest.MaxArgument))
	}
	CheckBudget(problems, a.Budget)
	if a.SandboxMode != Ephemeral && a.SandboxMode != Persistent {
		problems.Add("sandbox_mode", "must be ephemeral or persistent")
	}
	// An agent whose provider was turned off since can still be edited.
	if input.SandboxProvider.Present && a.SandboxProvider != nil && !slices.Contains(s.SandboxProviders, *a.SandboxProvider) {
		problems.Add("sandbox_provider", "must be enabled on this server: "+strings.Join(s.SandboxProviders, ", "))
	}
	for field, ids := range map[string][]string{
		"allowed_vault_ids": a.AllowedVaultIDs, "allowed_environment_ids": a.AllowedEnvironmentIDs, "spawn_vault_ids": a.SpawnVaultIDs,
	} {
		for i, id := range ids {
			if parsed, err := uuid.Parse(id); err != nil {
				problems.Add(field, fmt.Sprintf("entry %d: must be an id", i))
			} else {
				ids[i] = parsed.String()
			}
		}
	}
	inline := map[string]bool{}
	for i, skill := range a.Skills {
		problem := checkSkill(skill)
		if skill.Content != "" && inline[skill.Name] {
			problem = "name is used by an earlier entry"
		}
		inline[skill.Name] = inline[skill.Name] || skill.Content != ""
		if problem != "" {
			problems.Add("skills", fmt.Sprintf("entry %d: %s", i, problem))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.MCPServers)) {
		if problem := checkMCPServer(name, a.MCPServers[name]); problem != "" {
			problems.Add("mcp_servers", fmt.Sprintf("%.80q: %s", name, problem))
		}
	}
	return problems
}

// CheckBudget records what is wrong with a budget, which may be nil.
func CheckBudget(problems fault.Fields, b *client.Budget) {
	const most = 1e12 // so that seconds can be counted in millionths
	if b != nil && (min(b.Tokens, b.Seconds, b.Conversations) < 0 || max(b.Tokens, b.Seconds, b.Conversations) > most) {
		problems.Add("budget", "must have limits from 0, for none, to a million million")
	}
}

func checkRuntime(problems fault.Fields, a client.AgentSettings) {
	policy := permission.Policy(a.PermissionPolicy)
	policyErr := policy.Validate()
	switch runtime, known := runtimes.Lookup(a.Runtime); {
	case a.Runtime == "":
		problems.Add("runtime", fault.Blank)
	case !known:
		problems.Add("runtime", "must be one of: "+strings.Join(runtimes.Names(), ", "))
	default:
		if err := runtime.CheckModel(a.Model); err != nil {
			problems.Add("model", err.Error())
		}
		if policyErr == nil {
			policyErr = runtime.CheckPolicy(policy)
		}
	}
	if policyErr != nil {
		problems.Add("permission_policy", policyErr.Error())
	}
	if a.Runtime == "acp" && strings.TrimSpace(a.RuntimeCommand) == "" {
		problems.Add("runtime_command", fault.Blank)
	}
}

var (
	githubName   = regexp.MustCompile(`^[A-Za-z0-9._][A-Za-z0-9._/-]*$`)
	githubSource = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*(/[A-Za-z0-9._-]+)+$`)
)

func checkSkill(skill client.Skill) string {
	switch inline := skill.Content != ""; {
	case inline == (skill.Source != ""):
		return "needs exactly one of content and source"
	case inline && skill.Ref != "":
		return "ref goes only with source"
	case inline && strings.TrimSpace(skill.Name) == "":
		return "name " + fault.Blank
	case inline && (strings.ContainsAny(skill.Name, "/\\\r\n") || skill.Name[0] == '.' || len(skill.Name) > fault.MaxName):
		return "name must be usable as a directory's name"
	case inline:
		return ""
	case !githubSource.MatchString(skill.Source) || strings.Contains(skill.Source, ".."):
		return "source must be owner/repo on GitHub"
	}
	for _, text := range []string{skill.Name, skill.Ref} {
		if text != "" && (!githubName.MatchString(text) || strings.Contains(text, "..")) {
			return "name and ref may hold only letters, digits and . _ / -"
		}
	}
	return ""
}

func checkMCPServer(name string, server client.MCPServer) string {
	local := server.Command != ""
	switch {
	case strings.TrimSpace(name) == "":
		return "the name " + fault.Blank
	case local == (server.URL != ""):
		return "needs exactly one of command and url"
	case local && server.Type != "" && server.Type != "stdio":
		return "type must be stdio for a command"
	case !local && server.Type != "" && server.Type != "http" && server.Type != "sse":
		return "type must be http or sse for a url"
	}
	return ""
}
