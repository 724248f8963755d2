package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const shop = `apiVersion: fountain/v1
kind: Environment
metadata: {name: shop}
spec:
  env_vars: {VERSION: 1.10}
  secrets:
    PIN: 007
    BIG: 1e3
    URL: "db/${HOST}$$"
---
apiVersion: fountain/v1
kind: Agent
metadata: {name: fixer}
spec:
  runtime: shell
  environment: shop
  system: |
    Be brief.
    Be kind.
`

func TestApplyAndItsDryRun(t *testing.T) {
	u := newUser(t)
	u.file("conf/other.yaml", "services: {}\n")
	dir := filepath.Dir(u.file("conf/fountain.yml", "\uFEFF"+strings.ReplaceAll(shop, "\n", "\r\n")))
	has(t, u.fails("apply", "-f", dir), "fountain.yml:9: ${HOST} is not set")
	u.env["HOST"] = "a"
	has(t, u.ok("apply", "-f", dir, "--dry-run"), "env + shop\n", `+   VERSION: "1.10"`, "+ secret PIN", "agent + fixer")
	is(t, u.ok("env", "list", "--json"), "[]")
	is(t, u.ok("apply", "-f", dir, "--var", "HOST=b"), "env + shop\nagent + fixer")
	is(t, u.ok("run", "fixer", "-p", `echo $PIN $BIG $URL $VERSION`), "007 1e3 db/b$ 1.10")

	has(t, u.ok("apply", "-f", dir, "--dry-run"), "agent = fixer", "~ secret PIN")
	has(t, u.piping(strings.Replace(shop, "kind.", "bold.", 1)).ok("apply", "-f", "-", "--dry-run"),
		"agent ~ fixer\n    system: |\n      Be brief.\n  -   Be kind.\n  +   Be bold.")
	stdout, stderr, status := u.piping(strings.Replace(shop, "runtime: shell", "runtime: cobol", 1)).run("apply", "-f", "-")
	if has(t, stderr, "stdin:15: Agent fixer: runtime "); status != 1 || stdout != "env ~ shop\nagent ! fixer\n" {
		t.Errorf("got %q, %d", stdout, status)
	}
}

func TestSecretManagers(t *testing.T) {
	u := newUser(t)
	for program, script := range map[string]string{
		"op":        `[ "$*" = "read --no-newline op://dev/gh/token" ] && printf one || { echo no such item >&2; exit 1; }`,
		"bws":       `[ "$*" = "secret get 1234" ] && echo '{"id":"1234","value":"two"}'`,
		"infisical": `[ "$*" = "secrets get KEY --env=dev --path=/a/b --plain --projectId=p" ] && echo three; true`,
	} {
		if err := os.Chmod(u.file("bin/"+program, "#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", u.env["HOME"]+"/bin:"+os.Getenv("PATH"))
	const vault = "apiVersion: fountain/v1\nkind: Vault\nmetadata: {name: v}\nspec:\n  secrets:\n    A: op://${STAGE}/gh/token\n    B: bws://1234\n    C: infisical://p/${STAGE}/a/b/KEY\n"
	has(t, u.piping(vault).fails("apply", "-f", "-", "--var", "STAGE=prod"), "stdin:6: A: op://prod/gh/token: op failed: no such item", "stdin:8: C: ", "it is empty")
	is(t, u.ok("vault", "list", "--json"), "[]")
	u.piping(vault).ok("apply", "-f", "-", "--env-file", u.file(".env", "STAGE=dev"))
	is(t, u.ok("run", "--runtime", "shell", "--vault", "v", "-p", "echo $A $B $C"), "one two three")
}
