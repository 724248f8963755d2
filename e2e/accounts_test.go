//go:build linux

package e2e

import (
	"testing"

	"fountain/internal/server/servertest"
)

func TestAnOperatorResetsAPasswordWithoutMail(t *testing.T) {
	s := startServer(t)
	user := s.NewUser()
	login := map[string]string{"email": user.Email, "password": s.Fountain("admin", "reset-password", user.Email).OK()}
	key := servertest.NewCaller(t, user.BaseURL, "").Post("/api/auth/token", login).Is(201).String("api_key")
	servertest.NewCaller(t, user.BaseURL, key).Get("/api/auth/me").Is(200).Has("email", user.Email)
	s.Fountain("admin", "reset-password", "nobody@example.com").Fails("No account has the address")
}
