package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// profile is one section of the credentials file.
type profile struct {
	apiKey  string
	baseURL string
	// dataDir is set when the server is this host's own, which `run` may start.
	dataDir string
}

func (a *app) profileName() string {
	return cmp.Or(a.profile, a.getenv("FOUNTAIN_PROFILE"), "default")
}

func (a *app) credentialsFile() string {
	if path := a.getenv("FOUNTAIN_CREDENTIALS_FILE"); path != "" || a.getenv("HOME") == "" {
		return path
	}
	return filepath.Join(a.getenv("HOME"), ".fountain", "credentials")
}

// credentialLines reads the file, and finds the lines of the current profile's
// section after its header. start is 0 if there is no such section.
func (a *app) credentialLines() (lines []string, start, end int, err error) {
	content, err := os.ReadFile(a.credentialsFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, 0, err
	}
	lines = slices.Collect(strings.Lines(strings.TrimPrefix(string(content), "\uFEFF")))
	for i, line := range lines {
		header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "[")
		name, _, _ := strings.Cut(header, "]")
		switch {
		case isHeader && start > 0:
			return lines, start, i, nil
		case isHeader && strings.TrimSpace(name) == a.profileName():
			start = i + 1
		}
	}
	return lines, start, len(lines), nil
}

func (a *app) readProfile() (p profile, found bool, err error) {
	lines, start, end, err := a.credentialLines()
	if err != nil || start == 0 {
		return p, false, err
	}
	values := map[string]string{}
	for _, line := range lines[start:end] {
		key, value := parseSetting(line)
		values[key] = value
	}
	return profile{values["api_key"], values["base_url"], values["data_dir"]}, true, nil
}

// parseSetting reads `key = value`, with optional quotes and a trailing comment.
func parseSetting(line string) (key, value string) {
	key, value, _ = strings.Cut(line, "=")
	if value = strings.TrimSpace(value); strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		value, _, _ = strings.Cut(value[1:], value[:1])
	} else {
		value, _, _ = strings.Cut(value, " #")
	}
	return strings.TrimSpace(key), strings.TrimSpace(value)
}

// saveProfile writes the current profile, and keeps every other line of the file.
func (a *app) saveProfile(p profile) error {
	path := a.credentialsFile()
	if path == "" {
		return errors.New("HOME is not set")
	}
	lines, start, end, err := a.credentialLines()
	if err != nil {
		return err
	}
	if start == 0 {
		lines = append(lines, "["+a.profileName()+"]")
		start, end = len(lines), len(lines)
	}
	section := []string{`api_key = "` + p.apiKey + `"`, `base_url = "` + p.baseURL + `"`}
	if p.dataDir != "" {
		section = append(section, `data_dir = "`+p.dataDir+`"`)
	}
	for _, line := range lines[start:end] {
		if key, _ := parseSetting(line); key != "api_key" && key != "base_url" && key != "data_dir" {
			section = append(section, line)
		}
	}
	return writeCredentials(path, slices.Replace(lines, start, end, section...))
}

// removeProfile deletes the current profile's section, if there is one.
func (a *app) removeProfile() (removed bool, err error) {
	lines, start, end, err := a.credentialLines()
	if err != nil || start == 0 {
		return false, err
	}
	return true, writeCredentials(a.credentialsFile(), slices.Delete(lines, start-1, end))
}

func writeCredentials(path string, lines []string) error {
	var content strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&content, strings.TrimRight(line, "\r\n"))
	}
	return replaceFile(path, strings.NewReader(content.String()), 0o600)
}
