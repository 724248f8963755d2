package servertest

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Mate is a teammate under test.
type Mate struct {
	*Talk
	AgentID string
	server  *Server
}

// Hire puts a scripted agent of the owner's on the team, and waits for its machine.
func (s *Server) Hire(name string, fields ...Object) *Mate {
	s.t.Helper()
	agent := s.Owner.ScriptedAgent(withAll(Object{"name": name}, fields))
	thread := s.Owner.Post("/api/team", Object{"agent_id": agent}).Is(http.StatusCreated).String("data.conversation.id")
	m := &Mate{&Talk{User: s.Owner, ID: thread}, agent, s}
	m.AwaitStage("provision/done")
	return m
}

// At is the teammate's address, with more after it.
func (m *Mate) At(more string) string { return "/api/team/" + m.AgentID + more }

// Follow makes the turn that an answer names the latest one.
func (m *Mate) Follow(answer Response) *Mate {
	m.t.Helper()
	m.ID, m.TurnID = answer.Is(http.StatusAccepted).String("conversation_id"), answer.String("turn_id")
	return m
}

// Message sends it a message, and does not wait.
func (m *Mate) Message(prompt string) *Mate {
	m.t.Helper()
	return m.Follow(m.Post(m.At("/messages"), Object{"prompt": prompt}))
}

// Inside acts with a token of its thread's.
func (m *Mate) Inside() *User {
	m.t.Helper()
	return m.server.SandboxToken(m.User, m.ID, m.Read().String("data.sandbox_id"))
}

// Tool calls one of the tools of a hosted server, such as "team". The body of the
// answer is the result's text, and its status is 422 if the tool failed.
func (m *Mate) Tool(server, name string, arguments Object) Response {
	m.t.Helper()
	call := Object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": Object{"name": name, "arguments": withAll(Object{}, []Object{arguments})}}
	answer := m.Inside().Post("/api/mcp/"+server+"/"+m.ID, call).Is(http.StatusOK)
	if gjson.Get(answer.Body, "result.isError").Bool() {
		answer.Status = http.StatusUnprocessableEntity
	}
	answer.Body = answer.String("result.content.0.text")
	return answer
}

// Says fails the test unless the body has the phrase in it.
func (r Response) Says(phrase string) Response {
	r.t.Helper()
	if !strings.Contains(r.Body, phrase) {
		r.t.Fatalf("%.200s: %q is not in %.2000s", r.request, phrase, r.Body)
	}
	return r
}
