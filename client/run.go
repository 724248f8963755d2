package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"
)

// RunOptions says where a prompt runs.
type RunOptions struct {
	// Agent, Vault and Environment are names or ids. Only Agent is required.
	Agent, Vault, Environment string
	// Launch holds any other setting.
	Launch Launch
	// OnEvent is shown each event of the turn, with its blocks. It may call [Client.Answer].
	OnEvent func(Event)
}

// RunResult is how a turn went.
type RunResult struct {
	ConversationID string
	TurnID         string
	Text           string
	ToolsUsed      []string
}

// TurnError is a turn that did not complete.
type TurnError struct {
	// State is failed, interrupted or withdrawn.
	State      string
	Reason     string
	StopReason string
	ExitCode   *int
}

func (e *TurnError) Error() string {
	if e.State == TurnFailed {
		return "the turn failed: " + cmp.Or(e.Reason, e.StopReason)
	}
	return "the turn was " + e.State
}

// TurnError returns a [*TurnError] if this event ends a turn that did not complete, and otherwise nil.
func (e Event) TurnError() error {
	if !e.EndsTurn() || slices.Contains([]string{"done", "steered", "superseded"}, e.State) {
		return nil
	}
	stage := e.StageData()
	return &TurnError{e.State, stage.Reason, stage.StopReason, stage.ExitCode}
}

// Run starts a conversation, and waits for its reply, through restarts of the server.
// A turn that does not complete gives a [*TurnError] beside what it had said. When
// ctx ends, the turn goes on: see [Client.Interrupt].
func (c *Client) Run(ctx context.Context, prompt string, options RunOptions) (RunResult, error) {
	if prompt == "" {
		return RunResult{}, errors.New("the prompt is empty")
	}
	id, turn, err := c.Start(ctx, prompt, options)
	if err != nil {
		return RunResult{ConversationID: id}, err
	}
	return c.Wait(ctx, id, turn, options.OnEvent)
}

// Start is Run without the wait. With no prompt it only prepares the sandbox.
// If the launch's channel has a conversation, the prompt goes to that one.
func (c *Client) Start(ctx context.Context, prompt string, options RunOptions) (id string, turn Accepted, err error) {
	launch := options.Launch
	launch.Prompt = prompt
	if launch.AgentID, err = AgentNames.ID(ctx, c, cmp.Or(options.Agent, launch.AgentID)); err != nil {
		return "", turn, err
	}
	if launch.VaultID, err = VaultNames.ID(ctx, c, cmp.Or(options.Vault, launch.VaultID)); err != nil {
		return "", turn, err
	}
	if launch.EnvironmentID, err = EnvironmentNames.ID(ctx, c, cmp.Or(options.Environment, launch.EnvironmentID)); err != nil {
		return "", turn, err
	}
	launched, err := Repeat(ctx, func(ctx context.Context) (Launched, error) { return c.Launch(ctx, launch) })
	if id = launched.Data.ID; launched.Meta.TurnID != nil {
		turn.TurnID = *launched.Meta.TurnID
	} else if launched.Meta.Resumed && prompt != "" {
		if key, ok := ctx.Value(idempotencyKey{}).(string); ok {
			ctx = WithIdempotencyKey(ctx, key+"/prompt")
		}
		turn, err = c.Submit(ctx, id, Prompt{Prompt: prompt, Images: launch.Images, Queue: launch.Queue})
	}
	return id, turn, err
}

// Send is Run for a conversation's next turn. onEvent may be nil.
func (c *Client) Send(ctx context.Context, id string, prompt Prompt, onEvent func(Event)) (RunResult, error) {
	turn, err := c.Submit(ctx, id, prompt)
	if err != nil {
		return RunResult{ConversationID: id}, err
	}
	return c.Wait(ctx, id, turn, onEvent)
}

// Submit is Prompt under [Repeat].
func (c *Client) Submit(ctx context.Context, id string, prompt Prompt) (Accepted, error) {
	return Repeat(ctx, func(ctx context.Context) (Accepted, error) { return c.Prompt(ctx, id, prompt) })
}

// Wait follows an accepted prompt to the end of its turn. onEvent may be nil.
func (c *Client) Wait(ctx context.Context, id string, turn Accepted, onEvent func(Event)) (result RunResult, failure error) {
	result = RunResult{ConversationID: id, TurnID: turn.TurnID}
	var text []byte
	for event, err := range c.FollowTurn(ctx, id, turn) {
		if failure = cmp.Or(err, event.TurnError()); err == nil && onEvent != nil {
			onEvent(event)
		}
		for _, block := range event.Blocks {
			if block.Kind == "text" {
				text = append(text, block.Body...)
			} else if block.Kind == "tool_use" && !slices.Contains(result.ToolsUsed, block.Name) {
				result.ToolsUsed = append(result.ToolsUsed, block.Name)
			}
		}
	}
	result.Text = string(text)
	return result, failure
}

var repeatPauses = []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second}

// Repeat makes a launch, fork, prompt or message under an idempotency key, and
// makes it again, up to three times, if its answer is lost.
func Repeat[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	if ctx.Value(idempotencyKey{}) == nil {
		ctx = WithIdempotencyKey(ctx, rand.Text())
	}
	for attempt := 0; ; attempt++ {
		answer, err := request(ctx)
		refusal, refused := errors.AsType[*Error](err)
		answered := refused && refusal.Status != http.StatusBadGateway && refusal.Status != http.StatusGatewayTimeout
		if err == nil || answered || attempt == len(repeatPauses) {
			return answer, err
		}
		select {
		case <-time.After(repeatPauses[attempt]):
		case <-ctx.Done():
			return answer, err
		}
	}
}
