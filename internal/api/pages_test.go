package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"fountain/internal/account"
	"fountain/internal/mail/mailtest"
	"fountain/internal/server/servertest"
)

func newBrowser(s *servertest.Server) *servertest.User {
	browser := s.WithKey("")
	browser.HTTP.Jar, _ = cookiejar.New(nil)
	return browser
}

// submit posts a form from one of the server's own pages.
func submit(browser *servertest.User, path string, fields ...string) servertest.Response {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return browser.Call("POST", path, form.Encode(), "Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", "same-origin")
}

func signedInBrowser(s *servertest.Server, email, password string) *servertest.User {
	browser := newBrowser(s)
	submit(browser, "/auth/login", "email", email, "password", password).Is(302)
	browser.Get("/api/auth/me").Is(200)
	return browser
}

func ownersBrowser(t *testing.T, s *servertest.Server) *servertest.User {
	owner, err := s.Accounts.Get(t.Context(), s.Store.Read(), s.Owner.ID)
	if err != nil {
		t.Fatal(err)
	}
	link, err := s.Accounts.SignInLink(t.Context(), owner)
	if err != nil {
		t.Fatal(err)
	}
	browser := newBrowser(s)
	browser.Get(link).Is(200) // opening it does not use it up
	submit(browser, link).Is(302)
	submit(newBrowser(s), link).Is(422)
	return browser
}

func TestTheMailedLinksWorkInABrowser(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		browser := newBrowser(s)
		submit(browser, "/auth/register", "email", ann, "password", annsPassword).Is(200)
		link := "/users/confirm/" + mailedToken(t, inbox.Next(ann), "/users/confirm/")
		browser.Get(link).Is(200)
		submit(browser, "/auth/login", "email", ann, "password", annsPassword).Is(403)
		submit(browser, link).Is(200)

		submit(browser, "/auth/forgot-password", "email", ann).Is(200)
		submit(browser, "/auth/reset/"+mailedToken(t, inbox.Next(ann), "/auth/reset/"), "password", "the second one").Is(200)
		signedInBrowser(s, ann, "the second one")
	})
}

func TestACookieWorksOnlyFromTheServersOwnPages(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		browser := ownersBrowser(t, s)
		for _, from := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://evil.test"}} {
			browser.Call("POST", "/api/vaults", `{"name":"v"}`, from...).IsError(403, "cross_site_request")
			browser.Call("POST", "/auth/logout", nil, from...).Is(403)
		}
		browser.Call("POST", "/api/vaults", `{"name":"v"}`, "Sec-Fetch-Site", "same-origin").Is(201)
		browser.Get("/api/audit?limit=1").Has("data.0.actor", "ui")

		address, _ := url.Parse(s.URL)
		copied := browser.HTTP.Jar.Cookies(address)[0].String()
		submit(browser, "/auth/logout").Is(302)
		s.Anonymous.Call("GET", "/api/auth/me", nil, "Cookie", copied).Is(401)
	})
}

func TestPagesKeepTextAsTextAndVisitorsOnTheServer(t *testing.T) {
	s := servertest.StartSQLite(t, servertest.Env{"REGISTRATION_ENABLED": "true", "PUBLIC_URL": "https://fountain.example"})
	page := submit(newBrowser(s), "/auth/login", "email", `"><script>x()</script>`, "password", "p", "next", `/"><img src=x>`).Is(401)
	if strings.Contains(page.Body, "<script>") || strings.Contains(page.Body, "<img") || !strings.Contains(page.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Errorf("got %v\n%s", page.Header, page.Body)
	}
	submit(newBrowser(s), "/auth/login", "email", "\x00").Is(400)

	registerAs(s, ann, annsPassword).Is(201)
	for next, want := range map[string]string{"/device?a=b": "/device?a=b", "//evil.test": "/", `/\evil.test`: "/", "/\t/evil.test": "/", "https://evil.test": "/"} {
		header := submit(newBrowser(s), "/auth/login", "email", ann, "password", annsPassword, "next", next).Is(302).Header
		cookie, err := http.ParseSetCookie(header.Get("Set-Cookie"))
		if header.Get("Location") != want || err != nil || !cookie.Secure || !cookie.HttpOnly || !strings.HasPrefix(cookie.Name, "__Host-") {
			t.Errorf("next=%q gave %v", next, header)
		}
	}
}

func TestTheCodeGrantWithPKCE(t *testing.T) {
	const callback = "https://app.example/back?from=fountain"
	env := servertest.Env{"OAUTH_CLIENTS": `[{"id":"app","name":"<b>App</b>","redirect_uris":["` + callback + `"]}]`}
	servertest.Each(t, env, func(t *testing.T, s *servertest.Server) {
		// The example of RFC 7636.
		const verifier, challenge = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
		query := url.Values{"client_id": {"app"}, "redirect_uri": {callback}, "code_challenge": {challenge}, "code_challenge_method": {"S256"}, "state": {"a&b"}}
		path := "/oauth/authorize?" + query.Encode()
		if to := newBrowser(s).Get(path).Is(302).Header.Get("Location"); to != "/auth/login?next="+url.QueryEscape(path) {
			t.Errorf("a stranger is sent to %s", to)
		}
		browser := ownersBrowser(t, s)
		browser.Get(strings.Replace(path, "app.example", "evil.test", 1)).Is(400)
		browser.Get(strings.Replace(path, "S256", "plain", 1)).Is(400)
		if page := browser.Get(path + "&decision=Allow").Is(200).Body; !strings.Contains(page, "Allow &lt;b&gt;App") {
			t.Errorf("got %s", page)
		}
		decide := func(decision string) url.Values {
			to, err := url.Parse(submit(browser, path, "decision", decision).Is(302).Header.Get("Location"))
			if err != nil || to.Host != "app.example" || to.Query().Get("state") != "a&b" || to.Query().Get("from") != "fountain" {
				t.Fatalf("sent to %v, %v", to, err)
			}
			return to.Query()
		}
		if answer := decide("Deny"); answer.Get("error") != "access_denied" || answer.Has("code") {
			t.Errorf("got %v", answer)
		}
		exchange := func(code, verifier string) servertest.Response {
			return submit(s.Anonymous, "/api/oauth/token", "grant_type", "authorization_code", "code", code, "code_verifier", verifier, "client_id", "app", "redirect_uri", callback)
		}
		stolen := decide("Allow").Get("code")
		exchange(stolen, "a guess").IsError(400, "invalid_grant")
		exchange(stolen, verifier).IsError(400, "invalid_grant")
		s.Anonymous.Post("/api/oauth/token", `{"grant_type":"password"}`).IsError(400, "unsupported_grant_type")

		code := decide("Allow").Get("code")
		granted := exchange(code, verifier).Is(200).Has("token_type", "bearer").Has("expires_in", "2592000")
		exchange(code, verifier).IsError(400, "invalid_grant")
		app := s.WithKey(granted.String("access_token"))
		if app.Get("/api/auth/api-keys").Has("data.0.name", "oauth:app").String("data.0.expires_at") == "" || granted.Header.Get("Cache-Control") != "no-store" {
			t.Error("the key never expires, or may be cached")
		}
		app.Post("/api/oauth/revoke", nil).Is(204)
		app.Get("/api/auth/me").IsError(401, "api_key_revoked")
	})
}

func TestDeviceLogin(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		browser := ownersBrowser(t, s)
		start := func() (userCode string, poll func() servertest.Response) {
			grant := s.Anonymous.Post("/api/auth/device", nil).Is(201).Has("verification_uri", s.URL+"/device")
			return grant.String("user_code"), func() servertest.Response {
				return s.Anonymous.Post("/api/auth/device/token", object{"device_code": grant.String("device_code")})
			}
		}
		code, poll := start()
		poll().IsError(400, "authorization_pending")
		poll().IsError(400, "slow_down")
		submit(newBrowser(s), "/device", "user_code", code, "decision", "Allow").Is(302)
		submit(browser, "/device", "user_code", "AAAA-AAAA", "decision", "Allow").Is(422)
		submit(browser, "/device", "user_code", strings.ToLower(strings.ReplaceAll(code, "-", " ")), "decision", "Allow").Is(200)
		s.WithKey(poll().Is(201).String("api_key")).Get("/api/auth/me").Has("id", s.Owner.ID)
		poll().IsError(400, "invalid_grant")

		code, poll = start()
		submit(browser, "/device", "user_code", code, "decision", "Deny").Is(200)
		poll().IsError(400, "access_denied")
		s.Exec("UPDATE device_grants SET expires_at = 1")
		poll().IsError(400, "expired_token")
	})
}

// fakeGitHub takes a code of the form "id address verified challenge".
func fakeGitHub(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /login/oauth/access_token", func(w http.ResponseWriter, r *http.Request) {
		code := r.PostFormValue("code")
		if r.Header.Get("Accept") != "application/json" || r.PostFormValue("client_secret") != "shh" || !strings.HasSuffix(code, account.Challenge(r.PostFormValue("code_verifier"))) {
			io.WriteString(w, `{"error":"bad_verification_code"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q}`, code)
	})
	mux.HandleFunc("GET /user", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id":%s,"email":"public@example.com"}`, strings.Fields(r.Header.Get("Authorization"))[1])
	})
	mux.HandleFunc("GET /user/emails", func(w http.ResponseWriter, r *http.Request) {
		token := strings.Fields(r.Header.Get("Authorization"))
		fmt.Fprintf(w, `[{"email":%q,"primary":true,"verified":%s}]`, token[2], token[3])
	})
	github := httptest.NewServer(mux)
	t.Cleanup(github.Close)
	return github.URL
}

func TestSigningInWithGitHub(t *testing.T) {
	github := fakeGitHub(t)
	env := servertest.Env{"GITHUB_OAUTH_CLIENT_ID": "id", "GITHUB_OAUTH_CLIENT_SECRET": "shh", "GITHUB_URL": github, "GITHUB_API_URL": github, "REGISTRATION_ALLOWED_EMAIL_DOMAINS": "example.com"}
	eachWithMail(t, env, func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		signIn := func(identity string, status int) *servertest.User {
			t.Helper()
			browser := newBrowser(s)
			to, _ := url.Parse(browser.Get("/auth/oauth/github").Is(302).Header.Get("Location"))
			back := account.GitHubCallback + "?" + url.Values{"code": {identity + " " + to.Query().Get("code_challenge")}, "state": {to.Query().Get("state")}}.Encode()
			newBrowser(s).Get(back).Is(400) // another browser's sign-in cannot be finished
			browser.Get(back).Is(status)
			return browser
		}
		signIn("nobody at all", 502)
		signIn("1 "+s.Owner.Email+" false", 403)
		signIn("1 x@elsewhere.test true", 403)
		signIn("2 new@example.com true", 302).Get("/api/auth/me").Has("email", "new@example.com")
		signIn("2 renamed@example.com true", 302).Get("/api/auth/me").Has("email", "new@example.com")
		signIn("3 new@example.com true", 409)

		id := registerAs(s, ann, "the squatter's").String("user_id")
		inbox.Next(ann)
		signIn("4 "+ann+" true", 302).Get("/api/auth/me").Has("id", id)
		login(s, ann, "the squatter's").Is(401)
	})
}
