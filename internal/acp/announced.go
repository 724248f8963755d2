package acp

import (
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Claude Code and opencode announce a tool call while the model is still writing its input,
// which follows in an update. A transcript shows only the announcement, so that waits for it.

const longestAnnouncement = 4096

// postpone keeps a stored tool_call line that has no input yet, and reports whether it did.
func (d *Decoder) postpone(line string, call gjson.Result) bool {
	input := call.Get("rawInput")
	if call.Get("status").Str != "pending" || !input.IsObject() || len(line) > longestAnnouncement || len(d.Carry.Announced) >= mostHeld {
		return false
	}
	if keys := input.Get("@keys").Raw; keys != `[]` && keys != `["cwd"]` {
		return false
	}
	d.Carry.Announced = append(d.Carry.Announced, line)
	return true
}

// announce gives up the postponed line, if any, of a call of which more is now known.
func (d *Decoder) announce(call gjson.Result) {
	id := call.Get("toolCallId").String()
	i := slices.IndexFunc(d.Carry.Announced, func(line string) bool { return gjson.Get(line, "params.update.toolCallId").String() == id })
	if i < 0 {
		return
	}
	line := d.Carry.Announced[i]
	d.Carry.Announced = slices.Delete(d.Carry.Announced, i, i+1)
	for _, field := range []string{"title", "locations", "rawInput"} {
		if value := call.Get(field); value.Exists() {
			if filled, err := sjson.SetRaw(line, "params.update."+field, value.Raw); err == nil {
				line = filled
			}
		}
	}
	d.emit(Message{Kind: KindUpdate, Data: line, Work: true})
}

func (d *Decoder) announceAll() {
	for _, line := range d.Carry.Announced {
		d.emit(Message{Kind: KindUpdate, Data: line, Work: true})
	}
	d.Carry.Announced = nil
}
