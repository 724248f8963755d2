package binding

import (
	"cmp"
	"regexp"
	"strings"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/outbound"
	"fountain/internal/secret"
	"fountain/internal/store/db"
)

// The shapes of a binding.
const (
	Substitute = "substitute"
	Bearer     = "bearer"
	Basic      = "basic"
	APIKey     = "api_key"
	Custom     = "custom"
)

// Reference matches {{ KEY }} in the value of a custom header.
var Reference = regexp.MustCompile(`\{\{\s*([A-Z][A-Z0-9_]*)\s*\}\}`)

// assign applies input, and clears the fields that the shape does not use.
func assign(b *client.SecretBindingSettings, input client.SecretBindingInput) {
	input.Key.AssignTo(&b.Key)
	input.Host.AssignTo(&b.Host)
	input.AuthType.AssignTo(&b.AuthType)
	input.Header.AssignTo(&b.Header)
	input.Prefix.AssignTo(&b.Prefix)
	input.Username.AssignTo(&b.Username)
	input.Headers.AssignTo(&b.Headers)
	if input.Enabled.Present {
		b.Enabled = input.Enabled.Value == nil || *input.Enabled.Value
	}

	b.Host = strings.ToLower(strings.TrimSpace(b.Host))
	b.AuthType = cmp.Or(b.AuthType, Substitute)
	if b.AuthType == APIKey {
		b.Header = new(cmp.Or(strings.TrimSpace(db.String(b.Header)), "Authorization"))
	} else {
		b.Header, b.Prefix = nil, nil
	}
	if b.AuthType != Basic {
		b.Username = nil
	}
	if b.AuthType != Custom || b.Headers == nil {
		b.Headers = map[string]string{}
	}
}

func check(b client.SecretBindingSettings) fault.Fields {
	problems := fault.Fields{}
	secret.CheckKey(problems, "key", b.Key)
	if _, err := ParsePattern(b.Host); err != nil {
		problems.Add("host", err.Error())
	}
	switch b.AuthType {
	case Substitute, Bearer:
	case Basic:
		problems.Require("username", db.String(b.Username), fault.MaxName)
		if strings.Contains(db.String(b.Username), ":") {
			problems.Add("username", "must not contain a colon")
		}
	case APIKey:
		if err := outbound.CheckHeaders(map[string]string{*b.Header: ""}); err != nil {
			problems.Add("header", err.Error())
		}
		if err := outbound.CheckHeaders(map[string]string{"prefix": db.String(b.Prefix)}); err != nil {
			problems.Add("prefix", err.Error())
		}
	case Custom:
		if len(b.Headers) == 0 {
			problems.Add("headers", "needs at least one header")
		}
		if err := outbound.CheckHeaders(b.Headers); err != nil {
			problems.Add("headers", err.Error())
		}
		for _, value := range b.Headers {
			if strings.Contains(Reference.ReplaceAllString(value, ""), "{{") {
				problems.Add("headers", "a reference must be {{ KEY }}, with a secret's name in UPPER_SNAKE_CASE")
			}
		}
	default:
		problems.Add("auth_type", "must be substitute, bearer, basic, api_key or custom")
	}
	return problems
}
