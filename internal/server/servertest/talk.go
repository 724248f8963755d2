package servertest

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/testkit/scriptedagent"
)

// Object is a JSON object in a request.
type Object = map[string]any

func withAll(base Object, more []Object) Object {
	for _, fields := range more {
		maps.Copy(base, fields)
	}
	return base
}

// Make creates something under /api, such as "vaults", with a random name, and returns its id.
func (u *User) Make(kind string, fields ...Object) string {
	u.t.Helper()
	return u.Post("/api/"+kind, withAll(Object{"name": rand.Text()}, fields)).Is(http.StatusCreated).String("data.id")
}

// ScriptedAgent makes an agent that runs this test binary, whose TestMain must call scriptedagent.RunIfAsked.
func (u *User) ScriptedAgent(fields ...Object) string {
	u.t.Helper()
	return u.Make("agents", withAll(Object{"runtime": "acp", "runtime_command": scriptedagent.Command()}, fields))
}

// Talk is a conversation under test.
type Talk struct {
	*User
	ID string
	// TurnID is the turn of its latest prompt.
	TurnID string
}

// Start launches a conversation, and does not wait for it.
func (u *User) Start(agentID, prompt string, fields ...Object) *Talk {
	u.t.Helper()
	launched := u.Post("/api/conversations", withAll(Object{"agent_id": agentID, "prompt": prompt}, fields)).Is(http.StatusCreated)
	return &Talk{User: u, ID: launched.String("data.id"), TurnID: launched.String("meta.turn_id")}
}

// Path is the conversation's address, with more after it.
func (c *Talk) Path(more string) string { return "/api/conversations/" + c.ID + more }

// Read gets the conversation.
func (c *Talk) Read() Response {
	c.t.Helper()
	return c.Get(c.Path("")).Is(http.StatusOK)
}

// Send prompts it, and does not wait.
func (c *Talk) Send(prompt string, fields ...Object) *Talk {
	c.t.Helper()
	c.TurnID = c.Post(c.Path("/prompts"), withAll(Object{"prompt": prompt}, fields)).Is(http.StatusOK).String("turn_id")
	return c
}

// Await returns the first event in its log that matches, when there is one.
func (c *Talk) Await(what string, matches func(client.Event) bool) client.Event {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
	defer cancel()
	for event, err := range c.Stream(ctx, c.ID, client.EventQuery{Blocks: true}) {
		if err == nil && matches(event) {
			return event
		}
	}
	c.t.Fatalf("never saw %s; the stages were: %s", what, c.Stages())
	return client.Event{}
}

// AwaitStage waits for a stage event such as "request/started", in the latest turn if it belongs to one.
func (c *Talk) AwaitStage(stage string) client.Event {
	c.t.Helper()
	return c.Await(stage, func(e client.Event) bool {
		return e.Stage+"/"+e.State == stage && (e.TurnID == "" || e.TurnID == c.TurnID)
	})
}

// AwaitText waits until the latest turn has written text in one event.
func (c *Talk) AwaitText(text string) {
	c.t.Helper()
	c.Await(text, func(e client.Event) bool { return e.TurnID == c.TurnID && strings.Contains(e.Data, text) })
}

// Ended waits for the latest turn to end, and fails the test unless it has that status.
func (c *Talk) Ended(status string) client.Turn {
	c.t.Helper()
	c.Await("the turn's end", func(e client.Event) bool { return e.EndsTurn() && e.TurnID == c.TurnID })
	turn, err := c.Turn(c.t.Context(), c.ID, c.TurnID)
	if err != nil || turn.Status != status {
		c.t.Fatalf("the turn is not %s: %s, %v", status, c.Get(c.Path("/turns/"+c.TurnID)).Body, err)
	}
	return turn
}

// Reply waits for the latest turn to complete, and returns what the agent said.
func (c *Talk) Reply() string {
	c.t.Helper()
	return *c.Ended(client.TurnCompleted).Reply
}

// Say prompts it and returns the reply.
func (c *Talk) Say(prompt string) string {
	c.t.Helper()
	return c.Send(prompt).Reply()
}

// Fails waits for the latest turn to fail for a reason that contains why.
func (c *Talk) Fails(why string) client.Turn {
	c.t.Helper()
	turn := c.Ended(client.TurnFailed)
	if !strings.Contains(*turn.Failure, why) {
		c.t.Fatalf("the turn failed with %q, want %q", *turn.Failure, why)
	}
	return turn
}

// Log returns all of its events on the given streams, with blocks.
func (c *Talk) Log(streams ...string) (events []client.Event) {
	c.t.Helper()
	for query := (client.EventQuery{Streams: streams, Blocks: true, Limit: 1000}); ; query.After = events[len(events)-1].ID {
		page, err := c.Events(context.WithoutCancel(c.t.Context()), c.ID, query)
		if err != nil {
			c.t.Fatal(err)
		}
		if events = append(events, page.Data...); !page.Meta.HasMore {
			return events
		}
	}
}

// Stages returns its stage events as words: "provision/started provision/done".
func (c *Talk) Stages() string {
	c.t.Helper()
	var words []string
	for _, event := range c.Log("stage") {
		words = append(words, event.Stage+"/"+event.State)
	}
	return strings.Join(words, " ")
}

// HasStages fails the test unless its stage events end with those given.
func (c *Talk) HasStages(last string) {
	c.t.Helper()
	if stages := c.Stages(); !strings.HasSuffix(stages, last) {
		c.t.Fatalf("the stages are\n%s\nand should end with\n%s", stages, last)
	}
}
