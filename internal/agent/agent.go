// Package agent holds agents: a runtime, a model, and the instructions, tools
// and limits that they work under.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const kind = "agent"

// Agent is an agent as the server knows it.
type Agent struct {
	client.Agent
	// NetworkEnvironmentID is the environment whose network policy binds it:
	// its own, even after that is deleted, until it is given another.
	NetworkEnvironmentID string
}

// Service manages agents.
type Service struct {
	// SandboxProviders are those that an agent may name.
	SandboxProviders []string

	// OnEnvironmentChange runs before an agent's row gets another environment.
	OnEnvironmentChange store.Hooks
	// OnDelete runs before an agent's row goes.
	OnDelete store.Hooks
}

// New returns the service of a server on which the named sandbox providers are enabled.
func New(sandboxProviders []string) *Service { return &Service{SandboxProviders: sandboxProviders} }

// Get reads an agent.
func (s *Service) Get(ctx context.Context, q *db.Queries, userID, id string) (Agent, error) {
	row, err := q.GetAgent(ctx, db.GetAgentParams{UserID: userID, ID: id})
	if err != nil {
		return Agent{}, store.OrMissing(err, kind)
	}
	return fromRow(row)
}

// List returns the tenant's agents that pass filter, newest first.
func (s *Service) List(ctx context.Context, q *db.Queries, userID string, filter client.AgentFilter) ([]client.Agent, error) {
	rows, err := q.ListAgents(ctx, userID)
	if err != nil {
		return nil, err
	}
	agents := []client.Agent{}
	for _, row := range rows {
		// Matched here, since the stores fold case differently outside ASCII.
		if !strings.Contains(strings.ToLower(row.Name), strings.ToLower(filter.Search)) {
			continue
		}
		a, err := fromRow(row)
		if err != nil {
			return nil, err
		}
		if inList(filter.Runtime, a.Runtime) && inList(filter.EnvironmentID, cmp.Or(db.String(a.EnvironmentID), "none")) &&
			agrees(filter.HasSkills, len(a.Skills) > 0) && agrees(filter.HasMCP, len(a.MCPServers) > 0) {
			agents = append(agents, a.Agent)
		}
	}
	return agents, nil
}

func inList(list, value string) bool {
	return list == "" || slices.Contains(strings.Split(strings.ReplaceAll(list, " ", ""), ","), value)
}

func agrees(flag string, fact bool) bool {
	return flag == "" || (flag == "true" || flag == "1") == fact
}

// Named returns the id of the agent with a name, or "".
func (s *Service) Named(ctx context.Context, q *db.Queries, userID, name string) (string, error) {
	return store.IgnoreNoRows(q.FindAgentByName(ctx, db.FindAgentByNameParams{UserID: userID, Name: name}))
}

// Create makes an agent.
func (s *Service) Create(ctx context.Context, tx *store.Tx, userID string, input client.AgentInput) (client.Agent, error) {
	return s.save(ctx, tx, userID, Agent{Agent: client.Agent{ID: uuid.NewString()}}, input)
}

// Update changes the fields that are present in input.
func (s *Service) Update(ctx context.Context, tx *store.Tx, userID, id string, input client.AgentInput) (client.Agent, error) {
	current, err := s.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return client.Agent{}, err
	}
	return s.save(ctx, tx, userID, current, input)
}

func (s *Service) save(ctx context.Context, tx *store.Tx, userID string, a Agent, input client.AgentInput) (client.Agent, error) {
	created, oldEnvironment := a.InsertedAt.IsZero(), db.String(a.EnvironmentID)
	assign(&a.Agent, input)
	problems := s.check(a.AgentSettings, input)
	if err := s.checkReferences(ctx, tx.Queries, userID, a.Agent, problems); err != nil {
		return a.Agent, err
	}
	if environment := db.String(a.EnvironmentID); environment != oldEnvironment {
		a.NetworkEnvironmentID = environment
		if !created {
			if err := s.OnEnvironmentChange.Run(ctx, tx, userID, a.ID); err != nil {
				return a.Agent, err
			}
		}
	}
	settings, err := json.Marshal(a.AgentSettings)
	if err != nil {
		return a.Agent, err
	}
	err = tx.PutAgent(ctx, db.PutAgentParams{
		ID: a.ID, UserID: userID, Name: a.Name, Settings: string(settings),
		EnvironmentID: a.EnvironmentID, NetworkEnvironmentID: a.NetworkEnvironmentID, UpdatedAt: db.Now(),
	})
	if err != nil {
		return a.Agent, err
	}
	if err := audit.Record(ctx, tx, audit.Saved(userID, kind, a.ID, a.Name, created, input)); err != nil {
		return a.Agent, err
	}
	a, err = s.Get(ctx, tx.Queries, userID, a.ID)
	return a.Agent, err
}

// checkReferences adds the problems that only other rows can show, and returns all of them.
func (s *Service) checkReferences(ctx context.Context, q *db.Queries, userID string, a client.Agent, problems fault.Fields) error {
	if holder, err := s.Named(ctx, q, userID, a.Name); err != nil {
		return err
	} else if holder != "" && holder != a.ID {
		problems.Add("name", fault.Taken)
	}
	if a.EnvironmentID != nil {
		if _, err := q.GetEnvironment(ctx, db.GetEnvironmentParams{UserID: userID, ID: *a.EnvironmentID}); store.IsNoRows(err) {
			problems.Add("environment_id", "does not exist")
		} else if err != nil {
			return err
		}
	}
	if err := checkEndpoint(ctx, q, userID, a.AgentSettings, problems); err != nil {
		return err
	}
	return problems.Err()
}

// Delete removes an agent.
func (s *Service) Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	a, err := s.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return err
	}
	if err := s.OnDelete.Run(ctx, tx, userID, id); err != nil {
		return err
	}
	if err := tx.DeleteAgent(ctx, db.DeleteAgentParams{UserID: userID, ID: id}); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Deleted(userID, kind, id, a.Name))
}

func fromRow(row db.Agent) (Agent, error) {
	a := Agent{NetworkEnvironmentID: row.NetworkEnvironmentID, Agent: client.Agent{
		ID: row.ID, EnvironmentID: row.EnvironmentID, ACP: true,
		ConversationCount: row.ConversationCount, AvatarMediaType: row.AvatarMediaType,
		InsertedAt: row.InsertedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds(),
	}}
	err := json.Unmarshal([]byte(row.Settings), &a.AgentSettings)
	return a, err
}
