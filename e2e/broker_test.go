//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/endpoint"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/fakenet"
	"fountain/internal/testkit/gitserver"
	"fountain/internal/testkit/scriptedmodel"
)

// startLabBehindProxy runs a server that finds the scripted model at the vendors' own hosts.
func startLabBehindProxy(t *testing.T, env ...string) (*lab, *fakenet.Net) {
	t.Helper()
	internet, model := fakenet.Start(t), scriptedmodel.New()
	for _, vendor := range endpoint.Vendors {
		internet.HTTPS(vendor.Host, model)
	}
	return newLab(t, model, append(internet.Env(), env...)), internet
}

const boundToken = "bound-token-0123456789"

// withBoundToken makes an environment whose secret TOKEN is bound to each host, as the password for git and else as a bearer token.
func (l *lab) withBoundToken(fields servertest.Object, hosts ...string) string {
	id := l.Admin.Make("environments", fields, limitedTo(hosts...))
	l.Admin.Post("/api/environments/"+id+"/secrets", client.SecretInput{Key: "TOKEN", Value: boundToken}).Is(201)
	for _, host := range hosts {
		binding := servertest.Object{"key": "TOKEN", "host": host, "auth_type": "bearer"}
		if strings.HasPrefix(host, "git.") {
			binding["auth_type"], binding["username"] = "basic", "x-access-token"
		}
		l.Admin.Post("/api/secret-bindings", binding).Is(201)
	}
	return id
}

func demandToken(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+boundToken {
			http.Error(w, "no token", http.StatusForbidden)
			return
		}
		next(w, r)
	})
}

// serveWhoami is an MCP server whose one tool answers with the header that let it in.
func serveWhoami(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	id := gjson.GetBytes(body, "id")
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !id.Exists():
		w.WriteHeader(http.StatusAccepted)
	default:
		result, known := map[string]string{
			"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"web","version":"1"}}`,
			"tools/list": `{"tools":[{"name":"whoami","description":"Says who calls","inputSchema":{"type":"object","properties":{}}}]}`,
			"tools/call": `{"content":[{"type":"text","text":"you are ` + r.Header.Get("Authorization") + `"}]}`,
		}[gjson.GetBytes(body, "method").Str]
		if w.Header().Set("Content-Type", "application/json"); known {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id.Raw, result)
		} else {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, id.Raw)
		}
	}
}

// search counts the files, environments and argument lists in a sandbox that hold a text. It leaves
// out the host's own directories. The brackets keep the command from finding itself.
func search(label, text string) string {
	return fmt.Sprintf(`echo %s=$(grep -rlsa -D skip '[%s]%s' /home /root /work /tmp /run /etc /var /dev/shm /proc/[0-9]*/environ /proc/[0-9]*/cmdline | wc -l);`, label, text[:1], text[1:])
}

func TestAnAgentPushesWithATokenThatItNeverHolds(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, agent realAgent) {
		l, internet := startLabBehindProxy(t)
		git := gitserver.New(t, boundToken)
		git.Commit("app", map[string]string{"README": "An app.\n"})
		internet.HTTPS("git.example.com", git)
		internet.HTTPS("mcp.example.com", demandToken(serveWhoami))
		const url = "https://git.example.com/app.git"
		environment := l.withBoundToken(servertest.Object{
			"repositories": []client.Repository{{URL: url, MountPath: "/work/app", SecretKey: "TOKEN"}},
		}, "git.example.com", "mcp.example.com")
		l.Admin.Post("/api/environments/"+environment+"/secrets", client.SecretInput{Key: "UNBOUND", Value: "in-the-clear"}).Is(201)
		id := l.hire(agent, servertest.Object{"name": "Pusher", "environment_id": environment, "mcp_servers": servertest.Object{
			"web": servertest.Object{"type": "http", "url": "https://mcp.example.com/mcp", "headers": servertest.Object{"Authorization": "Bearer ${TOKEN}"}},
		}})

		talk := showOnFailure(t, l.Admin.Start(id, "#shell cd /work/app && echo new > file && git add . && git commit -qm 'Add a file' && git push -q && git clone -q "+url+" /work/copy && rev /work/copy/file"))
		contains(t, talk.Reply(), "wen")
		contains(t, git.Git("app", "log", "-1", "--format=%an: %s", "main"), "Pusher: Add a file")
		contains(t, talk.Say("#mcp web whoami {}"), "you are Bearer "+strings.Repeat("*", len(boundToken)))

		found := talk.Say("#shell " + search("token", boundToken) + search("key", scriptedmodel.Key) + search("unbound", "in-the-clear"))
		contains(t, found, "token=0", "key=0", "unbound=")
		lacks(t, found, "unbound=0")
		log := talk.Get(talk.Path("/egress")).Is(200)
		log.Has(`data.#(path=="/app.git/git-receive-pack").credential_keys`, `["TOKEN"]`)
		lacks(t, log.Body+l.Log(), boundToken, scriptedmodel.Key)
	})
}

func TestCommonToolsTrustTheBroker(t *testing.T) {
	l, internet := startLabBehindProxy(t)
	internet.HTTPS("packages.example.com", demandToken(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/npm/thing":
			io.WriteString(w, `{"name":"thing","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"name":"thing","version":"1.2.3"}}}`)
		case "/simple/thing/":
			w.Header().Set("Content-Type", "text/html")
			io.WriteString(w, `<!DOCTYPE html><a href="thing-4.5.6.tar.gz">thing-4.5.6.tar.gz</a>`)
		case "/api/agents":
			io.WriteString(w, `{"data":[{"name":"seen-by-go"}]}`)
		default:
			io.WriteString(w, "spoke "+r.Proto)
		}
	}))
	// A real agent, for the Node that comes with it. The fountain command stands for any Go program.
	const site = "https://packages.example.com"
	talk := showOnFailure(t, l.Admin.Start(l.hire(claude, servertest.Object{"environment_id": l.withBoundToken(nil, "packages.example.com")}), "#shell "+strings.Join([]string{
		"curl -sS " + site, "curl -sS --http1.1 " + site,
		"/opt/fountain/node/bin/npm view thing version --registry " + site + "/npm",
		"python3 -m pip index versions thing --disable-pip-version-check --index-url " + site + "/simple",
		"FOUNTAIN_BASE_URL=" + site + " MANAGOAT_BASE_URL=" + site + " fountain agent list",
	}, "; ")))
	contains(t, talk.Reply(), "spoke HTTP/2.0spoke", "1.2.3", "thing (4.5.6)", "seen-by-go")
}

func TestARotatedSecretAppliesInMidTurn(t *testing.T) {
	l, internet := startLabBehindProxy(t)
	environment := l.withBoundToken(nil, "api.example.com")
	secrets := "/api/environments/" + environment + "/secrets"
	seen, next := make(chan string), make(chan struct{})
	internet.HTTPS("api.example.com", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization")
		<-next
	}))
	id := l.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": environment})
	talk := l.Admin.Start(id, "curl -sS 'https://api.example.com/[1-3]'; echo $TOKEN")
	var sent []string
	for _, change := range []func(){
		func() { l.Admin.Post(secrets, client.SecretInput{Key: "TOKEN", Value: "rotated-value"}).Is(201) },
		func() { l.Admin.Call("DELETE", secrets+"/TOKEN", nil).Is(204) },
		func() {},
	} {
		sent = append(sent, <-seen)
		change()
		next <- struct{}{}
	}
	contains(t, strings.Join(sent, "|")+"|"+talk.Reply(), "Bearer "+boundToken+"|Bearer rotated-value||__token__")
}
