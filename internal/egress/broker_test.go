package egress_test

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/runtimes"
	"fountain/internal/server/servertest"
)

const token = "tok-0123456789/abc+def"

var stars = strings.Repeat("*", len(token))

// boundRig has TOKEN bound, as a bearer token, to api.example.com.
func boundRig(t *testing.T, handler http.HandlerFunc) *rig {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.setSecret("TOKEN", token)
	r.bind(`{"key":"TOKEN","host":"api.example.com","auth_type":"bearer"}`)
	r.net.HTTPS("api.example.com", handler)
	return r
}

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func TestEachShapeAttachesItsSecret(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.setSecret("TOKEN", token+"\n")
	r.setSecret("ORG", "org-1")
	for i, c := range []struct{ shape, header, want string }{
		{`"auth_type":"bearer"`, "Authorization", "Bearer " + token},
		{`"auth_type":"basic","username":"me"`, "Authorization", basic("me:" + token)},
		{`"auth_type":"api_key","header":"X-Key","prefix":"Bot "`, "X-Key", "Bot " + token},
		{`"auth_type":"custom","headers":{"X-Both":"{{ ORG }}:{{TOKEN}}"}`, "X-Both", "org-1:" + token},
		{`"auth_type":"substitute"`, "X-Mine", "a " + token},
	} {
		host := fmt.Sprintf("h%d.example.com", i)
		r.bind(`{"key":"TOKEN","host":"` + host + `",` + c.shape + `}`)
		r.equal(c.shape, r.sent(r.record(host), "https://"+host, "X-Mine", "a __token__").Header.Get(c.header), c.want)
	}

	r.bind(`{"key":"TOKEN","host":"bot.example.com"}`)
	got := r.sent(r.record("bot.example.com"), "https://bot.example.com/bot__token__/a%2Fb?k=__token__&x=1;2", "Authorization", basic("u:__token__"))
	r.equal("the path", got.URL.EscapedPath(), "/bottok-0123456789%2Fabc+def/a%2Fb")
	r.equal("the query", got.URL.RawQuery, "k=tok-0123456789%2Fabc%2Bdef&x=1;2")
	r.equal("basic auth", got.Header.Get("Authorization"), basic("u:"+token))
	row := r.logged(func(row client.EgressRow) bool { return strings.HasPrefix(row.Path, "/bot") })
	r.equal("the row", fmt.Sprintln(row.Method, row.Host, row.Path, *row.Service, row.CredentialKeys, *row.Status), "GET bot.example.com /bot__token__/a/b bot.example.com [TOKEN] 200\n")

	kit := r.equip(runtimes.Credential{Variable: "CLAUDE_CODE_OAUTH_TOKEN", Value: "real"}, map[string]string{"TOKEN": token, "ORG": "org-1"})
	r.equal("the kit", fmt.Sprintln(kit.Env["TOKEN"], kit.Env["ORG"], kit.Env["CLAUDE_CODE_OAUTH_TOKEN"], kit.BrokeredKeys),
		"__token__ org-1 sk-ant-oat01-__claude_code_oauth_token__ [CLAUDE_CODE_OAUTH_TOKEN TOKEN]\n")
}

func TestACredentialGoesOnlyToItsVerifiedHost(t *testing.T) {
	hosts := make(chan string, 1)
	r := boundRig(t, func(w http.ResponseWriter, request *http.Request) {
		hosts <- request.Host
		http.Redirect(w, request, "https://other.example.com/", http.StatusTemporaryRedirect)
	})
	other := r.record("other.example.com")
	r.equal("after a redirect, Authorization", r.sent(other, "https://api.example.com/", "Host", "other.example.com").Header.Get("Authorization"), "")
	r.equal("the Host that the bound host saw", <-hosts, "api.example.com")
	r.equal("with a borrowed Host, Authorization", r.sent(other, "https://other.example.com/", "Host", "api.example.com").Header.Get("Authorization"), "")

	plain := make(recording, 1)
	r.net.HTTP("api.example.com", plain)
	r.equal("without TLS, Authorization", r.sent(plain, "http://api.example.com/").Header.Get("Authorization"), "")

	impostor := make(recording, 1)
	r.bind(`{"key":"TOKEN","host":"*.bank.example.com","auth_type":"bearer"}`)
	r.net.TCP("api.bank.example.com:443", r.net.HTTPS("impostor.example.com", impostor))
	if status, body, _ := r.fetch("https://api.bank.example.com/"); status != 502 || !strings.Contains(body, "certificate") || len(impostor) > 0 {
		t.Errorf("a host with another's certificate: %d %s", status, body)
	}
}

func TestPathsAndPrecedence(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	seen := r.record("api.example.com")
	r.setSecret("WIDE", "wide-value")
	r.setSecret("NARROW", "narrow-value")
	r.bind(`{"key":"NARROW","host":"api.example.com/repos/*/issues","auth_type":"bearer"}`)
	r.bind(`{"key":"WIDE","host":"*.example.com","auth_type":"bearer"}`)
	for path, want := range map[string]string{
		"/repos/A/b/issues": "narrow", "/repos/a/issues/1": "narrow", "/repos/a/issues2": "wide",
		"/repos/a/issues/../../../admin": "wide", "/repos/%2e%2e/issues": "wide", "/repos/a/issues/..;/x": "wide",
	} {
		r.equal(path, r.sent(seen, "https://api.example.com"+path).Header.Get("Authorization"), "Bearer "+want+"-value")
	}
	named := r.sent(seen, "https://api.example.com/repos/a/issues", "Authorization", "Bearer __wide__")
	r.equal("the secret that the request names", named.Header.Get("Authorization"), "Bearer wide-value")
}

func TestChangesApplyToTheNextRequestOfAnOpenConnection(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		r := newRig(t, s)
		seen := r.record("api.example.com")
		r.setSecret("TOKEN", "first")
		binding := "/api/secret-bindings/" + r.bind(`{"key":"TOKEN","host":"api.example.com","auth_type":"api_key"}`)
		expect := func(want string) {
			t.Helper()
			r.equal("Authorization", r.sent(seen, "https://api.example.com").Header.Get("Authorization"), want)
		}
		expect("first")
		r.setSecret("TOKEN", "rotated")
		expect("rotated")
		r.Post("/api/vaults/"+r.scope.VaultID+"/secrets", `{"key":"TOKEN","value":"vault"}`).Is(201)
		expect("vault")
		r.Call("PATCH", binding, `{"enabled":false}`).Is(200)
		expect("")
		r.Call("PATCH", binding, `{"enabled":true}`).Is(200)
		r.Call("DELETE", "/api/vaults/"+r.scope.VaultID, nil).Is(204)
		expect("rotated")
		r.Call("DELETE", "/api/environments/"+r.scope.EnvironmentID+"/secrets/TOKEN", nil).Is(204)
		expect("")
		r.limit()
		status, _, _ := r.fetch("https://api.example.com")
		r.equal("once limited, the status", status, 403)
	})
}

func TestGitHubIsBoundUntilTheTenantSaysOtherwise(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	api, site := r.record("api.github.com"), r.record("github.com")
	r.setSecret("GITHUB_TOKEN", token)
	r.equal("the API's", r.sent(api, "https://api.github.com", "Authorization", "token __github_token__").Header.Get("Authorization"), "Bearer "+token)
	r.equal("git's", r.sent(site, "https://github.com").Header.Get("Authorization"), basic("x-access-token:"+token))
	r.equal("a program's own", r.sent(api, "https://api.github.com", "Authorization", "Bearer jwt").Header.Get("Authorization"), "Bearer jwt")
	r.bind(`{"key":"GITHUB_TOKEN","host":"git.example.com","auth_type":"bearer"}`)
	r.equal("once bound elsewhere, git's", r.sent(site, "https://github.com").Header.Get("Authorization"), "")

	r.setSecret("GH_TOKEN", token)
	narrowed := r.scope
	narrowed.OnlySecrets = []string{}
	r.enter(narrowed)
	r.equal("in a scope without it, git's", r.sent(site, "https://github.com").Header.Get("Authorization"), "")
}

func TestAnEchoIsMaskedOverBothHTTPVersions(t *testing.T) {
	r := boundRig(t, func(w http.ResponseWriter, request *http.Request) {
		echo := request.Header.Get("Authorization")
		w.Header().Set("X-Echo", echo)
		switch request.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			io.WriteString(zipped, echo)
			zipped.Close()
		case "/brotli":
			w.Header().Set("Content-Encoding", "br")
			io.WriteString(w, echo)
		case "/trailer":
			w.Header().Set("Trailer", "X-Last")
			io.WriteString(w, echo)
			w.(http.Flusher).Flush()
			w.Header().Set("X-Last", echo)
		default:
			io.WriteString(w, echo)
		}
	})
	for _, version := range []int{2, 1} {
		for _, path := range []string{"/", "/gzip", "/trailer"} {
			_, body, response := r.fetch("https://api.example.com" + path)
			r.equal("the version", response.ProtoMajor, version)
			r.equal(path+"'s body", body, "Bearer "+stars)
			r.equal(path+"'s header", response.Header.Get("X-Echo"), "Bearer "+stars)
			if path == "/trailer" {
				r.equal("the trailer", response.Trailer.Get("X-Last"), "Bearer "+stars)
			}
		}
		status, _, _ := r.fetch("https://api.example.com/brotli")
		r.equal("for a body that cannot be read, the status", status, 502)
		roots := r.web.Transport.(*http.Transport).TLSClientConfig.RootCAs
		r.web = &http.Client{Transport: &http.Transport{DialContext: r.dial, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	}
}

func TestBodiesStreamBothWaysAndAreNotSubstituted(t *testing.T) {
	r := boundRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.(http.Flusher).Flush()
		for lines := bufio.NewScanner(request.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	})
	body, upload := io.Pipe()
	defer upload.Close()
	response, err := r.web.Post("https://api.example.com", "text/plain", body)
	r.check(err)
	defer response.Body.Close()
	download := bufio.NewReader(response.Body)
	for _, line := range []string{"one\n", "__token__\n"} {
		io.WriteString(upload, line)
		got, _ := download.ReadString('\n')
		r.equal("the line", got, line)
	}
}

func TestWebSocket(t *testing.T) {
	r := boundRig(t, func(w http.ResponseWriter, request *http.Request) {
		socket, err := websocket.Accept(w, request, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		for ctx := request.Context(); ; {
			kind, message, err := socket.Read(ctx)
			if err != nil {
				return
			}
			// The echo is cut between two frames.
			fragments, _ := socket.Writer(ctx, kind)
			echo := request.Header.Get("Authorization")
			_, _ = fragments.Write([]byte(echo[:15]))
			_, _ = fragments.Write(append([]byte(echo[15:]), message...))
			fragments.Close()
		}
	})
	socket, _, err := websocket.Dial(t.Context(), "wss://api.example.com", &websocket.DialOptions{HTTPClient: r.web, CompressionMode: websocket.CompressionContextTakeover}) //nolint:bodyclose // the socket is the body
	r.check(err)
	for _, message := range []string{token[:6], strings.Repeat("m", 200), strings.Repeat("l", 20_000)} {
		r.check(socket.Write(t.Context(), websocket.MessageText, []byte(message)))
		_, got, err := socket.Read(t.Context())
		r.check(err)
		r.equal("the message", string(got), "Bearer "+stars+message)
	}
	socket.Close(websocket.StatusNormalClosure, "")
	r.logged(func(row client.EgressRow) bool { return row.Status != nil && *row.Status == 101 })
}

func TestWithTheBrokerOffSecretsArriveInTheClear(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil), func(options *egress.Options) { options.Broker = false })
	r.setSecret("GITHUB_TOKEN", token)
	kit := r.equip(runtimes.Credential{Variable: "ANTHROPIC_API_KEY", Value: "key"}, map[string]string{"GITHUB_TOKEN": token})
	r.equal("the kit", fmt.Sprint(kit.Env["GITHUB_TOKEN"], kit.Env["ANTHROPIC_API_KEY"], kit.BrokeredKeys), token+"key[]")
	r.record("github.com")
	_, _, response := r.fetch("https://github.com")
	r.equal("the issuer", response.TLS.PeerCertificates[0].Issuer.CommonName, "Test authority")
}

func TestTheAuthorityIsKeptAndItsKeyIsSealed(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		scope := egress.Scope{UserID: s.Owner.ID}
		before, err := s.API.Gateway.Equip(t.Context(), s.Store.Read(), scope, runtimes.Credential{}, nil)
		s.Restart()
		after, _ := s.API.Gateway.Equip(t.Context(), s.Store.Read(), scope, runtimes.Credential{}, nil)
		if err != nil || string(before.Files[0].Data) != string(after.Files[0].Data) {
			t.Errorf("the authority changed with a restart: %v", err)
		}
		row, _ := s.Store.Read().GetBrokerAuthority(t.Context())
		if _, err := x509.ParseECPrivateKey(row.SealedKey); err == nil {
			t.Error("its key is stored in the clear")
		}
	})
}
