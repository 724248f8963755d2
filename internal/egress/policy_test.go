package egress_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/server/servertest"
	"fountain/internal/store/db"
)

// greeter speaks first, as SSH and MySQL do, and then echoes until the client has finished sending.
func greeter(r *rig) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	r.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			io.WriteString(conn, "hello ")
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func (r *rig) reaches(address string) bool {
	conn, err := r.dial(r.Context(), "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	io.WriteString(conn, "you")
	_ = conn.(*net.TCPConn).CloseWrite()
	reply, _ := io.ReadAll(conn)
	return string(reply) == "hello you"
}

func (r *rig) refusalOf(host string) string {
	row := r.logged(func(row client.EgressRow) bool { return row.Host == host && row.Error != nil })
	return fmt.Sprint(*row.Status, " ", *row.Error)
}

func TestAllowedHosts(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil), allowLoopback)
	local := greeter(r)
	for _, host := range []string{"example.com:22", "db.example.com:22", "a.b.example.com:22", "db.example.com:23", "notexample.com:22"} {
		r.net.TCP(host, local)
	}
	for _, c := range []struct {
		entry, address string
		want           bool
	}{
		{"db.example.com", "db.example.com:22", true},
		{" DB.Example.com. ", "db.example.COM.:23", true},
		{"example.com", "db.example.com:22", false},
		{"*.example.com", "a.b.example.com:22", true},
		{"*.example.com", "example.com:22", false},
		{"*.example.com", "notexample.com:22", false},
		{"db.example.com:22", "db.example.com:22", true},
		{"db.example.com:22", "db.example.com:23", false},
		{"*", "example.com:22", true},
		{"db.example.com", local, false},
		{"localhost", local, false},
		{"127.0.0.1", local, true},
		{"127.0.0.0/8", local, true},
	} {
		r.limit(c.entry)
		r.equal(fmt.Sprintf("with %q, reaching %s", c.entry, c.address), r.reaches(c.address), c.want)
	}
	r.equal("the refusal", r.refusalOf("notexample.com:22"), "403 the network is limited, and notexample.com:22 is not in allowed_hosts")
}

func TestEveryEnvironmentMustAllow(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.net.TCP("a.example.com:22", greeter(r))
	r.net.TCP("b.example.com:22", greeter(r))
	r.limit("a.example.com")
	child := r.scope
	child.NetworkEnvironmentIDs = []string{r.Post("/api/environments", `{"name":"open"}`).String("data.id"), r.scope.EnvironmentID}
	r.enter(child)
	r.equal("reaching a", r.reaches("a.example.com:22"), true)
	r.equal("reaching b", r.reaches("b.example.com:22"), false)
	r.Call("DELETE", "/api/environments/"+r.scope.EnvironmentID, nil).Is(204)
	r.equal("reaching a once its environment is deleted", r.reaches("a.example.com:22"), false)
}

func TestAnAllowedAddressDoesNotServeAnotherName(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.net.TCP("cdn.example.com:443", r.net.HTTPS("other.example.com", http.NotFoundHandler()))
	r.limit("cdn.example.com", "site.example.com")
	r.sent(r.record("site.example.com"), "https://site.example.com")
	conn, err := r.dial(t.Context(), "tcp", "cdn.example.com:443")
	r.check(err)
	defer conn.Close()
	if tls.Client(conn, &tls.Config{ServerName: "other.example.com", RootCAs: r.net.Roots}).Handshake() == nil {
		t.Error("the handshake for another name went through")
	}
	r.equal("the refusal", r.refusalOf("cdn.example.com"), "403 the network is limited, and other.example.com is not in allowed_hosts")
}

func TestPrivateAddressesNeedTheOperator(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	local := greeter(r)
	r.equal("reaching loopback", r.reaches(local), false)
	r.limit("127.0.0.1", "localhost")
	r.equal("reaching listed loopback", r.reaches(strings.Replace(local, "127.0.0.1", "localhost", 1)), false)
	r.equal("the refusal", r.refusalOf(local), "403 dial tcp "+local+": 127.0.0.1 is not a public address; the operator can allow it in SANDBOX_ALLOW_PRIVATE")
}

func TestAnEmptyListAllowsTheModelAndTheAPI(t *testing.T) {
	sandboxes := make(chan string, 1)
	operators := make(recording, 10)
	standIn := httptest.NewServer(operators)
	defer standIn.Close()
	r := newRig(t, servertest.StartSQLite(t, nil), func(options *egress.Options) {
		options.BaseURLs = map[string]string{"anthropic": standIn.URL + "/team", "openai": standIn.URL}
		options.ServeAPI = func(conn net.Conn, sandboxID string) {
			sandboxes <- sandboxID
			conn.Close()
		}
	})
	r.limit()
	r.setModelKey("anthropic_api_key", token)
	placeholder := egress.Placeholder("ANTHROPIC_API_KEY")
	got := r.sent(operators, "https://api.anthropic.com/v1/messages?beta=true", "X-Api-Key", placeholder, "X-Note", placeholder)
	r.equal("the request", got.RequestURI+" "+got.Header.Get("X-Api-Key")+" "+got.Header.Get("X-Note"), "/team/v1/messages?beta=true "+token+" "+placeholder)
	for url, want := range map[string]int{
		"https://api.anthropic.com/admin": 404, "https://api.anthropic.com/v1/../../admin": 404, "https://api.openai.com/v1/models": 0,
	} {
		status, _, _ := r.fetch(url)
		r.equal(url, status, want)
	}
	r.reaches("fountain.internal:80")
	r.equal("the sandbox that called the API", <-sandboxes, "sandbox-1")
}

func TestTheLogIsPagedAndKeptForAWhile(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		r := newRig(t, s)
		r.setSecret("UNBOUND", "in-the-clear")
		r.setSecret("GH_TOKEN", token)
		seen := r.record("github.com")
		for _, path := range []string{"/1", "/2", "/3/in-the-clear%00%ff?q=private"} {
			r.sent(seen, "https://github.com"+path)
			r.logged(func(row client.EgressRow) bool { return strings.HasPrefix(row.Path, path[:2]) })
		}
		const path = "/api/conversations/" + conversationID + "/egress"
		first := r.Get(path+"?limit=2").Has("data.#", "2").Has("data.0.path", "/3/************"+db.Text("\x00\xff")).Has("brokered", "true")
		r.Get(path+"?before="+first.String("next")).Has("data.#.path", `["/1"]`).Has("next", "null")
		s.NewUser().Get(path).IsError(404, "not_found")

		for _, step := range []struct {
			status string
			at     db.Time
			rows   int
		}{{"idle", 1, 3}, {"terminated", db.Now(), 3}, {"terminated", 1, 0}} {
			s.Exec("UPDATE conversations SET status = $1, updated_at = $2", step.status, step.at)
			r.check(s.Upkeep(t.Context()))
			r.equal(fmt.Sprint("the rows kept when ", step), s.Count("SELECT count(*) FROM egress_log"), step.rows)
		}
	})
}

func TestSkillsCanOnlyBeFetched(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	github := r.record("github.com")
	r.limit()
	r.setSecret("GITHUB_TOKEN", token)
	r.Call("PATCH", "/api/agents/"+r.scope.AgentID, `{"skills":[{"source":"acme/skills"}]}`).Is(200)
	const refs = egress.SkillsURL + "/acme/skills.git/info/refs?service=git-upload-pack"
	r.equal("unasked, Authorization", r.sent(github, refs).Header.Get("Authorization"), "")
	r.equal("when asked, Authorization", r.sent(github, refs, "Authorization", basic("a:b")).Header.Get("Authorization"), basic("x-access-token:"+token))
	for _, path := range []string{"/acme/skills.git/info/refs?service=git-receive-pack", "/acme/skills.git/git-receive-pack", "/acme/skill.git/git-upload-pack", "/acme/skills"} {
		status, _, _ := r.fetch(egress.SkillsURL + path)
		r.equal(path, status, 403)
	}
}

func TestOnASharedSandboxARowGoesToWhoeverMayHaveCausedIt(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.addConversation("working", "running", 1)
	r.addConversation("resting", "idle", 1)
	r.limit()
	r.reaches("example.com:22")
	r.refusalOf("example.com:22")
	r.Get("/api/conversations/working/egress").Has("data.#", "1")
	r.Get("/api/conversations/resting/egress").Has("data.#", "0")
}
