package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func TestMakingAndEditingByName(t *testing.T) {
	u := newUser(t)
	environment := u.ok("env", "create", "shop", "--set", "env_vars={PIN: 007}", "--set-file", "setup_script="+u.file("setup.sh", "\uFEFFtrue\r\n"))
	is(t, gjson.Get(u.ok("env", "show", environment[:6], "--json"), "[env_vars.PIN,setup_script]").Raw, `["007","true\n"]`)
	id := u.ok("agent", "create", "Fixer", "--runtime", "shell", "--environment", "shop", "--system", "a: [b", "--budget", "tokens=5")
	u.ok("agent", "edit", "fixer", "--description", "Fixes", "--runtime", "acp", "--set", "runtime_command=true", "--permission", "ask,read=auto_allow")
	has(t, u.ok("agent", "show", id[:8]), "system: 'a: [b'", "description: Fixes", "environment_id: "+environment, "default: ask", "tokens: 5")
	has(t, u.ok("agent", "list"), id+"  Fixer  acp")
	u.ok("agent", "edit", "Fixer", "--environment", "", "--set", "budget=")
	has(t, u.ok("agent", "show", "Fixer"), "environment_id: null", "budget: null")

	has(t, u.fails("agent", "edit", "Fixer", "--set", "systme=x"), "did you mean system?")
	has(t, u.fails("agent", "show", "Fix"), `no agent is named "Fix"; there are: Fixer`)
	has(t, u.fails("agent", "lst"), "did you mean list?")
	has(t, u.fails("agent", "create", "Fixer", "--runtime", "shell"), "fountain: http 422: ")
	has(t, u.ok("__complete", "run", ""), "Fixer\n")
	has(t, u.ok("__complete", "run", "--environment", ""), "shop\n")
	has(t, u.fails("agent", "delete", "Fixer"), "--yes")
	u.piping("y\n").ok("agent", "delete", "Fixer")
	is(t, u.ok("agent", "list", "--json"), "[]")
	has(t, u.ok("audit", "--action", "agent"), "agent.deleted", "agent.created")
}

func TestEveryReadTakesJSONAndEveryCommandIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if reads := " list show whoami tree queue budget deliveries search audit diff stream wait history doctor "; strings.Contains(reads, " "+cmd.Name()+" ") && cmd.Flags().Lookup("json") == nil {
				t.Errorf("%s has no --json", cmd.CommandPath())
			}
			if parent.Name() != "admin" && !strings.Contains(string(manual), "`"+cmd.Name()) && !strings.Contains(string(manual), "fountain "+cmd.Name()) {
				t.Errorf("docs/cli.md lacks %s", cmd.CommandPath())
			}
			check(cmd)
		}
	}
	check((&app{}).command())
}

func TestSecretsArriveAsTyped(t *testing.T) {
	u := newUser(t)
	u.ok("vault", "create", "v", "--description", "mine")
	u.ok("vault", "set-secret", "v", "A", "007")
	u.piping("1e3\r\n").ok("vault", "set-secret", "v", "B")
	is(t, u.ok("vault", "set-secret", "v", "--env-file", u.file(".env", "\uFEFFexport C=p$W\r\nEMPTY=\r\nD='a #b'\r\nE=x")), "C\nD\nE")
	u.ok("vault", "delete-secret", "v", "E")
	has(t, u.ok("vault", "show", "v"), "description: mine", "secrets:\n  - A\n  - B\n  - C\n  - D")
	u.ok("agent", "create", "sh", "--runtime", "shell")
	is(t, u.ok("run", "sh", "--vault", "v", "-p", `echo "$A|$B|$C|$D|$E"`), "007|1e3|p$W|a #b|")
	if stderr := u.fails("vault", "set-secret", "v", "A=hunter2"); strings.Contains(stderr, "hunter2") {
		t.Errorf("the value was printed: %s", stderr)
	}
	u.piping("sk-made-up\n").ok("credential", "set", "openai", "--no-check")
	is(t, gjson.Get(u.ok("credential", "list", "--json"), "#(set==true)#.provider").Raw, `["openai_api_key"]`)
}

func TestSigningInAndOut(t *testing.T) {
	u := newUser(t)
	password, err := u.Accounts.ReplacePassword(t.Context(), u.Owner.ID)
	if err != nil {
		t.Fatal(err)
	}
	u.env = map[string]string{"HOME": u.env["HOME"]}
	has(t, u.fails("auth", "login"), "--url")
	has(t, u.fails("agent", "list"), "no server is configured")
	has(t, u.piping(u.Owner.Email+"\nwrong\n").fails("auth", "login", "--url", u.URL), "http 401")
	u.piping(u.Owner.Email+"\r\n"+password+"\r\n").ok("auth", "login", "--url", u.URL)
	has(t, u.ok("auth", "whoami"), u.Owner.Email, u.URL)

	u.piping(u.ok("keys", "create", "ci")).ok("--profile", "ci", "auth", "login", "--with-key", "--url", u.URL)
	has(t, u.ok("--profile", "ci", "keys", "list"), " ci ")
	u.ok("keys", "revoke", "ci", "--yes")
	has(t, u.fails("--profile", "ci", "auth", "whoami"), "http 401")
	u.ok("--profile", "ci", "auth", "logout")
	has(t, u.fails("--profile", "ci", "auth", "whoami"), `no profile named "ci"`)
	u.ok("auth", "whoami")
}

func TestItCallsNoOtherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") }))
	defer other.Close()
	redirector := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirector.Close()
	u := &user{t: t, ctx: t.Context(), env: map[string]string{"HOME": t.TempDir(), "FOUNTAIN_BASE_URL": redirector.URL, "FOUNTAIN_API_KEY": "k"}}
	has(t, u.fails("agent", "list"), "redirects to "+other.URL)
	has(t, u.fails("api", other.URL+"/api/agents"), "a path on the configured server")
}

func TestWebhooksAndRawCalls(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	u := newUser(t)
	u.Env["WEBHOOK_ALLOW_HTTP"], u.Env["WEBHOOK_ALLOW_PRIVATE"] = "true", "127.0.0.0/8"
	u.Restart()
	has(t, u.ok("webhooks", "create", receiver.URL, "--event", "conversation.turn.*"), "secret: whsec_")
	delivered := func(count string) {
		servertest.Eventually(t, "it is delivered", func() bool {
			return gjson.Get(u.ok("webhooks", "deliveries", receiver.URL, "--json"), "#").Raw == count
		})
	}
	u.ok("webhooks", "test", receiver.URL)
	delivered("1")
	u.ok("webhooks", "redeliver", receiver.URL, gjson.Get(u.ok("webhooks", "deliveries", receiver.URL, "--json"), "0.id").Str[:8])
	delivered("2")
	u.ok("webhooks", "pause", receiver.URL)
	has(t, u.ok("webhooks", "list"), "disabled", "conversation.turn.*")
	has(t, u.piping("yes").ok("webhooks", "rotate-secret", receiver.URL), "whsec_")

	has(t, u.ok("api", "agents", "-f", "name=007", "-f", "runtime=shell", "-F", `budget={"tokens":9}`), `"name":"007"`, `"tokens":9`)
	has(t, u.ok("api", "GET", "/api/agents", "-f", "search=nothing"), `"data":[]`)
	has(t, u.piping(`{"name":"v"}`).ok("api", "vaults", "--input", "-"), `"name":"v"`)
	has(t, u.fails("api", "-X", "DELETE", "agents/none"), "http 404")
}

func TestPipedOutputIsTheReplyAndTheStatusIsTheTurns(t *testing.T) {
	u := newUser(t)
	u.Owner.ScriptedAgent(servertest.Object{"name": "a"})
	stdout, stderr, status := u.run("run", "a", "--title", "First", "-p", "#think hm\n#stderr noise\n#shell true\n#say Done")
	if has(t, stderr, "▸ provision: done", "hm", "["); stdout != "Done\n" || status != 0 || strings.Contains(stderr, "\x1b") {
		t.Errorf("got %q, %q, %d", stdout, stderr, status)
	}
	has(t, u.fails("conv", "prompt", "First", "-p", "#error no luck"), "no luck")
	is(t, u.piping("one\n\ntwo\n").ok("chat", "--resume", "first"), "echo: one\necho: two")
	has(t, u.ok("conv", "wait", "First", "--json"), `"reply":"echo: two"`)
	if stdout, _, status = u.run("run", "--runtime", "shell", "-p", "echo out; exit 3"); stdout != "out\n" || status != 3 {
		t.Errorf("got %q, %d", stdout, status)
	}
	u.ok("run", "a", "--channel", "c", "-p", "kiwi")
	has(t, u.ok("run", "a", "--channel", "c", "-p", "#recall"), "kiwi")
	servertest.Eventually(t, "it is found", func() bool { return strings.Contains(u.ok("search", "kiwi"), "echo: kiwi") })
}

// background runs a command until its result is asked for, or until it is sent Ctrl-C.
func (u user) background(args ...string) (ctrlC func(), result func() (stdout, stderr string, status int)) {
	u.ctx, ctrlC = context.WithCancel(u.ctx)
	var stdout, stderr string
	status := make(chan int)
	go func() {
		var ended int
		stdout, stderr, ended = u.run(args...)
		status <- ended
	}()
	return ctrlC, func() (string, string, int) {
		ended := <-status
		return stdout, stderr, ended
	}
}

func TestQueueingSteeringAndCtrlC(t *testing.T) {
	u := newUser(t)
	u.Owner.ScriptedAgent(servertest.Object{"name": "a"})
	id := u.ok("conv", "create", "a", "--label", "team=web", "--budget", "seconds=900")
	talk := &servertest.Talk{User: u.Owner, ID: id}
	queued := func(prompt string) {
		servertest.Eventually(t, "it is queued", func() bool { return strings.Contains(u.ok("conv", "queue", id[:8]), prompt) })
	}
	stopFirst, first := u.background("conv", "prompt", id, "-p", "#say begun\n#hang")
	talk.Await("its text", func(e client.Event) bool { return strings.Contains(e.Data, "begun") })
	has(t, u.fails("conv", "prompt", id, "-p", "x"), "http 400")

	stopRegretted, regretted := u.background("conv", "prompt", id, "--queue", "-p", "regretted")
	queued("regretted")
	stopRegretted()
	regretted()
	talk.Read().Has("data.status", "running")
	u.ok("conv", "withdraw", id, u.ok("conv", "prompt", id, "--queue", "--no-wait", "-p", "withdrawn")[:8])
	is(t, u.ok("conv", "queue", id, "--json"), "[]")

	_, second := u.background("conv", "prompt", id, "--queue", "-p", "second")
	queued("second")
	u.ok("conv", "prompt", id, "--steer", "--no-wait", "-p", "left")
	talk.Await("the steering", func(e client.Event) bool { return e.Stage == "steer" })
	_, late := u.background("conv", "prompt", id, "--steer", "-p", "late")
	queued("late")
	stopFirst()
	if _, stderr, status := first(); status != 1 || !strings.Contains(stderr, "interrupted") {
		t.Errorf("the first: %d, %s", status, stderr)
	}
	for want, result := range map[string]func() (string, string, int){"echo: second\n": second, "echo: late\n": late} {
		if stdout, stderr, status := result(); stdout != want || status != 0 {
			t.Errorf("got %q, %d, want %q\n%s", stdout, status, want, stderr)
		}
	}

	has(t, u.ok("conv", "budget", id), "/900")
	has(t, u.ok("conv", "list", "--label", "team=web", "--limit", "1"), id)
	u.ok("conv", "label", id, "team-", "pr=7")
	is(t, u.ok("conv", "list", "--label", "team=web", "--json"), "[]")
	has(t, u.ok("conv", "show", id), "label:   pr=7", "turn 1, interrupted")
	has(t, u.ok("conv", "stream", id, "--history"), "begun", "echo: late")
	u.ok("conv", "terminate", "--tree", id)
	talk.Read().Has("data.status", "terminated")
}

func TestATableFitsItsWindow(t *testing.T) {
	widths := []int{8, 30, 6, 200}
	if fit(widths, 80); widths[0] != 8 || widths[1]+widths[3] != 80-8-6-3*columnGap {
		t.Errorf("got %v", widths)
	}
}
