package userfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"fountain/internal/interpolate"
)

// badReference is a whole value that was meant as a variable, and would be stored as text.
var badReference = regexp.MustCompile(`^\$\{[^{}]*\}$`)

// ResolveSecrets fills in ${VAR} in the documents' secrets, and then reads those
// that are references to a secret manager. It reports all that fail.
func ResolveSecrets(ctx context.Context, documents []Document, getenv func(string) string) error {
	var secrets []*Variable
	var problems []error
	for _, d := range documents {
		for i := range d.Secrets {
			secret, written, filled := &d.Secrets[i], d.Secrets[i].Value, false
			secret.Value = interpolate.Fill(written, func(name string) string {
				if filled = true; getenv(name) == "" {
					problems = append(problems, secret.Errorf("${%s} is not set; export it, or pass --var %[1]s=VALUE", name))
				}
				return getenv(name)
			})
			if !filled && badReference.MatchString(written) {
				problems = append(problems, secret.Errorf("%s: a variable is written ${UPPER_CASE}, with no default; start with $$ to store this as text", secret.Name))
			}
			secrets = append(secrets, secret)
		}
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	for _, secret := range secrets {
		value, err := dereference(ctx, secret.Value)
		if err == nil && value == "" {
			err = errors.New("it is empty")
		}
		if err != nil {
			problems = append(problems, secret.Errorf("%s: %s: %v", secret.Name, secret.Value, err))
		}
		secret.Value = value
	}
	return errors.Join(problems...)
}

// dereference returns a value that is no reference as it is.
func dereference(ctx context.Context, value string) (string, error) {
	scheme, rest, isURL := strings.Cut(value, "://")
	switch {
	case isURL && scheme == "op":
		return output(ctx, "op", "read", "--no-newline", value)
	case isURL && scheme == "bws":
		if rest == "" || rest[0] == '-' {
			return "", errors.New("write it as bws://UUID")
		}
		printed, err := output(ctx, "bws", "secret", "get", rest)
		var secret struct{ Value string }
		if err == nil && json.Unmarshal([]byte(printed), &secret) != nil {
			err = errors.New("bws did not print JSON")
		}
		return secret.Value, err
	case isURL && scheme == "infisical":
		parts := strings.Split(rest, "/")
		name := parts[len(parts)-1]
		if len(parts) < 3 || parts[1] == "" || name == "" || name[0] == '-' {
			return "", errors.New("write it as infisical://PROJECT/ENVIRONMENT/[PATH/]NAME; the project may be empty")
		}
		args := []string{"secrets", "get", name, "--env=" + parts[1], "--path=/" + strings.Join(parts[2:len(parts)-1], "/"), "--plain"}
		if parts[0] != "" {
			args = append(args, "--projectId="+parts[0])
		}
		printed, err := output(ctx, "infisical", args...)
		return strings.TrimSuffix(printed, "\n"), err
	}
	return value, nil
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	printed, err := exec.CommandContext(ctx, program, args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", fmt.Errorf("%s failed: %s", program, cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	} else if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("install the %s command, and sign it in", program)
	}
	return string(printed), err
}
