package egress_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/outbound"
	"fountain/internal/runtimes"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/fakenet"
)

const conversationID = "conversation-1"

// rig is a gateway behind a test's own proxy, and one sandbox's way into it. Configuration goes through the API.
type rig struct {
	testing.TB
	*servertest.User
	server  *servertest.Server
	net     *fakenet.Net
	gateway *egress.Gateway
	scope   egress.Scope
	// dial connects as a program in the sandbox would.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
	web  *http.Client
}

func newRig(t testing.TB, s *servertest.Server, configure ...func(*egress.Options)) *rig {
	r := &rig{TB: t, User: s.Owner, server: s, net: fakenet.Start(t)}
	options := egress.Options{
		Store: s.Store, Keyring: s.Keyring, Accounts: s.Accounts, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Agents: s.API.Agents, Environments: s.API.Environments, Vaults: s.API.Vaults, Endpoints: s.API.Endpoints,
		Broker: true, LogRetention: time.Hour, GitHubURL: "https://github.com",
		Network: outbound.Options{
			Setting: "SANDBOX_ALLOW_PRIVATE", Roots: r.net.Roots,
			Proxy:  &httpproxy.Config{HTTPSProxy: r.net.ProxyURL, HTTPProxy: r.net.ProxyURL},
			Lookup: func(context.Context, string, string) ([]netip.Addr, error) { return nil, errors.New("no DNS") },
		},
	}
	for _, change := range configure {
		change(&options)
	}
	var err error
	r.gateway, err = egress.New(t.Context(), options)
	r.check(err)
	t.Cleanup(func() { r.check(r.gateway.Close()) })

	environment := r.Post("/api/environments", `{"name":"e"}`).Is(201).String("data.id")
	r.scope = egress.Scope{
		UserID: r.ID, SandboxID: "sandbox-1", EnvironmentID: environment, NetworkEnvironmentIDs: []string{environment},
		VaultID: r.Post("/api/vaults", `{"name":"v"}`).Is(201).String("data.id"),
		AgentID: r.Post("/api/agents", `{"name":"a","runtime":"claude","model":"anthropic/m"}`).Is(201).String("data.id"),
	}
	s.Exec(`INSERT INTO sandboxes (id, user_id, name, provider, mode, status, runtime, network_environment_ids, last_active_at, inserted_at, updated_at)
		VALUES ('sandbox-1', $1, 'n', 'local', 'ephemeral', 'terminated', 'claude', '[]', 1, 1, 1)`, r.ID)
	r.addConversation(conversationID, "idle", 2)
	r.enter(r.scope)
	return r
}

func (r *rig) addConversation(id, status string, lastActive int) {
	r.server.Exec(`INSERT INTO conversations (id, user_id, sandbox_id, sandbox_mode, status, runtime, source, api_access, inherited_policies,
		network_environment_ids, overrides_environment, root_id, lineage, last_active_at, inserted_at, updated_at)
		VALUES ($2, $1, 'sandbox-1', 'ephemeral', $3, 'claude', 'api', true, '[]', '[]', false, $2, $2, $4, 1, 1)`, r.ID, id, status, lastActive)
}

func allowLoopback(options *egress.Options) {
	options.Network.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
}

// enter makes dial and web come from a sandbox with the given scope.
func (r *rig) enter(scope egress.Scope) {
	take := r.gateway.Outbound(scope)
	r.dial = func(_ context.Context, _, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		inside, outside, err := socketPair()
		if err == nil {
			go take(r.Context(), outside, host, number)
		}
		return inside, err
	}
	roots := r.net.Roots.Clone()
	roots.AppendCertsFromPEM(r.equip(runtimes.Credential{}, nil).Files[0].Data)
	r.web = &http.Client{Transport: &http.Transport{DialContext: r.dial, TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	r.Cleanup(r.web.CloseIdleConnections)
}

func socketPair() (inside, outside net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if inside, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		outside, err = listener.Accept()
	}
	return inside, outside, err
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (r *rig) equip(credential runtimes.Credential, secrets map[string]string) egress.Kit {
	kit, err := r.gateway.Equip(r.Context(), r.server.Store.Read(), r.scope, credential, secrets)
	r.check(err)
	return kit
}

func (r *rig) setSecret(key, value string) {
	r.Post("/api/environments/"+r.scope.EnvironmentID+"/secrets", client.SecretInput{Key: key, Value: value}).Is(201)
}

func (r *rig) setModelKey(provider, value string) {
	r.Call("PUT", "/api/account/inference-credentials/"+provider, map[string]any{"value": value, "validate": false}).Is(200)
}

func (r *rig) bind(settings string) (id string) {
	r.Helper()
	return r.Post("/api/secret-bindings", settings).Is(201).String("id")
}

func (r *rig) limit(hosts ...string) {
	list, _ := json.Marshal(append([]string{}, hosts...))
	r.Call("PATCH", "/api/environments/"+r.scope.EnvironmentID, `{"networking_type":"limited","networking_config":{"allowed_hosts":`+string(list)+`}}`).Is(200)
}

// fetch sends a GET from the sandbox. The status is 0 if the connection failed.
func (r *rig) fetch(url string, headers ...string) (status int, body string, details http.Response) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
	r.check(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := r.web.Do(request)
	if err != nil {
		return 0, err.Error(), details
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r.check(err)
	return response.StatusCode, string(data), *response
}

// recording is a host that keeps the requests that it gets.
type recording chan *http.Request

func (r *rig) record(host string) recording {
	seen := make(recording, 100)
	r.net.HTTPS(host, seen)
	return seen
}

func (seen recording) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	seen <- request.Clone(context.Background())
}

// sent fetches url and returns the request as the host saw it.
func (r *rig) sent(seen recording, url string, headers ...string) *http.Request {
	r.Helper()
	if status, body, _ := r.fetch(url, headers...); status != http.StatusOK {
		r.Fatalf("GET %s: %d %s", url, status, body)
	}
	return <-seen
}

// logged waits for a row of the log. A request's row can follow its response by a moment.
func (r *rig) logged(match func(client.EgressRow) bool) (found client.EgressRow) {
	r.Helper()
	servertest.Eventually(r, "the row is logged", func() bool {
		page, err := r.gateway.Log(r.Context(), r.ID, conversationID, 0, 500)
		r.check(err)
		for _, found = range page.Data {
			if match(found) {
				return true
			}
		}
		return false
	})
	return found
}
