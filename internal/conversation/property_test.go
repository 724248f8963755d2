package conversation_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
	"fountain/internal/testkit/script"
)

var seeds = flag.Int("seeds", 2, "how many seeds the property test runs on each store")

const (
	propertySteps  = 150
	propertyCap    = 4
	propertyChunks = 30
)

// invariants are queries that count what must not exist.
var invariants = map[string]string{
	"a turn that did not end exactly once": `SELECT count(*) FROM turns t WHERE
		(SELECT count(*) FROM events e WHERE e.conversation_id = t.conversation_id AND e.turn_id = t.id AND e.stream = 'stage' AND e.stage = 'turn' AND e.state <> 'started')
		<> CASE WHEN t.status IN ('pending', 'running') THEN 0 ELSE 1 END`,
	"a turn that started twice, or without its event": `SELECT count(*) FROM turns t WHERE
		(SELECT count(*) FROM events e WHERE e.conversation_id = t.conversation_id AND e.turn_id = t.id AND e.stage = 'turn' AND e.state = 'started')
		<> CASE WHEN t.started_at IS NULL THEN 0 ELSE 1 END`,
	"a status that disagrees with the turns": `SELECT count(*) FROM conversations c WHERE
		(SELECT count(*) FROM turns t WHERE t.conversation_id = c.id AND t.status = 'running') <> CASE WHEN c.status = 'running' THEN 1 ELSE 0 END
		OR (c.status = 'running') <> (c.running_turn_id IS NOT NULL)`,
	"a gap in the turn numbers": `SELECT count(*) FROM conversations c WHERE
		c.turn_count <> (SELECT count(turn_number) FROM turns t WHERE t.conversation_id = c.id)
		OR c.turn_count < (SELECT max(turn_number) FROM turns t WHERE t.conversation_id = c.id)`,
	"a prompt that nothing will start": `SELECT count(*) FROM turns t JOIN conversations c ON c.id = t.conversation_id JOIN sandboxes s ON s.id = c.sandbox_id
		WHERE t.status = 'pending' AND c.status <> 'running' AND (c.status <> 'pending' OR s.status NOT IN ('pending', 'starting'))`,
	"a turn or an adapter on a sandbox that is not ready": `SELECT count(*) FROM conversations c JOIN sandboxes s ON s.id = c.sandbox_id
		WHERE s.status <> 'ready' AND (c.status = 'running' OR c.id IN (SELECT conversation_id FROM adapters))`,
	"a token without its adapter": `SELECT count(*) FROM api_keys
		WHERE conversation_id <> '' AND revoked_at IS NULL AND conversation_id NOT IN (SELECT conversation_id FROM adapters)`,
	"an ended conversation's adapter":  `SELECT count(*) FROM adapters a JOIN conversations c ON c.id = a.conversation_id WHERE c.status IN ('terminated', 'failed')`,
	"a request that outlived its turn": `SELECT count(*) FROM permission_requests p JOIN turns t ON t.id = p.turn_id WHERE NOT p.resolved AND t.status <> 'running'`,
	"an ephemeral sandbox that nobody is on": `SELECT count(*) FROM sandboxes s WHERE s.mode = 'ephemeral' AND s.status NOT IN ('terminated', 'failed')
		AND NOT EXISTS (SELECT 1 FROM conversations c WHERE c.sandbox_id = s.id AND c.status NOT IN ('terminated', 'failed'))`,
	"a second home": `SELECT CASE WHEN count(*) > 1 THEN 1 ELSE 0 END FROM sandboxes WHERE mode = 'persistent' AND status NOT IN ('terminated', 'failed')`,
	"an event that would stop a client before its turn's end": `SELECT count(*) FROM turns t JOIN events e ON e.conversation_id = t.conversation_id
		WHERE e.stage = 'sandbox' AND e.id > t.after_event_id AND NOT EXISTS (SELECT 1 FROM events x
			WHERE x.conversation_id = t.conversation_id AND x.turn_id = t.id AND x.stream = 'stage' AND x.stage = 'turn' AND x.state <> 'started' AND x.id < e.id)`,
	"a sandbox over the cap": fmt.Sprintf(`SELECT CASE WHEN count(*) > %d THEN 1 ELSE 0 END FROM sandboxes WHERE status IN ('pending', 'starting', 'ready')`, propertyCap),
}

// walk is one random run against a server.
type walk struct {
	*world
	t    *testing.T
	dice *rand.Rand
	// runs is a file to which each prompt adds its number when an agent acts on it.
	runs     string
	prompts  int
	talks    []*servertest.Talk
	accepted map[string]string // turn id to conversation id
	// lost holds the machines whose disks the test itself destroyed.
	lost []string
}

func TestRandomUseKeepsTheInvariants(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			storetest.EachConfig(t, func(t *testing.T, database store.Config) {
				settings := env{"SANDBOX_IDLE_TIMEOUT_MINUTES": "0.004", "SANDBOX_CAP_CEILING": fmt.Sprint(propertyCap), "RATE_LIMIT_PER_MINUTE": "0"}
				w := &walk{
					world: start(t, database, settings, func(o *conversation.Options) {
						o.Timeouts.Cancel, o.Timeouts.Permission = 100*time.Millisecond, 150*time.Millisecond
					}),
					t: t, dice: rand.New(rand.NewPCG(uint64(seed), 0)), runs: filepath.Join(t.TempDir(), "runs"), accepted: map[string]string{},
				}
				w.launch()
				for range propertySteps {
					w.check(w.step())
					time.Sleep(time.Duration(w.dice.IntN(25)) * time.Millisecond)
				}
				w.settle()
			})
		})
	}
}

func (w *walk) prompt() string {
	w.prompts++
	endings := []string{"", "", "", "", "#ask execute Run", "#exit 1", "#hang", "#ignore-cancel\n#hang", "#later 50ms afterwards."}
	return fmt.Sprintf("#shell echo %d >> %s\n#chunks %d 1ms\n%s", w.prompts, w.runs, propertyChunks, endings[w.dice.IntN(len(endings))])
}

// allow fails the test on any answer that is neither a success nor one of the given refusals.
func (w *walk) allow(answer servertest.Response, refusals ...string) bool {
	w.t.Helper()
	if answer.Status >= 300 && !slices.Contains(refusals, answer.String("error")) {
		w.t.Fatalf("unexpected answer %d: %s", answer.Status, answer.Body)
	}
	return answer.Status < 300
}

func (w *walk) launch() {
	body := object{"agent_id": w.agent, "prompt": w.prompt(), "permission_policy": object{"execute": "ask"}}
	if choice := w.dice.IntN(5); choice == 0 {
		body["sandbox_mode"] = "persistent"
	} else if choice == 1 && len(w.talks) > 0 {
		body["sandbox_id"] = w.pick().Read().String("data.sandbox_id")
	}
	answer := w.Owner.Post("/api/conversations", body)
	if w.allow(answer, "sandbox_quota_exceeded", "provisioning", "sandbox_not_attachable", "sprite_probe_failed") {
		w.talks = append(w.talks, &servertest.Talk{User: w.Owner, ID: answer.String("data.id")})
		w.accepted[answer.String("meta.turn_id")] = answer.String("data.id")
	}
}

// pick favours the newest conversations, which are the likeliest to be alive.
func (w *walk) pick() *servertest.Talk {
	return w.talks[len(w.talks)-1-w.dice.IntN(min(len(w.talks), 6))]
}

func (w *walk) step() string {
	talk := w.pick()
	switch roll := w.dice.IntN(100); {
	case roll < 14:
		w.launch()
		return "a launch"
	case roll < 52:
		answer := talk.Post(talk.Path("/prompts"), object{"prompt": w.prompt()})
		if w.allow(answer, "conversation_busy", "conversation_terminated", "provisioning", "sandbox_quota_exceeded", "sprite_probe_failed") {
			w.accepted[answer.String("turn_id")] = talk.ID
		}
		return "a prompt"
	case roll < 68:
		w.allow(talk.Post(talk.Path("/interrupt"), nil), "no_turn_running")
		return "an interrupt"
	case roll < 76:
		w.allow(talk.Post(talk.Path("/terminate"), nil))
		return "a terminate"
	case roll < 81:
		w.allow(w.Owner.Call("DELETE", "/api/sandboxes/"+talk.Read().String("data.sandbox_id"), nil), "sandbox_not_resettable", "sandbox_mid_turn")
		return "a reset"
	case roll < 84:
		time.Sleep(300 * time.Millisecond)
		return "a pause in which sandboxes park"
	case roll < 91:
		w.machines.down.Store(!w.machines.down.Load() && w.dice.IntN(2) == 0)
		return "an outage or its end"
	case roll < 94:
		w.machines.cutLinks()
		return "cut links"
	case roll < 96:
		equal(w.t, w.machines.Machines.Stop(w.t.Context(), machineOf(talk)), nil)
		return "a reboot"
	case roll < 97:
		w.lost = append(w.lost, machineOf(talk))
		equal(w.t, w.machines.Machines.Destroy(w.t.Context(), machineOf(talk)), nil)
		return "a lost disk"
	default:
		w.Restart()
		return "a restart"
	}
}

// check looks at the rows inside a transaction, so that nothing moves meanwhile.
func (w *walk) check(after string) {
	w.t.Helper()
	w.Write(w.Owner.ID, func(ctx context.Context, tx *store.Tx) error {
		count := func(query string, args ...any) (n int) {
			if err := tx.SQL().QueryRowContext(ctx, query, args...).Scan(&n); err != nil {
				w.t.Error(err)
			}
			return n
		}
		for broken, query := range invariants {
			if count(query) != 0 {
				return fmt.Errorf("after %s there is %s", after, broken)
			}
		}
		if stored := count("SELECT count(*) FROM turns WHERE origin = 'user'"); stored != len(w.accepted) {
			return fmt.Errorf("after %s, %d prompts are stored of the %d accepted", after, stored, len(w.accepted))
		}
		disks, _ := w.machines.Machines.List(ctx)
		known := `["` + strings.Join(append(disks, w.lost...), `","`) + `"]`
		if count(`SELECT count(*) FROM sandboxes WHERE status IN ('starting', 'ready', 'suspended') AND name NOT IN (SELECT value FROM json_each(CAST($1 AS TEXT)))`, known) != 0 {
			return fmt.Errorf("after %s, a live sandbox's disk was destroyed", after)
		}
		return nil
	})
}

// settle ends the faults, and checks that all that was accepted comes to an end.
func (w *walk) settle() {
	w.machines.down.Store(false)
	eventually(w.t, "every turn that can end has", func() bool {
		return w.Count(`SELECT count(*) FROM turns WHERE status = 'pending' OR (status = 'running' AND prompt NOT LIKE '%#hang')`) == 0
	})
	for _, talk := range w.talks {
		talk.Post(talk.Path("/terminate"), nil).Is(204)
		w.checkOutput(talk)
	}
	for _, talk := range w.talks {
		w.allow(w.Owner.Call("DELETE", "/api/sandboxes/"+talk.Read().String("data.sandbox_id"), nil), "sandbox_not_resettable")
	}
	w.check("the end")
	w.awaitMachines(w.t, 0)

	ran, err := os.ReadFile(w.runs)
	equal(w.t, err, nil)
	numbers := slices.Sorted(slices.Values(strings.Fields(string(ran))))
	if len(slices.Compact(slices.Clone(numbers))) != len(numbers) {
		w.t.Errorf("a prompt ran twice: %v", numbers)
	}
	if w.Count("SELECT count(*) FROM turns WHERE status = 'completed'") == 0 {
		w.t.Error("no turn completed, so the walk showed little")
	}
}

func (w *walk) checkOutput(talk *servertest.Talk) {
	said := map[string]string{}
	for _, event := range talk.Log("acp") {
		if len(event.Blocks) > 0 && strings.HasPrefix(event.Blocks[0].Body, "[") {
			said[event.TurnID] += event.Blocks[0].Body
		}
	}
	turns, err := talk.Turns(w.t.Context(), talk.ID)
	equal(w.t, err, nil)
	for _, turn := range turns {
		all := script.AllChunks(propertyChunks)
		if !strings.HasPrefix(all, said[turn.ID]) || (turn.Status == client.TurnCompleted && turn.Origin == "user" && said[turn.ID] != all) {
			w.t.Errorf("a %s turn said %q", turn.Status, said[turn.ID])
		}
	}
}
