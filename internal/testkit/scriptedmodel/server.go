// Package scriptedmodel is a model server for tests. It speaks Anthropic's Messages,
// OpenAI's Responses and Chat Completions, and Gemini's API, well enough for the real
// agents. The directives in the newest prompt choose each reply:
//
//	#say TEXT               reply text
//	#think TEXT             reasoning
//	#chunks N [INTERVAL]    the texts [1] to [N], one delta each
//	#shell COMMAND          call the agent's shell tool
//	#escalate COMMAND       the same; on codex, ask to leave its own sandbox
//	#read PATH              call its read tool
//	#write PATH TEXT        call its write tool
//	#mcp SERVER TOOL JSON   call an MCP tool
//	#tool NAME JSON         call any tool
//	#hold                   stall until Release
//	#hang                   stall until the caller goes away
//	#error STATUS           answer with that status and "scripted STATUS"
//
// A reply with nothing else to say is "ok", or "result: " and the last tool result.
package scriptedmodel

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

const (
	// Key is the credential that the server accepts, in any vendor's header.
	Key = "sk-scripted-model-key-0123456789"
	// Title answers every call that is not part of a turn.
	Title = "A Scripted Title"
	// InputTokens and OutputTokens are the usage of each call.
	InputTokens, OutputTokens = 100, 20
)

// The protocols that a Request can have.
const (
	Anthropic = "anthropic"
	Responses = "responses"
	Chat      = "chat"
	Gemini    = "gemini"
)

// Request is one recorded call.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         string
	// Protocol and Model are empty unless it asked for a completion.
	Protocol, Model string
	// Side is set for a completion outside the turn, such as a title.
	Side bool
}

// Server is a running scripted model.
type Server struct {
	// URL has no path. A request's path may have any prefix before the vendor's own.
	URL string

	mu       sync.Mutex
	requests []Request
	released chan struct{}
}

// Start runs a server on loopback until the test ends.
func Start(t testing.TB) *Server {
	s := New()
	listener := httptest.NewServer(s)
	s.URL = listener.URL
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return s
}

// New returns a handler for a test that has its own listener.
func New() *Server { return &Server{released: make(chan struct{})} }

// Env returns the settings that point a Fountain server at this one.
func (s *Server) Env() []string {
	return []string{"ANTHROPIC_BASE_URL=" + s.URL, "OPENAI_BASE_URL=" + s.URL + "/v1", "GEMINI_BASE_URL=" + s.URL}
}

// Requests returns every call so far, rejected ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// TurnRequests returns the completions that agents asked for in their turns.
func (s *Server) TurnRequests() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Protocol == "" || r.Side })
}

// Release lets every #hold go on, now and later. Call it once.
func (s *Server) Release() { close(s.released) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	call, out := decode(w, r.URL.Path, gjson.ParseBytes(body))
	s.mu.Lock()
	s.requests = append(s.requests, Request{
		Method: r.Method, Path: r.URL.Path, Header: r.Header.Clone(), Body: string(body),
		Protocol: call.protocol, Model: call.model, Side: call.side,
	})
	s.mu.Unlock()

	switch {
	case r.Header.Get("X-Api-Key") != Key && r.Header.Get("X-Goog-Api-Key") != Key && r.Header.Get("Authorization") != "Bearer "+Key:
		rejectKey(w, r)
	case out != nil:
		s.reply(r.Context(), w, call, out)
	case strings.HasSuffix(r.URL.Path, "/v1beta/models"):
		writeJSON(w, http.StatusOK, object{"models": list{}})
	case strings.HasSuffix(r.URL.Path, "/models"):
		writeJSON(w, http.StatusOK, object{"object": "list", "data": list{}})
	case strings.HasSuffix(r.URL.Path, ":countTokens"), strings.HasSuffix(r.URL.Path, "/count_tokens"):
		writeJSON(w, http.StatusOK, object{"totalTokens": InputTokens, "input_tokens": InputTokens})
	default:
		writeError(w, http.StatusNotFound, "no such route")
	}
}

// decode returns a nil encoder for a path that does not ask for a completion.
func decode(w http.ResponseWriter, path string, body gjson.Result) (call, encoder) {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return decodeAnthropic(body), &anthropicEncoder{stream: stream{w}, model: body.Get("model").Str}
	case strings.HasSuffix(path, "/responses"):
		return decodeResponses(body), &responsesEncoder{stream: stream{w}}
	case strings.HasSuffix(path, "/chat/completions"):
		return decodeChat(body), &chatEncoder{stream: stream{w}}
	case strings.HasSuffix(path, ":streamGenerateContent"), strings.HasSuffix(path, ":generateContent"):
		return decodeGemini(path, body), &geminiEncoder{stream{w}}
	}
	return call{}, nil
}

func rejectKey(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.URL.Path, "/v1beta/") {
		writeError(w, http.StatusUnauthorized, "invalid API key")
		return
	}
	writeJSON(w, http.StatusBadRequest, object{"error": object{
		"code": http.StatusBadRequest, "status": "INVALID_ARGUMENT", "message": "invalid API key",
		"details": list{object{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}},
	}})
}

// writeError uses a body that all three vendors' clients can read.
func writeError(w http.ResponseWriter, status int, message string) {
	kind := map[int]string{400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}[status]
	if kind == "" {
		kind = "api_error"
	}
	writeJSON(w, status, object{"type": "error", "error": object{"type": kind, "code": status, "message": message}})
}

type (
	object map[string]any
	list   []any
)

func (o object) String() string {
	encoded, _ := json.Marshal(o)
	return string(encoded)
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body.String())
}

// stream writes server-sent events. A caller that has gone is noticed through the request's context.
type stream struct{ w http.ResponseWriter }

func (s stream) write(frame string) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(s.w, frame+"\n\n")
	_ = http.NewResponseController(s.w).Flush()
}

func (s stream) data(payload object) { s.write("data: " + payload.String()) }

func (s stream) event(kind string, payload object) {
	payload["type"] = kind
	s.write("event: " + kind + "\ndata: " + payload.String())
}
