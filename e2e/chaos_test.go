//go:build linux

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/server/servertest"
)

var chaosKills = flag.Int("kills", 12, "how many times the chaos test kills the server, on each store")

const (
	chaosConversations = 20
	chaosLines         = 60
	chaosSecret        = "zq-chaos-secret-7351"
)

// chatter prints numbered lines, and a secret in two writes, so that a crash can fall inside it.
// Run twice, it also prints a complaint.
func chatter(prompt int64) string {
	return fmt.Sprintf(`mkdir ran-%[2]d; i=0; while [ $i -lt %[1]d ]; do i=$((i+1)); echo "%[2]d:$i"
		if [ $((i %% 10)) = 0 ]; then printf %%s "${SECRET%%-*}"; sleep 0.1; echo "-${SECRET##*-}"; fi; done`, chaosLines, prompt)
}

// chaos is the state of one round.
type chaos struct {
	*server
	t            *testing.T
	agent, vault string
	prompts      atomic.Int64
	// conversations is how many talk at once, and exposes whether some may lose their agents and guests.
	conversations int
	exposes       bool
	machines      func() int

	mu    sync.Mutex
	lanes []*lane // every conversation so far
}

// lane is one conversation, with what its prompter and its subscriber saw.
type lane struct {
	id string
	// exposed is set if its agent and guest may be killed. Any other must complete every turn.
	exposed  bool
	accepted map[string]int64 // turn id to prompt number
	seen     []int64
}

var chaosSettings = []string{"RATE_LIMIT_PER_MINUTE=0", "SANDBOX_IDLE_TIMEOUT_MINUTES=0.02", "SANDBOX_FLEET_CEILING=1000"}

func TestChaos(t *testing.T) {
	eachStore(t, chaosSettings, func(t *testing.T, s *server) {
		c := &chaos{server: s, t: t, conversations: chaosConversations, exposes: true, machines: func() int { return len(s.machineDirs()) }}
		c.round(c.strike)
	})
}

// round keeps conversations talking while strike does its worst, and then audits them.
func (c *chaos) round(strike func(*rand.Rand) map[string]int) {
	t := c.t
	c.agent, c.vault = c.Admin.Make("agents", servertest.Object{"runtime": "shell"}), c.Admin.Make("vaults")
	c.Admin.Post("/api/vaults/"+c.vault+"/secrets", servertest.Object{"key": "SECRET", "value": chaosSecret}).Is(201)
	c.Admin.Start(c.agent, "true").Reply() // the first sandbox on a host builds the base

	storm, calm := context.WithCancel(t.Context())
	var prompters, subscribers sync.WaitGroup
	for i := range c.conversations {
		prompters.Go(func() { c.keepTalking(storm, c.exposes && i%2 == 0, &subscribers) })
	}
	killed := strike(rand.New(rand.NewPCG(1, 2)))
	calm()
	prompters.Wait()

	tally := c.settle()
	subscribers.Wait()
	for _, l := range c.lanes {
		c.audit(l, tally)
	}
	t.Logf("killed %v; %d conversations, %d turns, %d events", killed, len(c.lanes), tally["turns"], tally["events"])
	var report []string
	for _, fault := range []string{"lost", "duplicated", "reordered", "stuck turns", "prompts neither run nor visibly failed", "turns failed for no cause", "leaked secrets", "leaked machines"} {
		if report = append(report, fmt.Sprint(tally[fault], " ", fault)); tally[fault] > 0 {
			t.Fail()
		}
	}
	t.Log(strings.Join(report, ", "))
}

func pause(ctx context.Context, most time.Duration) {
	select {
	case <-time.After(rand.N(most)):
	case <-ctx.Done():
	}
}

// keepTalking prompts one conversation after another. A request that fails is simply made again.
func (c *chaos) keepTalking(storm context.Context, exposed bool, subscribers *sync.WaitGroup) {
	ctx := c.t.Context() // a request is not cancelled, so that its answer is known
	for storm.Err() == nil {
		number := c.prompts.Add(1)
		launched, err := c.Admin.Launch(ctx, client.Launch{AgentID: c.agent, VaultID: c.vault, Prompt: chatter(number)})
		if err != nil {
			pause(storm, 100*time.Millisecond)
			continue
		}
		l := &lane{id: launched.Data.ID, exposed: exposed, accepted: map[string]int64{*launched.Meta.TurnID: number}}
		c.mu.Lock()
		c.lanes = append(c.lanes, l)
		c.mu.Unlock()
		subscribers.Go(func() { c.subscribe(l) })

		for len(l.accepted) < 15 && storm.Err() == nil {
			pause(storm, 400*time.Millisecond)
			number := c.prompts.Add(1)
			if accepted, err := c.Admin.Prompt(ctx, l.id, client.Prompt{Prompt: chatter(number)}); err == nil {
				if l.accepted[accepted.TurnID] = number; rand.N(10) == 0 {
					pause(storm, 5*time.Second) // often long enough to be parked
				}
			}
		}
		for storm.Err() == nil && !c.endIfIdle(l.id) {
			pause(storm, 200*time.Millisecond)
		}
	}
}

func (c *chaos) endIfIdle(id string) bool {
	found, err := c.Admin.Conversation(c.t.Context(), id)
	return err == nil && found.Status != client.StatusPending && found.Status != client.StatusRunning && c.Admin.Terminate(c.t.Context(), id) == nil
}

// subscribe follows a conversation to its end, also hanging up of its own accord.
func (c *chaos) subscribe(l *lane) {
	for cursor := int64(0); ; {
		for event, err := range c.Admin.Stream(c.t.Context(), l.id, client.EventQuery{After: cursor}) {
			if err != nil {
				c.t.Errorf("follow %s: %v", l.id, err)
				return
			}
			if cursor, l.seen = event.ID, append(l.seen, event.ID); event.Stage == "terminate" || event.Stage+event.State == "turnfailed" && c.hasFailed(l) {
				return
			}
			if rand.N(40) == 0 {
				break
			}
		}
	}
}

func (c *chaos) hasFailed(l *lane) bool {
	found, err := c.Admin.Conversation(c.t.Context(), l.id)
	return err == nil && found.Status == client.StatusFailed
}

// strike kills the server at random moments, and between those agents, guests and links.
func (c *chaos) strike(dice *rand.Rand) map[string]int {
	killed := map[string]int{}
	for range *chaosKills {
		time.Sleep(time.Duration(dice.IntN(700)) * time.Millisecond)
		if victim := c.victim(dice); victim != nil {
			switch roll := dice.IntN(3); {
			case roll == 0 && victim.exposed && killAgent(victim.id):
				killed["agents"]++
			case roll == 1 && victim.exposed && killGuest(victim.id, c.PID()):
				killed["guests"]++
			case c.cutLink(victim.id):
				killed["links"]++
			}
		}
		time.Sleep(time.Duration(dice.IntN(700)) * time.Millisecond)
		c.Kill()
		killed["servers"]++
		time.Sleep(time.Duration(dice.IntN(200)) * time.Millisecond)
		c.Start()
	}
	return killed
}

func (c *chaos) victim(dice *rand.Rand) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.lanes) == 0 {
		return nil
	}
	return c.lanes[len(c.lanes)-1-dice.IntN(min(len(c.lanes), chaosConversations))]
}

// within waits for something that a healthy server soon brings about.
func within(limit time.Duration, count func() int) int {
	deadline := time.Now().Add(limit)
	for count() > 0 && time.Now().Before(deadline) {
		time.Sleep(50 * time.Millisecond)
	}
	return count()
}

// settle waits for the turns to end, ends every conversation and waits for the machines to go.
func (c *chaos) settle() map[string]int {
	list := func(statuses ...string) []client.Conversation {
		found, err := c.Admin.Conversations(c.t.Context(), client.ConversationFilter{Statuses: statuses})
		must(c.t, err)
		return found
	}
	tally := map[string]int{"stuck turns": within(time.Minute, func() int { return len(list(client.StatusPending, client.StatusRunning)) })}
	for _, found := range list() { // with those whose launch was stored but never answered
		must(c.t, c.Admin.Terminate(c.t.Context(), found.ID))
	}
	tally["leaked machines"] = within(time.Minute, func() int { return c.machines() + len(agentProcesses("")) })
	return tally
}
