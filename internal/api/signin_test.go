package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"fountain/internal/mail/mailtest"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
)

const ann, annsPassword = "ann@example.com", "corréct horse"

// eachWithMail runs test on both stores, with registration open and a real SMTP server.
func eachWithMail(t *testing.T, env servertest.Env, test func(*testing.T, *servertest.Server, *mailtest.Server)) {
	storetest.EachConfig(t, func(t *testing.T, database store.Config) {
		inbox := mailtest.Start(t)
		env["REGISTRATION_ENABLED"] = "true"
		test(t, servertest.Start(t, database, inbox.Env(env)), inbox)
	})
}

func mailedToken(t *testing.T, mail mailtest.Mail, path string) string {
	t.Helper()
	found := regexp.MustCompile(`http://\S+` + path + `(\w+)`).FindStringSubmatch(mail.Text)
	if found == nil {
		t.Fatalf("no link to %s in %+v", path, mail)
	}
	return found[1]
}

func login(s *servertest.Server, email, password string) servertest.Response {
	return s.Anonymous.Post("/api/auth/token", object{"email": email, "password": password})
}

func registerAs(s *servertest.Server, email, password string) servertest.Response {
	return s.Anonymous.Post("/api/auth/register", object{"email": email, "password": password})
}

func signUpAnn(t *testing.T, s *servertest.Server, inbox *mailtest.Server) *servertest.User {
	registerAs(s, ann, annsPassword).Is(201)
	s.Anonymous.Post("/api/auth/verify", object{"token": mailedToken(t, inbox.Next(ann), "/users/confirm/")}).Is(200)
	return s.WithKey(login(s, ann, annsPassword).Is(201).String("api_key"))
}

// settle waits until no job is waiting or running.
func settle(t *testing.T, s *servertest.Server) {
	t.Helper()
	servertest.Eventually(t, "the jobs are done", func() bool {
		return s.Count("SELECT count(*) FROM river_job WHERE state IN ('available', 'running')") == 0
	})
}

func TestFromRegistrationToAWorkingKey(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		id := registerAs(s, " Ann@Example.com ", annsPassword).Is(201).String("user_id")
		inbox.Next(ann)
		login(s, ann, annsPassword).IsError(403, "email_unverified")
		s.Anonymous.Post("/api/auth/resend-verification", object{"email": ann}).Is(200)
		token := mailedToken(t, inbox.Next(ann), "/users/confirm/")

		s.Anonymous.Post("/api/auth/verify", `{"token":"wrong"}`).IsError(422, "invalid_token")
		s.Anonymous.Post("/api/auth/reset", object{"token": token, "password": "another password"}).IsError(422, "invalid_token")
		for range 2 {
			s.Anonymous.Post("/api/auth/verify", object{"token": token + "\n"}).Is(200).Has("user_id", id).Has("email_verified", "true")
		}
		s.Exec("UPDATE tokens SET expires_at = 1")
		s.Anonymous.Post("/api/auth/verify", object{"token": token}).IsError(422, "expired")

		login(s, ann, "wrong password").IsError(401, "Invalid email or password")
		user := s.WithKey(login(s, "ANN@example.com", "corre\u0301ct horse").Is(201).String("api_key"))
		user.Get("/api/auth/me").Is(200).Has("email", ann).Has("role", "user")
		user.Post("/api/account/onboarding/complete", nil).Is(200).Has("data.state", "completed")
		user.Get("/api/account/onboarding").Has("data.completed", "true")
		user.Get("/api/audit?action_prefix=auth.").Has("data.#.action", `["auth.login","auth.login.failed","auth.email.verified"]`)
	})
}

func TestNoAnswerTellsWhetherAnAddressExists(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		user := signUpAnn(t, s, inbox)
		ids := regexp.MustCompile(`[0-9a-f-]{36}`)
		probe := func(email string) (answers string) {
			for _, answer := range []servertest.Response{
				login(s, email, "a guess at it"),
				s.Anonymous.Post("/api/auth/forgot", object{"email": email}),
				s.Anonymous.Post("/api/auth/resend-verification", object{"email": email}),
				user.Post("/api/auth/email", object{"new_email": email, "current_password": annsPassword}),
				registerAs(s, email, "the prober's own"),
				login(s, email, "the prober's own"),
				login(s, email, "another guess"),
			} {
				answers += http.StatusText(answer.Status) + ids.ReplaceAllString(answer.Body, "ID")
			}
			return answers
		}
		if taken, free := probe(s.NewUser().Email), probe("free@example.com"); taken != free {
			t.Errorf("a taken address gets\n%s\nand a free one\n%s", taken, free)
		}
		settle(t, s)
	})
}

func TestRegisteringAgainWithTheSamePasswordKeepsIt(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		registerAs(s, ann, annsPassword).Is(201)
		inbox.Next(ann)
		signUpAnn(t, s, inbox)
		login(s, ann, annsPassword).Is(201)
	})
}

func TestAStrangerWhoRegistersAnAddressFirstOrLastCannotKeepIt(t *testing.T) {
	t.Run("first", func(t *testing.T) { contestAnAddress(t, "the squatter's", annsPassword) })
	t.Run("last", func(t *testing.T) { contestAnAddress(t, annsPassword, "the squatter's") })
}

func contestAnAddress(t *testing.T, first, last string) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		registerAs(s, ann, first).Is(201)
		stale := mailedToken(t, inbox.Next(ann), "/users/confirm/")
		registerAs(s, ann, last).Is(201)
		newest := mailedToken(t, inbox.Next(ann), "/auth/reset/")
		login(s, ann, last).IsError(403, "email_unverified")
		s.Anonymous.Post("/api/auth/verify", object{"token": stale}).IsError(422, "invalid_token")
		s.Anonymous.Post("/api/auth/verify", object{"token": newest}).IsError(422, "invalid_token")
		s.Anonymous.Post("/api/auth/reset", object{"token": newest, "password": annsPassword}).Is(200)
		if answer := login(s, ann, "the squatter's"); answer.Status != 401 && answer.Status != 403 {
			t.Errorf("the squatter got %d", answer.Status)
		}

		registerAs(s, ann, "a later stranger's").Is(201)
		if mail := inbox.Next(ann); !strings.Contains(mail.Subject, "already have an account") {
			t.Errorf("got %+v", mail)
		}
		login(s, ann, "a later stranger's").Is(403)
		login(s, ann, annsPassword).Is(201)
	})
}

func TestResettingAndChangingAPassword(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		user := signUpAnn(t, s, inbox)
		browser := signedInBrowser(s, ann, annsPassword)
		s.Anonymous.Post("/api/auth/forgot", object{"email": ann}).Is(200)
		token := mailedToken(t, inbox.Next(ann), "/auth/reset/")
		s.Anonymous.Post("/api/auth/reset", object{"token": token, "password": "short"}).IsError(422, "validation_failed")
		s.Anonymous.Post("/api/auth/reset", object{"token": token, "password": "the second one"}).Is(200)
		s.Anonymous.Post("/api/auth/reset", object{"token": token, "password": "the third one"}).IsError(422, "invalid_token")
		browser.Get("/api/auth/me").Is(401)

		browser = signedInBrowser(s, ann, "the second one")
		change := func(current string) servertest.Response {
			return user.Post("/api/auth/password", object{"current_password": current, "new_password": "the third one"})
		}
		change(annsPassword).IsError(403, "invalid_current_password")
		change("the second one").Is(200).Has("sessions_invalidated", "true").Has("api_keys_revoked", "false")
		browser.Get("/api/auth/me").Is(401)
		user.Get("/api/auth/me").Is(200)
		login(s, ann, "the third one").Is(201)
		s.Owner.Post("/api/auth/password", `{"current_password":"","new_password":"the third one"}`).IsError(422, "no_password")
	})
}

func TestChangingAnAddress(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		user := signUpAnn(t, s, inbox)
		ask := func(email string) servertest.Response {
			return user.Post("/api/auth/email", object{"new_email": email, "current_password": annsPassword})
		}
		ask("x@example.com\r\nBcc: y@example.com").IsError(422, "invalid_email")
		ask(ann).IsError(422, "same_email")

		ask("user1@example.com").Is(200)
		late := mailedToken(t, inbox.Next("user1@example.com"), "/account/email/confirm/")
		s.NewUser()
		s.Anonymous.Post("/api/auth/email/confirm", object{"token": late}).IsError(422, "email_taken")

		ask("new@example.com").Is(200)
		token := mailedToken(t, inbox.Next("new@example.com"), "/account/email/confirm/")
		user.Get("/api/auth/me").Has("email", ann)
		s.Anonymous.Post("/api/auth/email/confirm", object{"token": token}).Is(200).Has("email", "new@example.com")
		inbox.Next(ann) // the old address is told
		login(s, "new@example.com", annsPassword).Is(201)
	})
}

func TestRegistrationWithoutMail(t *testing.T) {
	registerAs(servertest.StartSQLite(t, nil), ann, annsPassword).IsError(403, "registration_closed")

	s := servertest.StartSQLite(t, servertest.Env{"REGISTRATION_ENABLED": "true", "REGISTRATION_ALLOWED_EMAIL_DOMAINS": "Example.com"})
	registerAs(s, "ann@example.com.evil.test", annsPassword).IsError(403, "email_domain_not_allowed")
	registerAs(s, "nope", "x").Is(422).Has("errors.email.0", "must be a valid email address").Has("errors.password.0", "must be at least 8 characters")
	registerAs(s, ann, annsPassword).Is(201)
	registerAs(s, ann, annsPassword).Is(422).Has("errors.email.0", "has already been taken")
	user := s.WithKey(login(s, ann, annsPassword).Is(201).String("api_key"))
	user.Post("/api/auth/email", object{"new_email": "new@example.com", "current_password": annsPassword}).IsError(422, "mail_disabled")

	registerAs(s, "bob@example.com", annsPassword).Is(201)
	registerAs(s, "sixth@example.com", annsPassword).IsError(429, "rate_limited")
	submit(newBrowser(s), "/auth/register", "email", "sixth@example.com", "password", annsPassword).Is(429)
}

func TestMailThroughResend(t *testing.T) {
	sent := make(chan map[string]any, 1)
	resend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message map[string]any
		if r.URL.Path != "/emails" || r.Header.Get("Authorization") != "Bearer re_key" || json.NewDecoder(r.Body).Decode(&message) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		sent <- message
		io.WriteString(w, `{"id":"1"}`)
	}))
	defer resend.Close()
	s := servertest.StartSQLite(t, servertest.Env{"RESEND_API_KEY": "re_key", "RESEND_BASE_URL": resend.URL, "EMAIL_FROM": "f@example.com"})
	s.Anonymous.Post("/api/auth/forgot", object{"email": s.Owner.Email}).Is(200)
	settle(t, s)
	if message := <-sent; message["from"] != "f@example.com" || message["to"].([]any)[0] != s.Owner.Email || !strings.Contains(message["text"].(string), "/auth/reset/") {
		t.Errorf("sent %v", message)
	}
}

func TestAnExpiringSecretIsMailedOnceForEachDate(t *testing.T) {
	eachWithMail(t, servertest.Env{"SECRET_EXPIRY_NOTICE_DAYS": "3650"}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		path := "/api/vaults/" + s.Owner.Post("/api/vaults", object{"name": "v\r\nBcc: thief@example.com"}).Is(201).String("data.id") + "/secrets"
		s.Owner.Post(path, `{"key":"FAR","value":"v","expires_at":"2999-01-01T00:00:00Z"}`).Is(201)
		for _, date := range []string{"2030-01-01", "2030-02-02"} {
			s.Owner.Post(path, object{"key": "NEAR", "value": "the-value", "expires_at": date + "T00:00:00Z"}).Is(201)
			for range 2 {
				if err := s.Upkeep(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			mail := inbox.Next(s.Owner.Email)
			if mail.Subject != "NEAR in the vault v Bcc: thief@example.com expires on "+date || strings.Contains(mail.Text, "the-value") {
				t.Errorf("got %+v", mail)
			}
		}
		if settle(t, s); inbox.Unread() != 0 {
			t.Errorf("%d more mails came", inbox.Unread())
		}
	})
}
