package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	os.Exit(m.Run())
}

func ExampleClient_Run() {
	c := client.New(os.Getenv("FOUNTAIN_BASE_URL"), os.Getenv("FOUNTAIN_API_KEY"))
	result, err := c.Run(context.Background(), "Fix the failing test", client.RunOptions{Agent: "fixer", Vault: "github"})
	if failed, ok := errors.AsType[*client.TurnError](err); ok {
		fmt.Println("the agent gave up:", failed.Reason)
	}
	fmt.Println(result.Text)
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func TestRunAndItsErrors(t *testing.T) {
	s, ctx := servertest.StartSQLite(t, nil), t.Context()
	s.Owner.ScriptedAgent(servertest.Object{"name": "Fixer"})
	c, options := s.Owner.Client, client.RunOptions{Agent: "fixer"}
	result, err := c.Run(ctx, "#say a\n#shell true\n#say b", options)
	if err != nil || result.Text != "ab" || len(result.ToolsUsed) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
	id := result.ConversationID
	result, err = c.Send(ctx, id, client.Prompt{Prompt: "#say half\n#stop max_tokens"}, nil)
	if failed, ok := errors.AsType[*client.TurnError](err); !ok || failed.StopReason != "max_tokens" || result.Text != "half" {
		t.Errorf("got %+v, %v", result, err)
	}
	if _, err := c.Prompt(ctx, id, client.Prompt{Prompt: "#hang"}); err != nil {
		t.Fatal(err)
	}
	second := func(_ any, err error) error { return err }
	for kind, err := range map[error]error{
		client.ErrBusy:         second(c.Send(ctx, id, client.Prompt{Prompt: "x"}, nil)),
		client.ErrNotFound:     second(c.Run(ctx, "x", client.RunOptions{Agent: "nobody"})),
		client.ErrInvalid:      second(c.CreateVault(ctx, client.VaultInput{})),
		client.ErrUnauthorized: second(s.Anonymous.Me(ctx)),
		client.ErrForbidden:    second(s.NewUser().AdminSandboxes(ctx)),
	} {
		if !errors.Is(err, kind) {
			t.Errorf("%v is not %q", err, kind)
		}
	}
}

func TestALaunchWhoseAnswerIsLostRunsOnce(t *testing.T) {
	s, lost := servertest.StartSQLite(t, nil), false
	c := client.New(s.URL, s.Owner.APIKey)
	c.HTTP = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		resp, err := s.Owner.HTTP.Transport.RoundTrip(r)
		if err == nil && !lost {
			lost = true
			return nil, errors.Join(errors.New("the connection broke"), resp.Body.Close())
		}
		return resp, err
	})}
	result, err := c.Run(t.Context(), "hi", client.RunOptions{Agent: s.Owner.ScriptedAgent()})
	if count := s.Count("SELECT count(*) FROM conversations"); err != nil || result.Text != "echo: hi" || count != 1 {
		t.Errorf("got %+v, %v, and %d conversations", result, err, count)
	}
}

func TestAStreamFromNowMissesNothingIfItBreaksBeforeItsFirstEvent(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	talk := s.Owner.Start(s.Owner.ScriptedAgent(), "before")
	talk.Reply()
	var once sync.Once
	c := client.New(s.URL, s.Owner.APIKey)
	c.HTTP = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		resp, err := s.Owner.HTTP.Transport.RoundTrip(r)
		once.Do(func() {
			_ = resp.Body.Close()
			talk.Say("meanwhile")
			talk.Send("after")
		})
		return resp, err
	})}
	var said []string
	for event, err := range c.StreamAll(t.Context(), client.EventQuery{Blocks: true}) {
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range event.Blocks {
			said = append(said, block.Body)
		}
		if event.EndsTurn() && event.TurnID == talk.TurnID {
			break
		}
	}
	if !slices.Equal(said, []string{"echo: meanwhile", "echo: after"}) {
		t.Errorf("got %q", said)
	}
}

func TestAStreamThatClosesEmptyIsReopenedSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		opened, c := 0, client.New("http://fountain.test", "key")
		c.HTTP = &http.Client{Transport: transport(func(*http.Request) (*http.Response, error) {
			if opened++; opened > 50 {
				cancel()
			}
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		})}
		for _, err := range c.StreamAll(ctx, client.EventQuery{}) {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("after %d connections: %v", opened, err)
			}
		}
	})
}
