package api

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/url"
	"time"

	"fountain/internal/account"
	"fountain/internal/fault"
)

const (
	allow = "Allow"
	deny  = "Deny"

	githubCookie = "fountain_github"
)

func (a *API) oauthPages() {
	a.page("/oauth/authorize", route{}, a.consentPage)
	a.page("/device", route{id: "decideDevice", perHour: 30}, a.devicePage)
	if a.Config.GitHubClientID != "" {
		a.page("/auth/oauth/github", route{}, a.toGitHub)
		a.page(account.GitHubCallback, route{}, a.fromGitHub)
	}
}

func (a *API) consentPage(v visit) (view, error) {
	request, err := a.OAuth.Parse(v.Form)
	switch {
	case err != nil:
		return view{}, err
	case v.who.UserID == "":
		return signInFirst(v)
	case v.submitted() && v.PostFormValue("decision") == allow:
		location, err := a.OAuth.Approve(v.Context(), v.who.UserID, request)
		return view{RedirectTo: location}, err
	case v.submitted():
		return view{RedirectTo: request.Denied()}, nil
	}
	user, err := a.Accounts.Get(v.Context(), a.Store.Read(), v.who.UserID)
	form := view{
		Title: "Allow " + cmp.Or(request.App.Name, request.App.ID) + "?", Buttons: []string{allow, deny},
		Text: fmt.Sprintf("It will have full use of the account %s for 30 days, or until you revoke its key.", user.Email),
	}
	for _, name := range []string{"client_id", "redirect_uri", "code_challenge", "code_challenge_method", "state"} {
		form.Fields = append(form.Fields, field{Name: name, Value: v.FormValue(name)})
	}
	return form, err
}

func (a *API) devicePage(v visit) (view, error) {
	if v.who.UserID == "" {
		return signInFirst(v)
	}
	form := view{
		Title: "Sign a terminal in", Buttons: []string{allow, deny},
		Text:   "Allow this only if your own terminal shows this code. It will have full use of your account.",
		Fields: []field{{"Code", "user_code", "text", "off", v.FormValue("user_code")}},
	}
	if !v.submitted() {
		return form, nil
	}
	allowed := v.PostFormValue("decision") == allow
	if err := a.OAuth.DecideDevice(v.Context(), v.who.UserID, v.PostFormValue("user_code"), allowed); err != nil {
		return form, err
	}
	if allowed {
		return view{Title: "Done", Text: "You can go back to your terminal."}, nil
	}
	return view{Title: "Denied", Text: "The terminal was not signed in."}, nil
}

func (a *API) toGitHub(v visit) (view, error) {
	state, verifier := rand.Text(), rand.Text()+rand.Text()
	kept := url.Values{"state": {state}, "verifier": {verifier}, "next": {v.FormValue("next")}}
	a.setCookie(v.w, githubCookie, kept.Encode(), 10*time.Minute)
	return view{RedirectTo: a.Accounts.GitHubSignInURL(state, verifier)}, nil
}

func (a *API) fromGitHub(v visit) (view, error) {
	kept, _ := url.ParseQuery(a.cookie(v.Request, githubCookie)) // a damaged cookie has no state
	a.setCookie(v.w, githubCookie, "", -time.Hour)
	failure := view{Links: toSignIn}
	switch {
	case kept.Get("state") == "" || kept.Get("state") != v.FormValue("state"):
		return failure, fault.New(fault.BadRequest, "invalid_state", "This sign-in was not started in this browser, or took too long. Try again.")
	case v.FormValue("code") == "":
		return failure, fault.New(fault.Forbidden, "access_denied", "The sign-in was not allowed on GitHub.")
	}
	cookie, err := a.Accounts.SessionForGitHub(v.Context(), v.FormValue("code"), kept.Get("verifier"))
	return a.signedIn(v, failure, cookie, kept.Get("next"), err)
}
