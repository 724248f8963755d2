package agent

import (
	"context"

	"fountain/client"
	"fountain/internal/endpoint"
	"fountain/internal/fault"
	"fountain/internal/runtimes"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// checkEndpoint records why an agent could not use the model endpoint that it names.
func checkEndpoint(ctx context.Context, q *db.Queries, userID string, a client.AgentSettings, problems fault.Fields) error {
	runtime, known := runtimes.Lookup(a.Runtime)
	if a.ModelEndpointID == nil || !known {
		return nil
	}
	const field = "model_endpoint_id"
	row, err := q.GetModelEndpoint(ctx, db.GetModelEndpointParams{UserID: userID, ID: *a.ModelEndpointID})
	switch vendor := endpoint.VendorOf(row.Protocol); {
	case store.IsNoRows(err):
		problems.Add(field, "does not exist")
	case err != nil:
		return err
	case !runtime.NeedsModel():
		problems.Add(field, "has no use with the "+a.Runtime+" runtime")
	case row.Protocol == client.ProtocolOpenAIChat && !runtime.ChatCompletions:
		problems.Add(field, "speaks Chat Completions, which only the opencode runtime does")
	case vendor != endpoint.VendorOfModel(a.Model):
		problems.Add(field, "speaks "+row.Protocol+", so the model must start with "+vendor.Provider+"/")
	}
	return nil
}

// RefuseIfEndpointInUse keeps a model endpoint that an agent names. Without it, that agent's prompts would go to the vendor.
func (s *Service) RefuseIfEndpointInUse(ctx context.Context, tx *store.Tx, userID, endpointID string) error {
	agents, err := s.List(ctx, tx.Queries, userID, client.AgentFilter{})
	for _, a := range agents {
		if db.String(a.ModelEndpointID) == endpointID {
			return fault.New(fault.Conflict, "model_endpoint_in_use", "The agent %q uses this endpoint. Change its model_endpoint_id first.", a.Name)
		}
	}
	return err
}
