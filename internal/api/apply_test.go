package api_test

import (
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

func TestApplyUpsertsInOrderAndFailsEachResourceAlone(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		const manifest = `{"resources":[
			{"kind":"Agent","name":"a","spec":{"runtime":"shell","environment":"e","id":"x","user_id":"y"}},
			{"kind":"Robot","name":"r"},
			{"kind":"Vault","name":"v","spec":{"secrets":{"PIN":12345678901234567890,"ON":true,"bad key":"hidden-value"}}},
			{"kind":"Environment","name":"e","spec":{"env_vars":{"PORT":3000},"packages":{"apt":["jq"],"node":22}}}]}`
		first := s.Owner.Post("/api/apply", manifest).Is(200).
			Has("data.results.#.[name,action]", `[["e","created"],["v","created"],["a","created"],["r","error"]]`).
			Has("data.results.1.secrets.#.action", `["upserted","upserted","error"]`).Has("data.results.0.errors", "null")
		if strings.Contains(first.Body, "hidden-value") {
			t.Errorf("a value was echoed: %s", first.Body)
		}
		env := s.Owner.Get("/api/environments").Has("data.0.env_vars", `{"PORT":"3000"}`).String("data.0.id")
		s.Owner.Get("/api/agents").Has("data.0.environment_id", env)

		version := s.Count("SELECT sum(updated_at % 1000000) FROM secrets")
		s.Owner.Post("/api/apply", manifest).Has("data.results.#.action", `["updated","updated","updated","error"]`)
		values, err := s.API.Vaults.Secrets(t.Context(), s.Store.Read(), s.Owner.ID, s.Owner.Get("/api/vaults").String("data.0.id"))
		if err != nil || values["PIN"] != "12345678901234567890" || values["ON"] != "true" || s.Count("SELECT sum(updated_at % 1000000) FROM secrets") != version {
			t.Errorf("the secrets are %v, %v, or an unchanged one got a new version", values, err)
		}

		for spec, want := range map[string]string{
			`"systen":"x"`:                            `{"systen":["is not a known key"]}`,
			`"skills":[{"name":"n","contnet":"c"}]`:   `{"skills":["\"contnet\" is not a known key"]}`,
			`"skills":"review"`:                       `{"skills":["is invalid: unexpected string"]}`,
			`"system":"\u0000"`:                       `{"system":["must not contain NUL"]}`,
			`"secrets":{"A":"b"}`:                     `{"secrets":["is not a known key"]}`,
			`"environment":"missing"`:                 `{"environment":["environment not found: missing"]}`,
			`"description":"lost","sandbox_mode":"x"`: `{"sandbox_mode":["must be ephemeral or persistent"]}`,
		} {
			s.Owner.Post("/api/apply", `{"resources":[{"kind":"Agent","name":"a","spec":{`+spec+`}}]}`).Is(200).Has("data.results.0.errors", want)
		}
		s.Owner.Get("/api/agents").Has("data.#.description", `[""]`)
		s.Owner.Post("/api/apply", `{}`).IsError(422, "validation_failed")
	})
}
