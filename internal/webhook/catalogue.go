package webhook

import (
	"slices"
	"strings"
)

// Family is the event types that share a name: Name + "." + each of States.
type Family struct {
	Name   string
	States []string
}

var (
	stepStates        = []string{"started", "done", "failed"}
	interruptedStates = []string{"started", "done", "failed", "interrupted"}
)

// Catalogue is every type that a filter may name. A test holds docs/webhooks.md to it.
var Catalogue = []Family{
	{"conversation.provision", stepStates},
	{"conversation.runtime", stepStates},
	{"conversation.image", stepStates},
	{"conversation.packages", stepStates},
	{"conversation.network", stepStates},
	{"conversation.broker", stepStates},
	{"conversation.clone", stepStates},
	{"conversation.setup", stepStates},
	{"conversation.refresh", stepStates},
	{"conversation.start", stepStates},
	{"conversation.checkpoint_restore", stepStates},
	{"conversation.reattach", interruptedStates},
	{"conversation.turn", append(interruptedStates, "superseded")},
	{"conversation.check", interruptedStates},
	{"conversation.queue", []string{"started"}},
	{"conversation.steer", []string{"done"}},
	{"conversation.fork", []string{"done"}},
	{"schedule.run", []string{"failing"}},
	{"conversation.request", []string{"started", "done"}},
	{"conversation.model", []string{"failed"}},
	{"conversation.notice", []string{"done"}},
	{"conversation.session", []string{"done"}},
	{"conversation.sandbox", []string{"done"}},
	{"conversation.terminate", []string{"done"}},
}

const defaultFilters = "conversation.turn.done conversation.turn.failed conversation.provision.failed"

func isFilter(filter string) bool {
	return filter == "*" || slices.ContainsFunc(Catalogue, func(family Family) bool {
		state, ok := strings.CutPrefix(filter, family.Name+".")
		return ok && (state == "*" || slices.Contains(family.States, state))
	})
}

// wants reports whether any of an endpoint's filters passes an event type.
func wants(filters, eventType string) bool {
	for filter := range strings.FieldsSeq(filters) {
		if prefix, wild := strings.CutSuffix(filter, "*"); filter == eventType || (wild && strings.HasPrefix(eventType, prefix)) {
			return true
		}
	}
	return false
}
