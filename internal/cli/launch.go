package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
	"fountain/internal/sandbox"
)

// promptFlags are -p and -i.
type promptFlags struct {
	text   string
	images []string
}

func (f *promptFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.text, "prompt", "p", "", "what to ask; - reads it from stdin")
	cmd.Flags().StringArrayVarP(&f.images, "image", "i", nil, "a picture to attach; may be repeated")
}

var errNoPrompt = errors.New("say what to ask with -p TEXT, or -p - to read stdin")

func (f *promptFlags) read(stdin io.Reader) (prompt client.Prompt, err error) {
	if prompt.Prompt = f.text; f.text == "-" {
		typed, err := io.ReadAll(stdin)
		if err != nil {
			return prompt, err
		}
		prompt.Prompt = string(typed)
	}
	if strings.TrimSpace(prompt.Prompt) == "" {
		return prompt, errNoPrompt
	}
	for _, name := range f.images {
		image, err := os.ReadFile(name)
		if err != nil {
			return prompt, err
		}
		prompt.Images = append(prompt.Images, client.Image{Data: base64.StdEncoding.EncodeToString(image), MediaType: http.DetectContentType(image)})
	}
	return prompt, nil
}

// readIfGiven is read for a command whose prompt is optional.
func (f *promptFlags) readIfGiven(stdin io.Reader) (client.Prompt, error) {
	if f.text == "" && len(f.images) == 0 {
		return client.Prompt{}, nil
	}
	return f.read(stdin)
}

// launchFlags are what `run`, `chat` and `conv create` share.
type launchFlags struct {
	promptFlags
	options        client.RunOptions
	labels, budget []string
	permission     string
	repository     client.Repository // its URL may be a directory
	// showBuild has a launch with no prompt wait for its sandbox.
	showBuild bool
}

const permissionHelp = "ask, or a `policy` such as execute=ask,edit=auto_deny"

func (f *launchFlags) addTo(cmd *cobra.Command) {
	f.promptFlags.addTo(cmd)
	flags, launch := cmd.Flags(), &f.options.Launch
	flags.StringVar(&f.options.Vault, "vault", "", "a vault whose secrets the agent gets")
	flags.StringVar(&f.options.Environment, "environment", "", "an environment in place of the agent's own")
	flags.StringVar(&f.repository.URL, "repo", "", "a local checkout to send as it is, or an https URL to clone")
	flags.StringVar(&f.repository.Ref, "ref", "", "with --repo URL: a branch, a tag or a commit")
	flags.StringVar(&f.repository.SecretKey, "repo-secret", "", "with --repo URL: the secret that holds its token")
	flags.StringVar(&launch.Cwd, "cwd", "", "the directory in the sandbox where the agent works")
	flags.StringVar(&launch.Title, "title", "", "the conversation's title")
	flags.StringVar(&launch.SandboxID, "sandbox", "", "a sandbox to share")
	flags.StringVar(&launch.SandboxMode, "sandbox-mode", "", "ephemeral or persistent, in place of the agent's own")
	flags.StringVar(&launch.ChannelID, "channel", "", "go on with the live conversation on this channel, if any")
	flags.BoolVar(&launch.Fresh, "fresh", false, "with --channel: start a new one on it")
	flags.BoolVar(&launch.Queue, "queue", false, "at the sandbox cap, wait for room instead of failing")
	flags.BoolVar(&launch.TerminateWhenDone, "terminate-when-done", false, "end it after its turn; its disk goes too")
	flags.StringVar(&f.permission, "permission", "", permissionHelp)
	flags.StringArrayVar(&f.labels, "label", nil, "`KEY=VALUE`; may be repeated")
	flags.StringSliceVar(&f.budget, "budget", nil, "`limits` for it and its children: tokens=N,seconds=N,conversations=N")
}

// parsePolicy reads --permission.
func parsePolicy(given string) (map[string]string, error) {
	var rules []string
	for rule := range strings.SplitSeq(given, ",") {
		if rule = strings.TrimSpace(rule); strings.Contains(rule, "=") {
			rules = append(rules, rule)
		} else if rule != "" {
			rules = append(rules, "default="+rule)
		}
	}
	return pairs("--permission", rules)
}

func parseBudget(given []string) (*client.Budget, error) {
	limits, err := pairs("--budget", given)
	if len(limits) == 0 {
		return nil, err
	}
	budget := &client.Budget{}
	for name, limit := range limits {
		field := map[string]*int64{"tokens": &budget.Tokens, "seconds": &budget.Seconds, "conversations": &budget.Conversations}[name]
		n, err := strconv.ParseInt(limit, 10, 64)
		if field == nil || err != nil || n <= 0 {
			return nil, fmt.Errorf("--budget takes tokens, seconds and conversations, each with a whole number above 0, not %s=%s", name, limit)
		}
		*field = n
	}
	return budget, nil
}

// started is a conversation, and the turn of its prompt if it had one.
type started struct {
	id   string
	turn client.Accepted
}

// runOptions turns the flags into a launch.
func (f *launchFlags) runOptions(ctx context.Context, c *client.Client) (options client.RunOptions, err error) {
	options = f.options
	launch, problems := &options.Launch, make([]error, 4)
	launch.Labels, problems[0] = pairs("--label", f.labels)
	launch.Budget, problems[1] = parseBudget(f.budget)
	launch.PermissionPolicy, problems[2] = parsePolicy(f.permission)
	launch.SandboxID, problems[3] = sandboxes.ID(ctx, c, launch.SandboxID)
	if repository := f.repository; isRemote(repository.URL) {
		launch.Cwd = cmp.Or(launch.Cwd, path.Join(sandbox.Home, strings.TrimSuffix(path.Base(repository.URL), ".git")))
		repository.MountPath = launch.Cwd
		launch.Repositories = []client.Repository{repository}
	} else if repository.Ref != "" || repository.SecretKey != "" {
		problems = append(problems, errors.New("--ref and --repo-secret go with --repo URL"))
	}
	return options, errors.Join(problems...)
}

func isRemote(repository string) bool {
	return strings.Contains(repository, "://") || strings.HasPrefix(repository, "git@")
}

func (a *app) startConversation(ctx context.Context, c *client.Client, f *launchFlags, agent string, prompt client.Prompt) (s started, err error) {
	options, err := f.runOptions(ctx, c)
	if err != nil {
		return s, err
	}
	options.Agent = agent
	if dir := f.repository.URL; dir != "" && !isRemote(dir) {
		return a.startOnCheckout(ctx, c, dir, options, prompt)
	}
	options.Launch.Images = prompt.Images
	// A Ctrl-C now must not lose the id of a turn that will run.
	if s.id, s.turn, err = c.Start(context.WithoutCancel(ctx), prompt.Prompt, options); err != nil || !f.showBuild {
		return s, err
	}
	conversation, err := c.Conversation(ctx, s.id)
	if launch := options.Launch; err == nil && conversation.Sandbox.Mode == "ephemeral" && launch.SandboxID == "" && launch.ChannelID == "" {
		err = a.awaitSandbox(ctx, c, s.id)
	}
	return s, err
}
