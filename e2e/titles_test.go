//go:build linux

package e2e

import (
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

func TestOnlyAnUntitledConversationOfARealAgentGetsATitle(t *testing.T) {
	l := startLab(t)
	id := l.hire(claude)
	for title, talk := range map[string]*servertest.Talk{
		"Mine": l.Admin.Start(id, "titled", servertest.Object{"title": "Mine"}),
		"":     l.Admin.Start(l.Admin.Make("agents", servertest.Object{"runtime": "shell"}), "true"),
	} {
		talk.Reply()
		defer func() { expectText(t, talk.Read().String("data.title"), title) }()
	}
	talk := l.Admin.Start(id, strings.Repeat("é", 497)+"end"+"Beyond")
	talk.Reply()
	talk.Say("a second prompt")
	awaitTitle(t, talk)

	var asked []string
	for _, request := range l.model.Requests() {
		if strings.Contains(request.Body, "Write a title of 3 to 7 words") {
			asked = append(asked, request.Body)
		}
	}
	if len(asked) != 1 {
		t.Fatalf("titles were asked for %d times", len(asked))
	}
	contains(t, asked[0], "haiku", "éend")
	lacks(t, asked[0], "Beyond")
}
