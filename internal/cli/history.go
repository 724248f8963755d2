package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) searchCommand() *cobra.Command {
	var query client.SearchQuery
	var agent string
	cmd := listing(a, "search WORD...", "Search titles, prompts and replies", "CONVERSATION\tTURN\tIN\tTIME\tTEXT",
		func(ctx context.Context, c *client.Client, words []string) (hits []client.SearchHit, err error) {
			if query.AgentID, err = agents.ID(ctx, c, agent); err != nil {
				return nil, err
			}
			query.Text = strings.Join(words, " ")
			page, err := c.Search(ctx, query)
			return page.Data, err
		},
		func(h client.SearchHit) []any { return []any{h.ConversationID, h.TurnNumber, h.Kind, h.TS, h.Snippet} })
	flags := cmd.Flags()
	flags.StringVar(&agent, "agent", "", "only this agent's")
	flags.StringVar(&query.Since, "since", "", "from this ISO date or time")
	flags.StringVar(&query.Kinds, "in", "", "a comma list of title, prompt and reply")
	flags.IntVar(&query.Limit, "limit", 20, "how many, up to 100")
	flags.IntVar(&query.Offset, "offset", 0, "how many to skip")
	return cmd
}

func (a *app) auditCommand() *cobra.Command {
	var filter client.AuditFilter
	var limit int
	cmd := listing(a, "audit", "List what was done in the account, newest first", "TIME\tACTOR\tACTION\tRESOURCE\tADDRESS",
		func(ctx context.Context, c *client.Client, _ []string) ([]client.AuditEvent, error) {
			events := []client.AuditEvent{}
			for len(events) < limit {
				filter.Limit = min(limit-len(events), 500)
				page, err := c.Audit(ctx, filter)
				if events = append(events, page.Data...); err != nil || !page.Meta.HasMore {
					return events, err
				}
				filter.Before = *page.Meta.NextCursor
			}
			return events, nil
		},
		func(e client.AuditEvent) []any {
			return []any{e.InsertedAt, e.Actor, e.Action, e.ResourceID, e.RequestIP}
		})
	flags := cmd.Flags()
	flags.IntVar(&limit, "limit", 50, "how many")
	flags.StringVar(&filter.ActionPrefix, "action", "", "only actions that start so, such as vault")
	flags.StringVar(&filter.Since, "since", "", "from this ISO date or time")
	flags.StringVar(&filter.Until, "until", "", "up to this ISO date or time")
	return cmd
}
