package environment

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/secret"
)

// The networking types.
const (
	Unrestricted = "unrestricted"
	Limited      = "limited"
)

// PackageManagers are the keys of packages that get installed.
var PackageManagers = []string{"apt", "npm"}

const (
	defaultSetupSeconds = 900
	maxSetupSeconds     = 86400
	maxRepositories     = 100
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// offDisk matches the paths of a sandbox where a clone would not last.
var offDisk = regexp.MustCompile(`^/(dev|proc|run|var/run|sys|\.fountain)(/|$)`)

func assign(e *client.EnvironmentSettings, input client.EnvironmentInput) {
	input.Name.AssignTo(&e.Name)
	input.Image.AssignTo(&e.Image)
	input.Packages.AssignTo(&e.Packages)
	input.EnvVars.AssignTo(&e.EnvVars)
	input.Repositories.AssignTo(&e.Repositories)
	input.SetupScript.AssignTo(&e.SetupScript)
	input.SetupTimeoutSeconds.AssignTo(&e.SetupTimeoutSeconds)
	input.RefreshScript.AssignTo(&e.RefreshScript)
	input.StartScript.AssignTo(&e.StartScript)
	input.BuildSecrets.AssignTo(&e.BuildSecrets)
	input.NetworkingType.AssignTo(&e.NetworkingType)
	input.NetworkingConfig.AssignTo(&e.NetworkingConfig)
	input.Metadata.AssignTo(&e.Metadata)

	e.NetworkingType = cmp.Or(e.NetworkingType, Unrestricted)
	e.SetupTimeoutSeconds = cmp.Or(e.SetupTimeoutSeconds, defaultSetupSeconds)
	if e.Packages == nil {
		e.Packages = client.Packages{}
	}
	if e.EnvVars == nil {
		e.EnvVars = map[string]string{}
	}
	if e.Repositories == nil {
		e.Repositories = []client.Repository{}
	}
	if e.Metadata == nil {
		e.Metadata = client.Metadata{}
	}
}

func check(e client.EnvironmentSettings) fault.Fields {
	problems := fault.Fields{}
	problems.Require("name", e.Name, fault.MaxName)
	if _, err := name.ParseReference(e.Image); e.Image != "" && err != nil {
		problems.Add("image", "must be an image reference, such as debian:12")
	}
	if e.SetupTimeoutSeconds < 1 || e.SetupTimeoutSeconds > maxSetupSeconds {
		problems.Add("setup_timeout_seconds", fmt.Sprintf("must be from 1 to %d", maxSetupSeconds))
	}
	if e.NetworkingType != Unrestricted && e.NetworkingType != Limited {
		problems.Add("networking_type", "must be unrestricted or limited")
	}
	for i, host := range e.NetworkingConfig.AllowedHosts {
		if !isWord(strings.TrimSpace(host)) || strings.Contains(host, "://") {
			problems.Add("networking_config", fmt.Sprintf("allowed_hosts entry %d: must be a host, such as github.com or *.npmjs.org", i))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.EnvVars)) {
		if !variableName.MatchString(name) {
			problems.Add("env_vars", fmt.Sprintf("%.80q is not a variable's name: use letters, digits and _", name))
		} else if problem := secret.CheckValue(e.EnvVars[name]); problem != "" {
			problems.Add("env_vars", name+" "+problem)
		}
	}
	for _, key := range e.BuildSecrets {
		secret.CheckKey(problems, "build_secrets", key)
	}
	for _, manager := range PackageManagers {
		if !isPackageList(e.Packages, manager) {
			problems.Add("packages", manager+" must be a list of package names, none with a space or a leading -")
		}
	}
	CheckRepositories(problems, e.Repositories)
	return problems
}

func isPackageList(packages client.Packages, manager string) bool {
	names := packages.Names(manager)
	switch list := packages[manager].(type) {
	case nil, []string:
	case []any:
		if len(list) != len(names) {
			return false
		}
	default:
		return false
	}
	return !slices.ContainsFunc(names, func(name string) bool { return !isWord(name) })
}

// CheckRepositories records, under "repositories", what is wrong with each.
func CheckRepositories(problems fault.Fields, repositories []client.Repository) {
	if len(repositories) > maxRepositories {
		problems.Add("repositories", fmt.Sprintf("should have at most %d entries", maxRepositories))
		return
	}
	mounted := map[string]bool{}
	for i, repository := range repositories {
		add := func(problem string) { problems.Add("repositories", fmt.Sprintf("entry %d: %s", i, problem)) }
		address, err := url.Parse(repository.URL)
		if err != nil || address.Scheme != "https" || address.Host == "" {
			add("url must start with https://")
		} else if _, hasPassword := address.User.Password(); hasPassword {
			add("url must not hold a password: store it as a secret and name that in secret_key")
		}
		switch mount := path.Clean(repository.MountPath); {
		case !path.IsAbs(mount) || mount == "/":
			add("mount_path must be a directory that starts with /")
		case offDisk.MatchString(mount):
			add("mount_path must not be under /dev, /proc, /run, /sys or /.fountain")
		case mounted[mount]:
			add("mount_path is used by an earlier entry")
		default:
			mounted[mount] = true
		}
		if repository.Ref != "" && !isWord(repository.Ref) {
			add("ref must be a branch, a tag or a commit")
		}
		if repository.SecretKey != "" && !variableName.MatchString(repository.SecretKey) {
			add("secret_key must be the name of a secret")
		}
	}
}

// isWord reports whether text is safe as one argument that is not an option.
func isWord(text string) bool {
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}
