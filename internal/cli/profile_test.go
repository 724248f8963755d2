package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func appWith(t *testing.T, credentials string, env map[string]string) *app {
	env["HOME"] = t.TempDir()
	a := &app{getenv: func(name string) string { return env[name] }}
	if credentials != "" {
		if err := replaceFile(a.credentialsFile(), strings.NewReader(credentials), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return a
}

func TestAProfileAsPeopleSaveIt(t *testing.T) {
	for _, file := range []string{
		"[default]\napi_key = \"k\"\nbase_url = \"http://h\"\n",
		"\uFEFF[default]\r\n  api_key=k # mine\r\nbase_url = 'http://h'",
		"# keys\n[work]\napi_key = other\n\n[ default ] # home\n# api_key = old\napi_key = k\nbase_url = http://h\n[last]\napi_key = other\n",
	} {
		got, err := appWith(t, file, map[string]string{}).target()
		if err != nil || got.apiKey != "k" || got.baseURL != "http://h" {
			t.Errorf("%q gave %+v, %v", file, got, err)
		}
	}
}

func TestSavingAProfileKeepsTheRestOfTheFile(t *testing.T) {
	a := appWith(t, "# mine\n[default]\napi_key = old\ncolour = on\n[work]\napi_key = w", map[string]string{})
	if err := a.saveProfile(profile{apiKey: "new", baseURL: "http://h"}); err != nil {
		t.Fatal(err)
	}
	saved, _ := os.ReadFile(a.credentialsFile())
	if want := "# mine\n[default]\napi_key = \"new\"\nbase_url = \"http://h\"\ncolour = on\n[work]\napi_key = w\n"; string(saved) != want {
		t.Errorf("saved %q", saved)
	}
	for path, want := range map[string]os.FileMode{a.credentialsFile(): 0o600, filepath.Dir(a.credentialsFile()): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestWhichServerIsMeant(t *testing.T) {
	const local = "[default]\napi_key = k\nbase_url = http://old\ndata_dir = /data\n"
	for _, c := range []struct {
		env  map[string]string
		want target
	}{
		{map[string]string{}, target{"", "k", "/data"}},
		{map[string]string{"FOUNTAIN_DATA_DIR": "/other"}, target{"", "", "/other"}},
		{map[string]string{"FOUNTAIN_BASE_URL": "http://in", "FOUNTAIN_TOKEN": "t"}, target{"http://in", "t", "/data"}},
	} {
		if got, err := appWith(t, local, c.env).target(); err != nil || got != c.want {
			t.Errorf("with %v: %+v, %v; want %+v", c.env, got, err, c.want)
		}
	}
	if _, err := appWith(t, local, map[string]string{"FOUNTAIN_PROFILE": "typo"}).target(); err == nil {
		t.Error("an unknown profile fell back to the local server")
	}
}

func TestABackgroundServerInheritsLittle(t *testing.T) {
	kept := []string{"PATH=/bin", "HOME=/h", "XDG_DATA_HOME=/x", "https_proxy=p", "ANTHROPIC_BASE_URL=u", "FOUNTAIN_RUNTIME_DIR=/r"}
	dropped := []string{"DATABASE_URL=d", "PORT=1", "HOST=0.0.0.0", "ANTHROPIC_API_KEY=k", "FOUNTAIN_API_KEY=k", "AWS_SECRET_ACCESS_KEY=s"}
	if got := serverEnvironment(append(dropped, kept...)); !slices.Equal(got, kept) {
		t.Errorf("got %v", got)
	}
}

func TestAnAgentCannotDriveTheTerminal(t *testing.T) {
	if got := controls.ReplaceAllString("\x1b[2Ja\x1b]52;c;eA==\x07\u009bé\tb\r\n", ""); got != "a]52;c;eA==é\tb\r\n" {
		t.Errorf("got %q", got)
	}
}
