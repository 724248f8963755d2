package api

import (
	"net/url"

	"fountain/client"
	"fountain/internal/account"
)

var toSignIn = []link{{"Sign in", "/auth/login"}}

func (a *API) signInPages() {
	a.page("/auth/login", loginRoute, a.loginPage)
	a.page("/auth/logout", route{}, a.logoutPage)
	a.page("/auth/register", registerRoute, a.registerPage)
	a.page("/auth/forgot-password", forgotRoute, a.forgotPage)
	a.page("/auth/reset/{token}", resetRoute, a.resetPage)

	// Opening a link changes nothing until its button is pressed, since mail scanners open links too.
	a.page("/auth/link/{token}", route{}, confirmed("Sign in", func(v visit) (view, error) {
		cookie, err := a.Accounts.SessionForLink(v.Context(), v.PathValue("token"))
		return a.signedIn(v, view{}, cookie, "/", err)
	}))
	a.page("/users/confirm/{token}", route{}, confirmed("Verify my address", func(v visit) (view, error) {
		if _, err := a.Accounts.Verify(v.Context(), v.PathValue("token")); err != nil {
			return view{}, err
		}
		return view{Title: "Your address is verified", Links: toSignIn}, nil
	}))
	a.page("/account/email/confirm/{token}", route{}, confirmed("Confirm my new address", func(v visit) (view, error) {
		email, err := a.Accounts.ConfirmEmailChange(v.Context(), v.PathValue("token"))
		if err != nil {
			return view{}, err
		}
		return view{Title: "Your address is changed", Text: "Sign in as " + email + " from now on.", Links: toSignIn}, nil
	}))
}

// confirmed shows one button, and runs act when it is pressed.
func confirmed(label string, act func(visit) (view, error)) func(visit) (view, error) {
	return func(v visit) (view, error) {
		if v.submitted() {
			return act(v)
		}
		return view{Title: label, Buttons: []string{label}}, nil
	}
}

// signedIn hands the browser its cookie and sends it on, or shows form again with err.
func (a *API) signedIn(v visit, form view, cookie, next string, err error) (view, error) {
	if err != nil {
		return form, err
	}
	a.setCookie(v.w, sessionCookie, cookie, account.SessionLifetime)
	return view{RedirectTo: localPath(next)}, nil
}

func emailField(v visit) field {
	return field{"Email", "email", "email", "username", v.PostFormValue("email")}
}

func passwordField(autocomplete string) field {
	return field{Label: "Password", Name: "password", Type: "password", Autocomplete: autocomplete}
}

func typedLogin(v visit) client.Login {
	return client.Login{Email: v.PostFormValue("email"), Password: v.PostFormValue("password")}
}

func (a *API) loginPage(v visit) (view, error) {
	next := localPath(v.FormValue("next"))
	form := view{
		Title: "Sign in", Buttons: []string{"Sign in"},
		Fields: []field{emailField(v), passwordField("current-password"), {Name: "next", Value: next}},
		Links:  []link{{"Forgot your password?", "/auth/forgot-password"}},
	}
	if a.Config.GitHubClientID != "" {
		form.Links = append(form.Links, link{"Sign in with GitHub", "/auth/oauth/github?next=" + url.QueryEscape(next)})
	}
	if a.Config.RegistrationEnabled {
		form.Links = append(form.Links, link{"Make an account", "/auth/register"})
	}
	if !v.submitted() {
		return form, nil
	}
	cookie, err := a.Accounts.SessionForPassword(v.Context(), typedLogin(v))
	return a.signedIn(v, form, cookie, next, err)
}

func (a *API) logoutPage(v visit) (view, error) {
	return confirmed("Sign out", func(v visit) (view, error) {
		a.setCookie(v.w, sessionCookie, "", -account.SessionLifetime)
		return view{RedirectTo: "/auth/login"}, a.Accounts.EndSession(v.Context(), a.cookie(v.Request, sessionCookie))
	})(v)
}

func (a *API) registerPage(v visit) (view, error) {
	form := view{Title: "Make an account", Fields: []field{emailField(v), passwordField("new-password")}, Buttons: []string{"Register"}, Links: toSignIn}
	if !v.submitted() {
		return form, nil
	}
	registered, err := a.Accounts.Register(v.Context(), typedLogin(v))
	if err != nil {
		return form, err
	}
	return view{Title: "Welcome", Text: registered.Message, Links: toSignIn}, nil
}

func (a *API) forgotPage(v visit) (view, error) {
	form := view{Title: "Reset your password", Fields: []field{emailField(v)}, Buttons: []string{"Mail me a link"}, Links: toSignIn}
	if !v.submitted() {
		return form, nil
	}
	answer, err := a.Accounts.ForgotPassword(v.Context(), v.PostFormValue("email"))
	if err != nil {
		return form, err
	}
	return view{Title: form.Title, Text: answer.Message, Links: toSignIn}, nil
}

func (a *API) resetPage(v visit) (view, error) {
	form := view{Title: "Choose a new password", Fields: []field{passwordField("new-password")}, Buttons: []string{"Set the password"}}
	if !v.submitted() {
		return form, nil
	}
	if err := a.Accounts.ResetPassword(v.Context(), v.PathValue("token"), v.PostFormValue("password")); err != nil {
		return form, err
	}
	return view{Title: "Your password is set", Links: toSignIn}, nil
}
