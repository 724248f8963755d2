package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/mail"
	"net/netip"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Load reads the settings through getenv, and reports every bad one at once.
func Load(getenv func(string) string) (Config, error) {
	var cfg Config
	var problems []error
	for _, section := range reflect.ValueOf(&cfg).Elem().Fields() {
		for field, value := range section.Fields() {
			name := field.Tag.Get("env")
			text := cmp.Or(strings.TrimSpace(getenv(name)), field.Tag.Get("default"))
			if text == "" {
				continue
			}
			if err := parse(value, field.Tag, text); err != nil {
				problems = append(problems, fmt.Errorf("%s %w", name, err))
			}
		}
	}
	problems = append(problems, cfg.placeDirectories(getenv), cfg.checkPairs())
	return cfg, errors.Join(problems...)
}

// parse never quotes text in its errors, since some settings are secrets.
func parse(value reflect.Value, tag reflect.StructTag, text string) error {
	switch target := value.Addr().Interface().(type) {
	case *string:
		return parseString(target, tag, text)
	case *bool:
		on, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("must be true or false")
		}
		*target = on
	case *int:
		number, err := strconv.Atoi(text)
		if err != nil || number < 0 {
			return errors.New("must be a whole number, 0 or more")
		}
		*target = number
	case *float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return errors.New("must be a number, 0 or more")
		}
		*target = number
	case *time.Duration:
		var count float64
		if err := parse(reflect.ValueOf(&count).Elem(), tag, text); err != nil {
			return err
		}
		unit, _ := time.ParseDuration(tag.Get("unit"))
		const century = 100 * 365 * 24 * time.Hour
		*target = time.Duration(min(count*float64(unit), float64(century)))
	case *netip.Prefix:
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return errors.New("must list addresses or CIDRs, such as 10.0.0.0/8")
		}
		*target = prefix.Masked()
	default:
		for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
			element := reflect.New(value.Type().Elem()).Elem()
			if err := parse(element, tag, item); err != nil {
				return err
			}
			value.Set(reflect.Append(value, element))
		}
	}
	return nil
}

func parseString(target *string, tag reflect.StructTag, text string) error {
	if choices := tag.Get("oneof"); choices != "" {
		text = strings.ToLower(text)
		if !slices.Contains(strings.Split(choices, ","), text) {
			return fmt.Errorf("must be one of: %s", strings.ReplaceAll(choices, ",", ", "))
		}
	}
	if tag.Get("kind") == "url" {
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			return errors.New("must be a URL that starts with http:// or https://")
		}
		text = strings.TrimRight(text, "/")
	}
	*target = text
	return nil
}

// DataDir returns the absolute path of the data directory.
func DataDir(getenv func(string) string) (string, error) {
	switch {
	case getenv("FOUNTAIN_DATA_DIR") != "":
		return filepath.Abs(getenv("FOUNTAIN_DATA_DIR"))
	case getenv("XDG_DATA_HOME") != "":
		return filepath.Abs(filepath.Join(getenv("XDG_DATA_HOME"), "fountain"))
	case getenv("HOME") != "":
		return filepath.Abs(filepath.Join(getenv("HOME"), ".local", "share", "fountain"))
	}
	return "", errors.New("FOUNTAIN_DATA_DIR must be set, since HOME is not")
}

func (c *Config) placeDirectories(getenv func(string) string) (err error) {
	if c.DataDir, err = DataDir(getenv); err != nil {
		return err
	}
	c.RuntimeDir, err = filepath.Abs(cmp.Or(c.RuntimeDir, filepath.Join(c.DataDir, "runtimes")))
	return err
}

// checkPairs refuses a feature that is half configured.
func (c *Config) checkPairs() error {
	var problems []error
	need := func(broken bool, problem string) {
		if broken {
			problems = append(problems, errors.New(problem))
		}
	}
	for provider, key := range map[string][2]string{"sprites": {"SPRITES_TOKEN", c.SpritesToken}, "e2b": {"E2B_API_KEY", c.E2BKey}, "daytona": {"DAYTONA_API_KEY", c.DaytonaKey}} {
		need(c.SandboxProvider == provider && key[1] == "", key[0]+" must be set when SANDBOX_PROVIDER is "+provider)
	}
	need(c.SandboxProvider == "runner" && !c.RunnersEnabled, "SANDBOX_RUNNERS_ENABLED must be true when SANDBOX_PROVIDER is runner")
	mailOn := c.SMTPHost != "" || c.ResendAPIKey != ""
	need(mailOn && c.EmailFrom == "", "EMAIL_FROM must be set when mail is on")
	_, badSender := mail.ParseAddress(c.EmailFrom)
	need(c.EmailFrom != "" && badSender != nil, "EMAIL_FROM must be an address, such as Fountain <fountain@example.com>")
	need(!mailOn && c.SupportEmail != "", "SUPPORT_EMAIL needs SMTP_HOST or RESEND_API_KEY")
	need((c.GitHubClientID == "") != (c.GitHubClientSecret == ""), "GITHUB_OAUTH_CLIENT_ID and GITHUB_OAUTH_CLIENT_SECRET must be set together")
	need((c.SupportGitHubRepo == "") != (c.SupportGitHubToken == ""), "SUPPORT_GITHUB_REPO and SUPPORT_GITHUB_TOKEN must be set together")
	need(c.StripeSecretKey != "" && c.StripeWebhookSecret == "", "STRIPE_WEBHOOK_SECRET must be set with STRIPE_SECRET_KEY, or payments would never be credited")
	return errors.Join(problems...)
}
