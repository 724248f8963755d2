//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/server/servertest"
)

// audit compares a conversation's log with what its agent printed and its subscriber saw.
func (c *chaos) audit(l *lane, tally map[string]int) {
	log := (&servertest.Talk{User: c.Admin, ID: l.id}).Log()
	said, ends := map[string]string{}, map[string][]client.Event{}
	var stored []int64
	for _, event := range log {
		stored = append(stored, event.ID)
		for _, block := range event.Blocks {
			said[event.TurnID] += block.Body
		}
		if event.EndsTurn() {
			ends[event.TurnID] = append(ends[event.TurnID], event)
		}
	}
	tally["events"] += len(log)
	c.compare("the stream of "+l.id, tally, words(l.seen), words(stored))

	for id, number := range l.accepted {
		tally["turns"]++
		if len(ends[id]) != 1 {
			tally["prompts neither run nor visibly failed"]++
			c.t.Logf("turn %s ended %d times", id, len(ends[id]))
			continue
		}
		if strings.Contains(said[id], chaosSecret) {
			tally["leaked secrets"]++
		}
		var want []string
		for i := 1; i <= chaosLines; i++ {
			if want = append(want, fmt.Sprintf("%d:%d", number, i)); i%10 == 0 {
				want = append(want, "[REDACTED]")
			}
		}
		got := strings.Fields(said[id])
		if end := ends[id][0]; end.State != "done" {
			if !l.exposed {
				tally["turns failed for no cause"]++
				c.t.Logf("turn %s of %s: %s", id, l.id, end.Data)
			}
			// Its process was killed, perhaps inside its last word.
			got = got[:max(0, len(got)-1)]
			want = want[:min(len(want), len(got))]
		}
		c.compare("turn "+id, tally, got, want)
	}
}

func words(ids []int64) []string { return strings.Fields(strings.Trim(fmt.Sprint(ids), "[]")) }

func (c *chaos) compare(what string, tally map[string]int, got, want []string) {
	if slices.Equal(got, want) {
		return
	}
	c.t.Logf("%s:\n got %v\nwant %v", what, got, want)
	surplus := map[string]int{}
	for _, word := range got {
		surplus[word]++
	}
	for _, word := range want {
		surplus[word]--
	}
	miscounted := false
	for _, n := range surplus {
		tally["duplicated"] += max(0, n)
		tally["lost"] += max(0, -n)
		miscounted = miscounted || n != 0
	}
	if !miscounted {
		tally["reordered"]++
	}
}
