//go:build linux

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/gitserver"
)

func skillNamed(name string) string {
	return "---\nname: " + name + "\ndescription: Does " + name + " well.\n---\nSteps.\n"
}

func TestSkillsComeFromGitHubOnALimitedNetwork(t *testing.T) {
	const token = "github-token-0123456789"
	public, private := gitserver.New(t, ""), gitserver.New(t, token)
	public.Commit("acme/many", map[string]string{
		"skills/tag/SKILL.md": skillNamed("tagging"), "skills/tag/scripts/run.sh": "one", "extra/lint/SKILL.md": skillNamed("../../lint"),
		"skills/windows/SKILL.md": "\uFEFF" + strings.ReplaceAll(skillNamed(`"saved"`), "\n", "\r\n"),
	})
	public.Git("acme/many", "tag", "v1", "main")
	public.Commit("acme/many", map[string]string{"skills/tag/scripts/run.sh": "two"})
	private.Commit("secret/single", map[string]string{"SKILL.md": skillNamed("hush")})
	github := http.NewServeMux()
	github.Handle("/acme/", public)
	github.Handle("/secret/", private)

	l, internet := startLabBehindProxy(t)
	internet.HTTPS("github.com", github)
	environment := l.Admin.Make("environments", limitedTo())
	launch := func(skills ...client.Skill) *servertest.Talk {
		id := l.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": environment, "skills": skills})
		return l.Admin.Start(id, "cd .agents/skills; echo $(ls -A) $(cat */scripts/run.sh 2>/dev/null)", servertest.Object{"sandbox_api_access": "none"})
	}

	for want, skill := range map[string]client.Skill{
		"lint saved tagging two": {Source: "acme/many"},
		"saved tagging two":      {Source: "acme/many/skills"},
		"tagging one":            {Source: "acme/many", Ref: "v1", Name: "tagging"},
		"tagging two":            {Source: "acme/many.git", Name: "tag"},
	} {
		if got := launch(skill).Reply(); got != want {
			t.Errorf("%+v installed %q, want %q", skill, got, want)
		}
	}
	for why, skill := range map[string]client.Skill{
		"no SKILL.md for absent":   {Source: "acme/many", Name: "absent"},
		"couldn't find remote ref": {Source: "acme/many", Ref: "v9"},
		"not found":                {Source: "acme/missing"},
		"GITHUB_TOKEN":             {Source: "secret/single"},
	} {
		talk := launch(skill)
		contains(t, *talk.Fails(why).Failure, "skills of "+skill.Source)
		talk.HasStages("skills/started skills/failed provision/failed turn/failed")
	}

	l.Admin.Post("/api/environments/"+environment+"/secrets", client.SecretInput{Key: "GITHUB_TOKEN", Value: token}).Is(201)
	l.Admin.Start(l.hire(claude, servertest.Object{"environment_id": environment, "skills": []client.Skill{{Source: "secret/single"}}}), "hello").Reply()
	contains(t, l.lastAsked(), "Does hush well")
}
