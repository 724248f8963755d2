//go:build linux

package e2e

import (
	"io"
	"net/http"
	"testing"

	"fountain/client"
	"fountain/internal/testkit/gitserver"
	"fountain/internal/testkit/scriptedmodel"
)

func TestTheExamples(t *testing.T) {
	l, internet := startLabBehindProxy(t)
	must(t, l.Admin.SetInferenceCredential(t.Context(), client.AnthropicAPIKey, scriptedmodel.Key, false))
	user := l.As(l.Admin)
	user.Script(t, "fountain agent create sh --runtime shell; git init -q app; cd app; echo one > a; git add a; git commit -qm First").OK()

	t.Run("manifest", func(t *testing.T) {
		contains(t, user.Script(t, `fountain apply -f $EXAMPLES/manifest --var STRIPE_KEY=007
			fountain run fixer --vault staging --terminate-when-done -p '#shell echo $STRIPE_KEY $SHOP_REGION $(cat /work/shop/NOTES.md)'`).OK(),
			"agent + fixer", "007 eu Prices are in cents.")
	})

	t.Run("pull request", func(t *testing.T) {
		git, opened := gitserver.New(t, boundToken), make(chan string, 1)
		git.Commit("acme/shop", map[string]string{"README": "tze\n"})
		internet.HTTPS("github.com", git)
		internet.HTTPS("api.github.com", demandToken(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			opened <- r.Method + " " + r.URL.Path + " " + string(body)
			w.WriteHeader(http.StatusCreated)
			io.WriteString(w, `{"html_url":"https://github.com/acme/shop/pull/1"}`)
		}))
		reply := user.With("GITHUB_TOKEN="+boundToken).Script(t, `$EXAMPLES/pull-request/run.sh acme/shop '#shell echo the > README; open-pull-request typo "Fix a typo" Because'`).OK()
		if contains(t, reply, "https://github.com/acme/shop/pull/1"); !t.Failed() {
			contains(t, <-opened, "POST /repos/acme/shop/pulls", `"head": "typo"`, `"base": "main"`)
			expectText(t, git.Git("acme/shop", "show", "typo:README"), "the")
		}
	})

	t.Run("CI job", func(t *testing.T) {
		// The check's output reaches the scripted model, which does what it says.
		user.Script(t, `cd app; check='test -e fixed || { echo "#shell echo yes > fixed"; false; }'
			$EXAMPLES/ci/fix.sh fixer "$check"; git apply fix.patch; rm fix.patch
			$EXAMPLES/ci/fix.sh fixer "$check"; test ! -e fix.patch`).OK()
	})

	t.Run("fan-out", func(t *testing.T) {
		expectText(t, user.Script(t, `cd app; $EXAMPLES/fan-out/run.sh sh 'echo two >> a' 'echo left >> a' 'echo right >> a'
			for patch in try-1.patch try-2.patch; do git apply $patch; xargs < a; git checkout -q a; done
			fountain conv list --agent sh --status idle,running --json`).OK(), "one two left\none two right\n[]")
	})

	t.Run("team", func(t *testing.T) {
		contains(t, user.Script(t, `fountain apply -f $EXAMPLES/team; fountain apply -f $EXAMPLES/team --dry-run
			fountain conv wait "$(fountain schedule run 'morning plan')"`).OK(), "teammate + Finch", "teammate = Wren", "schedule = morning plan", "\nok")
		contains(t, l.lastAsked(), "hand out today's tasks", "send_to_teammate")
	})

	t.Run("embed", func(t *testing.T) {
		link := user.Script(t, `fountain run sh --title Embedded -p 'echo earlier' >&2; $EXAMPLES/embed/link.sh Embedded`).OK()
		l.runNode(t, "e2e/testdata/embed.test.js", "LINK="+link)
	})
}
