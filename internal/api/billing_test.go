package api_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"fountain/internal/server/servertest"
	"fountain/internal/store/db"
)

const billingPath, checkoutPath, stripeSecret = "/api/account/billing", "/api/account/billing/credits/checkout", "whsec_stripe"

func withCredits() servertest.Env {
	return servertest.Env{"CREDITS_ENABLED": "true", "STRIPE_WEBHOOK_SECRET": stripeSecret}
}

func hasCredit(user *servertest.User, balanceExpiringPurchased string) {
	user.Get(billingPath).Is(200).Has("data.credits.[balance_cents,expiring_cents,purchased_cents]", balanceExpiringPurchased)
}

// runFor ends a turn that seems to have run for that long.
func runFor(s *servertest.Server, talk *servertest.Talk, length time.Duration) {
	talk.Send("#hang").AwaitStage("turn/started")
	s.Exec("UPDATE turns SET started_at = $1 WHERE id = $2", db.Now().Add(-length), talk.TurnID)
	talk.Post(talk.Path("/interrupt"), nil).Is(204)
}

func TestWithCreditsOffNothingIsChargedOrSold(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	s.Owner.Start(s.Owner.ScriptedAgent(), "free").Reply()
	for _, answer := range []servertest.Response{
		s.Owner.Get(billingPath), s.Owner.Post(checkoutPath, nil), s.Anonymous.Post("/api/stripe/webhook", "{}"),
		s.Owner.Post(adminPath(s.Owner, "comp"), `{"comped":true}`), s.Owner.Post(adminPath(s.Owner, "credits"), `{"cents":1}`),
	} {
		answer.IsError(404, "billing_disabled").Has("billing", "disabled")
	}
	awaitCount(t, s, 0, "SELECT (SELECT count(*) FROM credit_ledger) + (SELECT count(*) FROM usage_spans)")
}

func TestTurnsBurnCreditUntilNoneIsLeft(t *testing.T) {
	env := withCredits()
	env["CREDIT_TURN_HOUR_CENTS"] = "60"
	servertest.Each(t, env, func(t *testing.T, s *servertest.Server) {
		user := s.NewUser()
		hasCredit(user, "[500,500,0]")
		s.Owner.Post(adminPath(user, "credits"), `{"cents":100,"note":"sorry"}`).Is(200).Has("data.credit_balance_cents", "600")
		stripeSends(s, paid("checkout.session.completed", user, "pi_1", 1000)).Is(200)
		user.Get(billingPath).Has("data.sandbox_cap", "8").Has("data.has_stripe_customer", "true")

		agent := user.ScriptedAgent()
		talk := user.Start(agent, "")
		runFor(s, talk, 449*time.Minute+31*time.Second) // rounds up
		hasCredit(user, "[1150,50,1000]")
		runFor(s, talk, 200*time.Minute)
		hasCredit(user, "[950,0,950]")
		runFor(s, talk, 1000*time.Minute)
		hasCredit(user, "[-50,0,0]")
		talk.Post(talk.Path("/prompts"), `{"prompt":"more"}`).IsError(402, "insufficient_credits").Has("upgrade_url", "/account/billing")
		user.Post("/api/conversations", object{"agent_id": agent}).IsError(402, "insufficient_credits")

		s.Owner.Post(adminPath(user, "comp"), `{"comped":true}`).Is(200).Has("data.max_concurrent_sandboxes", "20")
		user.Get("/api/auth/me").Has("comped", "true")
		runFor(s, talk, time.Hour)
		user.Call("DELETE", talk.Path(""), nil).Is(204)
		s.Exec("UPDATE usage_spans SET started_at = ended_at - 1800000000")
		user.Get(billingPath).Has("data.credits.balance_cents", "-50").
			Has("data.usage.[conversations,turns,turn_hours,credit_burned_cents,sandbox_minutes]", "[1,4,2,1650,30]").Has("data.usage.sandbox_minutes_by_provider.@values", "[30]")
		awaitCount(t, s, -50, "SELECT sum(cents) FROM credit_ledger WHERE user_id = $1", user.ID)

		s.Exec("UPDATE usage_spans SET ended_at = 1 WHERE kind = 'turn'")
		upkeep(t, s)
		awaitCount(t, s, 1, "SELECT count(*) FROM usage_spans")
	})
}

func TestWithNoCreditASandboxCanOnlyBeRead(t *testing.T) {
	s := servertest.StartSQLite(t, withCredits())
	user := s.NewUser()
	talk := user.Start(user.ScriptedAgent(), "hello")
	talk.Reply()
	sandbox := "/api/sandboxes/" + talk.Read().String("data.sandbox_id")
	link, err := url.Parse(user.Post(sandbox+"/preview", nil).Is(201).String("data.url"))
	if err != nil {
		t.Fatal(err)
	}
	user.Post(sandbox+"/exec", `{"command":"true"}`).Is(200)

	s.Exec("UPDATE credit_balances SET expires_at = 1")
	user.Get(sandbox + "/files").Is(200)
	user.Post(sandbox+"/exec", `{"command":"true"}`).IsError(402, "insufficient_credits")
	user.Call("PUT", sandbox+"/file?path=new", "x").IsError(402, "insufficient_credits")
	user.Call("GET", sandbox+"/terminal", nil, "Upgrade", "websocket").IsError(402, "insufficient_credits")

	request, _ := http.NewRequest(http.MethodGet, s.URL, nil)
	request.Host = link.Host
	request.Header.Set("Authorization", "Bearer "+link.Query().Get("token"))
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusPaymentRequired {
		t.Errorf("the preview answered %s", answer.Status)
	}
}

func TestTheOpeningGrantLapsesOnce(t *testing.T) {
	servertest.Each(t, withCredits(), func(t *testing.T, s *servertest.Server) {
		user := s.NewUser()
		s.Exec("UPDATE credit_balances SET expires_at = 1")
		hasCredit(user, "[0,0,0]")
		user.Post("/api/conversations", object{"agent_id": user.ScriptedAgent()}).Is(402)
		s.Owner.Post(adminPath(user, "credits"), `{"cents":7}`).Is(200)
		upkeep(t, s)
		upkeep(t, s)
		hasCredit(user, "[7,0,0]")
		user.Get("/api/audit?action_prefix=credit.").Has("data.#.[action,metadata.cents]", `[["credit.granted",7],["credit.expired",-500],["credit.granted",500]]`)
		awaitCount(t, s, 0, "SELECT sum(cents) FROM credit_ledger WHERE user_id = $1", s.Owner.ID)
	})
}

func stripeEvent(kind, object string, args ...any) string {
	return fmt.Sprintf(`{"id":"evt_1","type":%q,"livemode":false,"data":{"object":%s}}`, kind, fmt.Sprintf(object, args...))
}

func paid(kind string, user *servertest.User, intent string, cents int) string {
	return stripeEvent(kind, `{"id":"cs_1","payment_status":"paid","payment_intent":%q,"client_reference_id":%q,"metadata":{"fountain_credit_cents":"%d"}}`, intent, user.ID, cents)
}

func stripeSends(s *servertest.Server, event string) servertest.Response {
	return s.Anonymous.Call("POST", "/api/stripe/webhook", event, "Stripe-Signature", signatureOf(stripeSecret, time.Now().Unix(), event)+",v1=00,v0=00")
}

func TestStripesEventsCountOnceInAnyOrder(t *testing.T) {
	servertest.Each(t, withCredits(), func(t *testing.T, s *servertest.Server) {
		random := rand.New(rand.NewPCG(3, 4))
		for round := range 12 {
			user, intent := s.NewUser(), fmt.Sprint("pi_", round)
			outcome, want := "lost", "[900,500,400]"
			if round%2 == 0 {
				outcome, want = "won", "[1200,500,700]"
			}
			events := []string{
				paid("checkout.session.completed", user, intent, 1000), paid("checkout.session.async_payment_succeeded", user, intent, 1000),
				stripeEvent("charge.refunded", `{"payment_intent":%q,"amount_refunded":100}`, intent),
				stripeEvent("charge.refunded", `{"payment_intent":%q,"amount_refunded":300}`, intent),
				stripeEvent("charge.dispute.created", `{"payment_intent":%q,"amount":300,"status":"needs_response"}`, intent),
				stripeEvent("charge.dispute.closed", `{"payment_intent":%q,"amount":300,"status":%q}`, intent, outcome),
			}
			events = append(events, events...)
			random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
			var sending sync.WaitGroup
			for _, event := range events {
				if sending.Go(func() { stripeSends(s, event) }); round < 8 {
					sending.Wait()
				}
			}
			sending.Wait()
			hasCredit(user, want)
		}
	})
}

func TestOnlyStripesPaidSessionsAreCredited(t *testing.T) {
	s := servertest.StartSQLite(t, withCredits())
	event := paid("checkout.session.completed", s.Owner, "pi_1", 1000)
	for _, signature := range []string{"", signatureOf("another", time.Now().Unix(), event), signatureOf(stripeSecret, time.Now().Unix()-400, event), signatureOf(stripeSecret, time.Now().Unix(), "{}")} {
		s.Anonymous.Call("POST", "/api/stripe/webhook", event, "Stripe-Signature", signature).IsError(400, "invalid_signature")
	}
	for old, changed := range map[string]string{`"paid"`: `"unpaid"`, "fountain_credit_cents": "another_product", s.Owner.ID: unknownID, "completed": "expired"} {
		stripeSends(s, strings.Replace(event, old, changed, 1)).Is(200)
	}
	hasCredit(s.Owner, "[500,500,0]")
	s.Owner.Post(checkoutPath, `{"cents":1000}`).IsError(404, "billing_disabled")

	s.Env["STRIPE_WEBHOOK_SECRET"] = ""
	s.Restart()
	s.Anonymous.Call("POST", "/api/stripe/webhook", event, "Stripe-Signature", signatureOf("", time.Now().Unix(), event)).IsError(400, "invalid_signature")
}

// stripeMock runs Stripe's own mock, which checks each request against Stripe's OpenAPI document.
func stripeMock(t *testing.T) *url.URL {
	program, err := exec.Command("../../scripts/tools", "--where", "stripe-mock").Output()
	if err != nil {
		t.Fatal(err)
	}
	mock := exec.CommandContext(t.Context(), strings.TrimSpace(string(program)), "-http-addr", "127.0.0.1:0", "-https-addr", "127.0.0.1:0", "-strict-version-check")
	output, _ := mock.StdoutPipe()
	if err := mock.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = mock.Wait() }) // it is killed with the test's context
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, address, ok := strings.Cut(lines.Text(), "Listening for HTTP at address: "); ok {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return &url.URL{Scheme: "http", Host: address}
		}
	}
	t.Fatal("stripe-mock never listened")
	return nil
}

func TestCheckoutAgainstStripeMock(t *testing.T) {
	forms, mock := make(chan url.Values, 10), httputil.NewSingleHostReverseProxy(stripeMock(t))
	stripe := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		form, _ := url.ParseQuery(string(body))
		forms <- form
		r.Body = io.NopCloser(bytes.NewReader(body))
		mock.ServeHTTP(w, r)
	}))
	defer stripe.Close()
	env := withCredits()
	env["STRIPE_SECRET_KEY"], env["STRIPE_BASE_URL"] = "sk_test_123", stripe.URL
	s := servertest.StartSQLite(t, env)

	page := s.Owner.Post(checkoutPath, `{"cents":2500,"success_url":"https://elsewhere.example"}`).Is(200).String("data.url")
	if form := <-forms; !strings.HasPrefix(page, "https://checkout.stripe.com/") || form.Get("success_url") != s.URL+"/account/billing?checkout=paid" ||
		form.Get("client_reference_id") != s.Owner.ID || form.Get("metadata[fountain_credit_cents]") != "2500" || form.Get("line_items[0][price_data][unit_amount]") != "2500" {
		t.Errorf("sent %v, and got %s", form, page)
	}
	hasCredit(s.Owner, "[500,500,0]")

	browser := ownersBrowser(t, s)
	if shown := browser.Get("/account/billing").Is(200).Body; !strings.Contains(shown, "$5.00") {
		t.Errorf("got %s", shown)
	}
	if to := submit(browser, "/account/billing", "decision", "Buy $10.00").Is(302).Header.Get("Location"); to != page || (<-forms).Get("metadata[fountain_credit_cents]") != "1000" {
		t.Errorf("sent to %s", to)
	}

	s.Owner.Post(checkoutPath, `{"cents":1}`).IsError(422, "unknown_pack")
	stripe.Close()
	s.Owner.Post(checkoutPath, `{"cents":1000}`).IsError(502, "stripe_unreachable")
	s.Owner.Post(adminPath(s.Owner, "comp"), `{"comped":true}`).Is(200)
	s.Owner.Post(checkoutPath, `{"cents":1000}`).IsError(422, "comped")
}
