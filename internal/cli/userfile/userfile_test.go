package userfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// saved returns text as editors save it.
func saved(text string) []string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	return []string{text, windows, "\uFEFF" + windows, wide, "\n" + text + "\n\n"}
}

const head = "apiVersion: fountain/v1\nkind: Environment\nmetadata: {name: 007}\nspec:\n"

func TestAManifestMeansWhatWasTyped(t *testing.T) {
	const want = `{"kind":"Environment","name":"007","spec":{"env_vars":{"A":"yes","B":"0x1F","C":"2024-01-02"},"metadata":{"n":1.50,"zip":"01234"},` +
		`"secrets":{"A":"yes","B":"1e3"},"setup_script":"a\nb\n","setup_timeout_seconds":60}}`
	for _, text := range saved("x-shared: &shared {A: yes, B: 0x1F}\n" + head + "  id: old\n  env_vars: {<<: *shared, C: 2024-01-02}\n  secrets: {B: 1e3, <<: *shared}\n" +
		"  metadata: {n: 1.50, zip: 01234}\n  setup_timeout_seconds: '60'\n  setup_script: |\n    a\n    b\n---\n# nothing\n---\nservices: {}\n") {
		documents, err := Manifest("f", strings.NewReader(text))
		if err != nil || len(documents) != 1 {
			t.Fatalf("%q: %v, %v", text, documents, err)
		}
		if got, _ := json.Marshal(documents[0].Resource()); string(got) != want {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestAManifestsMistakesAreNamed(t *testing.T) {
	bomb := head + "  metadata:\n    a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		head + "  setupScript: x":                                    `f:5: Environment 007 has no key "setupScript"; did you mean setup_script?`,
		head + "  repositories:\n  - url: u\n    mount: /a":          `f:7: repositories has no key "mount"; did you mean mount_path?`,
		head + "  image: a\n  image: b":                              "f:6: image is already set on line 5",
		head + "  build_secrets: A":                                  "f:5: build_secrets must be a list",
		head + "  setup_timeout_seconds: 10m":                        "f:5: setup_timeout_seconds must be a whole number",
		head + "  secrets:\n    A: #hunter2":                         "f:6: the secret A has no value",
		head + "  secrets:\n    A: !hunter2":                         "f:6: YAML reads a !",
		head + "  secrets:\n    A: *hunter2":                         "put a value that starts with * in quotes",
		head + "\timage: a":                                          "f:5: this is not valid YAML: indent with spaces",
		"```yaml\n" + head:                                           "f:1: this is not valid YAML: remove the Markdown fence",
		"apiVersion:\u00a0v1\nkind: Agent":                           "f:1: this is not valid YAML: replace the no-break space",
		head + "  image: a: b":                                       "f:5: this is not valid YAML: mapping values",
		head + "image: a":                                            `f:5: a document has no key "image"`,
		head + "  image: caf\xe9":                                    "f:5: this is not UTF-8",
		head + "  metadata: &a {b: *a}":                              "too large",
		bomb:                                                         "too large",
		"kind: Agent\nmetadata: {name: a}":                           "f:1: this document lacks the line `apiVersion",
		"apiversion: fountain/v1\nkind: Agent":                       "did you mean apiVersion?",
		"apiVersion: fountain/v1\nmetadata: {name: a}":               "lacks a kind",
		"apiVersion: fountain/v1\nkind: agent":                       "did you mean Agent?",
		"apiVersion: fountain/v1\nkind: Agent\nmetadata: {title: a}": "lacks metadata.name",
		"- apiVersion: fountain/v1\n  kind: Agent":                   "this is a list",
	} {
		if _, err := Manifest("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestADotEnvFileMeansWhatWasTyped(t *testing.T) {
	const want = `A="007" B="pa$WORD#1" C="a # b" D="x\ny\"" E="l1\nl2\\n" F="" G="a=b" H="" `
	for _, text := range saved("# mine\nA=007\nexport B = pa$WORD#1 # note\n  C=\"a # b\" # note\nD=\"x\\ny\\\"\"\nE='l1\nl2\\n'\nF=\nG=a=b  \nH= # none\nA=007") {
		variables, err := DotEnv("f", strings.NewReader(text))
		var got string
		for _, v := range variables {
			got += fmt.Sprintf("%s=%q ", v.Name, v.Value)
		}
		if err != nil || got != want {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"A='1\n2'\nhunter2": "f:3: expected NAME=value", "A=\"hunter2\nB=1": "f:1: the quotes of A", "A=1\nA=hunter2": "f:2: A has another value on line 1", "A=“hunter2”": "curly",
	} {
		if _, err := DotEnv("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
